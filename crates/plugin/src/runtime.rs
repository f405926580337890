//! The thread that serves every provider.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;

/// The thread never ends, because Linux kills a provider when the thread that spawned it does.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("the system provides an event loop");
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name("providers".into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))
        .expect("the system provides a thread");
    handle
});

/// Starts `work` at once. The result may be awaited on any executor; dropping it cancels nothing.
pub(crate) fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Task<T> {
    Task(RUNTIME.spawn(work))
}

pub(crate) struct Task<T>(JoinHandle<T>);

impl<T> Task<T> {
    pub(crate) async fn finish(self) -> T {
        self.0.await.expect("provider tasks neither panic nor are cancelled")
    }
}
