//! Which workspaces a revision affects, and in which order.

use axum::http::StatusCode;
use bytes::Bytes;
use oxisol_lang::functions::Glob;
use oxisol_worker::protocol::Variable;
use oxisol_worker::survey::{Affected, Change, Follower, Impact};

use super::hosts::Session;
use super::{snapshots, sync};
use crate::App;
use crate::error::{Error, Result};
use crate::service::hosted_settings::{self, FILE_TRIGGERS, TRIGGER_PATTERNS, TRIGGER_PREFIXES};
use crate::service::variables::{arguments, precedence};
use crate::store::{Category, Organization, Revision, Sql, Stage, Workspace, sql};

/// Its positions are those of `workspaces`.
pub(super) async fn of(
    session: &Session<'_>,
    revision: &Revision,
    snapshot_id: &str,
    workspaces: &[&Workspace],
) -> Result<Impact> {
    let app = session.app;
    let read_variables = async {
        let mut followers = Vec::new();
        for workspace in workspaces {
            followers.push(follower(app, workspace).await?);
        }
        Ok(followers)
    };
    let (paths, followers) = tokio::try_join!(changed_paths(session, revision, snapshot_id), read_variables)?;
    let organization: Organization = app.db.get(&session.repository.organization_id).await?;
    let mut change = change_in(session.server_url(), &organization, followers);
    for (follower, workspace) in change.workspaces.iter_mut().zip(workspaces) {
        follower.is_touched = paths.as_ref().map_or(Some(true), |paths| is_touched_by_settings(workspace, paths));
    }
    change.paths = paths.unwrap_or_default();
    let surveyed = survey(app, snapshots::archive(app, snapshot_id).await?, &change).await;
    Ok(surveyed.unwrap_or_else(|why| without_survey(&change, &why)))
}

/// With no paths yet.
pub(super) fn change_in(server_url: &str, organization: &Organization, workspaces: Vec<Follower>) -> Change {
    let hostname = server_url.split_once("://").unwrap_or_default().1.into();
    Change { hostname, organization: organization.name.clone(), workspaces, paths: Vec::new() }
}

pub(super) async fn survey(app: &App, archive: Bytes, change: &Change) -> Result<Impact, String> {
    let impact = app.surveyor.as_ref()?.impact(archive, change).await?;
    if is_in_order(&impact, change.workspaces.len()) { Ok(impact) } else { Err("It gave a wrong answer.".into()) }
}

/// None where there is no earlier commit to compare with.
async fn changed_paths(session: &Session<'_>, revision: &Revision, snapshot_id: &str) -> Result<Option<Vec<String>>> {
    let compare = async {
        let base_id = snapshots::take(session, &base_of(session, revision).await?).await?;
        snapshots::differences(session.app, &base_id, snapshot_id).await
    };
    match compare.await {
        Ok(paths) => Ok(Some(paths)),
        Err(error) if error.status.is_server_error() => Err(error),
        Err(_) => Ok(None),
    }
}

async fn base_of(Session { app, remote, .. }: &Session<'_>, revision: &Revision) -> Result<String> {
    let Revision { repository_id, branch, .. } = revision;
    if revision.pull_request_number.is_some() {
        let head = sync::newest_of(&app.db, repository_id, branch).await?;
        let head = head.ok_or_else(|| Error::new(StatusCode::NOT_FOUND, "The base branch does not exist."))?;
        return Ok(remote.merge_base(&head.sha, &revision.sha).await?);
    }
    // What a failed revision changed is still to be planned.
    let earlier = sync::on_branch(repository_id, branch).and(Sql::among("stage", [Stage::Baseline, Stage::Started]));
    Ok(app.db.one::<Revision>(earlier.and(sql!("ordinal < ? ORDER BY ordinal DESC", revision.ordinal))).await?.sha)
}

/// With the variables that its runs would get, which may tell the states and the files that it reads.
async fn follower(app: &App, workspace: &Workspace) -> Result<Follower> {
    let sources = precedence::stored(app, &app.db, workspace).await?;
    let working_directory = workspace.working_directory.clone();
    let mut follower = Follower { name: workspace.name.clone(), working_directory, ..Follower::default() };
    for variable in precedence::winners(&sources, Category::Env) {
        let Variable { key, value, sensitive, .. } = variable;
        if arguments::NAMES.contains(&key.as_str()) {
            follower.variable_files.extend(arguments::variable_files(&value));
            let flag = |(key, value)| Variable { key, value, hcl: false, sensitive };
            follower.variables.extend(arguments::variables(&value).into_iter().map(flag));
        } else if let Some(name) = key.strip_prefix("TF_VAR_") {
            if sensitive {
                follower.variables.push(Variable { key: name.into(), value, hcl: false, sensitive });
            } else {
                follower.environment.push((key, value));
            }
        }
    }
    follower.variables.extend(precedence::winners(&sources, Category::Terraform));
    // One survey sees all the workspaces, and so is given no secret of any.
    for variable in follower.variables.iter_mut().filter(|variable| variable.sensitive) {
        variable.value.clear();
    }
    Ok(follower)
}

/// By HCP Terraform's rules. None for a workspace that sets none of them.
fn is_touched_by_settings(workspace: &Workspace, paths: &[String]) -> Option<bool> {
    if workspace.hosted_settings.0.contains_key(FILE_TRIGGERS) {
        return Some(true);
    }
    let patterns = hosted_settings::texts(&workspace.hosted_settings, TRIGGER_PATTERNS);
    if !patterns.is_empty() {
        let globs = Vec::from_iter(patterns.into_iter().map(Glob::new));
        return Some(paths.iter().any(|path| globs.iter().any(|glob| glob.matches(path))));
    }
    let mut folders = hosted_settings::texts(&workspace.hosted_settings, TRIGGER_PREFIXES);
    if folders.is_empty() {
        return None;
    }
    folders.push(&workspace.working_directory);
    let starts_with = |path: &str, folder: &str| path.starts_with(folder.trim_start_matches("./").trim_matches('/'));
    Some(paths.iter().any(|path| folders.iter().any(|folder| starts_with(path, folder))))
}

/// The survey evaluates what anyone who can push has written, so its answer is checked.
fn is_in_order(impact: &Impact, count: usize) -> bool {
    let mut is_listed = vec![false; count];
    for Affected { position, needs } in &impact.affected {
        if is_listed.get(*position) != Some(&false) || needs.iter().any(|needed| is_listed.get(*needed) != Some(&true))
        {
            return false;
        }
        is_listed[*position] = true;
    }
    true
}

/// Too many plans are safer than too few.
fn without_survey(change: &Change, why: &str) -> Impact {
    let mut affected = Vec::new();
    for (position, workspace) in change.workspaces.iter().enumerate() {
        if workspace.is_touched != Some(false) {
            affected.push(Affected { position, needs: Vec::new() });
        }
    }
    let doubt = format!("Which workspaces are affected, and their order, could not be worked out. {why}");
    Impact { affected, doubt: Some(doubt) }
}
