//! Claims jobs, and keeps a number of them running.

use std::sync::Arc;
use std::time::Duration;

use oxisol_context::Context;
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::client::{Client, Error};
use crate::environment::Surroundings;
use crate::job::{self, Delivery, Worker};
use crate::kubernetes::Launcher;
use crate::protocol::Job;
use crate::{Result, Sandbox, Settings, failure};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Recovers what a crashed predecessor left, and runs the pool's jobs. After `stop` it claims no more, and returns when
/// those that are running have ended.
pub async fn serve(
    context: &Context,
    server_url: String,
    pool_token: String,
    settings: Settings,
    stop: CancellationToken,
) -> Result<()> {
    let client = Client::new(context, &server_url, pool_token)?;
    // Each job is a task of its own, so a panic in one ends no other.
    let mut running = JoinSet::new();
    let result = if let Some(kubernetes) = &settings.kubernetes {
        let launcher = Arc::new(Launcher::new(context, kubernetes, &settings)?);
        let start = |client, job| launcher.clone().run(client, job, stop.clone());
        stop.run_until_cancelled(keep_claiming(&client, &settings, &mut running, start)).await
    } else {
        let worker = Arc::new(prepare(context, settings)?);
        for record in job::abandoned(&worker.settings.work_folder) {
            running.spawn(with_delivery(job::recover(worker.clone(), client.clone(), record), stop.clone()));
        }
        let start =
            |client, job| with_delivery(job::run(worker.clone(), client, job, CancellationToken::new()), stop.clone());
        stop.run_until_cancelled(keep_claiming(&client, &worker.settings, &mut running, start)).await
    };
    while let Some(ended) = running.join_next().await {
        note_panic(&ended);
    }
    result.unwrap_or(Ok(()))
}

/// A result that the server does not take yet holds no place among the running jobs. It does not keep the worker from
/// stopping either, since the next start goes on with it.
async fn with_delivery(job: impl Future<Output = Option<Delivery>>, stop: CancellationToken) {
    if let Some(delivery) = job.await {
        tokio::spawn(stop.run_until_cancelled_owned(delivery.keep_trying()));
    }
}

/// Runs one job that another worker claimed, in a pod. `cancel` ends it as a first Ctrl-C would.
pub async fn run_job(
    context: &Context,
    server_url: String,
    job: Job,
    settings: Settings,
    cancel: CancellationToken,
) -> Result<()> {
    let client = Client::new(context, &server_url, job.token.clone())?;
    let worker = Arc::new(prepare(context, settings)?);
    // Kubernetes does not promise to start a Job's pod only once.
    if client.has_started().await? {
        return Err("Another pod has started this job.".into());
    }
    if let Some(delivery) = job::run(worker.clone(), client, job, cancel.clone()).await {
        cancel.run_until_cancelled(delivery.keep_trying()).await;
    }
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
        while let Some(ended) = running.try_join_next() {
            note_panic(&ended);
        }
        while running.len() >= settings.parallel_runs.max(1)
            && let Some(ended) = running.join_next().await
        {
            note_panic(&ended);
        }
        let job = claim(client, &settings.name).await?;
        running.spawn(start(client.of_job(&job), job));
    }
}

/// The job's processes and its heartbeats ended with its task, so the server will take its lease back.
fn note_panic(ended: &Result<(), JoinError>) {
    if ended.is_err() {
        tracing::error!("a job panicked; the worker's next start recovers any state that it left");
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
                if !has_complained {
                    has_complained = true;
                    tracing::warn!(%error, "no job can be claimed; trying again");
                }
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}

/// Makes the worker's folders, and makes every path absolute, since steps start elsewhere.
fn prepare(context: &Context, mut settings: Settings) -> Result<Worker> {
    let sandbox = if settings.sandbox { Some(Sandbox::detect(context, &settings.deny_list)?) } else { None };
    for folder in [&mut settings.work_folder, &mut settings.provider_cache] {
        let path = context.resolve(&folder);
        oxisol_os::create_private_folder(&path).map_err(failure(folder))?;
        *folder = path.canonicalize().map_err(failure(folder))?;
    }
    for path in settings.hidden.iter_mut().chain(&mut settings.readable).chain(&mut settings.writable) {
        *path = context.resolve(&path);
    }
    // A sandbox can open only folders that exist.
    for part in ["checksums", "schemas"].map(|name| settings.provider_cache.join(name)) {
        oxisol_os::create_private_folder(&part).map_err(failure(&part))?;
    }
    settings.hidden.push(settings.work_folder.clone());
    Ok(Worker { surroundings: Surroundings::new(context, &settings)?, sandbox, settings })
}
