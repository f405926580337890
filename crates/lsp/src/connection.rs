//! The messages to and from the editor.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use lsp_types::notification::{Cancel, Notification as _};

/// A thread reads ahead, so that all the edits made during one analysis are applied before the next.
pub(crate) struct Connection<'w> {
    incoming: Receiver<Message>,
    waiting: VecDeque<Message>,
    output: &'w mut dyn Write,
    sent_requests: i32,
}

impl<'w> Connection<'w> {
    /// The messages end with the input, or at the first that cannot be read, after which no boundary can be trusted.
    pub(crate) fn open(input: impl Read + Send + 'static, output: &'w mut dyn Write) -> io::Result<Self> {
        let (sender, incoming) = mpsc::channel();
        let read_all = move || {
            let mut input = BufReader::new(input);
            while let Ok(Some(message)) = Message::read(&mut input)
                && sender.send(message).is_ok()
            {}
        };
        thread::Builder::new().name("editor".into()).spawn(read_all)?;
        Ok(Self { incoming, waiting: VecDeque::new(), output, sent_requests: 0 })
    }

    pub(crate) fn has_message(&mut self) -> bool {
        while let Ok(message) = self.incoming.try_recv() {
            self.accept(message);
        }
        !self.waiting.is_empty()
    }

    /// Waits for a message. `None` once there can be no more.
    pub(crate) fn receive(&mut self) -> Option<Message> {
        while !self.has_message() {
            let message = self.incoming.recv().ok()?;
            self.accept(message);
        }
        self.waiting.pop_front()
    }

    /// Makes this the next message again.
    pub(crate) fn put_back(&mut self, message: Message) {
        self.waiting.push_front(message);
    }

    fn accept(&mut self, message: Message) {
        match message {
            Message::Notification(notification) if notification.method == Cancel::METHOD => self.cancel(notification),
            // Nothing waits for the answers to the server's own requests.
            Message::Response(_) => {}
            other => self.waiting.push_back(other),
        }
    }

    fn cancel(&mut self, mut notification: Notification) {
        let id = notification.params.get_mut("id").map(serde_json::Value::take).unwrap_or_default();
        let Ok(id) = serde_json::from_value::<RequestId>(id) else { return };
        let is_cancelled = |message: &Message| matches!(message, Message::Request(request) if request.id == id);
        if let Some(position) = self.waiting.iter().position(is_cancelled) {
            self.waiting.remove(position);
            self.send(Response::new_err(id, ErrorCode::RequestCanceled as i32, "The request was cancelled.".into()));
        }
    }

    pub(crate) fn send(&mut self, message: impl Into<Message>) {
        // An editor that no longer reads has gone, and the end of its input will stop the server.
        let _ = message.into().write(&mut self.output);
    }

    pub(crate) fn notify<N: lsp_types::notification::Notification>(&mut self, params: N::Params) {
        self.send(Notification::new(N::METHOD.into(), params));
    }

    pub(crate) fn request<R: lsp_types::request::Request>(&mut self, params: R::Params) {
        self.sent_requests = self.sent_requests.wrapping_add(1);
        self.send(Request::new(self.sent_requests.into(), R::METHOD.into(), params));
    }
}
