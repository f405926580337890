//! What a run keeps beside its record: its variables, its policies, and what its plan made.

use bytes::Bytes;
use oxisol_tfe::wire::{Rank, VariableSource, VariableSources};
use oxisol_worker::SecretFinder;
use oxisol_worker::protocol::{Artifact, Declared};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use super::WorkspaceTransaction;
use crate::App;
use crate::access::Call;
use crate::error::{Error, Result};
use crate::service::secrets::{self, plans};
use crate::service::variables::precedence;
use crate::store::{Role, Run, RunPhase, sql};

const SOURCES: &str = "variables";
const DECLARED: &str = "declared";

pub(crate) fn blob_id(run_id: &str, name: &str) -> String {
    format!("{run_id}/{name}")
}

pub(crate) async fn keep(
    transaction: &WorkspaceTransaction<'_>,
    run: &Run,
    name: &str,
    value: &(impl Serialize + ?Sized),
) -> Result<()> {
    let text = serde_json::to_vec(value).map_err(Error::internal)?;
    let blob = transaction.app.blobs.seal(&run.workspace_id, blob_id(&run.id, name), text.into()).await?;
    blob.keep(&transaction.db).await
}

pub(crate) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    // The parser's own message could quote a secret.
    serde_json::from_slice(text).map_err(|_| Error::internal("What is stored with a run is unreadable."))
}

pub(super) async fn keep_sources(
    transaction: &WorkspaceTransaction<'_>,
    run: &Run,
    sources: &[VariableSource],
) -> Result<()> {
    secrets::remember_sources(transaction.app, &transaction.db, &run.workspace_id, sources).await?;
    keep(transaction, run, SOURCES, sources).await
}

pub(crate) async fn keep_declared(
    transaction: &WorkspaceTransaction<'_>,
    run: &Run,
    declared: &[Declared],
) -> Result<()> {
    keep(transaction, run, DECLARED, declared).await
}

/// With their values, sensitive ones too.
pub(crate) async fn sources(app: &App, run_id: &str) -> Result<Vec<VariableSource>> {
    parse(&app.blobs.get(&app.db, &blob_id(run_id, SOURCES)).await?)
}

pub(crate) async fn sources_if_any(app: &App, run_id: &str) -> Result<Option<Vec<VariableSource>>> {
    app.blobs.find(&app.db, &blob_id(run_id, SOURCES)).await?.map(|text| parse(&text)).transpose()
}

pub(crate) async fn declared(app: &App, run_id: &str) -> Result<Option<Vec<Declared>>> {
    app.blobs.find(&app.db, &blob_id(run_id, DECLARED)).await?.map(|text| parse(&text)).transpose()
}

/// From the workspace's newest run of any kind that got as far as reading its configuration.
async fn last_declared(app: &App, workspace_id: &str) -> Result<Option<Vec<Declared>>> {
    let has_declared = sql!("EXISTS (SELECT 1 FROM blobs WHERE blobs.id = runs.id || ?)", blob_id("", DECLARED));
    let runs = sql!("WHERE workspace_id = ?", workspace_id).and(has_declared);
    match app.db.find::<Run>(runs.then(sql!("ORDER BY created_at DESC"))).await? {
        Some(run) => declared(app, &run.id).await,
        None => Ok(None),
    }
}

fn hide(source: &mut VariableSource) {
    source.sensitive = true;
    source.value = None;
}

fn holds_secret(source: &VariableSource, finder: &SecretFinder) -> bool {
    source.value.as_ref().is_some_and(|value| finder.occurs_in(value))
}

pub(crate) async fn variables_of_run(call: &Call, id: &str) -> Result<Vec<VariableSources>> {
    let (_, workspace, _) = super::get(call, id, Role::Read).await?;
    let app = &call.app;
    let declared = declared(app, id).await?;
    let mut variables = precedence::explain(sources(app, id).await?, declared.as_deref());

    // These names are secrets now, whatever the run knew. A value may be too short to be found by its text.
    let current = precedence::stored(app, call.db(), &workspace).await?;
    let current = Vec::from_iter(current.into_iter().filter(|source| source.sensitive));
    let mut declared_sensitive = Vec::new();
    if declared.is_none() {
        let last = last_declared(app, &workspace.id).await?.unwrap_or_default();
        declared_sensitive.extend(last.into_iter().filter(|it| it.sensitive).map(|it| it.name));
    }
    let finder = secrets::finder(app, &workspace).await?;
    for variable in &mut variables {
        for source in &mut variable.sources {
            let is_sensitive_now = current.iter().any(|it| it.key == source.key && it.origin == source.origin);
            if is_sensitive_now || declared_sensitive.contains(&variable.key) || holds_secret(source, &finder) {
                hide(source);
            }
        }
    }
    Ok(variables)
}

/// What a run would get now, with the files and defaults that the workspace's newest run found.
pub(crate) async fn variables_of_workspace(call: &Call, id: &str) -> Result<Vec<VariableSources>> {
    let (workspace, _) = call.workspace(id, Role::Read).await?;
    let declared = last_declared(&call.app, id).await?;
    let sources = precedence::stored(&call.app, call.db(), &workspace).await?;
    let mut variables = precedence::explain(sources, declared.as_deref());
    let finder = secrets::finder(&call.app, &workspace).await?;
    for source in variables.iter_mut().flat_map(|variable| &mut variable.sources) {
        // An ordinary variable that is stored now is as readable as its author made it.
        if matches!(source.rank, Rank::File | Rank::Default) && holds_secret(source, &finder) {
            hide(source);
        }
    }
    Ok(variables)
}

/// None while the plan is still to finish.
pub(crate) async fn artifact(call: &Call, run_id: &str, artifact: Artifact) -> Result<Option<Bytes>> {
    let needed = match artifact {
        Artifact::Plan | Artifact::Review | Artifact::Outputs => return Err(Error::not_found()),
        // It holds the secrets that the next state will.
        Artifact::PlanJson => Role::Write,
        Artifact::PlanRedacted | Artifact::GeneratedConfiguration => Role::Read,
    };
    let (run, workspace, _) = super::get(call, run_id, needed).await?;
    if !run.status_of(RunPhase::Plan).is_final() {
        return Ok(None);
    }
    let found = call.app.blobs.find(call.db(), &blob_id(run_id, artifact.as_str())).await?;
    let bytes = found.ok_or_else(Error::not_found)?;
    let finder = secrets::finder(&call.app, &workspace).await?;
    match artifact {
        Artifact::PlanRedacted => spawn_blocking(move || plans::redacted(bytes, &finder)).await?.map(Some),
        Artifact::PlanJson => {
            // Those that were sensitive for the run were taken out as it was stored.
            let mut later_secrets = sources(&call.app, run_id).await?;
            later_secrets.retain(|source| !source.sensitive && holds_secret(source, &finder));
            let names = Vec::from_iter(later_secrets.into_iter().map(|source| source.key));
            spawn_blocking(move || plans::without_variables(bytes, &names)).await?.map(Some)
        }
        _ => Ok(Some(bytes)),
    }
}
