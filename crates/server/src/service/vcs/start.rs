//! Gives each affected workspace its run of a revision, behind the runs that it needs.

use std::collections::HashMap;
use std::time::Duration;

use axum::http::StatusCode;
use bytes::Bytes;
use jiff::Timestamp;
use oxisol_tfe::wire::{ConfigurationChoice, NewRun};
use oxisol_worker::survey::Affected;

use super::hosts::Session;
use super::{impact, progress, snapshots, sync};
use crate::error::{Error, Result};
use crate::service::hosted_settings::{QUEUE_ALL_RUNS, SPECULATIVE_PLANS};
use crate::service::runs::choice::Chosen;
use crate::service::runs::{self, Author, Request, WorkspaceTransaction};
use crate::store::{Configuration, ExecutionMode, Ingress, Json, LeftOut, Prerequisite, Repository, Revision, Run};
use crate::store::{Stage, Workspace, new_id, sql};

/// A host may list a fork's commit a while before it can give its files.
const PATIENCE_WITH_NEW_COMMITS: Duration = Duration::from_mins(2);

/// Fails with the first error that may pass. A revision with any other is marked as failed.
pub(super) async fn all_that_are_due(session: &Session<'_>, workspaces: &[Workspace]) -> Result<()> {
    let Session { app, repository, .. } = session;
    let due = sql!("WHERE repository_id = ? AND stage = ? AND is_superseded = 0", repository.id, Stage::Due);
    let mut postponed = Ok(());
    for revision in app.db.all::<Revision>(due.then(sql!("ORDER BY ordinal"))).await? {
        let is_pull_request = revision.pull_request_number.is_some();
        let error = match start(session, revision.clone(), workspaces).await {
            Ok(started) => {
                conclude(session, started).await?;
                continue;
            }
            Err(error) => error,
        };
        let is_young = revision.created_at + PATIENCE_WITH_NEW_COMMITS > Timestamp::now();
        if error.status == StatusCode::NOT_FOUND && is_pull_request && is_young {
            postponed =
                Err(Error { retry_at: Some(Timestamp::now()), ..Error::new(StatusCode::BAD_GATEWAY, error.detail) });
        } else if !error.status.is_server_error() {
            let note = format!("The commit's files cannot be used. {error}");
            conclude(session, Revision { stage: Stage::Failed, note, ..revision }).await?;
        } else if is_pull_request {
            postponed = Err(error);
        } else {
            // A later commit of the branch must not overtake this one.
            return Err(error);
        }
    }
    for workspace in workspaces.iter().filter(|it| it.link().is_some_and(|link| !link.has_configuration)) {
        give_first_configuration(session, workspace).await?;
    }
    postponed
}

/// Whether the revision may start a run in the workspace.
pub(super) fn takes(workspace: &Workspace, repository: &Repository, revision: &Revision) -> bool {
    let refuses_plans =
        revision.pull_request_number.is_some() && workspace.hosted_settings.0.contains_key(SPECULATIVE_PLANS);
    workspace.follows(repository, &revision.branch)
        && workspace.execution_mode != ExecutionMode::Local
        && !refuses_plans
}

/// Gives the revision as it is to be stored.
async fn start(session: &Session<'_>, mut revision: Revision, workspaces: &[Workspace]) -> Result<Revision> {
    let workspaces = Vec::from_iter(workspaces.iter().filter(|it| takes(it, &session.repository, &revision)));
    revision.stage = Stage::Started;
    revision.left_out.0.clear();
    if workspaces.is_empty() {
        return Ok(revision);
    }
    let snapshot_id = snapshots::take(session, &revision.sha).await?;
    let impact = impact::of(session, &revision, &snapshot_id, &workspaces).await?;
    if let Some(doubt) = impact.doubt {
        revision.note = doubt;
    } else if session.repository.is_restored && revision.pull_request_number.is_none() {
        revision.note = "The server was restored from a backup, so its states may be behind.".into();
    }
    // By position: the id of its run, or else the refusal of a `LeftOut`.
    let mut outcomes = HashMap::<usize, Result<String, Option<String>>>::new();
    for Affected { position, needs } in impact.affected {
        let workspace = workspaces[position];
        let is_allowed = revision.allowed_in.as_ref().is_none_or(|allowed| allowed.0.contains(&workspace.id));
        let outcome = match needs.iter().map(|needed| outcomes[needed].clone()).collect::<Result<Vec<_>, _>>() {
            Err(Some(_)) => Err(Some("A workspace that it reads has no run.".into())),
            Ok(needed_ids) if is_allowed => {
                match add_run(session, &revision, &snapshot_id, workspace, needed_ids).await {
                    Ok(run_id) => Ok(run_id),
                    Err(error) if error.status.is_server_error() => return Err(error),
                    Err(error) => Err(Some(error.detail)),
                }
            }
            _ => Err(None),
        };
        if let Err(refusal) = &outcome {
            revision.left_out.0.push(LeftOut { workspace_id: workspace.id.clone(), refusal: refusal.clone() });
        }
        outcomes.insert(position, outcome);
    }
    Ok(revision)
}

async fn conclude(session: &Session<'_>, result: Revision) -> Result<()> {
    let transaction = session.app.db.begin().await?;
    transaction.lock::<Repository>(&result.repository_id).await?;
    let stored: Revision = transaction.get(&result.id).await?;
    // Otherwise someone has allowed it in more workspaces meanwhile, and it is still due.
    if stored.allowed_in.as_ref().map(|it| &it.0) == result.allowed_in.as_ref().map(|it| &it.0) {
        let revision = Revision { stage: result.stage, left_out: result.left_out, note: result.note, ..stored };
        transaction.update(&revision).await?;
        progress::report(&transaction, &revision).await?;
    }
    transaction.commit().await
}

