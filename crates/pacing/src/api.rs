//! The calls to one provider, and what is done when our extra load may have harmed one.
//!
//! Going above [`BASE`] must cost no plan its result, and hardly any time. Both promises rest on the *lead*: how much
//! sooner the calls so far have ended than they would have at `BASE`. Once the lead is spent, we have used no more of
//! any quota than Terraform would have.
//!
//! **A failure, or an object that is gone.** Some providers do not retry a throttled request, and some take any error
//! to mean that the object is gone. So the call is repeated while the whole provider is held to `BASE`. A quota may
//! take time to come back, so the call is repeated again, with pauses, until the lead is spent. But an exhausted quota
//! fails every call. While only a few are in doubt, they are everyday errors and drift, and get just one pause.
//!
//! **A refresh that is stuck.** A provider that does retry doubles its pause each time, and may sleep for long after
//! the API has recovered. So a refresh that is still late when its turn would have come at `BASE` gives up its place
//! to the others. If it outlasts them all it is sent a second time, and the first answer counts.

use std::cell::{Cell, RefCell};
use std::pin::{Pin, pin};
use std::time::Duration;

use futures::future::{Either, select};
use tokio::sync::Semaphore;

use crate::capacity::{Call, Capacity};
use crate::load::Load;
use crate::permits::Permits;
use crate::{BASE, Clock, MOST, Verdict};

/// A provider holds several copies of each object that it reads, so the stored size of those in flight is bounded.
const MOST_BYTES: usize = 16 << 20;
/// Between the repeats of a call.
const PAUSE: Duration = Duration::from_secs(1);
/// Rate limits are counted by the minute at most.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// All configurations of one provider. They may well share one API.
pub struct Api<C> {
    load: Load<C>,
    permits: Permits<Urgency>,
    bytes: Semaphore,
    /// How many calls are being repeated.
    repeats: Cell<usize>,
    /// How many calls have had an answer that was not believed.
    doubts: Cell<usize>,
}

/// The refreshes of one provider configuration.
pub struct Lane {
    permits: Permits<Urgency>,
    capacity: RefCell<Capacity>,
}

#[derive(Clone, Copy)]
pub struct Refresh<'r> {
    pub type_name: &'r str,
    /// The size of the stored object.
    pub bytes: usize,
    /// Among the refreshes that wait, the highest goes first.
    pub priority: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    AfterAllOthers,
    Refresh(u32),
    /// The rest of the plan waits for these calls.
    OtherCall,
    Repeat,
}

/// The result of one call.
struct Attempt<T> {
    answer: T,
    verdict: Verdict,
    started: Duration,
}

impl Default for Lane {
    fn default() -> Self {
        Self { permits: Permits::new(BASE), capacity: RefCell::new(Capacity::new()) }
    }
}

impl<C: Clock> Api<C> {
    pub fn new(clock: C) -> Self {
        Self {
            load: Load::new(clock),
            permits: Permits::new(MOST),
            bytes: Semaphore::new(MOST_BYTES),
            repeats: Cell::new(0),
            doubts: Cell::new(0),
        }
    }

    /// Makes a refresh once its lane has room, and gives an answer that can be believed.
    pub async fn refresh<T>(&self, lane: &Lane, refresh: Refresh<'_>, call: impl AsyncFn() -> (T, Verdict)) -> T {
        let first = self.first_answer(lane, refresh, &call).await;
        if self.is_believed(&first) {
            return first.answer;
        }
        self.doubts.set(self.doubts.get() + 1);
        if first.verdict == Verdict::Gone {
            // A repeat slows all other calls down, so it lets them finish first.
            drop(lane.permits.acquire(Urgency::AfterAllOthers).await);
        }
        Box::pin(self.repeat(&call)).await
    }

    /// The same for any other call that may send requests and is safe to repeat. The caller limits their number.
    pub async fn call<T>(&self, call: impl AsyncFn() -> (T, Verdict)) -> T {
        let permit = self.permits.acquire(Urgency::OtherCall).await;
        let first = self.attempt(&call).await;
        drop(permit);
        if self.is_believed(&first) {
            return first.answer;
        }
        self.doubts.set(self.doubts.get() + 1);
        Box::pin(self.repeat(&call)).await
    }

