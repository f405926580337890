//! Calls to one process, with every failure turned into a problem for the user.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use oxisol_model::Problem;
use prost::Message;

use crate::connection::{CallError, Connection};
use crate::process::ProcessHandle;
use crate::schema::fetch;
use crate::wire::Method;

pub(super) struct Session {
    pub name: String,
    handle: Arc<ProcessHandle>,
    ready: Shared<BoxFuture<'static, Result<Connection, String>>>,
    has_reported_crash: AtomicBool,
}

impl Session {
    /// Unless `schema_is_optional`, a process sets itself up while it gives its schema, so that call must come first.
    pub(super) fn new(name: String, handle: Arc<ProcessHandle>, schema_is_optional: bool) -> Self {
        let is_set_up = schema_is_optional || handle.was_asked_for_schema.load(Ordering::Relaxed);
        let setting_up = if is_set_up { None } else { Some(fetch(&handle)) };
        let starting = handle.clone();
        let ready = async move {
            if let Some(setting_up) = setting_up {
                setting_up.finish().await?;
            }
            starting.connection().await
        };
        Self { name, handle, ready: ready.boxed().shared(), has_reported_crash: AtomicBool::new(false) }
    }

    pub(super) async fn connection(&self) -> Result<&Connection, Problem> {
        // Awaiting gives a clone of the result. `peek` then lends the one that is kept, so most calls clone nothing.
        if self.ready.peek().is_none() {
            self.ready.clone().await.ok();
        }
        let ready = self.ready.peek().expect("the future has finished, and this handle was never polled");
        ready.as_ref().map_err(|why| {
            Problem::error("Provider failed to start", format!("The provider {} did not start. {why}", self.name))
        })
    }

    pub(super) fn has_crashed(&self) -> bool {
        self.has_reported_crash.load(Ordering::Relaxed)
    }

    pub(super) async fn call<R: Message + Default>(&self, method: Method, request: impl Message) -> Result<R, Problem> {
        match self.connection().await?.call(method, &request).await {
            Ok(response) => Ok(response),
            Err(error) => Err(Box::pin(self.failure(method, error)).await),
        }
    }

    pub(super) async fn failure(&self, method: Method, error: CallError) -> Problem {
        let is_crash = matches!(error, CallError::Disconnected(_));
        // A crash fails every call, and its output is shown once. But `try` can discard a function's error.
        let is_repeat =
            is_crash && method != Method::CallFunction && self.has_reported_crash.swap(true, Ordering::Relaxed);
        let why =
            if is_repeat { "It had crashed, as another error shows.".into() } else { self.handle.explain(error).await };
        let protocol = self.ready.peek().and_then(|ready| ready.as_ref().ok()).map(|connection| connection.protocol);
        let call = protocol.and_then(|protocol| method.uri(protocol).rsplit('/').next()).unwrap_or_default();
        let summary = if is_crash { "Provider crashed" } else { "Provider call failed" };
        Problem::error(summary, format!("The provider {} did not complete {call}. {why}", self.name))
    }
}
