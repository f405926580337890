//! A run's events, in words.

use jiff::Timestamp;

use crate::store::{Discard, Failure, RecordedEvent, Run, RunEvent, RunPhase, RunStatus};

const HELD: &str =
    "The workspace takes no run until the worker has stored its state, or an administrator gives that up.";

pub(crate) struct Moment {
    pub(crate) at: Timestamp,
    /// The run's status after it.
    pub(crate) status: RunStatus,
    /// Whole sentences, which also name the actor.
    pub(crate) description: String,
    pub(crate) actor: Option<String>,
    /// What the actor wrote.
    pub(crate) comment: Option<String>,
}

impl Run {
    pub(crate) fn status_in_words(&self) -> &'static str {
        match self.status {
            status if self.cancel_asked_at.is_some() && !status.is_final() => "Canceling",
            RunStatus::Pending if self.revision_id.is_some() => "Waiting",
            RunStatus::Pending | RunStatus::Confirmed => "Waiting for the workspace",
            RunStatus::PlanQueued | RunStatus::ApplyQueued => "Queued",
            RunStatus::Planning => "Planning",
            RunStatus::Applying => "Applying",
            RunStatus::AwaitingOverride => "Blocked by a policy",
            RunStatus::Planned | RunStatus::PlannedAndSaved => "Needs confirmation",
            RunStatus::PlannedAndFinished if self.has_changes => "Planned",
            RunStatus::PlannedAndFinished => "No changes",
            RunStatus::Applied => "Applied",
            RunStatus::Discarded => "Discarded",
            RunStatus::Canceled => "Canceled",
            RunStatus::Errored => "Errored",
        }
    }

    /// Oldest first.
    pub(crate) fn timeline(&self) -> Vec<Moment> {
        let mut moments = self.moments_without_events();
        let mut phase = if moments.iter().any(Moment::is_confirmation) { RunPhase::Apply } else { RunPhase::Plan };
        for recorded in &self.events.0 {
            if recorded.status == RunStatus::Confirmed {
                phase = RunPhase::Apply;
            }
            moments.push(Moment {
                at: recorded.at(),
                status: recorded.status,
                description: describe(recorded, phase),
                actor: recorded.actor.clone(),
                comment: recorded.comment.clone(),
            });
        }
        moments
    }

    /// Before runs recorded events, they kept only the time of each status.
    fn moments_without_events(&self) -> Vec<Moment> {
        let mut moments = Vec::new();
        for (&status, &at) in &self.history.0 {
            if self.events.0.iter().any(|recorded| recorded.status == status) {
                continue;
            }
            let mut moment = Moment { at, status, description: String::new(), actor: None, comment: None };
            if status == RunStatus::Pending {
                moment.description = format!("The run was started by {}.", self.created_by);
                moment.actor = Some(self.created_by.clone());
            } else {
                moment.description = format!("The status became {}.", status.as_str().replace('_', " "));
            }
            moments.push(moment);
        }
        moments.sort_by_key(|moment| moment.at);
        moments
    }
}

impl Moment {
    fn is_confirmation(&self) -> bool {
        self.status == RunStatus::Confirmed
    }
}

