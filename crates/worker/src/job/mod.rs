//! One job, from its start to its report.

mod delivery;
pub(crate) mod files;
mod lease;
mod policies;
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

pub(crate) use self::delivery::Delivery;
use self::delivery::Handover;
pub(crate) use self::files::read_part;
pub(crate) use self::lease::Lease;
pub(crate) use self::record::{Record, abandoned, has_unsent_state};
use self::state::StateUpload;
use self::steps::{Steps, main_step};
use crate::client::{Client, Error};
use crate::credentials::Requests;
use crate::environment::{self, CLI_CONFIG, Environment, Surroundings};
use crate::log::Log;
use crate::protocol::{Artifact, Assignment, Counts, Job, Outcome, Report, RunPhase};
use crate::task::{Prepared, Summary, Task};
use crate::{Result, Sandbox, Settings};

const ARTIFACTS: [Artifact; 5] =
    [Artifact::Plan, Artifact::PlanJson, Artifact::PlanRedacted, Artifact::GeneratedConfiguration, Artifact::Outputs];

const CUT_OFF: &str = "The worker stopped during this apply, which is not tried again.";

/// What all jobs of a worker share.
pub(crate) struct Worker {
    pub(crate) settings: Settings,
    pub(crate) surroundings: Surroundings,
    pub(crate) sandbox: Option<Sandbox>,
}

struct Running<'a> {
    client: &'a Client,
    record: &'a Record,
    lease: &'a Lease,
    steps: Steps<'a>,
    log: Log,
    state: StateUpload<'a>,
    policies: Vec<oxisol_policy::Outcome>,
}

/// Gives what is still to be delivered, if anything.
pub(crate) async fn run(worker: Arc<Worker>, client: Client, job: Job, cancel: CancellationToken) -> Option<Delivery> {
    let assignment = match client.start().await {
        Ok(assignment) => assignment,
        Err(error) => {
            tracing::warn!(job = job.id, %error, "a job cannot start");
            // If the server started it and the answer was lost, its workspace would wait for a state.
            if matches!(error, Error::Unauthorized) {
                let _ = client.finish(&nothing_done()).await;
            }
            return None;
        }
    };
    tracing::info!(run = assignment.run_id, phase = ?assignment.phase, "job started");
    let time_limit = Duration::from_secs(assignment.time_limit_seconds);
    let lease = Lease::keep(&client, &job, assignment.phase, time_limit, cancel);
    let record = match Record::create(&worker.settings.work_folder, job, &assignment).await {
        Ok(record) => record,
        Err(why) => {
            give_up(&client, &assignment.run_id, &why).await;
            return None;
        }
    };
    let report = match Running::new(&worker, &client, &record, &lease) {
        Ok(mut running) => {
            if let Err(why) = running.execute(&assignment).await {
                running.log.error(&why);
            }
            running.conclude().await
        }
        Err(why) => {
            log_failed_setup(&client, &record.run_id, &why).await;
            nothing_done()
        }
    };
    end(Delivery { worker, client, record, report }).await
}

/// Ends a job whose worker died. A plan needs nothing: the server queues it again.
pub(crate) async fn recover(worker: Arc<Worker>, client: Client, record: Record) -> Option<Delivery> {
    if record.phase == RunPhase::Plan {
        record.remove().await;
        return None;
    }
    tracing::warn!(run = record.run_id, "recovering an apply that was cut off");
    let client = client.of_job(&record.job);
    if !record.folder.0.exists() {
        log_failed_setup(&client, &record.run_id, CUT_OFF).await;
        return end(Delivery { worker, client, record, report: nothing_done() }).await;
    }
    let lease = Lease::keep(&client, &record.job, record.phase, Duration::MAX, CancellationToken::new());
    let report = match Running::new(&worker, &client, &record, &lease) {
        Ok(mut running) => {
            let prepared = files::read_json::<Prepared>(&record.folder.prepared()).await.unwrap_or_default();
            // These are the secrets with which the apply started, so they can be masked.
            let _ = running.log.masker.add(prepared.secrets.iter().map(String::as_str));
            if files::read_json::<Summary>(&record.folder.summary()).await.is_none() {
                running.log.error(CUT_OFF);
            }
            running.conclude().await
        }
        Err(why) => {
            tracing::error!(run = record.run_id, why, "the log of an apply cannot be recovered");
            Report { keeps_state: true, counts: counts_so_far(&record).await, ..nothing_done() }
        }
    };
    end(Delivery { worker, client, record, report }).await
}

async fn end(delivery: Delivery) -> Option<Delivery> {
    let handover = Handover::report(&delivery.client, &delivery.record, &delivery.report).await;
    // Nothing of a plan is lost with its report: the server queues it again.
    let is_plan = delivery.record.phase == RunPhase::Plan;
    delivery.settle(if is_plan { Handover::Complete } else { handover }).await
}

/// Fails a job that has no log yet.
pub(crate) async fn give_up(client: &Client, subject: &str, why: &str) {
    log_failed_setup(client, subject, why).await;
    let _ = client.finish(&nothing_done()).await;
}

async fn log_failed_setup(client: &Client, subject: &str, why: &str) {
    tracing::error!(subject, why, "a job cannot be set up");
    let _ = client.append_log(0, crate::log::error_text(why).into()).await;
}

fn nothing_done() -> Report {
    let counts = Counts::default();
    Report {
        outcome: Outcome::Failed,
        has_changes: false,
        counts,
        declared: Vec::new(),
        keeps_state: false,
        policies: Vec::new(),
    }
}

