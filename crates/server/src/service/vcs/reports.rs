//! Tells the host how a revision stands. Each errand reports the present, so a late or repeated one does no harm.

use std::time::Duration;

use jiff::Timestamp;
use oxisol_vcs::Status;

use super::comment;
use super::hosts::Session;
use super::summary::Summary;
use crate::access::tokens;
use crate::error::Result;
use crate::store::{Delivery, Organization, PullRequest, Repository, Revision, Stage, sql};
use crate::{App, outbox};

/// Between two edits while runs go on. GitHub limits how often content is written.
const PAUSE_BETWEEN_EDITS: Duration = Duration::from_secs(5);

/// The page of a revision.
pub(super) fn url_of(session: &Session<'_>, organization: &Organization, revision: &Revision) -> String {
    format!("{}/app/{}/version-control/commits/{}", session.server_url(), organization.name, revision.id)
}

/// For the outbox.
pub(crate) async fn set_status(app: &App, delivery: &Delivery, revision_id: &str) -> Result<()> {
    outbox::absorb_repeats(&app.db, delivery).await?;
    let revision: Revision = app.db.get(revision_id).await?;
    let session = Session::open(app, &revision.repository_id).await?;
    // A branch or a pull request that comes back to a commit has a newer revision of it, which speaks for the commit.
    let newer = sql!(
        "WHERE repository_id = ? AND sha = ? AND ordinal > ?",
        revision.repository_id,
        revision.sha,
        revision.ordinal
    )
    .and(sql!("COALESCE(pull_request_number, 0) = ?", revision.pull_request_number.unwrap_or(0)));
    if revision.stage == Stage::Baseline || app.db.count::<Revision>(newer).await? > 0 {
        return Ok(());
    }
    let summary = Summary::of(&app.db, revision).await?;
    let revision = &summary.revision;
    let (state, description) = summary.verdict();
    if description == revision.reported {
        return Ok(());
    }
    let phase = if revision.pull_request_number.is_some() { "plan" } else { "apply" };
    let url = url_of(&session, &app.db.get(&session.repository.organization_id).await?, revision);
    let status = Status { name: format!("{}/{phase}", session.repository.status_name), state, description, url };
    noted(&session, session.remote.set_status(&revision.sha, &status).await).await?;
    let transaction = app.db.begin().await?;
    transaction.lock::<Repository>(&revision.repository_id).await?;
    transaction
        .execute(sql!("UPDATE revisions SET reported = ? WHERE id = ?", status.description, revision_id))
        .await?;
    transaction.commit().await
}

/// For the outbox.
pub(crate) async fn write_comment(app: &App, delivery: &Delivery, pull_request_id: &str) -> Result<()> {
    wait_for_turn(app, &app.db.get(pull_request_id).await?).await?;
    outbox::absorb_repeats(&app.db, delivery).await?;
    let pull: PullRequest = app.db.get(pull_request_id).await?;
    let session = Session::open(app, &pull.repository_id).await?;
    let Some(body) = comment::of(&session, &pull).await? else { return Ok(()) };
    let hash = tokens::hash(&body);
    if hash == pull.comment_hash {
        return Ok(());
    }
    let comment_id = noted(&session, write(&session, &pull, &body).await).await?;
    let transaction = app.db.begin().await?;
    transaction.lock::<Repository>(&pull.repository_id).await?;
    let written = sql!("UPDATE pull_requests SET comment_id = ?, comment_hash = ?,", comment_id, hash);
    transaction.execute(written.then(sql!("commented_at = ? WHERE id = ?", Timestamp::now(), pull.id))).await?;
    transaction.commit().await
}

/// The last edit comes at once, since that is the one that people wait for.
async fn wait_for_turn(app: &App, pull: &PullRequest) -> Result<()> {
    let Some(commented_at) = pull.commented_at else { return Ok(()) };
    let Ok(rest) = Timestamp::now().duration_until(commented_at + PAUSE_BETWEEN_EDITS).try_into() else {
        return Ok(());
    };
    let look = || async {
        let pull: PullRequest = app.db.get(&pull.id).await?;
        let revision = app.db.get(pull.merge_revision_id.as_ref().unwrap_or(&pull.revision_id)).await?;
        Ok(if Summary::of(&app.db, revision).await?.is_moving() { None } else { Some(()) })
    };
    app.db.wakeups().wait_for(&pull.repository_id, PAUSE_BETWEEN_EDITS.min(rest), look).await.map(drop)
}

async fn write(session: &Session<'_>, pull: &PullRequest, body: &str) -> oxisol_vcs::Result<i64> {
    let remote = &session.remote;
    if pull.comment_id.is_some() {
        match remote.write_comment(pull.number, pull.comment_id, body).await {
            // Someone has deleted the comment.
            Err(oxisol_vcs::Error::NotFound) => {}
            written => return written,
        }
    }
    // An earlier attempt may have added the comment and lost the answer.
    let marker = comment::marker(pull);
    let found = remote.comments(pull.number).await?.into_iter().find(|comment| comment.body.starts_with(&marker));
    remote.write_comment(pull.number, found.map(|comment| comment.id), body).await
}

/// Keeps the host's refusal for the repository's page, since nobody waits for this answer.
async fn noted<T>(Session { app, repository, .. }: &Session<'_>, result: oxisol_vcs::Result<T>) -> Result<T> {
    let problem = result.as_ref().err().map(ToString::to_string).unwrap_or_default();
    if problem != repository.write_problem {
        app.db.execute(sql!("UPDATE repositories SET write_problem = ? WHERE id = ?", problem, repository.id)).await?;
    }
    Ok(result?)
}