/// Gives the id of the workspace's run of the revision, which it may have already.
async fn add_run(
    session: &Session<'_>,
    revision: &Revision,
    snapshot_id: &str,
    workspace: &Workspace,
    needed_ids: Vec<String>,
) -> Result<String> {
    let mut transaction = WorkspaceTransaction::begin(session.app, &workspace.id).await?;
    let own = sql!("WHERE revision_id = ? AND workspace_id = ? ORDER BY created_at DESC", revision.id, workspace.id);
    if let Some(run) = transaction.db.find::<Run>(own).await? {
        // Asked for again, a pull request is planned anew, and a branch repeats only what did not succeed.
        let is_repeated = run.created_at < revision.asked_at && (run.is_plan_only || !run.has_succeeded());
        if !is_repeated {
            return Ok(run.id);
        }
    }
    let configuration = add_configuration(session, &mut transaction, revision, snapshot_id).await?;
    let run_id = queue(session, &transaction, revision, configuration, Some(&revision.id)).await?;
    // The needed runs end under this lock too, so either they see this run or it sees their end.
    transaction.db.lock::<Repository>(&revision.repository_id).await?;
    for needed_id in needed_ids {
        transaction.db.insert(&Prerequisite { id: new_id("prq"), run_id: run_id.clone(), needed_id }).await?;
    }
    progress::discard_if_hopeless(&mut transaction, &run_id).await?;
    transaction.commit().await?;
    Ok(run_id)
}

/// A workspace that was just connected gets its branch's head, so that a run can be started there by hand.
async fn give_first_configuration(session: &Session<'_>, workspace: &Workspace) -> Result<()> {
    let Session { app, repository, .. } = session;
    let Some(branch) = workspace.branch_in(repository) else { return Ok(()) };
    let Some(head) = sync::newest_of(&app.db, &repository.id, branch).await? else { return Ok(()) };
    if !matches!(head.stage, Stage::Baseline | Stage::Started) {
        return Ok(());
    }
    let snapshot_id = snapshots::take(session, &head.sha).await?;
    let mut transaction = WorkspaceTransaction::begin(app, &workspace.id).await?;
    // The head may just have given it a run, or someone may have changed the link.
    if transaction.workspace.link() != workspace.link() {
        return Ok(());
    }
    let configuration = add_configuration(session, &mut transaction, &head, &snapshot_id).await?;
    if workspace.hosted_settings.0.contains_key(QUEUE_ALL_RUNS) && runs::check_executable(app, workspace).is_ok() {
        queue(session, &transaction, &head, configuration, None).await?;
    }
    transaction.commit().await.map(drop)
}

async fn add_configuration(
    session: &Session<'_>,
    transaction: &mut WorkspaceTransaction<'_>,
    revision: &Revision,
    snapshot_id: &str,
) -> Result<Configuration> {
    let Session { app, repository, host, .. } = session;
    let WorkspaceTransaction { db, workspace, .. } = transaction;
    if !workspace.follows(repository, &revision.branch) {
        return Err(Error::conflict("The workspace no longer follows the branch."));
    }
    let ingress = Ingress {
        identifier: repository.identifier.clone(),
        branch: revision.branch.clone(),
        sha: revision.sha.clone(),
        url: host.commit_url(&repository.url, &revision.sha),
        title: revision.title.clone(),
        pull_request: revision.pull_request_number.map(|it| (it, host.pull_request_url(&repository.url, it))),
    };
    let configuration = Configuration {
        id: new_id("cv"),
        workspace_id: workspace.id.clone(),
        is_uploaded: true,
        is_archived: false,
        is_speculative: ingress.pull_request.is_some(),
        is_provisional: false,
        queues_run: false,
        applied_at: None,
        created_by: revision.author.clone(),
        author_id: String::new(),
        created_at: Timestamp::now(),
        snapshot_id: Some(snapshot_id.into()),
        ingress: Some(Json(ingress)),
    };
    db.insert(&configuration).await?;
    // The snapshot has the bytes. An empty blob puts the configuration under the same retention rule as an upload.
    app.blobs.seal(&workspace.id, configuration.id.clone(), Bytes::new()).await?.aging().keep(db).await?;
    if let Some(Json(link)) = &mut workspace.vcs_link {
        link.has_configuration |= !configuration.is_speculative;
    }
    Ok(configuration)
}

async fn queue(
    session: &Session<'_>,
    transaction: &WorkspaceTransaction<'_>,
    revision: &Revision,
    configuration: Configuration,
    revision_id: Option<&str>,
) -> Result<String> {
    let workspace = &transaction.workspace;
    // The state of a new workspace may not be migrated yet, and an apply would then make every object again.
    let is_set_up = workspace.state_id.is_some() || workspace.hosted_settings.0.contains_key(QUEUE_ALL_RUNS);
    let auto_apply = workspace.auto_apply && is_set_up && revision.note.is_empty();
    let attributes =
        NewRun { message: Some(revision.title.clone()), auto_apply: Some(auto_apply), ..NewRun::default() };
    let request = Request { revision_id: revision_id.map(Into::into), ..Request::new(attributes, runs::CONFIGURATION) };
    let author = Author { name: &revision.author, id: "", base: session.server_url() };
    runs::add(transaction, author, &Chosen { configuration, choice: ConfigurationChoice::Given }, request).await
}