    async fn first_answer<T>(
        &self,
        lane: &Lane,
        refresh: Refresh<'_>,
        call: &impl AsyncFn() -> (T, Verdict),
    ) -> Attempt<T> {
        let urgency = Urgency::Refresh(refresh.priority);
        let in_lane = lane.permits.acquire(urgency).await;
        // However large the objects are, `BASE` of them fit.
        let _bytes = self.bytes.acquire_many(refresh.bytes.min(MOST_BYTES / BASE) as u32).await;
        let _in_api = self.permits.acquire(urgency).await;

        let started = self.load.clock.now();
        let measured = lane.capacity.borrow_mut().start(refresh.type_name, started);
        let mut first = pin!(self.attempt(call));
        let answered = self.unless_stuck(lane, measured, first.as_mut()).await;

        let verdict = answered.as_ref().map_or(Verdict::Final, |attempt| attempt.verdict);
        let time_at_base = lane.capacity.borrow_mut().finish(measured, verdict, self.load.clock.now());
        // A call that failed counts too, since it may have used some of a quota before it did.
        self.load.add_refresh(started, time_at_base);
        lane.permits.resize(lane.capacity.borrow().limit(lane.permits.demand()));
        drop(in_lane);
        if let Some(attempt) = answered {
            return attempt;
        }

        let second = async {
            let _in_lane = lane.permits.acquire(Urgency::AfterAllOthers).await;
            let _in_api = self.permits.acquire(Urgency::AfterAllOthers).await;
            self.attempt(call).await
        };
        select(first, Box::pin(second)).await.factor_first().0
    }

    /// Waits for an answer, but gives `None` once the call is stuck.
    async fn unless_stuck<F: Future>(&self, lane: &Lane, measured: Call, answer: Pin<&mut F>) -> Option<F::Output> {
        let Some(suspect_from) = lane.capacity.borrow().suspect_from(measured) else {
            return Some(answer.await);
        };
        let turn = self.load.turn_at_base(lane.capacity.borrow().typical_time(measured));
        let clock = &self.load.clock;
        match select(answer, pin!(clock.sleep(suspect_from.max(turn).saturating_sub(clock.now())))).await {
            Either::Left((answer, _)) => Some(answer),
            Either::Right(_) => None,
        }
    }

    async fn attempt<T>(&self, call: &impl AsyncFn() -> (T, Verdict)) -> Attempt<T> {
        let started = self.load.clock.now();
        let _in_flight = self.load.begin_call();
        let (answer, verdict) = call().await;
        Attempt { answer, verdict, started }
    }

    async fn repeat<T>(&self, call: &impl AsyncFn() -> (T, Verdict)) -> T {
        let clock = &self.load.clock;
        self.set_repeats(self.repeats.get() + 1);
        // The permit is kept during the pauses. So if all calls fail, the API is left in peace.
        let permit = self.permits.acquire(Urgency::Repeat).await;
        let answer = loop {
            let attempt = self.attempt(call).await;
            if self.is_believed(&attempt) {
                break attempt.answer;
            }
            let rest = self.believed_from().saturating_sub(clock.now());
            clock.sleep(PAUSE.min(rest)).await;
        };
        drop(permit);
        self.set_repeats(self.repeats.get() - 1);
        answer
    }

    fn set_repeats(&self, repeats: usize) {
        self.repeats.set(repeats);
        self.permits.resize(if repeats > 0 { BASE } else { MOST });
    }

    fn is_believed<T>(&self, attempt: &Attempt<T>) -> bool {
        match attempt.verdict {
            Verdict::Success | Verdict::Final => true,
            Verdict::Gone | Verdict::Failure => attempt.started >= self.believed_from(),
        }
    }

    /// A call must have started at this moment or later to be believed if it does not succeed.
    fn believed_from(&self) -> Duration {
        self.load.recovered_from(if self.doubts.get() < BASE { PAUSE } else { LONGEST_WAIT })
    }
}
