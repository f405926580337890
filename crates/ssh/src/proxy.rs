//! Tunnels through HTTP and SOCKS5 proxies.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

use crate::connect::address;
use crate::{Proxy, ProxyProtocol};

const LONGEST_RESPONSE: usize = 16 * 1024;

pub(crate) async fn tunnel(proxy: &Proxy, host: &str, port: u16) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect((proxy.host.as_str(), proxy.port)).await?;
    let tunnel = match (proxy.protocol, &proxy.credentials) {
        (ProxyProtocol::Http, _) => {
            stream.write_all(request(proxy, host, port)?.as_bytes()).await?;
            read_connect_response(&mut stream).await?;
            return Ok(stream);
        }
        (ProxyProtocol::Socks5, None) => Socks5Stream::connect_with_socket(stream, (host, port)).await,
        (ProxyProtocol::Socks5, Some((user, password))) => {
            Socks5Stream::connect_with_password_and_socket(stream, (host, port), user, password).await
        }
    };
    tunnel.map(Socks5Stream::into_inner).map_err(io::Error::other)
}

fn request(proxy: &Proxy, host: &str, port: u16) -> io::Result<String> {
    if !host.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(io::Error::other("the host's name has a character that HTTP cannot carry"));
    }
    let address = address(host, port);
    let authorization = proxy.credentials.as_ref().map(|(user, password)| {
        format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!("{user}:{password}")))
    });
    Ok(format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{}\r\n", authorization.unwrap_or_default()))
}

/// Reads a byte at a time, since the host's greeting follows the response at once.
async fn read_connect_response(stream: &mut TcpStream) -> io::Result<()> {
    let mut head = Vec::new();
    while head.len() < LONGEST_RESPONSE {
        head.push(stream.read_u8().await?);
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut response = httparse::Response::new(&mut headers);
        if response.parse(&head).map_err(io::Error::other)?.is_complete() {
            return match response.code.unwrap_or_default() {
                200..300 => Ok(()),
                code => Err(io::Error::other(format!("it answered with status {code}"))),
            };
        }
    }
    Err(io::Error::other("its response is too long"))
}
