//! The server's side of [`oxisol_worker::protocol`].
//!
//! A job's row is its lease. Whatever a worker changes is checked against that row while the workspace's row is held,
//! so once the job's row is gone or has another token, the worker can change nothing, whatever any clock says.
//! The one exception is an apply whose workspace is held for its state: see [`Deliverer`].

mod assignment;
mod claim;
mod expiry;
mod finish;
mod retention;
mod secrets;
mod transfer;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

#[cfg(test)]
pub(crate) use self::expiry::sweep;
pub(crate) use self::expiry::{end_copied_runs, watch_leases};
pub(crate) use self::retention::keep_tidy;
#[cfg(test)]
pub(crate) use self::retention::tidy;
use crate::App;
use crate::access::{bearer, tokens};
use crate::error::{Error, Result};
use crate::http::{Route, routes};
use crate::service::runs::WorkspaceTransaction;
use crate::store::{AwaitedState, Db, Job, JobStatus, Run, sql};

pub(crate) const CLAIM_PATH: &str = "/api/agent/claim";

pub(crate) fn routes() -> Vec<Route> {
    routes! { "",
        "/api/agent/claim": POST claim::claim;
        "/api/job/start": GET assignment::has_started, POST assignment::start;
        "/api/job/heartbeat": POST claim::heartbeat;
        "/api/job/configuration": GET transfer::configuration;
        "/api/job/state": GET transfer::read_state, POST transfer::write_state;
        "/api/job/artifacts/{name}": GET transfer::read_artifact, PUT transfer::write_artifact;
        "/api/job/upstream/{workspace}": GET transfer::upstream_outputs;
        "/api/job/log": PUT transfer::write_log;
        "/api/job/messages": PUT transfer::write_messages;
        "/api/job/identity-token": POST assignment::identity_token;
        "/api/job/finish": POST finish::finish;
    }
}

/// A request with a job's token.
struct Lease {
    app: Arc<App>,
    token: String,
    job: Job,
}

impl FromRequestParts<Arc<App>> for Lease {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let token = bearer(&parts.headers)?.to_owned();
        Ok(Self { app: app.clone(), job: held_job(&app.db, &token).await?, token })
    }
}

async fn held_job(db: &Db, token: &str) -> Result<Job> {
    db.find(sql!("WHERE token_hash = ?", tokens::hash(token))).await?.ok_or_else(Error::unauthenticated)
}

impl Lease {
    /// The job and its run as they are once the workspace's row is held. Fails if the lease is lost by then.
    async fn begin_transaction(&self) -> Result<(WorkspaceTransaction<'_>, Job, Run)> {
        let transaction = WorkspaceTransaction::begin(&self.app, &self.job.workspace_id).await?;
        let job = held_job(&transaction.db, &self.token).await?;
        let run = transaction.db.get(&self.job.run_id).await?;
        Ok((transaction, job, run))
    }

    /// Only a started job counts as an attempt, so no other gets anything to work with.
    async fn started_run(&self) -> Result<Run> {
        check_started(&self.job)?;
        self.app.db.get(&self.job.run_id).await
    }
}

fn check_started(job: &Job) -> Result<()> {
    if job.status == JobStatus::Started { Ok(()) } else { Err(Error::conflict("The job has not been started.")) }
}

/// A request with the token of a job that has its lease, or of an apply whose state is still awaited. No other run or
/// person can write that workspace's state in the meantime, so a late one is as good as one in time.
struct Deliverer {
    app: Arc<App>,
    token: String,
    run_id: String,
    workspace_id: String,
    /// None once the lease is over.
    job: Option<Job>,
}

impl FromRequestParts<Arc<App>> for Deliverer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        Self::find(app, &app.db, bearer(&parts.headers)?).await
    }
}

impl Deliverer {
    async fn find(app: &Arc<App>, db: &Db, token: &str) -> Result<Self> {
        let with_token = || sql!("WHERE token_hash = ?", tokens::hash(token));
        // In this order, a lease that is lost in between is not missed.
        let job = db.find::<Job>(with_token()).await?;
        let (run_id, workspace_id) = match &job {
            Some(job) => (job.run_id.clone(), job.workspace_id.clone()),
            None => {
                let awaited = db.find::<AwaitedState>(with_token()).await?.ok_or_else(Error::unauthenticated)?;
                (awaited.id, awaited.workspace_id)
            }
        };
        Ok(Self { app: app.clone(), token: token.into(), run_id, workspace_id, job })
    }

    /// As [`Lease::begin_transaction`], where there is no job if the lease is over by then.
    async fn begin_transaction(&self) -> Result<(WorkspaceTransaction<'_>, Option<Job>, Run)> {
        let transaction = WorkspaceTransaction::begin(&self.app, &self.workspace_id).await?;
        let job = Self::find(&self.app, &transaction.db, &self.token).await?.job;
        let run = transaction.db.get(&self.run_id).await?;
        Ok((transaction, job, run))
    }
}
