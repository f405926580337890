//! Drift detection, which HCP Terraform calls health assessments.
//!
//! Each check is a speculative plan of the last applied configuration, so it takes no lock and writes no state.

mod schedule;

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use oxisol_render::review::Review;

#[cfg(test)]
pub(crate) use self::schedule::start_next;
pub(crate) use self::schedule::{check_now, keep_checking};
use super::notifications;
use super::runs::{ASSESSMENT, WorkspaceTransaction, report};
use crate::access::{Call, tokens};
use crate::error::{Error, Result};
use crate::store::{Assessment, Blob, Db, Json, News, Occasion, Role, Run, RunStatus, Sql, Workspace, new_id, sql};
use crate::{App, outbox};

/// Of each workspace. The older ones are deleted with their logs.
const RUNS_KEPT: i64 = 10;

impl Assessment {
    pub(crate) fn failed_checks(&self) -> usize {
        self.checks.0.failed + self.checks.0.errored
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.has_succeeded && self.drifted == 0 && self.failed_checks() == 0
    }

    /// A few words, as in "2 drifted, 1 check failed".
    pub(crate) fn summary(&self) -> String {
        let mut parts = Vec::new();
        if !self.has_succeeded {
            parts.push("Drift detection failed".to_owned());
        }
        if self.drifted > 0 {
            parts.push(format!("{} drifted", self.drifted));
        }
        match self.failed_checks() {
            0 => {}
            1 => parts.push("1 check failed".into()),
            count => parts.push(format!("{count} checks failed")),
        }
        if parts.is_empty() { "No drift".into() } else { parts.join(", ") }
    }
}

pub(crate) async fn get(call: &Call, id: &str) -> Result<Assessment> {
    let assessment: Assessment = call.db().get(id).await?;
    call.workspace(&assessment.workspace_id, Role::Read).await?;
    Ok(assessment)
}

pub(crate) async fn current(call: &Call, workspace_id: &str) -> Result<Assessment> {
    let (workspace, _) = call.workspace(workspace_id, Role::Read).await?;
    of(call.db(), &workspace).await?.ok_or_else(Error::not_found)
}

pub(crate) async fn of(db: &Db, workspace: &Workspace) -> Result<Option<Assessment>> {
    let Some(id) = &workspace.assessment_id else { return Ok(None) };
    db.find(sql!("WHERE id = ?", id)).await
}

/// By the workspace's id.
pub(crate) async fn of_each(db: &Db, workspaces: &[Workspace]) -> Result<HashMap<String, Assessment>> {
    let ids = Sql::among("id", workspaces.iter().filter_map(|workspace| workspace.assessment_id.as_ref()));
    let found: Vec<Assessment> = db.all(sql!("WHERE").then(ids)).await?;
    Ok(found.into_iter().map(|assessment| (assessment.workspace_id.clone(), assessment)).collect())
}

/// After a run that may have put things right, so that the workspace does not show old drift until its next turn.
pub(super) async fn repeat_if_unhealthy(transaction: &mut WorkspaceTransaction<'_>) -> Result<()> {
    if of(&transaction.db, &transaction.workspace).await?.is_some_and(|last| !last.is_healthy()) {
        schedule::make_due(transaction).await;
    }
    Ok(())
}

/// For the outbox, since the run's review may have to come from a bucket.
pub(crate) async fn store_result(app: &App, delivery_id: &str, run_id: &str) -> Result<()> {
    let run: Run = app.db.get(run_id).await?;
    let review = report::load_review(app, &run).await?;
    let mut transaction = WorkspaceTransaction::begin(app, &run.workspace_id).await?;
    outbox::settle(&transaction.db, delivery_id).await?;

    let has_result = matches!(run.status, RunStatus::PlannedAndFinished | RunStatus::Errored);
    if has_result && transaction.workspace.assessment_due_at.is_some() {
        // What an apply changed meanwhile would look like drift.
        if run.state_id != transaction.workspace.state_id || schedule::is_changing(&transaction).await? {
            schedule::make_due(&mut transaction).await;
        } else {
            let assessment = assess(&run, review.as_ref(), &transaction.workspace);
            publish(&mut transaction, &assessment).await?;
        }
    }
    delete_old_runs(&transaction).await?;
    transaction.commit().await.map(drop)
}

fn assess(run: &Run, review: Option<&Review>, workspace: &Workspace) -> Assessment {
    let blank = Review::default();
    let has_succeeded = run.status == RunStatus::PlannedAndFinished && review.is_some();
    let review = review.unwrap_or(&blank);
    // A change outside that the configuration leaves alone, as under `ignore_changes`, needs nobody's attention.
    let changed = BTreeSet::from_iter(review.changes.iter().map(|change| change.addr.as_str()));
    let drifted = Vec::from_iter(review.drift.iter().map(|it| it.addr.as_str()).filter(|it| changed.contains(it)));
    let failed = Vec::from_iter(review.failed_checks.iter().map(|check| check.label.as_str()));
    Assessment {
        id: new_id("asmtres"),
        workspace_id: workspace.id.clone(),
        run_id: run.id.clone(),
        has_succeeded,
        drifted: drifted.len() as i64,
        undrifted: (workspace.resource_count - drifted.len() as i64).max(0),
        checks: Json(review.checks),
        drift_fingerprint: tokens::hash(&drifted.join("\n")),
        check_fingerprint: tokens::hash(&failed.join("\n")),
        created_at: Timestamp::now(),
    }
}

/// Only news is reported, and not the same drift every day.
async fn publish(transaction: &mut WorkspaceTransaction<'_>, new: &Assessment) -> Result<()> {
    let db = &transaction.db;
    let prior = of(db, &transaction.workspace).await?;
    let prior = prior.as_ref();
    db.insert(new).await?;
    transaction.workspace.assessment_id = Some(new.id.clone());

    let has_new_drift = new.drifted > 0 && prior.is_none_or(|it| it.drift_fingerprint != new.drift_fingerprint);
    let has_new_failures =
        new.failed_checks() > 0 && prior.is_none_or(|it| it.check_fingerprint != new.check_fingerprint);
    let has_begun_failing = !new.has_succeeded && prior.is_none_or(|it| it.has_succeeded);
    let news = News::Assessment { id: new.id.clone(), prior_id: prior.map(|it| it.id.clone()) };
    for (occasion, is_news) in [
        (Occasion::Drifted, has_new_drift),
        (Occasion::CheckFailure, has_new_failures),
        (Occasion::AssessmentFailed, has_begun_failing),
    ] {
        if is_news {
            notifications::tell(db, &new.workspace_id, occasion, &news).await?;
        }
    }
    Ok(())
}

async fn delete_old_runs(WorkspaceTransaction { db, workspace, .. }: &WorkspaceTransaction<'_>) -> Result<()> {
    let current = of(db, workspace).await?.map(|assessment| assessment.run_id);
    let old = sql!("WHERE workspace_id = ? AND source = ?", workspace.id, ASSESSMENT)
        .then(sql!("ORDER BY created_at DESC LIMIT 100 OFFSET ?", RUNS_KEPT));
    for run in db.all::<Run>(old).await? {
        if current.as_ref() != Some(&run.id) {
            let files = sql!("WHERE workspace_id = ?", workspace.id).and(Sql::like("id", &format!("{}/*", run.id)));
            db.delete_all::<Blob>(files).await?;
            db.delete::<Run>(&run.id).await?;
        }
    }
    Ok(())
}
