//! What follows as the runs of a revision go on: the runs that wait for them, and the reports to the host.

use bytes::Bytes;
use oxisol_worker::protocol::{Artifact, Chain};

use super::sync;
use crate::error::{Error, Result};
use crate::service::runs::{WorkspaceTransaction, results};
use crate::service::sharing;
use crate::store::{Db, Discard, Errand, Organization, Prerequisite, PullRequest, Repository, Revision, Run, RunEvent};
use crate::store::{RunPhase, RunStatus, Sql, Workspace, sql};
use crate::{App, outbox};

impl Run {
    /// Whether it has ended, or waits for a person.
    pub(super) fn is_at_rest(&self) -> bool {
        self.status.is_final()
            || (self.status.awaits_person() && !self.auto_apply)
            || self.status == RunStatus::AwaitingOverride
    }
}

/// For a run that has just reached its status, in the transaction that stores it.
pub(crate) async fn follow(transaction: &Db, run: &Run) -> Result<()> {
    let is_news = run.status.is_final() || run.status.awaits_person() || run.status == RunStatus::Applying;
    let Some(revision_id) = &run.revision_id else { return Ok(()) };
    if !is_news {
        return Ok(());
    }
    // The revision goes with its repository, which goes once no workspace uses it.
    if let Some(revision) = transaction.find::<Revision>(sql!("WHERE id = ?", revision_id)).await?
        && transaction.lock_if_any::<Repository>(&revision.repository_id).await?.is_some()
    {
        report(transaction, &revision).await?;
        if !run.is_plan_only && run.comparison.is_none() && run.plan_counts.is_some() {
            outbox::post(transaction, &run.id, Errand::Compare { run_id: run.id.clone() }).await?;
        }
    }
    if run.status.is_final() {
        wake_dependents(transaction, sql!("WHERE needed_id = ?", run.id)).await?;
    }
    Ok(())
}

/// Before a workspace is deleted with its runs.
pub(crate) async fn release_dependents_of(transaction: &Db, workspace_id: &str) -> Result<()> {
    let unfinished = sql!("WHERE needed_id IN (SELECT id FROM runs WHERE workspace_id = ?", workspace_id);
    wake_dependents(transaction, unfinished.and(Sql::among("status", RunStatus::UNFINISHED)).then(sql!(")"))).await
}

async fn wake_dependents(transaction: &Db, prerequisites: Sql) -> Result<()> {
    for Prerequisite { run_id, .. } in transaction.all(prerequisites).await? {
        outbox::post(transaction, &run_id, Errand::Reconsider { run_id: run_id.clone() }).await?;
    }
    Ok(())
}

/// The transaction must hold the repository's row. It keeps the errands of one lane in order.
pub(super) async fn report(transaction: &Db, revision: &Revision) -> Result<()> {
    let Revision { id, repository_id, sha, .. } = revision;
    outbox::post(transaction, &format!("{repository_id}/{sha}"), Errand::SetStatus { revision_id: id.clone() }).await?;
    let pull_requests = match revision.pull_request_number {
        Some(number) => Vec::from_iter(sync::find_pull_request(transaction, repository_id, number).await?),
        None => merged_by(transaction, id).await?,
    };
    for PullRequest { id, .. } in pull_requests {
        outbox::post(transaction, &id, Errand::Comment { pull_request_id: id.clone() }).await?;
    }
    transaction.announce(repository_id).await;
    Ok(())
}

pub(super) async fn merged_by(db: &Db, revision_id: &str) -> Result<Vec<PullRequest>> {
    db.all(sql!("WHERE merge_revision_id = ?", revision_id)).await
}

/// A host may show a merge's commit before it shows the pull request as merged.
pub(super) async fn compare_planned(transaction: &Db, merge: &Revision) -> Result<()> {
    for Run { id, .. } in transaction.all(sql!("WHERE revision_id = ? AND plan_counts IS NOT NULL", merge.id)).await? {
        outbox::post(transaction, &id, Errand::Compare { run_id: id.clone() }).await?;
    }
    Ok(())
}

