//! A small web server. One port speaks HTTPS and HTTP, and is a proxy that leads only to itself.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// A name that never resolves, for which the server has a certificate: it is reached only through the proxy.
pub const PROXIED_HOST: &str = "registry.example.test";

const TLS_HANDSHAKE: u8 = 0x16;

/// Runs until the process ends.
pub struct Server {
    /// `127.0.0.1:PORT`.
    pub host: String,
    /// The certificate to trust, in PEM.
    pub authority: String,
    shared: Arc<Shared>,
}

struct Shared {
    tls: Arc<ServerConfig>,
    routes: Mutex<HashMap<String, VecDeque<Reply>>>,
    requests: Mutex<Vec<Request>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// With the query.
    pub target: String,
    pub authorization: Option<String>,
    pub body: String,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Arc<[u8]>,
    /// How many bytes of the body are sent before the connection closes.
    sent: usize,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::bytes("") }
    }

    pub fn bytes(body: impl Into<Vec<u8>>) -> Self {
        let body: Arc<[u8]> = body.into().into();
        Self { status: 200, headers: String::new(), sent: body.len(), body }
    }

    pub fn json(document: &serde_json::Value) -> Self {
        Self::bytes(document.to_string()).header("Content-Type", "application/json")
    }

    #[must_use]
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The connection closes halfway through the body.
    #[must_use]
    pub fn cut_short(self) -> Self {
        Self { sent: self.body.len() / 2, ..self }
    }
}

impl Server {
    pub fn start() -> Self {
        let (authority, tls) = certificates().expect("certificates can be made");
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let host = listener.local_addr().expect("the port is bound").to_string();
        let shared = Arc::new(Shared { tls: Arc::new(tls), routes: Mutex::default(), requests: Mutex::default() });
        let server = Self { host, authority, shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(stream));
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.host)
    }

    /// The replies are given in order, and the last from then on. A query is no part of a path.
    pub fn route(&self, path: &str, replies: impl IntoIterator<Item = Reply>) {
        self.shared.routes.lock().insert(path.into(), replies.into_iter().collect());
    }

    /// What a path is answered with now.
    pub fn reply(&self, path: &str) -> Reply {
        self.shared.routes.lock()[path][0].clone()
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock())
    }
}

impl Shared {
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let mut first = [0];
        stream.set_nodelay(true)?;
        stream.peek(&mut first)?;
        if first[0] != TLS_HANDSHAKE {
            // A plain request is all there is, unless it asks the proxy for a tunnel, through which TLS then comes.
            let is_tunnel = self.exchange(&mut stream)?;
            if !is_tunnel {
                return Ok(());
            }
        }
        let mut secure = StreamOwned::new(ServerConnection::new(self.tls.clone()).map_err(io::Error::other)?, stream);
        self.exchange(&mut secure)?;
        secure.conn.send_close_notify();
        secure.flush()
    }

    /// Answers one request, and says whether that opened a tunnel.
    fn exchange(&self, stream: &mut (impl Read + Write)) -> io::Result<bool> {
        let mut reader = BufReader::new(&mut *stream);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let [method, target, _] = head.first().map_or("", String::as_str).split(' ').collect::<Vec<_>>()[..] else {
            return Ok(false);
        };
        let header = |wanted: &str| {
            let mut headers = head.iter().filter_map(|line| line.split_once(": "));
            headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.to_owned())
        };
        let length = header("content-length").and_then(|text| text.parse().ok()).unwrap_or(0);
        let body = io::read_to_string(reader.take(length))?;
        self.requests.lock().push(Request { target: target.into(), authorization: header("authorization"), body });
        if method == "CONNECT" {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            return Ok(true);
        }
        let next = |replies: &mut VecDeque<Reply>| {
            if replies.len() > 1 { replies.pop_front() } else { replies.front().cloned() }
        };
        let reply = self.routes.lock().get_mut(target.split('?').next().unwrap_or(target)).and_then(next);
        let Reply { status, headers, body, sent } = reply.unwrap_or(Reply::status(404));
        let head =
            format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
        stream.write_all(head.as_bytes())?;
        if method != "HEAD" {
            stream.write_all(&body[..sent])?;
        }
        Ok(false)
    }
}

fn certificates() -> Result<(String, ServerConfig), Box<dyn std::error::Error>> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority_key = KeyPair::generate()?;
    // A client that trusts several servers tells their authorities apart by name.
    authority.distinguished_name.push(DnType::CommonName, hex::encode(&authority_key.public_key_raw()[..16]));
    let authority = CertifiedIssuer::self_signed(authority, authority_key)?;
    let key = KeyPair::generate()?;
    let names = ["127.0.0.1", "localhost", PROXIED_HOST].map(String::from);
    let certificate = CertificateParams::new(names)?.signed_by(&key, &authority)?;
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    Ok((authority.pem(), config.with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into()?)?))
}
