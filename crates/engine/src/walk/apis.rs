//! Connects a plan's provider calls to [`oxisol_pacing`], which finds how many each API takes at once.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures::future::select;
use oxisol_context::Interrupt;
use oxisol_model::{InstanceKey, Provider, ProviderAddress, ProviderSource};
use oxisol_pacing::{Api, Clock, Lane, Refresh, Verdict};

use crate::schedule::{Failed, Outcome};

pub(super) struct Apis {
    clock: SystemClock,
    by_provider: RefCell<HashMap<ProviderSource, Rc<Api<SystemClock>>>>,
    lanes: RefCell<HashMap<(ProviderAddress, InstanceKey), Rc<Lane>>>,
}

#[derive(Clone)]
struct SystemClock {
    origin: Instant,
    interrupt: Interrupt,
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        select(futures_timer::Delay::new(duration), pin!(self.interrupt.raised())).await;
    }
}

impl Apis {
    pub(super) fn new(interrupt: Interrupt) -> Self {
        let clock = SystemClock { origin: Instant::now(), interrupt };
        Self { clock, by_provider: RefCell::default(), lanes: RefCell::default() }
    }

    pub(super) async fn refresh<T>(
        &self,
        provider: &dyn Provider,
        (address, key): (&ProviderAddress, &InstanceKey),
        refresh: Refresh<'_>,
        read: impl AsyncFn() -> (Outcome<T>, Verdict),
    ) -> Outcome<T> {
        let lane = self.lanes.borrow_mut().entry((address.clone(), key.clone())).or_default().clone();
        let attempt = async || {
            if self.clock.interrupt.is_raised() {
                return (Err(Failed), Verdict::Final);
            }
            let (answer, verdict) = read().await;
            (answer, self.unless_over(provider, verdict))
        };
        self.api(&address.source).refresh(&lane, refresh, attempt).await
    }

    pub(super) async fn call<T>(
        &self,
        provider: &dyn Provider,
        source: &ProviderSource,
        call: impl AsyncFn() -> T,
        judge: impl Fn(&T) -> Verdict,
    ) -> T {
        let attempt = async || {
            let answer = call().await;
            let verdict = self.unless_over(provider, judge(&answer));
            (answer, verdict)
        };
        self.api(source).call(attempt).await
    }

    /// No call is repeated after an interrupt. Nor after a crash, whose output only the first error has.
    fn unless_over(&self, provider: &dyn Provider, verdict: Verdict) -> Verdict {
        let has_crashed = provider.process().is_some_and(|process| process.has_crashed);
        if has_crashed || self.clock.interrupt.is_raised() { Verdict::Final } else { verdict }
    }

    fn api(&self, source: &ProviderSource) -> Rc<Api<SystemClock>> {
        let mut by_provider = self.by_provider.borrow_mut();
        by_provider.entry(source.clone()).or_insert_with(|| Rc::new(Api::new(self.clock.clone()))).clone()
    }
}
