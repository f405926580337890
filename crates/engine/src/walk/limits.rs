//! How many instances a walk may work on at once.
//!
//! `-parallelism` bounds what may reach a remote API. While those calls are in flight, a plan prepares the next
//! instances with the calls that send no request, which keeps the provider busy. So there are two limits, and an
//! instance that needs both takes the planning permit first.
//!
//! With no `-parallelism`, a plan's refreshes need neither permit. [`Apis`] paces them instead.

use oxisol_context::Interrupt;
use oxisol_model::{InstanceKey, Provider, ProviderAddress, Reply, RunPhase};
use oxisol_pacing::{MOST, Permits, Refresh, Verdict};

use super::WalkPurpose;
use super::apis::Apis;
use crate::Parallelism;
use crate::graph::Block;
use crate::schedule::{Chain, Failed, Outcome};

pub(crate) type Permit<'l> = oxisol_pacing::Permit<'l, Chain>;

pub(crate) struct Limits {
    parallelism: usize,
    requests: Permits<Chain>,
    planning: Permits<Chain>,
    /// `None` unless the walk refreshes, and may adapt.
    apis: Option<Apis>,
    interrupt: Interrupt,
}

impl Limits {
    pub(super) fn new(parallelism: Parallelism, purpose: WalkPurpose, interrupt: Interrupt) -> Self {
        let adapts = purpose.phase() == Some(RunPhase::Plan) && parallelism == Parallelism::Adaptive;
        let parallelism = parallelism.limit();
        Self {
            parallelism,
            requests: Permits::new(parallelism),
            planning: Permits::new(planned_at_once(parallelism)),
            apis: if adapts { Some(Apis::new(interrupt.clone())) } else { None },
            interrupt,
        }
    }

    pub(crate) fn parallelism(&self) -> usize {
        self.parallelism
    }

    /// Hold this while running a provisioner, or making a provider call that may send requests.
    pub(crate) async fn request_permit(&self) -> Outcome<Permit<'_>> {
        self.acquire(&self.requests, Chain::default()).await
    }

    /// The same for an operation of an apply. Of those that wait, the one with the longest chain goes first.
    pub(crate) async fn operation_permit(&self, chain: Chain) -> Outcome<Permit<'_>> {
        self.acquire(&self.requests, chain).await
    }

    /// Hold this while planning an instance. It is enough for validating the instance and for decoding its stored
    /// object, which send no request.
    pub(crate) async fn planning_permit(&self) -> Outcome<Permit<'_>> {
        self.acquire(&self.planning, Chain::default()).await
    }

    /// How many instances of one block are worth starting together. Any more would only wait for a permit.
    pub(crate) fn instances_at_once(&self, block: &Block<'_>) -> usize {
        if block.calls_an_api() { self.refreshes_at_once() } else { planned_at_once(self.parallelism) }
    }

    /// The same for objects that are to be refreshed.
    pub(crate) fn refreshes_at_once(&self) -> usize {
        if self.apis.is_some() { MOST } else { planned_at_once(self.parallelism) }
    }

    /// Runs `read` when the provider configuration has room for a refresh. It may be run again, if its answer is in
    /// doubt. The caller must hold no permit.
    pub(crate) async fn refresh<T>(
        &self,
        provider: &dyn Provider,
        configuration: (&ProviderAddress, &InstanceKey),
        refresh: Refresh<'_>,
        read: impl AsyncFn() -> (Outcome<T>, Verdict),
    ) -> Outcome<T> {
        if let Some(apis) = &self.apis
            && provider.process().is_some()
        {
            // Boxed, so that the instances of the built-in provider stay small.
            return Box::pin(apis.refresh(provider, configuration, refresh, read)).await;
        }
        let _planning = self.planning_permit().await?;
        let _request = self.request_permit().await?;
        read().await.0
    }

    /// Makes any other call that may send requests and changes nothing. If it fails while many refreshes are in flight,
    /// it is made again without them. The caller holds a request permit.
    pub(crate) async fn call<T>(&self, provider: &dyn Provider, call: impl AsyncFn() -> Reply<T>) -> Reply<T> {
        let judge = |reply: &Reply<T>| if reply.has_failed() { Verdict::Failure } else { Verdict::Success };
        self.call_judged(provider, call, judge).await
    }

    /// The same, where an answer without an error can be in doubt too.
    pub(crate) async fn call_judged<T>(
        &self,
        provider: &dyn Provider,
        call: impl AsyncFn() -> T,
        judge: impl Fn(&T) -> Verdict,
    ) -> T {
        match (&self.apis, provider.process()) {
            (Some(apis), Some(process)) => Box::pin(apis.call(provider, process.source, call, judge)).await,
            _ => call().await,
        }
    }

    /// No permit is given once the run is interrupted, which is what keeps new work from starting.
    async fn acquire<'l>(&self, permits: &'l Permits<Chain>, chain: Chain) -> Outcome<Permit<'l>> {
        let permit = permits.acquire(chain).await;
        if self.interrupt.is_raised() { Err(Failed) } else { Ok(permit) }
    }
}

/// One less than double, so that with `-parallelism=1` no two calls overlap.
fn planned_at_once(parallelism: usize) -> usize {
    parallelism.saturating_mul(2) - 1
}
