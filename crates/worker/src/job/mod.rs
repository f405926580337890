//! One job, from its start to its report.

mod files;
mod lease;
mod providers;
mod record;
mod state;
mod steps;

use std::path::{Component, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::try_join_all;
use tokio_util::sync::CancellationToken;

pub(crate) use self::lease::Lease;
pub(crate) use self::record::{Record, abandoned, has_unsent_state};
use self::state::StateUpload;
use self::steps::{Steps, main_step};
use crate::client::Client;
use crate::credentials::Requests;
use crate::environment::{self, CLI_CONFIG, Environment, Surroundings};
use crate::log::Log;
use crate::protocol::{Artifact, Assignment, Counts, Job, Outcome, Report, RunPhase};
use crate::task::{Prepared, Summary, Task};
use crate::{Result, Settings};

const ARTIFACTS: [Artifact; 4] =
    [Artifact::Plan, Artifact::PlanJson, Artifact::PlanRedacted, Artifact::GeneratedConfiguration];

/// What all jobs of a worker share.
pub(crate) struct Worker {
    pub(crate) settings: Settings,
    pub(crate) surroundings: Surroundings,
}

struct Running<'a> {
    client: &'a Client,
    record: &'a Record,
    lease: &'a Lease,
    steps: Steps<'a>,
    log: Log,
    state: StateUpload<'a>,
}

pub(crate) async fn run(worker: Arc<Worker>, client: Client, job: Job, cancel: CancellationToken) {
    let assignment = match client.start().await {
        Ok(assignment) => assignment,
        Err(error) => return tracing::warn!(job = job.id, %error, "a job cannot start"),
    };
    tracing::info!(run = assignment.run_id, phase = ?assignment.phase, "job started");
    let time_limit = Duration::from_secs(assignment.time_limit_seconds);
    let lease = Lease::keep(&client, &job, assignment.phase, time_limit, cancel);
    let record = match Record::create(&worker.settings.work_folder, job, &assignment).await {
        Ok(record) => record,
        Err(why) => return give_up(&client, &assignment.run_id, &why).await,
    };
    let ending = match Running::new(&worker, &client, &record, &lease) {
        Ok(mut running) => {
            if let Err(why) = running.execute(&assignment).await {
                running.log.error(&why);
            }
            running.conclude().await
        }
        Err(why) => Ending::Unstarted(why),
    };
    end(&client, record, ending).await;
}

/// Ends a job whose worker died. A plan needs nothing: the server queues it again.
pub(crate) async fn recover(worker: Arc<Worker>, client: Client, record: Record) {
    if record.phase == RunPhase::Plan || !record.folder.0.exists() {
        return record.remove().await;
    }
    tracing::warn!(run = record.run_id, "recovering an apply that was cut off");
    let client = client.of_job(&record.job);
    let lease = Lease::keep(&client, &record.job, record.phase, Duration::MAX, CancellationToken::new());
    let mut running = match Running::new(&worker, &client, &record, &lease) {
        Ok(running) => running,
        Err(why) => return tracing::error!(run = record.run_id, why, "an apply cannot be recovered"),
    };
    if files::read_json::<Summary>(&record.folder.summary()).await.is_none() {
        running.log.error("The worker stopped during this apply, which is not tried again.");
    }
    let ending = running.conclude().await;
    end(&client, record, ending).await;
}

enum Ending {
    Unstarted(String),
    Reported,
    /// The folder holds the only copy of a state, so it stays for the worker's next start.
    Unfinished,
}

async fn end(client: &Client, record: Record, ending: Ending) {
    match ending {
        Ending::Unstarted(why) => give_up(client, &record.run_id, &why).await,
        Ending::Reported => {}
        Ending::Unfinished => return,
    }
    record.remove().await;
}

/// Fails a job that has no log yet.
pub(crate) async fn give_up(client: &Client, subject: &str, why: &str) {
    tracing::error!(subject, why, "a job cannot be set up");
    let _ = client.append_log(0, crate::log::error_text(why).into()).await;
    let report = Report { outcome: Outcome::Failed, has_changes: false, counts: Counts::default(), declared: vec![] };
    let _ = client.finish(&report).await;
}

impl<'a> Running<'a> {
    fn new(worker: &'a Worker, client: &'a Client, record: &'a Record, lease: &'a Lease) -> Result<Self> {
        let log = Log::open(&record.folder.log(), client.clone())?;
        let steps = Steps { worker, record, lease, packages: Vec::new() };
        let state = StateUpload::new(client, &record.folder);
        Ok(Self { client, record, lease, steps, log, state })
    }

    async fn execute(&mut self, assignment: &Assignment) -> Result<()> {
        let environment = self.lay_out(assignment).await?;
        if !self.steps.of_run(vec!["prepare".into()], &environment, &mut self.log).await? {
            return Ok(());
        }
        let prepared = files::read_json::<Prepared>(&self.record.folder.prepared()).await;
        let prepared = prepared.ok_or("The run's variables cannot be read back.")?;
        self.log.masker.add(prepared.secrets.iter().map(String::as_str))?;
        // A run with its own CLI configuration may mean other providers by the same names.
        if !environment.contains_key(CLI_CONFIG) {
            self.steps.packages = providers::share(&self.steps).await?;
        }
        let words = main_step(assignment.phase, &assignment.options);
        let step = self.steps.of_run(words, &environment, &mut self.log);
        match assignment.phase {
            RunPhase::Plan => step.await.map(drop),
            RunPhase::Apply => self.state.follow(step, self.lease).await.map(drop),
        }
    }

