//! The versions of a workspace's state. Only the holder of its lock adds one, and none is ever changed.

pub(crate) mod contents;
mod write;

use std::collections::BTreeMap;

use bytes::Bytes;

use self::contents::Output;
pub(crate) use self::write::{Announcement, Upload, announce, roll_back, upload, upload_json};
use super::runs::WorkspaceTransaction;
use crate::App;
use crate::access::Call;
use crate::error::{Error, Result};
use crate::store::{Page, Paged, Role, StateStatus, StateVersion, Workspace, sql};

fn outputs_id(id: &str) -> String {
    format!("{id}/outputs")
}

fn json_id(id: &str) -> String {
    format!("{id}/json")
}

/// Newest first, for a workspace that the caller has entered.
pub(crate) async fn list(
    call: &Call,
    workspace: &Workspace,
    status: StateStatus,
    page: Page,
) -> Result<Paged<StateVersion>> {
    call.db().page(sql!("WHERE workspace_id = ? AND status = ?", workspace.id, status), "ordinal DESC", page).await
}

/// As [`list`], without the snapshots from the middle of an apply, unless one of them is the current state.
pub(crate) async fn list_results(call: &Call, workspace: &Workspace, page: Page) -> Result<Paged<StateVersion>> {
    let stored = sql!("WHERE workspace_id = ? AND status = ?", workspace.id, StateStatus::Finalized);
    call.db().page(stored.and(sql!("(is_partial = 0 OR id = ?)", workspace.state_id)), "ordinal DESC", page).await
}

/// The run's worker has stored all that it has, so its last snapshot is its result.
pub(crate) async fn mark_result(transaction: &WorkspaceTransaction<'_>, run_id: &str) -> Result<()> {
    let last = sql!("WHERE id = ? AND run_id = ?", transaction.workspace.state_id, run_id);
    transaction.db.execute(sql!("UPDATE state_versions SET is_partial = 0").then(last)).await.map(drop)
}

pub(crate) async fn get(call: &Call, id: &str) -> Result<StateVersion> {
    let version: StateVersion = call.db().get(id).await?;
    call.workspace(&version.workspace_id, Role::State).await?;
    Ok(version)
}

pub(crate) async fn current(call: &Call, workspace_id: &str) -> Result<Option<StateVersion>> {
    let (workspace, _) = call.workspace(workspace_id, Role::State).await?;
    let Some(id) = workspace.state_id else { return Ok(None) };
    call.db().get(&id).await.map(Some)
}

/// The state itself, with its secrets.
pub(crate) async fn bytes(app: &App, version: &StateVersion) -> Result<Bytes> {
    if version.status != StateStatus::Finalized {
        return Err(Error::not_found());
    }
    app.blobs.get(&app.db, &version.id).await
}

/// What `show -json` gave, if the client sent it.
pub(crate) async fn json(app: &App, version: &StateVersion) -> Result<Bytes> {
    app.blobs.find(&app.db, &json_id(&version.id)).await?.ok_or_else(Error::not_found)
}

/// With their secrets.
pub(crate) async fn outputs(app: &App, version: &StateVersion) -> Result<BTreeMap<String, Output>> {
    if version.status != StateStatus::Finalized {
        return Ok(BTreeMap::new());
    }
    serde_json::from_slice(&app.blobs.get(&app.db, &outputs_id(&version.id)).await?).map_err(Error::internal)
}

/// No upload may complete a version that was announced under an earlier lock, or before a newer one.
pub(super) async fn discard_pending(transaction: &WorkspaceTransaction<'_>) -> Result<()> {
    let discard = sql!("UPDATE state_versions SET status = ?", StateStatus::Discarded);
    let pending = sql!("WHERE workspace_id = ? AND status = ?", transaction.workspace.id, StateStatus::Pending);
    transaction.db.execute(discard.then(pending)).await.map(drop)
}
