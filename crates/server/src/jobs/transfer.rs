//! The bytes that a job fetches and delivers.

use axum::body::Body;
use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use oxisol_worker::protocol::Artifact;
use tokio::task::spawn_blocking;

use super::{Deliverer, Lease, check_started, secrets};
use crate::api::{Query, no_content, read_body};
use crate::error::{Error, Result, ensure};
use crate::service::runs::{logs, messages, results};
use crate::service::states::Upload;
use crate::service::{configurations, vcs};
use crate::store::{Job, Run, RunPhase, StateVersion, sql};

const LONGEST_LOG: usize = 256 << 20;
const MOST_MESSAGES: u32 = 1_000_000;

impl Lease {
    async fn upload(&self, phase: RunPhase, body: Body) -> Result<(Run, Bytes)> {
        check_phase(&self.job, phase)?;
        Ok((self.started_run().await?, read_body(body, self.app.settings.upload_limit).await?))
    }
}

fn check_phase(job: &Job, phase: RunPhase) -> Result<()> {
    if job.phase == phase { Ok(()) } else { Err(Error::forbidden(format!("Only the {phase} of a run delivers that."))) }
}

pub(super) async fn configuration(lease: Lease) -> Result<Bytes> {
    let configuration = lease.app.db.get(&lease.started_run().await?.configuration_id).await?;
    configurations::archive_of(&lease.app, &configuration).await
}

pub(super) async fn upstream_outputs(lease: Lease, Path(workspace): Path<String>) -> Result<Bytes> {
    vcs::progress::upstream_outputs(&lease.app, &lease.started_run().await?, &workspace).await
}

pub(super) async fn read_state(lease: Lease) -> Result<Response> {
    let Some(id) = lease.started_run().await?.state_id else { return Ok(no_content(())) };
    Ok(lease.app.blobs.get(&lease.app.db, &id).await?.into_response())
}

pub(super) async fn write_state(worker: Deliverer, body: Body) -> Result<Response> {
    if let Some(job) = &worker.job {
        check_phase(job, RunPhase::Apply)?;
        check_started(job)?;
    }
    let app = &worker.app;
    let run: Run = app.db.get(&worker.run_id).await?;
    let state = read_body(body, app.settings.upload_limit).await?;
    let blank = StateVersion::new(&run.workspace_id, &run.id, &run.created_by);
    // Only the worker's report shows which snapshot was the last.
    let version = StateVersion { run_id: Some(run.id.clone()), is_forced: true, is_partial: true, ..blank };
    let upload = Upload::prepare(app, version, state.clone()).await?;
    let sources = results::sources(app, &run.id).await?;
    let leaked = spawn_blocking(move || secrets::found_in(&state, &sources)).await?;

    let (mut transaction, _, mut run) = worker.begin_transaction().await?;
    // A request that its worker gave up on can still arrive, after a later one.
    let current = transaction.db.find::<StateVersion>(sql!("WHERE id = ?", transaction.workspace.state_id)).await?;
    let new = &upload.version;
    if current.is_some_and(|it| it.md5 == new.md5 || (it.run_id == new.run_id && it.serial > new.serial)) {
        return Ok(no_content(()));
    }
    upload.finalize(&mut transaction).await?;
    run.leaked.0.extend(leaked);
    transaction.db.update(&run).await?;
    transaction.commit().await.map(drop).map(no_content)
}

pub(super) async fn read_artifact(lease: Lease, Path(artifact): Path<Artifact>) -> Result<Bytes> {
    let id = results::blob_id(&lease.started_run().await?.id, artifact.as_str());
    lease.app.blobs.find(&lease.app.db, &id).await?.ok_or_else(Error::not_found)
}

pub(super) async fn write_artifact(lease: Lease, Path(artifact): Path<Artifact>, body: Body) -> Result<Response> {
    let (run, mut bytes) = lease.upload(RunPhase::Plan, body).await?;
    if artifact == Artifact::PlanJson {
        let sources = results::sources(&lease.app, &run.id).await?;
        bytes = spawn_blocking(move || secrets::remove_from_plan(bytes, &sources)).await??;
    }
    let blob = lease.app.blobs.stage(&run.workspace_id, results::blob_id(&run.id, artifact.as_str()), bytes).await?;
    let (transaction, _, mut run) = lease.begin_transaction().await?;
    blob.aging().keep(&transaction.db).await?;
    if artifact == Artifact::GeneratedConfiguration {
        run.has_generated_configuration = true;
        transaction.db.update(&run).await?;
    }
    transaction.db.commit().await.map(no_content)
}

pub(super) async fn write_log(lease: Lease, query: Query, body: Body) -> Result<Response> {
    let (_, bytes) = lease.upload(lease.job.phase, body).await?;
    let offset = query.number("offset")?.unwrap_or(0) as usize;
    ensure(offset + bytes.len() <= LONGEST_LOG, "A log is at most 256 MiB long.")?;
    let (transaction, job, run) = lease.begin_transaction().await?;
    let length = logs::length(&transaction, &run).await?;
    // A worker repeats what it has had no answer to, so the log may hold the start of these bytes already.
    let known = ((length - job.log_start) as usize).checked_sub(offset);
    let known = known.ok_or_else(|| Error::conflict("The offset is past the log's end."))?;
    if let Some(rest) = bytes.get(known..).filter(|rest| !rest.is_empty()) {
        logs::write(&transaction, &run, length, rest).await?;
    }
    transaction.db.commit().await.map(no_content)
}

pub(super) async fn write_messages(lease: Lease, query: Query, body: Body) -> Result<Response> {
    let (_, lines) = lease.upload(lease.job.phase, body).await?;
    let first = query.number("offset")?.unwrap_or(0);
    ensure(first <= MOST_MESSAGES, "A phase has at most a million messages.")?;
    ensure(lines.ends_with(b"\n"), "Each message ends with a line break.")?;
    let (transaction, job, _) = lease.begin_transaction().await?;
    messages::add_from_job(&transaction, &job, first.into(), &lines).await?;
    transaction.db.commit().await.map(no_content)
}
