//! A workspace's lock. Its holder, an actor or a run, is the only one who can write the state.

use axum::http::StatusCode;

use super::check_length;
use super::runs::{WorkspaceTransaction, waiting};
use crate::access::{Call, Within};
use crate::error::{Error, Result};
use crate::store::{Discard, Role, Run, RunEvent, StateStatus, StateVersion, Workspace, sql};

pub(crate) async fn lock(call: &Call, id: &str, reason: &str) -> Result<(Workspace, Within)> {
    let (_, within) = call.workspace(id, Role::Write).await?;
    check_length("A reason", reason, 4096)?;
    let mut transaction = WorkspaceTransaction::begin(&call.app, id).await?;
    if transaction.workspace.lock_holder.is_some() {
        return Err(held_by_another(&transaction.workspace));
    }
    transaction.lock(&call.actor.id, &call.actor.name, reason);
    Ok((transaction.commit_as(call, &within, "workspace.lock", id).await?, within))
}

/// `is_forced` also releases another's lock, and discards a run that holds it while it waits for confirmation.
/// It gives up the state of an apply for which the workspace is held.
pub(crate) async fn unlock(call: &Call, id: &str, is_forced: bool) -> Result<(Workspace, Within)> {
    let (_, within) = call.workspace(id, if is_forced { Role::Admin } else { Role::Write }).await?;
    let mut transaction = WorkspaceTransaction::begin(&call.app, id).await?;
    let holder =
        transaction.workspace.lock_holder.clone().ok_or_else(|| Error::conflict("The workspace is not locked."))?;
    let pending = sql!("WHERE workspace_id = ? AND status = ?", id, StateStatus::Pending);
    if !is_forced && holder != call.actor.id {
        return Err(held_by_another(&transaction.workspace));
    }
    if !is_forced && transaction.db.count::<StateVersion>(pending).await? > 0 {
        // Clients look for these words, and try again.
        let detail = "The latest state version is still pending: its upload has not ended.";
        return Err(Error::new(StatusCode::BAD_REQUEST, detail));
    }
    let awaits_state = waiting::awaited_state(&transaction.db, &transaction.workspace).await?.is_some();
    match transaction.db.find::<Run>(sql!("WHERE id = ?", holder)).await? {
        Some(mut run) if awaits_state => {
            transaction.record_by(&mut run, RunEvent::StateGivenUp, &call.actor, None).await?
        }
        Some(mut run) if run.status.awaits_person() => {
            transaction.record_by(&mut run, RunEvent::Discarded(Discard::ForceUnlocked), &call.actor, None).await?
        }
        Some(run) => return Err(Error::conflict(format!("The workspace is locked by Run {}. Cancel it.", run.id))),
        None => transaction.unlock(),
    }
    super::states::discard_pending(&transaction).await?;
    let action = match (awaits_state, is_forced) {
        (true, _) => "workspace.give_up_state",
        (false, true) => "workspace.force_unlock",
        (false, false) => "workspace.unlock",
    };
    Ok((transaction.commit_as(call, &within, action, id).await?, within))
}

/// Clients tell the kinds of holder apart by these words.
pub(super) fn held_by_another(workspace: &Workspace) -> Error {
    let Workspace { lock_holder, lock_holder_name: name, lock_reason, .. } = workspace;
    let kind = match lock_holder.as_deref().and_then(|id| id.split_once('-')) {
        Some(("run", _)) => "Run",
        Some(("team", _)) => "Team",
        _ => "User",
    };
    let mut detail = format!("The workspace is locked by {kind} {}.", name.trim_start_matches("team "));
    // A run's reason is the server's own, while a person's could hold the words that clients look for.
    if workspace.run_id == *lock_holder && !lock_reason.is_empty() {
        detail += &format!(" {lock_reason}");
    }
    Error::conflict(detail)
}
