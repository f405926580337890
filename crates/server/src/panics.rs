//! Keeps a panic to the request or the background loop in which it happened.
//!
//! Going on is safe, since the process holds nothing that matters. Unwinding drops any open transaction, which undoes
//! it and frees its connection, and no lock here can be poisoned.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use futures::FutureExt;

use crate::error::{Error, Result};

/// So that a loop which panics at once does not take a whole core.
const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// Sends each panic's place to the log. The default hook writes to standard error itself, and so can block.
pub(crate) fn log_them() {
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string);
        // A message that was formatted may quote a secret, as `unwrap` quotes an error. A literal one cannot.
        let cause = panic.payload().downcast_ref::<&str>().copied();
        tracing::error!(place, cause, "a panic, which is a bug in Oxisol");
    }));
}

pub(crate) async fn catch<T>(work: impl Future<Output = T>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|_| Error::panicked())
}

/// Runs a background loop, and starts it again after each panic.
pub(crate) async fn restarting<F: Future<Output = ()>>(start: impl Fn() -> F) {
    while catch(start()).await.is_err() {
        tracing::error!("a background loop panicked, and starts again");
        tokio::time::sleep(RESTART_PAUSE).await;
    }
}
