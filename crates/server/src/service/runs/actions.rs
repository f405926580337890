//! What people do to a run.

use jiff::Timestamp;
use oxisol_tfe::wire::RunAction;

use super::WorkspaceTransaction;
use crate::access::{Actor, Call};
use crate::error::{Error, Result};
use crate::store::{Role, Run, RunStatus, sql};

impl Run {
    /// Whether its status allows the action, whoever asks.
    pub(crate) fn allows(&self, action: RunAction) -> bool {
        let awaits_answer = matches!(self.status, RunStatus::Planned | RunStatus::PlannedAndSaved);
        let is_pending = self.status == RunStatus::Pending;
        match action {
            RunAction::Apply => awaits_answer,
            RunAction::Discard => awaits_answer || is_pending,
            RunAction::Cancel => !awaits_answer && !self.status.is_final() && self.cancel_asked_at.is_none(),
            RunAction::ForceCancel => {
                !self.status.is_final() && self.cancel_asked_at.is_some() && !self.is_cancel_forced
            }
            RunAction::ForceExecute => is_pending && self.plans_under_lock(),
        }
    }

    /// The role that `actor` needs for the action.
    pub(crate) fn role_for(&self, action: RunAction, actor: &Actor) -> Role {
        // Those who may only plan can still take back their own plans.
        let is_own_plan = actor.name == self.created_by && self.status < RunStatus::Confirmed;
        match action {
            RunAction::Discard | RunAction::Cancel if is_own_plan => Role::Plan,
            RunAction::Apply | RunAction::Discard | RunAction::Cancel => Role::Write,
            RunAction::ForceCancel | RunAction::ForceExecute => Role::Admin,
        }
    }
}

pub(crate) async fn act(call: &Call, id: &str, action: RunAction) -> Result<()> {
    let (_, workspace, within) = super::get(call, id, Role::Read).await?;
    let mut transaction = WorkspaceTransaction::begin(&call.app, &workspace.id).await?;
    let mut run: Run = transaction.db.get(id).await?;
    run.role_for(action, &call.actor).require(within.permissions.role_in(&workspace))?;
    // As the audit log writes it.
    let name = action.as_str().replace('-', "_");
    if !run.allows(action) {
        return Err(Error::conflict(format!("The run is {}, so it is not open to `{name}`.", run.status)));
    }
    match action {
        RunAction::Apply => {
            super::check_executable(&call.app, &transaction.workspace)?;
            transaction.set_status(&mut run, RunStatus::Confirmed).await?;
        }
        RunAction::Discard => stop(&mut transaction, &mut run, RunStatus::Discarded, &call.actor).await?,
        RunAction::Cancel | RunAction::ForceCancel => {
            run.is_cancel_forced = action == RunAction::ForceCancel;
            stop(&mut transaction, &mut run, RunStatus::Canceled, &call.actor).await?;
        }
        RunAction::ForceExecute => {
            // Ahead of it are the earlier runs that wait for the lock, and the one that holds it.
            let ahead = sql!("WHERE workspace_id = ? AND created_at < ?", workspace.id, run.created_at)
                .and(sql!("status = ? AND is_plan_only + saves_plan = 0", RunStatus::Pending))
                .then(sql!("OR id = ?", transaction.workspace.lock_holder));
            for mut earlier in transaction.db.all::<Run>(ahead).await? {
                stop(&mut transaction, &mut earlier, RunStatus::Discarded, &call.actor).await?;
            }
        }
    }
    transaction.commit_as(call, &within, &format!("run.{name}"), id).await.map(drop)
}

/// A run that a worker has is only asked to stop, so that its state arrives.
async fn stop(
    transaction: &mut WorkspaceTransaction<'_>,
    run: &mut Run,
    status: RunStatus,
    actor: &Actor,
) -> Result<()> {
    if !matches!(run.status, RunStatus::Planning | RunStatus::Applying) {
        return transaction.end_run(run, status, &format!("The run was {status} by {}.", actor.name)).await;
    }
    run.cancel_asked_at.get_or_insert_with(Timestamp::now);
    transaction.db.announce(&run.id).await;
    transaction.db.update(run).await
}
