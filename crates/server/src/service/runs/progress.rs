//! What a run's status says about its two phases.

use jiff::Timestamp;
use oxisol_tfe::wire::PhaseStatus;

use crate::store::{Run, RunPhase, RunStatus};

impl Run {
    /// A phase's id has the run's own letters.
    pub(crate) fn phase_id(&self, phase: RunPhase) -> String {
        self.id.replacen("run", phase.as_str(), 1)
    }

    /// The run's id and the phase that a phase's id names.
    pub(crate) fn split_phase_id(id: &str) -> Option<(String, RunPhase)> {
        let of = |phase: RunPhase| Some((format!("run{}", id.strip_prefix(phase.as_str())?), phase));
        of(RunPhase::Plan).or_else(|| of(RunPhase::Apply))
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(self.status, RunStatus::Applied | RunStatus::PlannedAndFinished)
    }

    /// Those of its apply, once that has any.
    pub(crate) fn counts(&self) -> Option<oxisol_worker::protocol::Counts> {
        self.apply_counts.as_ref().or(self.plan_counts.as_ref()).map(|counts| counts.0)
    }

    /// The last phase that it has entered.
    pub(crate) fn phase(&self) -> RunPhase {
        if self.history.0.contains_key(&RunStatus::Confirmed) { RunPhase::Apply } else { RunPhase::Plan }
    }

    /// Whether its plan waits for the workspace, and holds it until the run ends.
    pub(super) fn plans_under_lock(&self) -> bool {
        !self.is_plan_only && !self.saves_plan
    }

    /// When the phase ended, if a worker had begun it.
    pub(crate) fn finished_at(&self, phase: RunPhase) -> Option<Timestamp> {
        let history = &self.history.0;
        history.get(&phase.running_status())?;
        let ends_phase = |status: RunStatus| status.is_final() || (phase == RunPhase::Plan && status.awaits_person());
        history.iter().filter(|(status, _)| ends_phase(**status)).map(|(_, time)| *time).min()
    }

    pub(crate) fn status_of(&self, phase: RunPhase) -> PhaseStatus {
        match self.status {
            _ if phase == RunPhase::Plan && self.plan_counts.is_some() => PhaseStatus::Finished,
            RunStatus::Applied => PhaseStatus::Finished,
            status if status == phase.queued_status() => PhaseStatus::Queued,
            status if status == phase.running_status() => PhaseStatus::Running,
            RunStatus::Errored if phase == self.phase() => PhaseStatus::Errored,
            RunStatus::Canceled if phase == self.phase() => PhaseStatus::Canceled,
            status if status.is_final() => PhaseStatus::Unreachable,
            _ => PhaseStatus::Pending,
        }
    }
}
