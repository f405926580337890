//! How many instances a walk may work on at once.
//!
//! `-parallelism` bounds what may reach a remote API. While those calls are in flight, a plan prepares the next
//! instances with the calls that send no request, which keeps the provider busy. So there are two limits, and an
//! instance that needs both takes the planning permit first.

use oxisol_context::Interrupt;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::schedule::{Failed, Outcome};

pub(crate) struct Limits {
    requests: Semaphore,
    planning: Semaphore,
    instances_at_once: usize,
    interrupt: Interrupt,
}

impl Limits {
    pub(super) fn new(parallelism: usize, interrupt: Interrupt) -> Self {
        let parallelism = parallelism.clamp(1, Semaphore::MAX_PERMITS / 2);
        // One less than double, so that with `-parallelism=1` no two calls overlap.
        let instances_at_once = 2 * parallelism - 1;
        Self {
            requests: Semaphore::new(parallelism),
            planning: Semaphore::new(instances_at_once),
            instances_at_once,
            interrupt,
        }
    }

    /// Hold this while running a provisioner, or making a provider call that may send requests.
    pub(crate) async fn request_permit(&self) -> Outcome<SemaphorePermit<'_>> {
        self.acquire(&self.requests).await
    }

    /// Hold this while planning an instance. It is enough for validating the instance and for decoding its stored
    /// object, which send no request.
    pub(crate) async fn planning_permit(&self) -> Outcome<SemaphorePermit<'_>> {
        self.acquire(&self.planning).await
    }

    /// How many instances of one block are worth starting together. Any more would only wait for a permit.
    pub(crate) fn instances_at_once(&self) -> usize {
        self.instances_at_once
    }

    /// No permit is given once the run is interrupted, which is what keeps new work from starting.
    async fn acquire<'s>(&self, limit: &'s Semaphore) -> Outcome<SemaphorePermit<'s>> {
        let permit = limit.acquire().await.map_err(|_| Failed)?;
        if self.interrupt.is_raised() { Err(Failed) } else { Ok(permit) }
    }
}