pub(super) async fn cancel_runs(transaction: &Db, revision_id: &str) -> Result<()> {
    let unfinished = sql!("WHERE revision_id = ?", revision_id).and(Sql::among("status", RunStatus::UNFINISHED));
    for Run { id, .. } in transaction.all(unfinished).await? {
        outbox::post(transaction, &id, Errand::Supersede { run_id: id.clone() }).await?;
    }
    Ok(())
}

/// For the outbox.
pub(crate) async fn supersede(app: &App, run_id: &str) -> Result<()> {
    let mut transaction = WorkspaceTransaction::begin(app, &app.db.get::<Run>(run_id).await?.workspace_id).await?;
    let mut run: Run = transaction.db.get(run_id).await?;
    if !run.status.is_final() && run.cancel_asked_at.is_none() {
        transaction.record(&mut run, RunEvent::Superseded).await?;
    }
    transaction.commit().await.map(drop)
}

/// For the outbox. The commit queues the run, if all that it needs has succeeded.
pub(crate) async fn reconsider(app: &App, run_id: &str) -> Result<()> {
    let mut transaction = WorkspaceTransaction::begin(app, &app.db.get::<Run>(run_id).await?.workspace_id).await?;
    discard_if_hopeless(&mut transaction, run_id).await?;
    transaction.commit().await.map(drop)
}

pub(super) async fn discard_if_hopeless(transaction: &mut WorkspaceTransaction<'_>, run_id: &str) -> Result<()> {
    let mut run: Run = transaction.db.get(run_id).await?;
    let needed = needed_by(&transaction.db, &run).await?;
    let failed = needed.iter().find(|needed| needed.status.is_final() && !needed.has_succeeded());
    if let (RunStatus::Pending, Some(failed)) = (run.status, failed) {
        let name = transaction.db.get::<Workspace>(&failed.workspace_id).await?.name;
        transaction.record(&mut run, RunEvent::Discarded(Discard::UpstreamFailed(name))).await?;
    }
    Ok(())
}

pub(super) async fn needed_by(db: &Db, run: &Run) -> Result<Vec<Run>> {
    if run.revision_id.is_none() {
        return Ok(Vec::new());
    }
    db.all(sql!("WHERE id IN (SELECT needed_id FROM prerequisites WHERE run_id = ?)", run.id)).await
}

/// A run of another workspace that must succeed before this one plans.
pub(crate) async fn awaited_by(db: &Db, run: &Run) -> Result<Option<Run>> {
    Ok(needed_by(db, run).await?.into_iter().find(|needed| !needed.has_succeeded()))
}

/// The plans whose outputs a plan of a pull request may read, as it may read their states.
async fn readable_by(db: &Db, run: &Run) -> Result<Vec<(Workspace, Run)>> {
    let mut readable = Vec::new();
    for needed in needed_by(db, run).await? {
        let workspace: Workspace = db.get(&needed.workspace_id).await?;
        if needed.is_plan_only && sharing::is_shared(db, &workspace, &run.workspace_id).await? {
            readable.push((workspace, needed));
        }
    }
    Ok(readable)
}

/// None unless the run is a plan of a pull request.
pub(crate) async fn chain_of(db: &Db, run: &Run, organization: &Organization) -> Result<Option<Chain>> {
    if run.revision_id.is_none() || !run.is_plan_only || run.phase() != RunPhase::Plan {
        return Ok(None);
    }
    let upstream = readable_by(db, run).await?.into_iter().map(|(workspace, _)| workspace.name).collect();
    Ok(Some(Chain { organization: organization.name.clone(), upstream }))
}

pub(crate) async fn upstream_outputs(app: &App, run: &Run, workspace_name: &str) -> Result<Bytes> {
    let readable = readable_by(&app.db, run).await?;
    let (_, needed) = readable.iter().find(|(it, _)| it.name == workspace_name).ok_or_else(Error::not_found)?;
    let found = app.blobs.find(&app.db, &results::blob_id(&needed.id, Artifact::Outputs.as_str())).await?;
    found.ok_or_else(|| Error::conflict(format!("The plan of {workspace_name} left no outputs. Upgrade its agent.")))
}