    /// Writes what the steps read, and gives the run's own environment variables.
    async fn lay_out(&mut self, assignment: &Assignment) -> Result<Environment> {
        let client = self.client;
        let folder = &self.record.folder;
        let working_directory = PathBuf::from(assignment.working_directory.trim_start_matches('/'));
        if working_directory.components().any(|part| part == Component::ParentDir) {
            return Err("The workspace's working directory leads out of the configuration.".into());
        }
        let mut environment = environment::of_run(assignment)?;
        let archive = async {
            match assignment.phase {
                RunPhase::Plan => client.configuration().await,
                RunPhase::Apply => client.artifact(Artifact::Plan).await,
            }
        };
        let (archive, state) = tokio::try_join!(archive, client.state())?;
        let requests = Requests::new(&environment, assignment.phase)?;
        let audiences = requests.audiences()?;
        let tokens = try_join_all(audiences.iter().map(|audience| client.identity_token(audience))).await?;
        let credentials = requests.grant(tokens, &assignment.run_id, &working_directory, folder)?;
        environment.extend(credentials.environment);

        let sensitive = assignment.environment.iter().filter(|variable| variable.sensitive);
        let task = Task {
            phase: assignment.phase,
            workspace: assignment.workspace.clone(),
            working_directory,
            variables: assignment.variables.clone(),
            offered: credentials.variables,
            is_speculative: assignment.is_speculative,
            may_generate_configuration: assignment.options.allow_config_generation,
            secrets: sensitive.map(|variable| variable.value.clone()).collect(),
        };
        let sensitive = task.variables.iter().filter(|variable| variable.sensitive && !variable.hcl);
        let secrets = sensitive.map(|variable| &variable.value).chain(&task.secrets).chain(&credentials.tokens);
        self.log.masker.add(secrets.chain([&assignment.api_token]).map(String::as_str))?;

        let task = serde_json::to_vec(&task).map_err(|error| error.to_string())?;
        let mut inputs: Vec<_> = credentials.files.into_iter().map(|(path, text)| (path, Bytes::from(text))).collect();
        inputs.push((folder.task(), task.into()));
        inputs.push((folder.archive(), archive));
        files::write_all(inputs).await?;
        self.state.begin_with(state).await?;
        Ok(environment)
    }

    /// Hands the server all that the job left, and then the report.
    async fn conclude(mut self) -> Ending {
        let folder = &self.record.folder;
        let run = &self.record.run_id;
        let stopped = self.lease.stopped();
        let mut summary = files::read_json::<Summary>(&folder.summary()).await.unwrap_or_default();
        if !summary.succeeded
            && let Some(why) = &stopped.why
        {
            self.log.error(why);
        }
        let mut ending = Ending::Reported;
        let mut stored = match self.record.phase {
            RunPhase::Plan => self.store_artifacts().await,
            RunPhase::Apply => self.store_state(summary.succeeded).await,
        };
        if self.record.phase == RunPhase::Apply
            && let Err(why) = &stored
        {
            let place = match self.record.keep_state() {
                Ok(place) => place,
                Err(_) => {
                    ending = Ending::Unfinished;
                    folder.state_folder()
                }
            };
            tracing::error!(run, why, place = %place.display(), "a state could not be stored, and is kept");
            stored = Err(format!("The state could not be stored. {why} The worker keeps it in {}.", place.display()));
        }
        let outcome = match stored {
            Ok(()) if summary.succeeded => Outcome::Succeeded,
            Ok(()) if stopped.is_canceled => Outcome::Canceled,
            Ok(()) => Outcome::Failed,
            Err(why) => {
                self.log.error(&why);
                Outcome::Failed
            }
        };
        summary.has_changes &= outcome == Outcome::Succeeded;
        let declared = files::read_json::<Prepared>(&folder.prepared()).await.unwrap_or_default().declared;
        self.log.close().await;
        let report = Report { outcome, has_changes: summary.has_changes, counts: summary.counts, declared };
        match self.client.finish(&report).await {
            Ok(()) => tracing::info!(run, phase = ?self.record.phase, ?outcome, "job ended"),
            Err(error) => tracing::warn!(run, ?outcome, %error, "a job's end could not be reported"),
        }
        ending
    }

    async fn store_artifacts(&self) -> Result<()> {
        let client = self.client;
        let folder = &self.record.folder;
        let uploads = ARTIFACTS.map(|artifact| async move {
            match files::read(&folder.artifact(artifact)).await? {
                Some(bytes) => Ok(client.store_artifact(artifact, bytes).await?),
                None => Ok(()),
            }
        });
        try_join_all(uploads).await.map(drop)
    }

    async fn store_state(&mut self, has_succeeded: bool) -> Result<()> {
        let has_journal = || state::has_journal(&self.record.folder);
        if !has_succeeded && has_journal() {
            self.steps.recover(&mut self.log).await?;
        }
        self.state.upload().await?;
        if !has_succeeded && has_journal() {
            return Err("Its last results are only in its journal.".into());
        }
        Ok(())
    }
}
