//! What can happen to a run. A run stores its events in JSON, so the names here are part of the database's format.

use jiff::Timestamp;
use oxisol_tfe::wire::{ConfigurationChoice, Time};
use serde::{Deserialize, Serialize};

use super::RunStatus;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunEvent {
    Created(ConfigurationChoice),
    /// Its next phase is offered to the workers.
    Queued,
    /// A worker began the phase. An agent has the name of its pool.
    Started {
        worker: String,
        pool: Option<String>,
    },
    /// The plan lost its worker, and is offered again.
    Requeued,
    /// `is_stale` if the workspace's state changed meanwhile.
    Planned {
        has_changes: bool,
        is_stale: bool,
    },
    /// An owner lets the plan go ahead although a policy blocks it.
    Overridden,
    Confirmed,
    Applied,
    /// A run that a worker has is only asked to stop, so that its state arrives.
    Canceled,
    ForceCanceled,
    /// A later run, with this id, was told to run now.
    Overtaken(String),
    /// Its pull request has a newer commit, or is closed.
    Superseded,
    /// Its worker has stopped, as it was asked to.
    Stopped,
    Discarded(Discard),
    Failed(Failure),
    /// The state that the workspace waited for has arrived.
    StateStored,
    StateGivenUp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Discard {
    Rejected,
    ForceUnlocked,
    /// With the name of the run or the actor that wrote the new state.
    StateChanged(String),
    DestroyForbidden,
    /// With the name of the workspace whose run it waited for.
    UpstreamFailed(String),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Failure {
    /// The phase's log has the error.
    Reported,
    NeverUploaded,
    EveryWorkerLost,
    LostInApply,
    StateNotStored,
    RestoredFromBackup,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RecordedEvent {
    pub(crate) event: RunEvent,
    /// The run's status after it.
    pub(crate) status: RunStatus,
    at: Time,
    /// None where no person or token caused it.
    pub(crate) actor: Option<String>,
    pub(crate) comment: Option<String>,
}

impl RecordedEvent {
    pub(crate) fn new(event: RunEvent, status: RunStatus, at: Timestamp, actor: Option<&str>) -> Self {
        Self { event, status, at: Time(at), actor: actor.map(Into::into), comment: None }
    }

    pub(crate) fn at(&self) -> Timestamp {
        self.at.0
    }
}
