use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use oxisol_context::Context;
use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd};

use super::*;
use crate::block_on;

/// Answers one request with each status in turn, and then gives the first line of each request.
fn serve(statuses: &'static [u16]) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let mut seen = Vec::new();
        for status in statuses {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let mut head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            seen.push(head.remove(0));
            let headers = "connection: close\r\nretry-after: 0\r\nlocation: /other\r\ncontent-length: 2";
            write!(stream, "HTTP/1.1 {status} X\r\n{headers}\r\n\r\nhi").unwrap();
        }
        seen
    });
    (url, server)
}

#[test]
fn only_a_transient_failure_is_repeated_and_no_redirect_is_followed() {
    let (url, server) = serve(&[503, 429, 302]);
    let client = Client::new(Options::confidential(&Context::new("/"), &url).unwrap());
    assert_eq!(block_on(client.send(&Request::new("GET", url))).unwrap().status, 302);
    assert_eq!(server.join().unwrap(), ["GET / HTTP/1.1"; 3]);
}

#[test]
fn the_proxy_comes_from_the_context() {
    let (proxy, server) = serve(&[200]);
    let client = Client::new(Options::new(&Context::new("/").with_variable("http_proxy", proxy)));
    let response = block_on(client.send(&Request::new("GET", "http://example.invalid/a"))).unwrap();
    assert_eq!(response.body, "hi");
    assert_eq!(server.join().unwrap(), ["GET http://example.invalid/a HTTP/1.1"]);
}

#[test]
fn a_task_of_another_runtime_may_block() {
    let (url, server) = serve(&[200; 200]);
    let client = Client::new(Options::confidential(&Context::new("/"), &url).unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    // These are more operations than Tokio lets a task do before it must yield.
    runtime.block_on(async {
        for _ in 0..200 {
            block_on(client.send(&Request::new("GET", &url))).unwrap();
        }
    });
    assert_eq!(server.join().unwrap().len(), 200);
}

#[test]
fn a_request_that_times_out_is_described_without_its_secrets() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/path?token=secret", silent.local_addr().unwrap());
    let client = Client::new(Options::confidential(&Context::new("/"), &url).unwrap());
    let request = Request::new("GET", url).timeout(Duration::from_millis(20));
    let error: Diagnostic = block_on(async { Ok(client.send_once(&request).await?) }).err().unwrap();
    assert!(error.detail.contains("/path: ") && !error.detail.contains("secret"), "{error}");
}

#[test]
fn tokens_travel_in_the_clear_only_to_loopback() {
    let context = Context::new("/");
    for url in ["http://127.0.0.1:1", "http://localhost", "http://[::1]:1/", "https://example.invalid"] {
        assert!(Options::confidential(&context, url).is_ok(), "{url}");
    }
    for url in ["http://example.invalid", "http://127.0.0.1.example.invalid", "ftp://localhost", "localhost"] {
        assert!(Options::confidential(&context, url).is_err(), "{url}");
    }
}

#[test]
fn a_bucket_can_be_used_from_any_task() {
    let context = Context::new("/");
    let folder = crate::S3Folder::new(&context, "s3://bucket/a//b?region=r&endpoint=http://127.0.0.1:1").unwrap();
    // The future is never polled. That this compiles shows that a server may spawn it.
    let _: Box<dyn Send> = Box::new(folder.get("name"));
    assert_eq!(folder.location(), "s3://bucket/a/b/");
}

#[test]
fn a_socks_proxy_is_given_the_name_of_the_host() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let context = Context::new("/").with_variable("HTTP_PROXY", format!("socks5://{}", listener.local_addr().unwrap()));
    let proxy = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        // The messages are those of RFC 1928: a greeting, then a request to connect to a name and a port.
        stream.read_exact(&mut [0; 3]).unwrap();
        stream.write_all(&[5, 0]).unwrap();
        let mut request = [0; 22];
        stream.read_exact(&mut request).unwrap();
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(b"HTTP/1.1 200 X\r\ncontent-length: 2\r\n\r\nhi").unwrap();
        request
    });
    let client = Client::new(Options::new(&context));
    assert_eq!(block_on(client.send(&Request::new("GET", "http://example.invalid/a"))).unwrap().body, "hi");
    assert_eq!(&proxy.join().unwrap(), b"\x05\x01\x00\x03\x0fexample.invalid\x00\x50");
}

/// Asks a server whose certificate is self-signed and marked as an authority's, as `openssl req -x509` makes it.
/// Unless `is_trusted`, the client trusts another certificate with the same names.
fn ask_self_signed(is_trusted: bool, change: impl Fn(&mut CertificateParams)) -> Result<u16, String> {
    let mut terms = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    terms.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    change(&mut terms);
    let key = KeyPair::generate().unwrap();
    let certificate = terms.self_signed(&key).unwrap();
    let other = terms.self_signed(&KeyPair::generate().unwrap()).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap())
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let request = Request::new("GET", format!("https://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        let connection = rustls::ServerConnection::new(config.into()).unwrap();
        let mut stream = rustls::StreamOwned::new(connection, listener.accept().unwrap().0);
        BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
        let _ = stream.write_all(b"HTTP/1.1 204 X\r\n\r\n");
    });
    let mut options = Options::new(&Context::new("/"));
    options.roots = Roots::from_pem(&if is_trusted { certificate.pem() } else { other.pem() });
    let client = Client::new(options);
    let answer: Result<Response> = block_on(async { Ok(client.send_once(&request).await?) });
    answer.map(|response| response.status).map_err(|error| error.detail.to_string())
}

#[test]
fn a_self_signed_certificate_is_accepted_if_it_is_trusted_and_its_terms_hold() {
    assert_eq!(ask_self_signed(true, |_| {}), Ok(204));
    let other_name = CertificateParams::new(["other.test".to_owned()]).unwrap().subject_alt_names;
    for (answer, expected) in [
        (ask_self_signed(false, |_| {}), "invalid peer certificate"),
        (ask_self_signed(true, |terms| terms.subject_alt_names = other_name.clone()), "not valid for name"),
        (ask_self_signed(true, |terms| terms.not_after = date_time_ymd(2001, 1, 1)), "Expired"),
        (ask_self_signed(true, |terms| terms.not_before = date_time_ymd(3001, 1, 1)), "NotValidYet"),
        (
            ask_self_signed(true, |terms| terms.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]),
            "InvalidPurpose",
        ),
    ] {
        assert!(answer.as_ref().is_err_and(|error| error.contains(expected)), "{expected}: {answer:?}");
    }
}

#[test]
fn a_name_that_leads_to_a_denied_address_is_refused_and_the_proxy_is_not() {
    let (url, server) = serve(&[200]);
    let by_name = url.replace("127.0.0.1", "localhost");
    for context in [Context::new("/"), Context::new("/").with_variable("http_proxy", &by_name)] {
        let mut options = Options::new(&context);
        options.deny_list = Some(crate::DenyList::default().with_loopback());
        let client = Client::new(options);
        let error: Diagnostic =
            block_on(async { Ok(client.send_once(&Request::new("GET", &by_name)).await?) }).err().unwrap();
        assert!(error.detail.contains("deny list"), "{error}");
        if context.variable("http_proxy").is_some() {
            block_on(client.send(&Request::new("GET", "http://example.invalid/a"))).unwrap();
        }
    }
    assert_eq!(server.join().unwrap(), ["GET http://example.invalid/a HTTP/1.1"]);
}