fn describe(recorded: &RecordedEvent, phase: RunPhase) -> String {
    let actor = recorded.actor.as_deref().unwrap_or_default();
    match &recorded.event {
        RunEvent::Created(_) => format!("The run was started by {actor}."),
        RunEvent::Queued => format!("The {phase} was queued."),
        RunEvent::Started { worker, pool: None } => format!("The {phase} began on the server {worker}."),
        RunEvent::Started { worker, pool: Some(pool) } => {
            format!("The {phase} began on the agent {worker}, of the pool {pool}.")
        }
        RunEvent::Requeued => "The worker was lost. The plan starts again.".into(),
        RunEvent::Planned { .. } if recorded.status == RunStatus::Discarded => {
            "The state changed during the plan, so it cannot be applied.".into()
        }
        RunEvent::Planned { .. } if recorded.status == RunStatus::Errored => "A policy refused the plan.".into(),
        RunEvent::Planned { .. } if recorded.status == RunStatus::AwaitingOverride => {
            "The plan finished, and a policy blocks it.".into()
        }
        RunEvent::Planned { has_changes: true, .. } => "The plan finished.".into(),
        RunEvent::Planned { has_changes: false, .. } => "The plan finished, with no changes.".into(),
        RunEvent::Overridden => format!("The policies were overridden by {actor}."),
        RunEvent::Confirmed if recorded.actor.is_none() => "The plan was confirmed by auto-apply.".into(),
        RunEvent::Confirmed => format!("The plan was confirmed by {actor}."),
        RunEvent::Applied => "The apply finished.".into(),
        RunEvent::Canceled => format!("The run was canceled by {actor}."),
        RunEvent::ForceCanceled => format!("The run was force-canceled by {actor}."),
        RunEvent::Overtaken(later) if recorded.status.is_final() => {
            format!("The run was discarded by {actor}, to let {later} run now.")
        }
        RunEvent::Overtaken(later) => format!("The run was canceled by {actor}, to let {later} run now."),
        RunEvent::Superseded => {
            "The run was canceled, because its pull request has a newer commit or is closed.".into()
        }
        RunEvent::Stopped => format!("The {phase} has stopped."),
        RunEvent::Discarded(Discard::Rejected) => format!("The run was discarded by {actor}."),
        RunEvent::Discarded(Discard::ForceUnlocked) => {
            format!("The run was discarded, because {actor} force-unlocked the workspace.")
        }
        RunEvent::Discarded(Discard::StateChanged(writer)) => {
            format!("The state has changed since the plan: {writer} wrote a new one. So the plan was discarded.")
        }
        RunEvent::Discarded(Discard::DestroyForbidden) => {
            "The run was discarded, because the workspace no longer allows destroy plans.".into()
        }
        RunEvent::Discarded(Discard::UpstreamFailed(name)) => {
            format!("The run was discarded, because it reads {name}, whose run of this commit did not succeed.")
        }
        RunEvent::Failed(failure) => describe_failure(*failure, phase),
        RunEvent::StateStored => "The worker has stored the apply's state, and the workspace takes runs again.".into(),
        RunEvent::StateGivenUp => format!(
            "The apply's state was given up by {actor}. What the apply changed after its last snapshot is missing from \
             the workspace's state."
        ),
    }
}

fn describe_failure(failure: Failure, phase: RunPhase) -> String {
    match failure {
        Failure::Reported => format!("The {phase} failed."),
        Failure::NeverUploaded => "The configuration was never uploaded.".into(),
        Failure::EveryWorkerLost => "Each worker that tried this plan was lost.".into(),
        Failure::LostInApply => format!(
            "The worker was lost during the apply, which is not repeated. What it changed after its last snapshot was \
             not stored by then. {HELD}"
        ),
        Failure::StateNotStored => {
            format!("The apply ended before its state could be stored, and the worker keeps trying. {HELD}")
        }
        Failure::RestoredFromBackup => "The server was restored from a backup that was made during this run. The run \
            may have gone on after that, so it is not continued: check with a new plan."
            .into(),
    }
}

/// What the server adds to the log of the phase that the event ends. The worker has said how its own part ended.
pub(super) fn last_words(run: &Run, recorded: &RecordedEvent) -> String {
    let own = match recorded.event {
        RunEvent::Applied | RunEvent::Failed(Failure::Reported) => None,
        RunEvent::Planned { .. } if !matches!(recorded.status, RunStatus::Discarded | RunStatus::Errored) => None,
        RunEvent::Stopped if run.phase() == RunPhase::Apply => None,
        RunEvent::Stopped => Some("The plan was stopped, because the run was canceled.".into()),
        _ => Some(describe(recorded, run.phase())),
    };
    Vec::from_iter(own.into_iter().chain(leak_warning(run))).join("\n\n")
}

fn leak_warning(run: &Run) -> Option<String> {
    if run.leaked.0.is_empty() {
        return None;
    }
    let names = Vec::from_iter(run.leaked.0.iter().map(String::as_str)).join(", ");
    Some(format!(
        "Warning: the state now holds the value of a sensitive variable: {names}.\nAnyone who may read the state can \
         read it. An ephemeral variable and a write-only argument keep a value out."
    ))
}
