//! A gRPC client over one HTTP/2 connection.
//!
//! A call crosses threads once in each direction: all of its frames are written and read on the providers' thread.

use std::io;

use bytes::{Bytes, BytesMut};
use futures::channel::{mpsc, oneshot};
use futures::{Stream as Items, StreamExt};
use h2::client::{ResponseFuture, SendRequest};
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderValue, Uri};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::handshake::{Address, Endpoint};
use crate::platform::LocalStream;
use crate::tls::Identity;
use crate::wire::{Method, Protocol, frame, take_frame};

/// So large that a provider never waits for us to read.
const WINDOW: u32 = 1 << 30;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for S {}

#[derive(Clone, Debug)]
pub(crate) enum CallError {
    /// The provider does not know the method.
    Unimplemented,
    /// The provider answered, but with an error or with something unreadable.
    Refused(String),
    Disconnected(String),
}

impl From<h2::Error> for CallError {
    fn from(error: h2::Error) -> Self {
        Self::Disconnected(error.to_string())
    }
}

type Answer = Result<Bytes, CallError>;

enum Recipient {
    Single(oneshot::Sender<Answer>),
    Stream(mpsc::UnboundedSender<Answer>),
}

struct Call {
    uri: &'static str,
    body: Bytes,
    recipient: Recipient,
}

#[derive(Clone)]
pub(crate) struct Connection {
    pub protocol: Protocol,
    calls: mpsc::UnboundedSender<Call>,
}

impl Connection {
    /// Must run on the providers' thread. The connection closes with its last clone and call.
    pub(crate) async fn open(endpoint: &Endpoint) -> Result<Self, String> {
        let connected = async {
            match &endpoint.address {
                Address::Unix(path) => Self::secure(LocalStream::connect(path).await?, endpoint).await,
                Address::Tcp(address) => {
                    let stream = TcpStream::connect(address).await?;
                    stream.set_nodelay(true)?;
                    Self::secure(stream, endpoint).await
                }
            }
        };
        connected.await.map_err(|error| format!("connecting to it failed: {error}"))
    }

    async fn secure(stream: impl Stream, endpoint: &Endpoint) -> io::Result<Self> {
        let stream: Box<dyn Stream> = match endpoint.certificate.clone() {
            Some(expected) => Box::new(Identity::get().map_err(io::Error::other)?.secure(stream, expected).await?),
            None => Box::new(stream),
        };
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW).enable_push(false);
        let (client, driver) = builder.handshake(stream).await.map_err(io::Error::other)?;
        let (calls, queue) = mpsc::unbounded();
        tokio::spawn(driver);
        tokio::spawn(dispatch(client, queue));
        Ok(Self { protocol: endpoint.protocol, calls })
    }

    /// Sends the request at once, and gives the one message of the answer.
    pub(crate) fn call<M: Message, R: Message + Default>(
        &self,
        method: Method,
        request: &M,
    ) -> impl Future<Output = Result<R, CallError>> + use<M, R> {
        let (sender, answer) = oneshot::channel();
        self.send(method, frame(request), Recipient::Single(sender));
        async { decode(answer.await.unwrap_or_else(|_| Err(closed()))) }
    }

    /// Sends the request at once, and gives the messages of the answer as they come. An error is the last item.
    pub(crate) fn stream<M: Message, R: Message + Default>(
        &self,
        method: Method,
        request: &M,
    ) -> impl Items<Item = Result<R, CallError>> + Unpin + use<M, R> {
        let (sender, answers) = mpsc::unbounded();
        self.send(method, frame(request), Recipient::Stream(sender));
        answers.map(decode)
    }

    fn send(&self, method: Method, body: Bytes, recipient: Recipient) {
        if let Err(refused) = self.calls.unbounded_send(Call { uri: method.uri(self.protocol), body, recipient }) {
            refused.into_inner().recipient.finish(Err(closed()));
        }
    }
}

fn closed() -> CallError {
    CallError::Disconnected("the connection is closed".into())
}

fn decode<R: Message + Default>(answer: Answer) -> Result<R, CallError> {
    R::decode(answer?).map_err(|error| CallError::Refused(format!("its answer cannot be read: {error}")))
}

/// Queues every waiting call before the connection next writes, so that they can share a system call.
async fn dispatch(mut client: SendRequest<Bytes>, mut queue: mpsc::UnboundedReceiver<Call>) {
    while let Some(Call { uri, body, recipient }) = queue.next().await {
        let sent = begin(&mut client, uri, body).await;
        tokio::spawn(async move {
            let outcome = async { receive(sent?, &recipient).await }.await;
            recipient.finish(outcome);
        });
    }
}

async fn begin(client: &mut SendRequest<Bytes>, uri: &'static str, body: Bytes) -> Result<ResponseFuture, h2::Error> {
    std::future::poll_fn(|context| client.poll_ready(context)).await?;
    let mut request = http::Request::new(());
    *request.method_mut() = http::Method::POST;
    *request.uri_mut() = Uri::from_static(uri);
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    request.headers_mut().insert(TE, HeaderValue::from_static("trailers"));
    let (response, mut stream) = client.send_request(request, false)?;
    // A server may refuse a call before it has read the body; the response then says why.
    stream.send_data(body, true).ok();
    Ok(response)
}

/// Passes on the messages of a stream, or returns that of a single answer.
async fn receive(response: ResponseFuture, recipient: &Recipient) -> Result<Option<Bytes>, CallError> {
    let (head, mut body) = response.await?.into_parts();
    if let Some(status) = status(&head.headers) {
        return status.map(|()| None);
    }
    let mut buffer = BytesMut::new();
    let mut single = None;
    while let Some(chunk) = body.data().await {
        let chunk = chunk?;
        body.flow_control().release_capacity(chunk.len())?;
        buffer.extend_from_slice(&chunk);
        while let Some(message) = take_frame(&mut buffer) {
            match recipient {
                Recipient::Single(_) => single = Some(message),
                Recipient::Stream(sender) => sender.unbounded_send(Ok(message)).map_err(|_| closed())?,
            }
        }
    }
    match body.trailers().await?.as_ref().and_then(status) {
        Some(Ok(())) => Ok(single),
        Some(Err(error)) => Err(error),
        None => Err(CallError::Refused("its answer ended without a status".into())),
    }
}

fn status(headers: &HeaderMap) -> Option<Result<(), CallError>> {
    Some(match headers.get("grpc-status")?.as_bytes() {
        b"0" => Ok(()),
        b"12" => Err(CallError::Unimplemented),
        code => {
            let message = headers.get("grpc-message").map(HeaderValue::as_bytes).unwrap_or_default();
            let message = percent_encoding::percent_decode(message).decode_utf8_lossy();
            Err(CallError::Refused(format!("{message} (gRPC status {})", code.escape_ascii())))
        }
    })
}

impl Recipient {
    /// The caller may have stopped listening, which is no error.
    fn finish(self, outcome: Result<Option<Bytes>, CallError>) {
        match (self, outcome.transpose()) {
            (Self::Single(sender), answer) => {
                sender.send(answer.unwrap_or_else(|| Err(CallError::Refused("its answer is empty".into())))).ok();
            }
            (Self::Stream(sender), Some(error)) => {
                sender.unbounded_send(error).ok();
            }
            (Self::Stream(_), None) => {}
        }
    }
}
