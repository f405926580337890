//! What a run's status says about its two phases.

use serde::Serialize;

use crate::store::{Phase, Run, RunStatus};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PhaseStatus {
    Pending,
    Queued,
    Running,
    Finished,
    Errored,
    Canceled,
    Unreachable,
}

impl PhaseStatus {
    pub(crate) fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::Queued | Self::Running)
    }
}

impl RunStatus {
    pub(crate) const UNFINISHED: [Self; 8] = {
        use RunStatus::*;
        [Pending, PlanQueued, Planning, Planned, PlannedAndSaved, Confirmed, ApplyQueued, Applying]
    };

    pub(crate) fn is_final(self) -> bool {
        self >= Self::PlannedAndFinished
    }
}

impl Phase {
    /// The run's statuses while the phase waits for a worker, and while it has one.
    pub(crate) fn statuses(self) -> (RunStatus, RunStatus) {
        match self {
            Self::Plan => (RunStatus::PlanQueued, RunStatus::Planning),
            Self::Apply => (RunStatus::ApplyQueued, RunStatus::Applying),
        }
    }
}

impl Run {
    /// A phase's id has the run's own letters.
    pub(crate) fn phase_id(&self, phase: Phase) -> String {
        self.id.replacen("run", &phase.to_string(), 1)
    }

    /// The run's id and the phase that a phase's id names.
    pub(crate) fn split_phase_id(id: &str) -> Option<(String, Phase)> {
        let of = |phase: Phase| Some((format!("run{}", id.strip_prefix(&phase.to_string())?), phase));
        of(Phase::Plan).or_else(|| of(Phase::Apply))
    }

    /// The last phase that it has entered.
    pub(crate) fn phase(&self) -> Phase {
        if self.history.0.contains_key(&RunStatus::Confirmed) { Phase::Apply } else { Phase::Plan }
    }

    /// Whether its plan waits for the workspace, and holds it until the run ends.
    pub(super) fn plans_in_turn(&self) -> bool {
        !self.is_plan_only && !self.saves_plan
    }

    pub(crate) fn status_of(&self, phase: Phase) -> PhaseStatus {
        let (queued, running) = phase.statuses();
        match self.status {
            _ if phase == Phase::Plan && self.plan_counts.is_some() => PhaseStatus::Finished,
            RunStatus::Applied => PhaseStatus::Finished,
            status if status == queued => PhaseStatus::Queued,
            status if status == running => PhaseStatus::Running,
            RunStatus::Errored if phase == self.phase() => PhaseStatus::Errored,
            RunStatus::Canceled if phase == self.phase() => PhaseStatus::Canceled,
            status if status.is_final() => PhaseStatus::Unreachable,
            _ => PhaseStatus::Pending,
        }
    }
}
