//! The handshake, and a gRPC server on a Unix socket.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use bytes::{Bytes, BytesMut};
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, Request, Response};
use oxisol_context::Context;
use oxisol_plugin::MAGIC_COOKIE;
use oxisol_plugin::wire::{Method, Protocol, take_frame};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixListener;

use crate::provider::Provider;
use crate::{Result, tls};

/// Serves until it is shut down. Without `PLUGIN_CLIENT_CERT` it uses no TLS, as suits `TF_REATTACH_PROVIDERS`.
pub fn main() -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let Err(error) = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(listen()));
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn socket_path() -> PathBuf {
    env::temp_dir().join(format!("test-provider-{}", std::process::id()))
}

async fn listen() -> Result<std::convert::Infallible> {
    let context = Context::of_process()?;
    if context.variable(MAGIC_COOKIE.0) != Some(MAGIC_COOKIE.1) {
        return Err("This is a provider for tests, which an engine must start.".into());
    }
    let protocol = match context.variable("OXISOL_TEST_PROTOCOL") {
        Some(version) => Protocol::parse(version)?,
        None if env::args().next().is_some_and(|name| name.ends_with("protocol5")) => Protocol::V5,
        None => Protocol::V6,
    };
    let tls = context.variable("PLUGIN_CLIENT_CERT").map(tls::acceptor).transpose()?;
    let certificate = tls.as_ref().map(|(_, certificate)| STANDARD_NO_PAD.encode(certificate)).unwrap_or_default();
    // A killed process with the same id may have left its socket.
    std::fs::remove_file(socket_path()).ok();
    let listener = UnixListener::bind(socket_path())?;
    println!("1|{}|unix|{}|grpc|{certificate}", protocol as u8, socket_path().display());

    let provider = Arc::new(Provider::new(protocol));
    loop {
        let (stream, _) = listener.accept().await?;
        let provider = provider.clone();
        let tls = tls.clone();
        tokio::spawn(async move {
            match tls {
                Some((acceptor, _)) => serve(acceptor.accept(stream).await?, provider).await,
                None => serve(stream, provider).await,
            }
        });
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, provider: Arc<Provider>) -> Result<()> {
    let mut connection = h2::server::handshake(stream).await?;
    while let Some(call) = connection.accept().await {
        let (request, responder) = call?;
        tokio::spawn(respond(provider.clone(), request, responder));
    }
    Ok(())
}

async fn respond(
    provider: Arc<Provider>,
    request: Request<RecvStream>,
    mut responder: SendResponse<Bytes>,
) -> Result<()> {
    let head = || Response::builder().header("content-type", "application/grpc");
    let Some(&method) = Method::ALL.iter().find(|method| method.uri(provider.protocol).ends_with(request.uri().path()))
    else {
        responder.send_response(head().header("grpc-status", "12").body(())?, true)?;
        return Ok(());
    };
    let mut body = request.into_body();
    let mut buffer = BytesMut::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        buffer.extend_from_slice(&chunk);
    }
    let answer = provider.answer(method, take_frame(&mut buffer).ok_or("the request is cut short")?).await;
    if method == Method::Shutdown {
        std::fs::remove_file(socket_path()).ok();
        std::process::exit(0);
    }
    match answer {
        Ok(messages) => {
            let mut stream = responder.send_response(head().body(())?, false)?;
            for message in messages {
                stream.send_data(message, false)?;
            }
            stream.send_trailers(HeaderMap::from_iter([("grpc-status".parse()?, 0.into())]))?;
        }
        Err(error) => {
            let message = error.to_string().replace('%', "%25").replace('\n', "%0A");
            responder
                .send_response(head().header("grpc-status", "2").header("grpc-message", message).body(())?, true)?;
        }
    }
    Ok(())
}
