//! What a job is told: its variables, and who it is.

use axum::Json;
use bytes::Bytes;
use oxisol_worker::protocol::{self, Assignment, Audience};

use super::Lease;
use crate::access::tokens;
use crate::api::parse;
use crate::error::{Error, Result};
use crate::issuer::Subject;
use crate::service::policies::checks;
use crate::service::runs::{WorkspaceTransaction, choice, logs, results};
use crate::service::variables::precedence;
use crate::service::vcs;
use crate::store::{Category, Configuration, Discard, Job, JobStatus, Pool, Run, RunEvent, RunPhase, SERVER_QUEUE};

pub(super) async fn has_started(lease: Lease) -> Json<bool> {
    Json(lease.job.status == JobStatus::Started)
}

pub(super) async fn start(lease: Lease) -> Result<Json<Assignment>> {
    // The same each time, so that the request can be repeated. It does not reveal the job's own.
    let api_token = format!("oxisol.{}", tokens::hash(&format!("api {}", lease.token)));
    let mut sources = results::sources(&lease.app, &lease.job.run_id).await?;
    let subject = Subject::of(&lease.app.db, &lease.job).await?;

    let (mut transaction, mut job, mut run) = lease.begin_transaction().await?;
    if job.status != JobStatus::Started {
        // Auto-apply confirms without asking, and a confirmed plan may wait long for its turn.
        if job.phase == RunPhase::Apply && run.is_forbidden_in(&transaction.workspace) {
            transaction.record(&mut run, RunEvent::Discarded(Discard::DestroyForbidden)).await?;
            transaction.commit().await?;
            return Err(Error::unauthenticated());
        }
        job.api_token_hash = Some(tokens::hash(&api_token));
        begin(&mut transaction, &mut job, &mut run).await?;
    }
    transaction.commit().await?;

    let policies = checks::pending(&lease.app, &lease.app.db, &run).await?;
    let chain = vcs::progress::chain_of(&lease.app.db, &run, &subject.organization).await?;
    let mut configuration = None;
    if subject.workspace.repository_id.is_some() {
        configuration = Some(lease.app.db.get(&run.configuration_id).await?);
    }
    let facts = facts(&subject, &run.id, configuration.as_ref());
    sources.retain(|source| facts.iter().all(|fact| fact.key != source.key));
    Ok(Json(Assignment {
        run_id: run.id,
        phase: job.phase,
        workspace: subject.workspace.name,
        working_directory: run.working_directory,
        options: run.options.0,
        is_speculative: run.is_plan_only,
        variables: precedence::winners(&sources, Category::Terraform),
        environment: precedence::winners(&sources, Category::Env).into_iter().chain(facts).collect(),
        hostname: run.server_url.split_once("://").unwrap_or_default().1.into(),
        api_token,
        time_limit_seconds: lease.app.settings.run_time_limit.as_secs(),
        policies,
        chain,
    }))
}

async fn begin(transaction: &mut WorkspaceTransaction<'_>, job: &mut Job, run: &mut Run) -> Result<()> {
    job.status = JobStatus::Started;
    job.attempts += 1;
    job.log_start = logs::length(transaction, run).await?;
    transaction.db.update(job).await?;
    transaction.app.metrics.count_start(job);
    if job.phase == RunPhase::Plan {
        run.state_id = transaction.workspace.state_id.clone();
    }
    run.worker.clone_from(&job.worker);
    let pool = match job.queue.as_str() {
        SERVER_QUEUE => None,
        id => Some(transaction.db.get::<Pool>(id).await?.name),
    };
    transaction.record(run, RunEvent::Started { worker: job.worker.clone(), pool }).await?;
    choice::note_if_applied(&transaction.db, run).await
}

/// The environment variables that tell a run which it is. No stored variable overrides them.
fn facts(subject: &Subject, run_id: &str, configuration: Option<&Configuration>) -> Vec<protocol::Variable> {
    let Subject { organization, project, workspace, .. } = subject;
    let slug = format!("{}/{}", organization.name, workspace.name);
    let mut facts = Vec::new();
    let values = [run_id, &workspace.id, &workspace.name, &slug, &project.id, &project.name];
    let mut named = Vec::from_iter(precedence::RUN_FACTS.into_iter().zip(values));
    if let Some(ingress) = configuration.and_then(|configuration| configuration.ingress.as_ref()) {
        named.push(("TFC_CONFIGURATION_VERSION_GIT_BRANCH", &ingress.0.branch));
        named.push(("TFC_CONFIGURATION_VERSION_GIT_COMMIT_SHA", &ingress.0.sha));
    }
    for (name, value) in named {
        // Each is also an input variable, where one is declared.
        for key in [format!("TF_VAR_{name}"), name.into()] {
            facts.push(protocol::Variable { key, value: value.into(), hcl: false, sensitive: false });
        }
    }
    facts
}

pub(super) async fn identity_token(lease: Lease, body: Bytes) -> Result<String> {
    lease.started_run().await?;
    let Audience { audience } = parse(&body)?;
    let subject = Subject::of(&lease.app.db, &lease.job).await?;
    lease.app.issuer.sign(&lease.app, &subject, &audience).await
}
