use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use oxisol_context::Context;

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