/// For an apply that was killed before it could write its summary.
async fn counts_so_far(record: &Record) -> Counts {
    files::read_json(&record.folder.tally()).await.unwrap_or_default()
}

impl<'a> Running<'a> {
    fn new(worker: &'a Worker, client: &'a Client, record: &'a Record, lease: &'a Lease) -> Result<Self> {
        let log = Log::open(&record.folder, client.clone())?;
        let steps = Steps { worker, record, lease, packages: Vec::new() };
        let state = StateUpload::new(client, &record.folder);
        Ok(Self { client, record, lease, steps, log, state, policies: Vec::new() })
    }

    async fn execute(&mut self, assignment: &Assignment) -> Result<()> {
        let environment = self.lay_out(assignment).await?;
        if !self.steps.of_run(vec!["prepare".into()], &environment, &mut self.log).await? {
            return Ok(());
        }
        let prepared = files::read_json::<Prepared>(&self.record.folder.prepared()).await;
        let prepared = prepared.ok_or("The run's variables cannot be read back.")?;
        self.log.masker.add(prepared.secrets.iter().map(String::as_str))?;
        self.log.relay_messages();
        // A run with its own CLI configuration may mean other providers by the same names.
        if !environment.contains_key(CLI_CONFIG) {
            self.steps.packages = providers::share(&self.steps).await?;
        }
        let words = main_step(assignment.phase, &assignment.options);
        let step = self.steps.of_run(words, &environment, &mut self.log);
        if assignment.phase == RunPhase::Apply {
            return self.state.follow(step, self.lease).await.map(drop);
        }
        if step.await?
            && let Some(check) = &assignment.policies
        {
            self.policies = policies::evaluate(&self.steps, check, &self.log.masker.finder).await?;
        }
        Ok(())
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
            environment_names: assignment.environment.iter().map(|variable| variable.key.clone()).collect(),
            secrets: sensitive.map(|variable| variable.value.clone()).collect(),
            has_policies: assignment.policies.is_some(),
            hostname: assignment.hostname.clone(),
            chain: assignment.chain.clone(),
        };
        let sensitive = task.variables.iter().filter(|variable| variable.sensitive && !variable.hcl);
        let secrets = sensitive.map(|variable| &variable.value).chain(&task.secrets).chain(&credentials.tokens);
        self.log.masker.add(secrets.chain([&assignment.api_token]).map(String::as_str))?;

        let task = serde_json::to_vec(&task).map_err(|error| error.to_string())?;
        let mut inputs: Vec<_> = credentials.files.into_iter().map(|(path, text)| (path, Bytes::from(text))).collect();
        inputs.push((folder.task(), task.into()));
        inputs.push((folder.archive(), archive));
        for (position, name) in assignment.chain.iter().flat_map(|chain| &chain.upstream).enumerate() {
            inputs.push((folder.upstream_outputs(position), client.upstream_outputs(name).await?));
        }
        files::write_all(inputs).await?;
        self.state.begin_with(state).await?;
        Ok(environment)
    }

    /// Hands the server all that the job left, and gives the report that is to follow.
    async fn conclude(mut self) -> Report {
        let folder = &self.record.folder;
        let stopped = self.lease.stopped();
        let summary = match files::read_json::<Summary>(&folder.summary()).await {
            Some(summary) => summary,
            None => Summary { counts: counts_so_far(self.record).await, ..Summary::default() },
        };
        if !summary.succeeded
            && let Some(why) = &stopped.why
        {
            self.log.error(why);
        }
        let stored = match self.record.phase {
            RunPhase::Plan => self.store_artifacts().await,
            RunPhase::Apply => self.store_state(summary.succeeded).await,
        };
        let keeps_state = self.record.phase == RunPhase::Apply && stored.is_err();
        let outcome = match stored {
            Ok(()) if summary.succeeded => Outcome::Succeeded,
            Ok(()) if stopped.is_canceled => Outcome::Canceled,
            Ok(()) => Outcome::Failed,
            Err(why) => {
                self.log.error(&why);
                Outcome::Failed
            }
        };
        let has_changes = summary.has_changes && outcome == Outcome::Succeeded;
        let declared = files::read_json::<Prepared>(&folder.prepared()).await.unwrap_or_default().declared;
        self.log.close().await;
        Report { outcome, has_changes, counts: summary.counts, declared, keeps_state, policies: self.policies }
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
        let (stored, review) = tokio::join!(try_join_all(uploads), self.store_review());
        // The run's page can do without it.
        if let Err(why) = review {
            tracing::warn!(run = self.record.run_id, why, "a plan's review is not stored");
        }
        stored.map(drop)
    }

    /// It is masked as the log is.
    async fn store_review(&self) -> Result<()> {
        let Some(bytes) = files::read(&self.record.folder.artifact(Artifact::Review)).await? else { return Ok(()) };
        let finder = self.log.masker.finder.clone();
        let mask = move || {
            let mut review = serde_json::from_slice(&bytes).map_err(|_| "It is not JSON.")?;
            finder.hide_in_document(&mut review);
            Ok(review.to_string())
        };
        Ok(self.client.store_artifact(Artifact::Review, files::blocking(mask).await?.into()).await?)
    }

    async fn store_state(&mut self, has_succeeded: bool) -> Result<()> {
        let stored = self.state.finish(&self.steps, has_succeeded, |chunk| self.log.write(chunk)).await;
        stored.map_err(|why| {
            let place = self.record.folder.state_folder();
            tracing::error!(run = self.record.run_id, why, place = %place.display(), "a state cannot be stored yet");
            format!("The state could not be stored. {why} The worker keeps it in {}.", place.display())
        })
    }
}
