//! How much more we have asked of an API than a run at [`BASE`] would have by now.

use std::cell::Cell;
use std::time::Duration;

use crate::{BASE, Clock};

pub(crate) struct Load<C> {
    pub clock: C,
    in_flight: Cell<usize>,
    /// The last moment at which more than `BASE` calls were in flight.
    last_crowded: Cell<Option<Duration>>,
    /// When the refreshes that have ended would have ended at `BASE`.
    done_at_base: Cell<Duration>,
}

/// Counts a call as in flight until it is dropped.
pub(crate) struct InFlight<'l, C: Clock>(&'l Load<C>);

impl<C: Clock> Load<C> {
    pub(crate) fn new(clock: C) -> Self {
        Self { clock, in_flight: Cell::new(0), last_crowded: Cell::new(None), done_at_base: Cell::default() }
    }

    pub(crate) fn begin_call(&self) -> InFlight<'_, C> {
        self.in_flight.set(self.in_flight.get() + 1);
        InFlight(self)
    }

    /// `time` is what the refresh would have taken at `BASE`.
    pub(crate) fn add_refresh(&self, started: Duration, time: Duration) {
        self.done_at_base.set(self.done_at_base.get().max(started) + time / BASE as u32);
    }

    /// When a refresh that starts now would have started at `BASE`, if those in flight take the `typical` time.
    pub(crate) fn turn_at_base(&self, typical: Duration) -> Duration {
        self.done_at_base.get() + typical * self.in_flight.get() as u32 / BASE as u32
    }

    /// From when on the API is no worse off than at `BASE`, but at most `longest` after the last crowd.
    pub(crate) fn recovered_from(&self, longest: Duration) -> Duration {
        match self.last_crowded.get() {
            Some(last_crowded) => self.done_at_base.get().clamp(last_crowded, last_crowded + longest),
            None => Duration::ZERO,
        }
    }
}

impl<C: Clock> Drop for InFlight<'_, C> {
    fn drop(&mut self) {
        let load = self.0;
        // Only the end of a call can end a crowd, so it is enough to look here.
        if load.in_flight.get() > BASE {
            load.last_crowded.set(Some(load.clock.now()));
        }
        load.in_flight.set(load.in_flight.get() - 1);
    }
}
