//! Compares what the host has with what was seen before, and stores each new head as a revision.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use axum::http::StatusCode;
use jiff::Timestamp;
use oxisol_vcs::{Commit, PullRequestState};

use super::hosts::Session;
use super::{polling, progress, repositories, start, tags, webhooks};
use crate::error::{Error, Result};
use crate::service::hosted_settings::CANCELS_OUTDATED_PLANS;
use crate::store::{Db, Delivery, Json, Organization, PullRequest, Repository, Revision, Stage, new_id, sql};
use crate::{App, outbox};

/// Pull requests that had been idle for this long when the repository was connected wait for their next change.
const IDLE: Duration = Duration::from_hours(24);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
const LONGEST_TITLE: usize = 200;

/// For the outbox. A failure is left to the next poll, so that no webhook waits for the outbox's long pauses.
pub(crate) async fn run(app: &App, delivery: &Delivery, repository_id: &str) -> Result<()> {
    outbox::absorb_repeats(&app.db, delivery).await?;
    let mut session = Session::open(app, repository_id).await?;
    if forget_if_unused(&session).await? {
        return Ok(());
    }
    let Err(error) = sync(&mut session).await else { return polling::note(&app.db, repository_id, "", None).await };
    tracing::warn!(repository = session.repository.identifier, cause = %error, "a repository cannot be read");
    let mut again_at = None;
    if error.status.is_server_error() {
        again_at = Some(error.retry_at.unwrap_or(Timestamp::now() + PAUSE_AFTER_FAILURE));
    }
    polling::note(&app.db, repository_id, &error.problem(), again_at).await
}

async fn forget_if_unused(Session { app, repository, remote, .. }: &Session<'_>) -> Result<bool> {
    if repositories::is_used(&app.db, &repository.id).await? {
        return Ok(false);
    }
    let transaction = app.db.begin().await?;
    let repository: Repository = transaction.lock(&repository.id).await?;
    if repositories::is_used(&transaction, &repository.id).await? {
        return Ok(false);
    }
    transaction.delete::<Repository>(&repository.id).await?;
    transaction.commit().await?;
    webhooks::remove(&**remote, &repository).await;
    Ok(true)
}

async fn sync(session: &mut Session<'_>) -> Result<()> {
    let db = &session.app.db;
    let workspaces = repositories::workspaces_of(db, &session.repository.id).await?;
    let mut missing_branch = None;
    if !workspaces.is_empty() {
        // Pull requests come before branches. So one that is seen as merged is in the head that is read after it.
        let (description, open) = tokio::try_join!(session.remote.describe(), session.remote.open_pull_requests())?;
        if description.default_branch != session.repository.default_branch {
            let rename = sql!("UPDATE repositories SET default_branch = ?", description.default_branch);
            db.execute(rename.then(sql!("WHERE id = ?", session.repository.id))).await?;
            session.repository.default_branch = description.default_branch;
        }
        let branches: BTreeSet<_> = workspaces.iter().filter_map(|it| it.branch_in(&session.repository)).collect();
        let ended = see_pull_requests(session, open, &branches).await?;
        for &branch in &branches {
            match session.remote.head_of(branch).await {
                Err(oxisol_vcs::Error::NotFound) => missing_branch = Some(branch.to_owned()),
                head => see_branch(session, branch, &head?, &ended).await?,
            }
        }
        for pull in &ended {
            end(session, pull).await?;
        }
        start::all_that_are_due(session, &workspaces).await?;
    }
    if session.repository.is_restored {
        db.execute(sql!("UPDATE repositories SET is_restored = 0 WHERE id = ?", session.repository.id)).await?;
    }
    webhooks::add(session).await?;
    tags::publish_new(session).await?;
    match missing_branch {
        Some(branch) => Err(Error::new(StatusCode::NOT_FOUND, format!("The repository has no branch {branch}."))),
        None => Ok(()),
    }
}

