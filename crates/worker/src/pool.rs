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
use crate::protocol::Job;
use crate::{Result, Settings, check_sandbox, failure};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Recovers what a crashed predecessor left, and runs the pool's jobs. After `stop` it claims no more, and returns when
/// those that are running have ended.
pub async fn serve(server_url: String, pool_token: String, settings: Settings, stop: CancellationToken) -> Result<()> {
    let client = Client::new(&server_url, pool_token)?;
    let worker = Arc::new(prepare(settings)?);
    let mut running = JoinSet::new();
    for record in job::abandoned(&worker.settings.work_folder) {
        running.spawn(job::recover(worker.clone(), client.clone(), record));
    }
    let claiming = async {
        loop {
            while running.try_join_next().is_some() {}
            while running.len() >= worker.settings.parallel_runs.max(1) {
                running.join_next().await;
            }
            let job = claim(&client, &worker.settings.name).await?;
            running.spawn(job::run(worker.clone(), client.of_job(&job), job, CancellationToken::new()));
        }
    };
    let result = stop.run_until_cancelled(claiming).await;
    while running.join_next().await.is_some() {}
    result.unwrap_or(Ok(()))
}

/// Runs one job that another worker claimed. `cancel` ends it as a first Ctrl-C would.
pub async fn run_job(server_url: String, job: Job, settings: Settings, cancel: CancellationToken) -> Result<()> {
    let client = Client::new(&server_url, job.token.clone())?;
    job::run(Arc::new(prepare(settings)?), client, job, cancel).await;
    Ok(())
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
    settings.hidden.push(settings.work_folder.clone());
    Ok(Worker { surroundings: Surroundings::new(&settings)?, settings })
}
