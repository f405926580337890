//! The state machine of a run. [`next_status`] says where each event leads, and [`WorkspaceTransaction::record`] is the
//! only way to change a run's status.

use jiff::Timestamp;

use super::{WorkspaceTransaction, consequences, logs, timeline};
use crate::access::Actor;
use crate::error::{Error, Result};
use crate::store::{AwaitedState, Discard, Failure, Job, RecordedEvent, Run, RunEvent, RunStatus, Verdict, sql};

/// The run's status after the event, or None if the event cannot happen to it now.
pub(crate) fn next_status(run: &Run, event: &RunEvent) -> Option<RunStatus> {
    use RunStatus::*;
    let status = run.status;
    let is_running = matches!(status, Planning | Applying);
    let awaits_answer = status.awaits_person();
    let is_idle = !is_running && !status.is_final();
    let is_canceling = run.cancel_asked_at.is_some();
    let (is_possible, next) = match event {
        RunEvent::Created(_) => (false, Pending),
        RunEvent::Queued if status == Pending => (true, PlanQueued),
        RunEvent::Queued => (status == Confirmed, ApplyQueued),
        RunEvent::Started { .. } if status == PlanQueued => (true, Planning),
        RunEvent::Started { .. } => (status == ApplyQueued, Applying),
        RunEvent::Requeued => (status == Planning && !is_canceling, PlanQueued),
        RunEvent::Planned { has_changes, is_stale } => {
            (status == Planning && !is_canceling, after_plan(run, *has_changes, *is_stale))
        }
        RunEvent::Overridden => (status == AwaitingOverride, ready_to_confirm(run)),
        RunEvent::Confirmed => (matches!(status, Planned | PlannedAndSaved), Confirmed),
        RunEvent::Applied => (status == Applying, Applied),
        RunEvent::Canceled if is_running => (!is_canceling, status),
        RunEvent::Canceled => (is_idle && !awaits_answer, Canceled),
        RunEvent::ForceCanceled => (is_running && is_canceling && !run.is_cancel_forced, status),
        RunEvent::Overtaken(_) if is_running => (true, status),
        RunEvent::Overtaken(_) => (is_idle, Discarded),
        RunEvent::Superseded if is_running => (!is_canceling, status),
        RunEvent::Superseded => (is_idle, Canceled),
        RunEvent::Stopped => (is_running, Canceled),
        RunEvent::Discarded(Discard::Rejected) => (awaits_answer || status == Pending, Discarded),
        RunEvent::Discarded(Discard::ForceUnlocked) => (awaits_answer && !run.saves_plan, Discarded),
        RunEvent::Discarded(Discard::StateChanged(_)) => {
            ((awaits_answer && run.saves_plan) || status == Confirmed, Discarded)
        }
        RunEvent::Discarded(Discard::DestroyForbidden) => (status == ApplyQueued, Discarded),
        RunEvent::Discarded(Discard::UpstreamFailed(_)) => (status == Pending, Discarded),
        RunEvent::Failed(Failure::Reported) => (is_running, Errored),
        RunEvent::Failed(Failure::NeverUploaded) => (status == Pending, Errored),
        RunEvent::Failed(Failure::EveryWorkerLost) => (status == Planning, Errored),
        RunEvent::Failed(Failure::LostInApply | Failure::StateNotStored) => (status == Applying, Errored),
        RunEvent::Failed(Failure::RestoredFromBackup) => (!status.is_final(), Errored),
        RunEvent::StateStored | RunEvent::StateGivenUp => (status == Errored, Errored),
    };
    if is_possible { Some(next) } else { None }
}

fn after_plan(run: &Run, has_changes: bool, is_stale: bool) -> RunStatus {
    let is_blocked = !matches!(run.verdict, None | Some(Verdict::Passed));
    let has_apply = !run.is_plan_only && (has_changes || run.allows_empty_apply);
    if is_blocked && !(has_apply && run.verdict == Some(Verdict::Overridable)) {
        RunStatus::Errored
    } else if !has_apply {
        RunStatus::PlannedAndFinished
    } else if is_stale {
        RunStatus::Discarded
    } else if is_blocked {
        RunStatus::AwaitingOverride
    } else {
        ready_to_confirm(run)
    }
}

fn ready_to_confirm(run: &Run) -> RunStatus {
    if run.saves_plan { RunStatus::PlannedAndSaved } else { RunStatus::Planned }
}

impl Run {
    /// Changes the record, and nothing around it.
    fn take_event(&mut self, recorded: RecordedEvent) {
        match recorded.event {
            RunEvent::Canceled | RunEvent::Overtaken(_) | RunEvent::Superseded if !recorded.status.is_final() => {
                self.cancel_asked_at.get_or_insert(recorded.at());
            }
            RunEvent::ForceCanceled => self.is_cancel_forced = true,
            RunEvent::Planned { has_changes, .. } => self.has_changes = has_changes,
            _ => {}
        }
        if recorded.status != self.status {
            self.status = recorded.status;
            self.history.0.insert(recorded.status, recorded.at());
        }
        self.events.0.push(recorded);
    }
}

impl WorkspaceTransaction<'_> {
    /// For an event that no person caused. Stores the whole run.
    pub(crate) async fn record(&mut self, run: &mut Run, event: RunEvent) -> Result<()> {
        let recorded = happen(run, event, None)?;
        self.store_event(run, recorded).await
    }

    pub(crate) async fn record_by(
        &mut self,
        run: &mut Run,
        event: RunEvent,
        actor: &Actor,
        comment: Option<String>,
    ) -> Result<()> {
        let mut recorded = happen(run, event, Some(&actor.name))?;
        recorded.comment = comment;
        self.store_event(run, recorded).await
    }

    async fn store_event(&mut self, run: &mut Run, recorded: RecordedEvent) -> Result<()> {
        let is_planned = matches!(recorded.event, RunEvent::Planned { .. });
        let awaits_state = matches!(recorded.event, RunEvent::Failed(Failure::LostInApply | Failure::StateNotStored));
        if awaits_state {
            self.await_state(run).await?;
        } else if recorded.status.is_final() && self.workspace.lock_holder.as_ref() == Some(&run.id) {
            self.db.delete::<AwaitedState>(&run.id).await?;
            self.unlock();
        }
        if is_planned || recorded.status.is_final() {
            // The job's tokens stop working, and the phase's log is complete.
            self.db.delete_all::<Job>(sql!("WHERE run_id = ?", run.id)).await?;
            if is_planned || !run.status_of(run.phase()).is_final() {
                logs::close(self, run, &timeline::last_words(run, &recorded)).await?;
            }
        }
        let has_new_status = recorded.status != run.status;
        run.take_event(recorded);
        if has_new_status {
            consequences::follow(self, run).await?;
        }
        self.db.announce(&run.id).await;
        self.db.update(run).await
    }

    /// The run keeps the lock, since the next one would otherwise make again what only this one's state records.
    async fn await_state(&mut self, run: &Run) -> Result<()> {
        let Job { workspace_id, token_hash, worker, .. } = self.db.one(sql!("WHERE run_id = ?", run.id)).await?;
        self.workspace.lock_reason = "The state of its apply is not stored yet.".into();
        self.db.insert(&AwaitedState { id: run.id.clone(), workspace_id, token_hash, worker }).await
    }
}

fn happen(run: &Run, event: RunEvent, actor: Option<&str>) -> Result<RecordedEvent> {
    match next_status(run, &event) {
        Some(status) => Ok(RecordedEvent::new(event, status, Timestamp::now(), actor)),
        None => Err(Error::conflict(format!("The run is {}, so that cannot happen to it.", run.status))),
    }
}