/// Gives those that were open, and are now merged, closed, or meant for a branch that no workspace follows.
async fn see_pull_requests(
    session: &Session<'_>,
    mut open: Vec<oxisol_vcs::PullRequest>,
    branches: &BTreeSet<&str>,
) -> Result<Vec<oxisol_vcs::PullRequest>> {
    let Session { app, repository, remote, .. } = session;
    let newest = sql!("WHERE id IN (SELECT revision_id FROM pull_requests WHERE repository_id = ?", repository.id);
    let known: Vec<Revision> = app.db.all(newest.then(sql!("AND is_open = 1)"))).await?;
    let known: HashMap<_, _> = known.iter().filter_map(|it| Some((it.pull_request_number?, it))).collect();
    let listed: HashSet<_> = open.iter().map(|pull| pull.number).collect();
    for (&number, _) in known.iter().filter(|(number, _)| !listed.contains(number)) {
        match remote.pull_request(number).await {
            Err(oxisol_vcs::Error::NotFound) => close(session, number, None).await?,
            pull => open.push(pull?),
        }
    }
    let mut ended = Vec::new();
    for pull in open {
        let seen = known.get(&pull.number);
        if pull.state != PullRequestState::Open || !branches.contains(pull.base_branch.as_str()) {
            if seen.is_some() {
                ended.push(pull);
            }
            continue;
        }
        let is_new = match seen {
            Some(revision) => revision.sha != pull.head_sha || revision.branch != pull.base_branch,
            None => pull.updated_at + IDLE > repository.created_at,
        };
        if is_new && !pull.head_sha.is_empty() {
            see_push(session, &pull).await?;
        }
    }
    Ok(ended)
}

async fn see_push(session: &Session<'_>, pull: &oxisol_vcs::PullRequest) -> Result<()> {
    let repository_id = &session.repository.id;
    let transaction = session.app.db.begin().await?;
    transaction.lock::<Repository>(repository_id).await?;
    let head = Commit { sha: pull.head_sha.clone(), message: pull.title.clone(), author: pull.author.clone() };
    let mut revision = new_revision(&transaction, repository_id, &pull.base_branch, &head).await?;
    revision.pull_request_number = Some(pull.number);
    if pull.is_from_fork {
        revision.stage = Stage::AwaitsPermission;
        revision.allowed_in = Some(Json::default());
    }
    transaction.insert(&revision).await?;
    match find_pull_request(&transaction, repository_id, pull.number).await? {
        Some(known) => {
            supersede(session, &transaction, &known.revision_id).await?;
            transaction.update(&PullRequest { is_open: true, revision_id: revision.id.clone(), ..known }).await?;
        }
        None => {
            let record = PullRequest {
                id: new_id("pr"),
                repository_id: repository_id.clone(),
                number: pull.number,
                is_open: true,
                revision_id: revision.id.clone(),
                merge_revision_id: None,
                comment_id: None,
                comment_hash: String::new(),
                commented_at: None,
            };
            transaction.insert(&record).await?;
        }
    }
    progress::report(&transaction, &revision).await?;
    transaction.commit().await
}

async fn see_branch(
    session: &Session<'_>,
    branch: &str,
    head: &Commit,
    ended: &[oxisol_vcs::PullRequest],
) -> Result<()> {
    let Session { app, repository, .. } = session;
    if newest_of(&app.db, &repository.id, branch).await?.is_some_and(|newest| newest.sha == head.sha) {
        return Ok(());
    }
    let transaction = app.db.begin().await?;
    transaction.lock::<Repository>(&repository.id).await?;
    if keep_baseline(&transaction, &repository.id, branch, head).await?.sha != head.sha {
        let mut revision = new_revision(&transaction, &repository.id, branch, head).await?;
        if let Some(merged) = ended.iter().find(|pull| pull.state == PullRequestState::Merged(head.sha.clone())) {
            revision.author.clone_from(&merged.author);
        }
        // A host's replica that lags looks the same as a push that takes commits back.
        if transaction.count::<Revision>(on_branch(&repository.id, branch).and(sql!("sha = ?", head.sha))).await? > 0 {
            revision.note = "The branch went back to an earlier commit.".into();
        }
        transaction.insert(&revision).await?;
        progress::report(&transaction, &revision).await?;
    }
    transaction.commit().await
}

