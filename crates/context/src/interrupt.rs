use std::sync::Arc;

use tokio::sync::watch;

/// Asks a run to stop: nothing new starts, providers and provisioners are told to give up, and what finished is kept.
/// Clones share one signal, which any thread may raise.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<watch::Sender<bool>>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    /// Waits until the interrupt is raised.
    pub async fn raised(&self) {
        // The sender is `self`, so the channel cannot close.
        drop(self.0.subscribe().wait_for(|raised| *raised).await);
    }
}
