//! The Kubernetes executor: gives each job to a pod, which runs it as `oxisol agent -job-file` and speaks to the server
//! itself. So a run goes on when the worker that launched it stops.

mod cluster;
mod objects;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use oxisol_context::Context;
use serde_json::Value as Json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::cluster::Cluster;
use crate::client::{self, Client, Error};
use crate::job::{Lease, give_up};
use crate::protocol::{Job, RunPhase};
use crate::{Result, Settings};

/// Long enough for a cluster to add a node, and for that to pull the image.
const START_LIMIT: Duration = Duration::from_secs(15 * 60);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Kubernetes {
    /// The server, as pods reach it.
    pub server_url: Option<String>,
    /// Has `oxisol` in its `PATH`.
    pub image: Option<String>,
    /// By default the service account's own.
    pub namespace: Option<String>,
    /// A pod template in JSON, which is merged into the built-in one.
    pub pod_template: Option<PathBuf>,
    /// Holds the service account's `token`, `ca.crt` and `namespace`.
    pub account_folder: PathBuf,
}

pub(crate) struct Launcher {
    cluster: Cluster,
    template: Json,
}

impl Launcher {
    pub(crate) fn new(context: &Context, kubernetes: &Kubernetes, settings: &Settings) -> Result<Self> {
        let url = kubernetes.server_url.as_ref().ok_or("The Kubernetes executor needs the server's -url.")?;
        // Every pod would refuse a URL that this refuses.
        client::options(context, url)?;
        let template = objects::pod_template(context, kubernetes, url, settings)?;
        Ok(Self { template, cluster: Cluster::new(context, kubernetes)? })
    }

    /// Returns when the job is over, or after `stop` as soon as a pod has it.
    pub(crate) async fn run(self: Arc<Self>, client: Client, job: Job, stop: CancellationToken) {
        let name = objects::name(&job);
        let lease = Lease::keep(&client, &job, RunPhase::Plan, Duration::MAX, CancellationToken::new());
        let launched = tokio::time::timeout(START_LIMIT, self.launch(&client, &job, &name)).await;
        let late = || format!("Its pod did not start within {} minutes.", START_LIMIT.as_secs() / 60);
        if let Err(why) = launched.unwrap_or_else(|_| Err(late()))
            && !client.has_started().await.unwrap_or(false)
        {
            self.cluster.delete_job(&name).await;
            // Only a job that is started can be given a log and an end.
            if client.start().await.is_ok() {
                give_up(&client, &name, &format!("The Kubernetes Job {name} did not run. {why}")).await;
            }
            return;
        }
        // From here on the lease is the pod's, and must end with it.
        drop(lease);
        // The run keeps its place among those that run at once, until its token ends with it.
        stop.run_until_cancelled(async {
            while !matches!(client.has_started().await, Err(Error::Unauthorized)) {
                sleep(POLL_INTERVAL).await;
            }
        })
        .await;
    }

    /// Succeeds once the job needs nothing more of this worker.
    async fn launch(&self, client: &Client, job: &Job, name: &str) -> Result<()> {
        let created = self.cluster.create_job(name, &objects::job(name, &self.template)).await?;
        self.cluster.create_secret(&objects::secret(name, job, &created)).await?;
        tracing::info!(name, "Kubernetes Job created");
        loop {
            sleep(POLL_INTERVAL).await;
            // In this order, a pod that has both started and ended is not taken for one that failed.
            let progress = self.cluster.job(name).await;
            match client.has_started().await {
                Ok(true) => return Ok(()),
                // A pod that is running ends by itself, unless it keeps a state that the server lacks.
                Err(Error::Unauthorized) => {
                    let is_idle = progress.is_ok_and(|job| objects::count(job.as_ref(), "ready") == 0);
                    return if is_idle { Err("The run is over.".into()) } else { Ok(()) };
                }
                _ if progress.is_ok_and(|job| objects::has_ended(job.as_ref())) => {
                    return Err("Its pod ended before it reached the server. Check the image, the pod template, and \
                        that pods can reach the server's URL and trust its certificate."
                        .into());
                }
                _ => {}
            }
        }
    }
}
