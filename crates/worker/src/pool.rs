//! Claims jobs, and keeps a number of them running.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::client::{Client, Error};
use crate::environment::Surroundings;
use crate::job::{self, Worker};
use crate::kubernetes::Launcher;
use crate::protocol::Job;
use crate::{Result, Settings, check_sandbox, failure};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Recovers what a crashed predecessor left, and runs the pool's jobs. After `stop` it claims no more, and returns when
/// those that are running have ended.
pub async fn serve(server_url: String, pool_token: String, settings: Settings, stop: CancellationToken) -> Result<()> {
    let client = Client::new(&server_url, pool_token)?;
    let mut running = JoinSet::new();
    let result = if let Some(kubernetes) = &settings.kubernetes {
        let launcher = Arc::new(Launcher::new(kubernetes, &settings)?);
        let start = |client, job| launcher.clone().run(client, job, stop.clone());
        stop.run_until_cancelled(keep_claiming(&client, &settings, &mut running, start)).await
    } else {
        let worker = Arc::new(prepare(settings)?);
        for record in job::abandoned(&worker.settings.work_folder) {
            running.spawn(job::recover(worker.clone(), client.clone(), record));
        }
        let start = |client, job| job::run(worker.clone(), client, job, CancellationToken::new());
        stop.run_until_cancelled(keep_claiming(&client, &worker.settings, &mut running, start)).await
    };
    while running.join_next().await.is_some() {}
    result.unwrap_or(Ok(()))
}

/// Runs one job that another worker claimed, in a pod. `cancel` ends it as a first Ctrl-C would.
pub async fn run_job(server_url: String, job: Job, settings: Settings, cancel: CancellationToken) -> Result<()> {
    let (client, worker) = (Client::new(&server_url, job.token.clone())?, Arc::new(prepare(settings)?));
    // Kubernetes does not promise to start a Job's pod only once.
    if client.has_started().await? {
        return Err("Another pod has started this job.".into());
    }
    job::run(worker.clone(), client, job, cancel.clone()).await;
    if job::has_unsent_state(&worker.settings.work_folder) {
        tracing::error!("this pod holds the only copy of a state, and stays until it is deleted");
        cancel.cancelled().await;
    }
    Ok(())
}

async fn keep_claiming<F: Future<Output = ()> + Send + 'static>(
    client: &Client,
    settings: &Settings,
    running: &mut JoinSet<()>,
    start: impl Fn(Client, Job) -> F,
) -> Result<()> {
    loop {
        while running.try_join_next().is_some() {}
        while running.len() >= settings.parallel_runs.max(1) {
            running.join_next().await;
        }
        let job = claim(client, &settings.name).await?;
        running.spawn(start(client.of_job(&job), job));
    }
}

async fn claim(client: &Client, name: &str) -> Result<Job> {
    let mut has_complained = false;
    loop {
        match client.claim(name).await {
            Ok(Some(job)) => return Ok(job),
            Ok(None) => has_complained = false,
            Err(error @ Error::Unauthorized) => return Err(error.into()),
            Err(error) => {
                if !std::mem::replace(&mut has_complained, true) {
                    tracing::warn!(%error, "no job can be claimed; trying again");
                }
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}

fn prepare(mut settings: Settings) -> Result<Worker> {
    if settings.sandbox {
        check_sandbox()?;
    }
    for folder in [&mut settings.work_folder, &mut settings.provider_cache] {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| folder.canonicalize());
        *folder = made.map_err(failure(folder))?;
    }
    // A sandbox can open only folders that exist.
    for part in ["checksums", "schemas"].map(|name| settings.provider_cache.join(name)) {
        DirBuilder::new().recursive(true).mode(0o700).create(&part).map_err(failure(&part))?;
    }
    settings.hidden.push(settings.work_folder.clone());
    Ok(Worker { surroundings: Surroundings::new(&settings)?, settings })
}
