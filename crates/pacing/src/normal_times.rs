//! How long a read of each resource type takes while the API is not under pressure.
//!
//! One type may need a single request and another a dozen, so a time means something only beside others of its type.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

/// Enough to know a type's spread. More would let a time that grows slowly pass for normal.
const SAMPLES: usize = 16;
/// With fewer, the slowest of them says little about the next one.
const FEW_SAMPLES: usize = 4;
/// Scheduling alone can delay a call by this much, which would double the time of one that sends no request.
const JITTER: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub(crate) struct TypeId(usize);

#[derive(Default)]
pub(crate) struct NormalTimes {
    ids: HashMap<String, TypeId>,
    types: Vec<Times>,
}

#[derive(Default)]
struct Times {
    samples: VecDeque<Duration>,
    /// The calls in flight that are to be samples.
    awaited: usize,
    typical: Duration,
    /// `None` until enough samples are in.
    late_after: Option<Duration>,
}

impl NormalTimes {
    pub(crate) fn id(&mut self, type_name: &str) -> TypeId {
        if let Some(id) = self.ids.get(type_name) {
            return *id;
        }
        let id = TypeId(self.types.len());
        self.ids.insert(type_name.to_owned(), id);
        self.types.push(Times::default());
        id
    }

    /// The median.
    pub(crate) fn typical(&self, id: TypeId) -> Duration {
        self.types[id.0].typical
    }

    pub(crate) fn late_after(&self, id: TypeId) -> Option<Duration> {
        self.types[id.0].late_after
    }

    pub(crate) fn is_late(&self, id: TypeId, time: Duration) -> bool {
        self.late_after(id).is_some_and(|limit| time > limit)
    }

    /// Decides whether a call that starts now is to be a sample. To decide at its end would favour the fast calls.
    ///
    /// Under extra load it is one only if the type has too few. Otherwise it replaces the oldest, so an API that has
    /// become slower for reasons of its own gets a new normal.
    pub(crate) fn choose_sample(&mut self, id: TypeId, has_extra_load: bool) -> bool {
        let times = &mut self.types[id.0];
        let is_sample = !has_extra_load || times.samples.len() + times.awaited < SAMPLES;
        times.awaited += usize::from(is_sample);
        is_sample
    }

    /// Ends a call that was chosen. It has no time unless it succeeded.
    pub(crate) fn add_sample(&mut self, id: TypeId, time: Option<Duration>) {
        let times = &mut self.types[id.0];
        times.awaited -= 1;
        let Some(time) = time else {
            return;
        };
        if times.samples.len() == SAMPLES {
            times.samples.pop_front();
        }
        times.samples.push_back(time);

        let mut sorted: Vec<Duration> = times.samples.iter().copied().collect();
        sorted.sort_unstable();
        times.typical = sorted[(sorted.len() - 1) / 2];
        // The samples that are still awaited will be the slowest.
        let count = (sorted.len() + times.awaited).min(SAMPLES);
        if let Some(upper_quartile) = sorted.get(count * 3 / 4) {
            let factor = if count < FEW_SAMPLES { 3 } else { 2 };
            times.late_after = Some(*upper_quartile * factor + JITTER);
        }
    }
}