async fn end(session: &Session<'_>, pull: &oxisol_vcs::PullRequest) -> Result<()> {
    let Session { app, repository, .. } = session;
    let mut merge = None;
    if let PullRequestState::Merged(sha) = &pull.state {
        let exact = on_branch(&repository.id, &pull.base_branch).and(sql!("sha = ? ORDER BY ordinal DESC", sha));
        // If more was pushed before this sync, the merge's own commit was never seen as a head.
        merge = app.db.find(exact).await?.or(newest_of(&app.db, &repository.id, &pull.base_branch).await?);
    }
    close(session, pull.number, merge).await
}

async fn close(session: &Session<'_>, number: i64, merge: Option<Revision>) -> Result<()> {
    let transaction = session.app.db.begin().await?;
    transaction.lock::<Repository>(&session.repository.id).await?;
    let Some(mut record) = find_pull_request(&transaction, &session.repository.id, number).await? else {
        return Ok(());
    };
    record.is_open = false;
    record.merge_revision_id = merge.as_ref().map(|revision| revision.id.clone());
    transaction.update(&record).await?;
    supersede(session, &transaction, &record.revision_id).await?;
    if let Some(merge) = &merge {
        progress::compare_planned(&transaction, merge).await?;
        progress::report(&transaction, merge).await?;
    }
    transaction.commit().await
}

async fn supersede(session: &Session<'_>, transaction: &Db, revision_id: &str) -> Result<()> {
    let revision = Revision { is_superseded: true, ..transaction.get(revision_id).await? };
    transaction.update(&revision).await?;
    let organization: Organization = transaction.get(&session.repository.organization_id).await?;
    if !organization.hosted_settings.0.contains_key(CANCELS_OUTDATED_PLANS) {
        progress::cancel_runs(transaction, revision_id).await?;
    }
    progress::report(transaction, &revision).await
}

/// Gives the branch's newest revision. One that has none gets `head` as its baseline.
pub(super) async fn keep_baseline(
    transaction: &Db,
    repository_id: &str,
    branch: &str,
    head: &Commit,
) -> Result<Revision> {
    if let Some(newest) = newest_of(transaction, repository_id, branch).await? {
        return Ok(newest);
    }
    let baseline = Revision { stage: Stage::Baseline, ..new_revision(transaction, repository_id, branch, head).await? };
    transaction.insert(&baseline).await?;
    Ok(baseline)
}

async fn new_revision(transaction: &Db, repository_id: &str, branch: &str, head: &Commit) -> Result<Revision> {
    let last =
        transaction.find::<Revision>(sql!("WHERE repository_id = ? ORDER BY ordinal DESC", repository_id)).await?;
    let now = Timestamp::now();
    Ok(Revision {
        id: new_id("rev"),
        repository_id: repository_id.into(),
        ordinal: last.map_or(0, |last| last.ordinal + 1),
        pull_request_number: None,
        branch: branch.into(),
        sha: head.sha.clone(),
        title: first_line(&head.message),
        author: first_line(&head.author),
        stage: Stage::Due,
        is_superseded: false,
        allowed_in: None,
        left_out: Json::default(),
        note: String::new(),
        reported: String::new(),
        asked_at: now,
        created_at: now,
    })
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().chars().filter(|letter| !letter.is_control()).take(LONGEST_TITLE).collect()
}

pub(super) fn on_branch(repository_id: &str, branch: &str) -> crate::store::Sql {
    sql!("WHERE repository_id = ? AND branch = ? AND pull_request_number IS NULL", repository_id, branch)
}

pub(super) async fn newest_of(db: &Db, repository_id: &str, branch: &str) -> Result<Option<Revision>> {
    db.find(on_branch(repository_id, branch).then(sql!("ORDER BY ordinal DESC"))).await
}

pub(super) async fn find_pull_request(db: &Db, repository_id: &str, number: i64) -> Result<Option<PullRequest>> {
    db.find(sql!("WHERE repository_id = ? AND number = ?", repository_id, number)).await
}
