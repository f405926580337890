//! Where the time of a run went, for `-timings`. The times of single operations are in their [`Event`](crate::Event)s.

use std::time::Duration;

pub enum Timing {
    Provider {
        /// Of the provider configuration.
        name: String,
        /// From launching its process until it answered.
        start: Duration,
        configure: Duration,
    },
    /// A pass over the graph has just ended.
    Phase { phase: RunPhase, time: Duration, critical_path: Vec<CriticalStep> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunPhase {
    Validate,
    Plan,
    Apply,
}

/// One of the steps that each waited for the one before, and that together took the whole phase.
pub struct CriticalStep {
    pub name: String,
    /// Since the start of the phase.
    pub ready: Duration,
    pub time: Duration,
}
