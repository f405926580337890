//! What people do to a revision: allow a fork's commit, and ask for its runs again.

use jiff::Timestamp;

use super::summary::Summary;
use super::{polling, progress, repositories, short, start, sync};
use crate::access::{Call, Within};
use crate::error::{Error, Result};
use crate::store::{Db, Json, Page, Paged, Repository, Revision, Role, Stage, sql};

/// The newest first, of a repository that the caller has entered.
pub(crate) async fn list(db: &Db, repository: &Repository, page: Page) -> Result<Paged<Revision>> {
    db.page(sql!("WHERE repository_id = ?", repository.id), "ordinal DESC", page).await
}

/// `needed` is a role in any one of the repository's workspaces.
pub(crate) async fn get(call: &Call, id: &str, needed: Role) -> Result<(Summary, Repository, Within)> {
    let revision: Revision = call.db().get(id).await?;
    let (repository, within) = repositories::get(call, &revision.repository_id, needed).await?;
    Ok((Summary::of(call.db(), revision).await?, repository, within))
}

/// A plan can run any program with its workspace's credentials. So this counts only where the caller has the write role.
pub(crate) async fn allow(call: &Call, id: &str) -> Result<()> {
    let (_, repository, within) = get(call, id, Role::Write).await?;
    let (transaction, mut summary) = lock(call, &repository, id).await?;
    let workspace_ids = allowable(&transaction, &summary, &repository, &within).await?;
    let revision = &mut summary.revision;
    match &mut revision.allowed_in {
        Some(Json(allowed)) if !workspace_ids.is_empty() => allowed.extend(workspace_ids),
        _ => return Err(Error::conflict("The commit does not wait to be allowed in any workspace of yours.")),
    }
    make_due(call, &within, transaction, summary.revision, "commit.allow").await
}

/// The ids of the workspaces in which the caller could allow it now.
pub(crate) async fn allowable(
    db: &Db,
    summary: &Summary,
    repository: &Repository,
    within: &Within,
) -> Result<Vec<String>> {
    let revision = &summary.revision;
    let Some(Json(allowed)) = &revision.allowed_in else { return Ok(Vec::new()) };
    if !summary.awaits_permission() {
        return Ok(Vec::new());
    }
    let mut workspaces = repositories::workspaces_of(db, &repository.id).await?;
    workspaces
        .retain(|it| start::takes(it, repository, revision) && within.permissions.role_in(it) >= Some(Role::Write));
    Ok(workspaces.into_iter().map(|workspace| workspace.id).filter(|id| !allowed.contains(id)).collect())
}

/// Plans a pull request anew, or repeats the runs of a branch that did not succeed.
pub(crate) async fn retry(call: &Call, id: &str) -> Result<()> {
    let (_, repository, within) = get(call, id, Role::Plan).await?;
    let (transaction, summary) = lock(call, &repository, id).await?;
    check_may_retry(&transaction, &summary, &repository, &within).await?;
    let mut revision = Revision { asked_at: Timestamp::now(), ..summary.revision };
    if revision.stage == Stage::Failed || revision.pull_request_number.is_some() {
        revision.note.clear();
    }
    make_due(call, &within, transaction, revision, "commit.retry").await
}

pub(crate) async fn check_may_retry(
    db: &Db,
    summary: &Summary,
    repository: &Repository,
    within: &Within,
) -> Result<()> {
    let revision = &summary.revision;
    let is_plan = revision.pull_request_number.is_some();
    // It may start a run in any workspace that has none yet, so any of them counts where it has no runs at all.
    let needed = if is_plan { Role::Plan } else { Role::Write };
    let mut concerned = Vec::from_iter(summary.left_out.iter().map(|(workspace, _)| workspace.clone()));
    concerned.extend(summary.runs.iter().filter(|(_, run)| is_plan || !run.has_succeeded()).map(|(it, _)| it.clone()));
    if summary.runs.is_empty() && (is_plan || revision.stage == Stage::Failed) {
        concerned = repositories::workspaces_of(db, &repository.id).await?;
        concerned.retain(|workspace| start::takes(workspace, repository, revision));
    }
    if concerned.iter().any(|workspace| within.permissions.role_in(workspace) < Some(needed)) {
        return Err(Error::forbidden(format!("That needs the {needed} role in each workspace that it would run in.")));
    }
    let newest = sync::newest_of(db, &repository.id, &revision.branch).await?;
    if revision.is_superseded || (!is_plan && newest.is_some_and(|newest| newest.id != revision.id)) {
        return Err(Error::conflict("The commit is no longer the newest."));
    }
    let has_ended = summary.runs.iter().all(|(_, run)| run.status.is_final());
    if concerned.is_empty() || !has_ended || !matches!(revision.stage, Stage::Started | Stage::Failed) {
        return Err(Error::conflict("The commit has nothing to run again now."));
    }
    Ok(())
}

async fn lock(call: &Call, repository: &Repository, id: &str) -> Result<(Db, Summary)> {
    let transaction = call.db().begin().await?;
    transaction.lock::<Repository>(&repository.id).await?;
    let summary = Summary::of(&transaction, transaction.get(id).await?).await?;
    Ok((transaction, summary))
}

async fn make_due(call: &Call, within: &Within, transaction: Db, mut revision: Revision, action: &str) -> Result<()> {
    revision.stage = Stage::Due;
    transaction.update(&revision).await?;
    polling::ask(&transaction, &revision.repository_id).await?;
    progress::report(&transaction, &revision).await?;
    let identifier = transaction.get::<Repository>(&revision.repository_id).await?.identifier;
    let detail = format!("{} of {identifier}", short(&revision.sha));
    call.commit(transaction, within.event(action, &revision.id, &detail)).await
}
