//! What a job is told: its variables, and who it is.

use axum::Json;
use bytes::Bytes;
use oxisol_worker::protocol::{self, Assignment, Audience};

use super::Lease;
use crate::access::tokens;
use crate::api::parse;
use crate::error::Result;
use crate::issuer::Subject;
use crate::service::runs::{logs, results};
use crate::service::variables::precedence;
use crate::store::{Category, JobStatus, Phase};

pub(super) async fn has_started(lease: Lease) -> Json<bool> {
    Json(lease.job.status == JobStatus::Started)
}

pub(super) async fn start(lease: Lease) -> Result<Json<Assignment>> {
    // The same each time, so that the request can be repeated. It does not reveal the job's own.
    let api_token = format!("oxisol.{}", tokens::hash(&format!("api {}", lease.token)));
    let mut sources = results::sources(&lease.app, &lease.job.run_id).await?;
    let subject = Subject::of(&lease.app.db, &lease.job).await?;

    let (turn, mut job, mut run) = lease.take_turn().await?;
    if job.status != JobStatus::Started {
        (job.status, job.attempts) = (JobStatus::Started, job.attempts + 1);
        (job.api_token_hash, job.log_start) = (Some(tokens::hash(&api_token)), logs::length(&turn, &run).await?);
        turn.db.update(&job).await?;
        lease.app.metrics.count_start(&job);
        if job.phase == Phase::Plan {
            run.state_id = turn.workspace.state_id.clone();
        }
        run.worker = job.worker;
        turn.set_status(&mut run, job.phase.statuses().1).await?;
    }
    turn.end().await?;

    let Subject { organization, project, workspace, .. } = subject;
    let facts = [
        ("TFC_RUN_ID", run.id.clone()),
        ("TFC_WORKSPACE_ID", workspace.id),
        ("TFC_WORKSPACE_NAME", workspace.name.clone()),
        ("TFC_WORKSPACE_SLUG", format!("{}/{}", organization.name, workspace.name)),
        ("TFC_PROJECT_ID", project.id),
        ("TFC_PROJECT_NAME", project.name),
    ];
    // Each is also an input variable, where one is declared.
    let facts =
        facts.into_iter().flat_map(|(key, value)| [(format!("TF_VAR_{key}"), value.clone()), (key.into(), value)]);
    let facts: Vec<_> =
        facts.map(|(key, value)| protocol::Variable { key, value, hcl: false, sensitive: false }).collect();
    sources.retain(|source| facts.iter().all(|fact| fact.key != source.key));
    Ok(Json(Assignment {
        run_id: run.id,
        phase: if job.phase == Phase::Plan { protocol::Phase::Plan } else { protocol::Phase::Apply },
        workspace: workspace.name,
        working_directory: run.working_directory,
        options: run.options.0,
        is_speculative: run.is_plan_only,
        variables: precedence::winners(&sources, Category::Terraform),
        environment: precedence::winners(&sources, Category::Env).into_iter().chain(facts).collect(),
        hostname: run.server_url.split_once("://").unwrap_or_default().1.into(),
        api_token,
        time_limit_seconds: lease.app.settings.run_time_limit.as_secs(),
    }))
}

pub(super) async fn identity_token(lease: Lease, body: Bytes) -> Result<String> {
    lease.started_run().await?;
    let (app, Audience { audience }) = (&lease.app, parse(&body)?);
    app.issuer.sign(app, &Subject::of(&app.db, &lease.job).await?, &audience).await
}
