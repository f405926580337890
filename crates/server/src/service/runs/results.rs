//! What a run keeps beside its record: its variables, and what its plan made.

use bytes::Bytes;
use oxisol_tfe::wire::{VariableSource, VariableSources};
use oxisol_worker::protocol::{Artifact, Declared};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::WorkspaceTransaction;
use crate::App;
use crate::access::Call;
use crate::error::{Error, Result};
use crate::service::variables::precedence;
use crate::store::{Role, Run, RunPhase};

const SOURCES: &str = "variables";
const DECLARED: &str = "declared";

pub(crate) fn blob_id(run_id: &str, name: &str) -> String {
    format!("{run_id}/{name}")
}

async fn keep(
    transaction: &WorkspaceTransaction<'_>,
    run: &Run,
    name: &str,
    value: &(impl Serialize + ?Sized),
) -> Result<()> {
    let text = serde_json::to_vec(value).map_err(Error::internal)?;
    let blob = transaction.app.blobs.seal(&run.workspace_id, blob_id(&run.id, name), text.into()).await?;
    blob.keep(&transaction.db).await
}

fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    // The parser's own message could quote a secret.
    serde_json::from_slice(text).map_err(|_| Error::internal("A run's stored variables are unreadable."))
}

pub(super) async fn keep_sources(
    transaction: &WorkspaceTransaction<'_>,
    run: &Run,
    sources: &[VariableSource],
) -> Result<()> {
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

pub(crate) async fn declared(app: &App, run_id: &str) -> Result<Option<Vec<Declared>>> {
    app.blobs.find(&app.db, &blob_id(run_id, DECLARED)).await?.map(|text| parse(&text)).transpose()
}

pub(crate) async fn variables_of_run(call: &Call, id: &str) -> Result<Vec<VariableSources>> {
    super::get(call, id, Role::Read).await?;
    let sources = sources(&call.app, id).await?;
    let declared = declared(&call.app, id).await?;
    Ok(precedence::explain(sources, declared.as_deref()))
}

/// What a run would get now, with the files and defaults that the workspace's current run found.
pub(crate) async fn variables_of_workspace(call: &Call, id: &str) -> Result<Vec<VariableSources>> {
    let (workspace, _) = call.workspace(id, Role::Read).await?;
    let declared = match &workspace.run_id {
        Some(run_id) => declared(&call.app, run_id).await?,
        None => None,
    };
    let sources = precedence::stored(&call.app, call.db(), &workspace).await?;
    Ok(precedence::explain(sources, declared.as_deref()))
}

/// None while the plan is still to finish.
pub(crate) async fn artifact(call: &Call, run_id: &str, artifact: Artifact) -> Result<Option<Bytes>> {
    let needed = match artifact {
        Artifact::Plan => return Err(Error::not_found()),
        // It holds the secrets that the next state will.
        Artifact::PlanJson => Role::Write,
        Artifact::PlanRedacted | Artifact::GeneratedConfiguration => Role::Read,
    };
    let (run, ..) = super::get(call, run_id, needed).await?;
    if !run.status_of(RunPhase::Plan).is_final() {
        return Ok(None);
    }
    let found = call.app.blobs.find(call.db(), &blob_id(run_id, artifact.as_str())).await?;
    found.map(Some).ok_or_else(Error::not_found)
}
