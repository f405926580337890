//! What people do to a run.

use oxisol_tfe::wire::RunAction;

use super::WorkspaceTransaction;
use super::machine::next_status;
use super::waiting::{self, Wait};
use crate::access::{Actor, Call};
use crate::error::{Error, Result};
use crate::service::check_length;
use crate::store::{Discard, Role, Run, RunEvent, RunPhase, RunStatus, Workspace, sql};

/// None for the one action that happens to other runs.
fn event_of(action: RunAction) -> Option<RunEvent> {
    match action {
        RunAction::Apply => Some(RunEvent::Confirmed),
        RunAction::Discard => Some(RunEvent::Discarded(Discard::Rejected)),
        RunAction::Cancel => Some(RunEvent::Canceled),
        RunAction::ForceCancel => Some(RunEvent::ForceCanceled),
        RunAction::ForceExecute => None,
    }
}

impl Run {
    /// Whether its status allows the action, whoever asks.
    pub(crate) fn allows(&self, action: RunAction) -> bool {
        match event_of(action) {
            Some(event) => next_status(self, &event).is_some(),
            None => self.status == RunStatus::Pending && self.plans_under_lock(),
        }
    }

    /// Whether it is a destroy plan, and those were turned off after it began.
    pub(crate) fn is_forbidden_in(&self, workspace: &Workspace) -> bool {
        self.options.0.destroy && !workspace.allows_destroy
    }

    /// The role that `actor` needs for the action.
    pub(crate) fn role_for(&self, action: RunAction, actor: &Actor) -> Role {
        // Those who may only plan can still take back their own plans.
        let is_own_plan = actor.name == self.created_by && self.phase() == RunPhase::Plan;
        match action {
            RunAction::Discard | RunAction::Cancel if is_own_plan => Role::Plan,
            RunAction::Apply | RunAction::Discard | RunAction::Cancel => Role::Write,
            RunAction::ForceCancel | RunAction::ForceExecute => Role::Admin,
        }
    }
}

pub(crate) async fn act(call: &Call, id: &str, action: RunAction) -> Result<()> {
    act_with_comment(call, id, action, "").await
}

/// None for an empty one.
pub(crate) fn checked_comment(comment: &str) -> Result<Option<String>> {
    check_length("A comment", comment, 4096)?;
    Ok(if comment.trim().is_empty() { None } else { Some(comment.to_owned()) })
}

/// The run's timeline keeps the comment.
pub(crate) async fn act_with_comment(call: &Call, id: &str, action: RunAction, comment: &str) -> Result<()> {
    let (_, workspace, within) = super::get(call, id, Role::Read).await?;
    let comment = checked_comment(comment)?;
    let mut transaction = WorkspaceTransaction::begin(&call.app, &workspace.id).await?;
    let mut run: Run = transaction.db.get(id).await?;
    run.role_for(action, &call.actor).require(within.permissions.role_in(&workspace))?;
    // As the audit log writes it.
    let name = action.as_str().replace('-', "_");
    if !run.allows(action) {
        return Err(Error::conflict(format!("The run is {}, so it is not open to `{name}`.", run.status)));
    }
    if action == RunAction::Apply {
        super::check_executable(&call.app, &transaction.workspace)?;
        let configuration = transaction.db.get(&run.configuration_id).await?;
        if let Some(why) = run.bars(&call.actor, &transaction.workspace, Some(&configuration)) {
            return Err(Error::forbidden(why));
        }
        if run.is_forbidden_in(&transaction.workspace) {
            return Err(Error::conflict(
                "The workspace no longer allows destroy plans, so this one cannot be applied.",
            ));
        }
    }
    match event_of(action) {
        Some(event) => transaction.record_by(&mut run, event, &call.actor, comment).await?,
        None => end_runs_ahead(&mut transaction, &run, &call.actor, comment).await?,
    }
    transaction.commit_as(call, &within, &format!("run.{name}"), id).await.map(drop)
}

/// Ends nothing unless the run can then start.
async fn end_runs_ahead(
    transaction: &mut WorkspaceTransaction<'_>,
    run: &Run,
    actor: &Actor,
    comment: Option<String>,
) -> Result<()> {
    let WorkspaceTransaction { db, workspace, .. } = &*transaction;
    if let Some(wait) = waiting::wait_of_pending(db, run, workspace).await?
        && !matches!(wait, Wait::Run(_) | Wait::Earlier(_))
    {
        return Err(Error::conflict(format!("The run cannot start now, so no other run was ended. {wait}")));
    }
    // Ahead of it are the earlier runs that wait for the lock, the confirmed plans, and the run that holds the lock.
    let ahead = sql!("WHERE workspace_id = ? AND (", workspace.id)
        .then(sql!("(status = ? AND is_plan_only + saves_plan = 0", RunStatus::Pending))
        .and(sql!("created_at < ?)", run.created_at))
        .then(sql!("OR status = ? OR id = ?)", RunStatus::Confirmed, workspace.lock_holder));
    for mut earlier in db.all::<Run>(ahead).await? {
        transaction.record_by(&mut earlier, RunEvent::Overtaken(run.id.clone()), actor, comment.clone()).await?;
    }
    Ok(())
}
