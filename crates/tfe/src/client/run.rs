//! Runs on the server.

use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use oxisol_model::PlanMode;
use oxisol_net::urls::escape;
use oxisol_syntax::Diagnostic;

use super::api::{Api, CONFLICT, TOO_LARGE, resource_of};
use super::{Log, Pace, Workspace, archive, check_host_name};
use crate::Result;
use crate::wire::{self, ConfigurationStatus, Document, MaybeKnown, NewResource, PhaseStatus, ResourceType, ToOne};
use crate::wire::{RunAction, RunPhase, RunStatus};

/// From a configuration's upload until the server has taken it.
const LONGEST_PROCESSING: Duration = Duration::from_secs(300);

pub struct RunOptions {
    /// A plan that can never be applied, and so waits for no other run.
    pub is_speculative: bool,
    pub attributes: wire::NewRun,
}

impl RunOptions {
    fn saves_plan(&self) -> bool {
        self.attributes.save_plan == Some(true)
    }
}

/// A run as it was when it was last read.
pub struct Run {
    workspace: Workspace,
    resource: wire::Run,
}

/// What a run's many statuses come to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunStage {
    /// Behind another run, or a lock.
    Pending,
    BeforePlan,
    Planning,
    /// In checks, or waiting to be confirmed.
    Planned,
    /// A policy or a task failed, and someone may override that.
    NeedsDecision,
    Applying,
    Succeeded,
    Failed,
}

impl RunStage {
    fn of(status: &MaybeKnown<RunStatus>) -> Self {
        match status {
            MaybeKnown::Known(status) => match status {
                RunStatus::Pending => Self::Pending,
                RunStatus::PlanQueued | RunStatus::Planning => Self::Planning,
                RunStatus::AwaitingOverride => Self::NeedsDecision,
                RunStatus::Planned | RunStatus::PlannedAndSaved | RunStatus::Confirmed => Self::Planned,
                RunStatus::ApplyQueued | RunStatus::Applying => Self::Applying,
                RunStatus::Applied | RunStatus::PlannedAndFinished => Self::Succeeded,
                RunStatus::Errored | RunStatus::Canceled | RunStatus::Discarded => Self::Failed,
            },
            // These are HCP Terraform's own.
            MaybeKnown::Other(word) => match word.as_str() {
                "fetching" | "fetching_completed" | "queuing" => Self::BeforePlan,
                word if word.ends_with("awaiting_decision") || word.ends_with("policy_override") => Self::NeedsDecision,
                word if word.starts_with("pre_plan") => Self::BeforePlan,
                "force_canceled" | "policy_soft_failed" => Self::Failed,
                // All others are checks between the plan and the apply, and a new one is most likely to be one too.
                _ => Self::Planned,
            },
        }
    }
}

impl Workspace {
    /// Uploads the configuration in the context's folder, without `data_folder`, and gives the id of that version.
    pub fn upload(&self, options: &RunOptions, data_folder: &Path) -> Result<String> {
        self.check_may_run(options)?;
        let context = &self.api().context;
        let current = context.folder().canonicalize();
        let current =
            current.map_err(|error| Diagnostic::error("Cannot find the current folder", format!("{error}.")))?;
        let root = archive::root(&current, &self.resource.attributes.working_directory)?;
        let archive = archive::pack(&root, &context.resolve(data_folder))?;

        let attributes = wire::NewConfigurationVersion {
            speculative: Some(options.is_speculative),
            provisional: Some(options.saves_plan()),
            auto_queue_runs: Some(false),
        };
        let body = Document::new(NewResource::new(ResourceType::ConfigurationVersions, attributes));
        let response = self.api().send("POST", &self.path("configuration-versions"), &body)?;
        let version: wire::ConfigurationVersion = resource_of(response)?;
        let url = version.attributes.upload_url.unwrap_or_default();
        self.api().transfer_explaining("PUT", &url, archive.bytes.clone(), |response| {
            if response.status == TOO_LARGE { archive.too_large(&response.refusal()) } else { response.refusal() }
        })?;
        self.wait_until_taken(&version.id)?;
        Ok(version.id)
    }

    fn wait_until_taken(&self, configuration_id: &str) -> Result<()> {
        let started = Instant::now();
        let mut pace = Pace::default();
        loop {
            let version: wire::ConfigurationVersion =
                self.api().get(&format!("configuration-versions/{}", escape(configuration_id)))?;
            let wire::ConfigurationAttributes { status, error_message, .. } = version.attributes;
            match status.known() {
                Some(ConfigurationStatus::Uploaded) => return Ok(()),
                Some(ConfigurationStatus::Pending | ConfigurationStatus::Fetching)
                    if started.elapsed() < LONGEST_PROCESSING =>
                {
                    pace.wait(|| false);
                }
                _ => {
                    let detail =
                        format!("Its status is {:?}. {}", status.to_string(), error_message.unwrap_or_default());
                    return Err(Diagnostic::error("The server did not take the configuration", detail.trim_end()));
                }
            }
        }
    }

    /// Only saves an upload that would be in vain. The server checks all this again.
    fn check_may_run(&self, options: &RunOptions) -> Result<()> {
        let refuse = |why: &str| Diagnostic::error("Cannot start the run", format!("{} {why}.", self.slug()));
        let wire::WorkspaceAttributes { permissions, vcs_repo, .. } = &self.resource.attributes;
        if permissions.can_queue_run == Some(false) {
            return Err(refuse("takes no plan from this token"));
        }
        if options.attributes.allow_deferral == Some(true) && !self.resource.attributes.supports_deferral {
            let detail = "The server's API has no -allow-deferral.";
            let error = Diagnostic::error("The flag cannot be used in a remote run", detail);
            return Err(error.hint("leave it out, or set the workspace's execution mode to local"));
        }
        let applies = !options.is_speculative && !options.saves_plan();
        if applies && permissions.can_queue_apply == Some(false) && permissions.can_update == Some(false) {
            return Err(refuse("takes no apply from this token"));
        }
        if !options.is_speculative && vcs_repo.is_some() {
            let error = refuse("is applied from its repository");
            return Err(error.hint("push the change; a plain `oxisol plan` works from here"));
        }
        Ok(())
    }

    pub fn start_run(&self, configuration_id: &str, options: &RunOptions) -> Result<Run> {
        let relationships = wire::NewRunRelationships {
            workspace: ToOne::new(ResourceType::Workspaces, &self.resource.id),
            configuration_version: ToOne::new(ResourceType::ConfigurationVersions, configuration_id),
        };
        let new = NewResource::with_relationships(ResourceType::Runs, &options.attributes, relationships);
        Ok(Run { workspace: self.clone(), resource: self.api().create_once("runs", &Document::new(new))? })
    }

    /// The run that a saved plan names. Refuses one of any other workspace.
    pub fn saved_run(&self, host_name: &str, run_id: &str) -> Result<Run> {
        let elsewhere = |place: &str| {
            let detail = format!("It was made {place}, and this folder uses {}.", self.slug());
            Diagnostic::error("The saved plan is for another workspace", detail)
        };
        if check_host_name(host_name)? != self.api().host {
            return Err(elsewhere(&format!("on {host_name}")));
        }
        let resource: wire::Run = self.api().get(&format!("runs/{}", escape(run_id)))?;
        let workspace_id = resource.relationships.workspace.id().unwrap_or_default();
        if workspace_id != self.resource.id {
            return Err(elsewhere(&format!("in {workspace_id}")));
        }
        Ok(Run { workspace: self.clone(), resource })
    }
}

impl Run {
    pub fn id(&self) -> &str {
        &self.resource.id
    }

    pub fn host_name(&self) -> &str {
        &self.api().host
    }

    /// The run's page.
    pub fn url(&self) -> String {
        self.api().page(&format!("app/{}/runs/{}", self.workspace.slug(), self.id()))
    }

    pub fn status(&self) -> &MaybeKnown<RunStatus> {
        &self.resource.attributes.status
    }

    pub fn has_status(&self, status: RunStatus) -> bool {
        *self.status() == status
    }

    pub fn stage(&self) -> RunStage {
        RunStage::of(self.status())
    }

    /// It may also be waiting for a decision about a task that runs before the plan.
    pub fn is_before_plan(&self) -> bool {
        matches!(self.stage(), RunStage::Pending | RunStage::BeforePlan)
            || matches!(self.status(), MaybeKnown::Other(word) if word.starts_with("pre_plan"))
    }

    pub fn is_canceled(&self) -> bool {
        match self.status() {
            MaybeKnown::Known(status) => *status == RunStatus::Canceled,
            MaybeKnown::Other(word) => word == "force_canceled",
        }
    }

    pub fn has_changes(&self) -> bool {
        self.resource.attributes.has_changes
    }

    pub fn mode(&self) -> PlanMode {
        if self.resource.attributes.is_destroy {
            PlanMode::Destroy
        } else if self.resource.attributes.refresh_only {
            PlanMode::RefreshOnly
        } else {
            PlanMode::Normal
        }
    }

    pub fn is_confirmable(&self) -> bool {
        self.allows(RunAction::Apply)
    }

    pub fn reload(&mut self) -> Result<()> {
        self.resource = self.api().get(&format!("runs/{}", escape(self.id())))?;
        Ok(())
    }

    pub fn confirm(&mut self) -> Result<()> {
        self.act(RunAction::Apply)
    }

    /// Cancels or discards the run. False where its status allows neither just now.
    pub fn stop(&mut self) -> Result<bool> {
        for action in [RunAction::Cancel, RunAction::Discard] {
            if self.allows(action) {
                self.act(action)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn allows(&self, action: RunAction) -> bool {
        let actions = &self.resource.attributes.actions;
        match action {
            RunAction::Apply => actions.is_confirmable,
            RunAction::Discard => actions.is_discardable,
            RunAction::Cancel => actions.is_cancelable,
            RunAction::ForceCancel => actions.is_force_cancelable,
            RunAction::ForceExecute => self.has_status(RunStatus::Pending),
        }
    }

    fn act(&mut self, action: RunAction) -> Result<()> {
        let path = format!("runs/{}/actions/{action}", escape(self.id()));
        let response = self.api().send("POST", &path, &wire::RunComment::default())?;
        self.reload()?;
        // A conflict is no error if the run has moved on meanwhile.
        if response.status == CONFLICT && !self.allows(action) {
            return Ok(());
        }
        response.success().map(drop)
    }

    fn phase_path(&self, phase: RunPhase) -> Result<String> {
        let relationship = match phase {
            RunPhase::Plan => &self.resource.relationships.plan,
            RunPhase::Apply => &self.resource.relationships.apply,
        };
        let missing = || Diagnostic::error("Unexpected answer", format!("The run {} has no {phase}.", self.id()));
        Ok(format!("{}/{}", phase.resource_type(), escape(relationship.id().ok_or_else(missing)?)))
    }

    /// Its status, and how many objects it adds, changes, destroys and imports.
    pub fn phase(&self, phase: RunPhase) -> Result<wire::PhaseAttributes> {
        let resource: wire::PlanOrApply = self.api().get(&self.phase_path(phase)?)?;
        Ok(resource.attributes)
    }

    /// `None` for a phase that the run ended without reaching.
    pub fn log(&self, phase: RunPhase) -> Result<Option<Log>> {
        let wire::PhaseAttributes { status, log_read_url, has_messages, .. } = self.phase(phase)?;
        if status == PhaseStatus::Unreachable || log_read_url.is_empty() {
            return Ok(None);
        }
        let is_over = status.known().is_some_and(PhaseStatus::is_final);
        Log::follow(self.api().clone(), &log_read_url, is_over, has_messages).map(Some)
    }

    /// Some of the phase's messages from number `offset` on, where its [`Log`] has them.
    pub fn messages(&self, phase: RunPhase, offset: i64) -> Result<wire::Messages> {
        let path = format!("{}/messages?offset={offset}", self.phase_path(phase)?);
        let response = self.api().fetch(&path)?.success()?;
        serde_json::from_slice(&response.body).map_err(|_| response.malformed("list of messages"))
    }

    /// The plan as `show -json` prints it.
    pub fn plan_json(&self) -> Result<Bytes> {
        let path = format!("{}/json-output", self.phase_path(RunPhase::Plan)?);
        Ok(self.api().fetch(&path)?.success()?.body)
    }

    /// The changes without their secrets, and the schemas to draw them by.
    pub fn redacted_plan(&self) -> Result<serde_json::Value> {
        let path = format!("{}/json-output-redacted", self.phase_path(RunPhase::Plan)?);
        let response = self.api().fetch(&path)?.success()?;
        let plan = response.json();
        if plan.is_object() { Ok(plan) } else { Err(response.malformed("plan")) }
    }

    pub(super) fn relationships(&self) -> &wire::RunRelationships {
        &self.resource.relationships
    }

    pub(super) fn api(&self) -> &Api {
        self.workspace.api()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statuses_that_only_other_servers_have_get_a_stage() {
        for (status, stage) in [
            ("plan_queued", RunStage::Planning),
            ("pre_plan_running", RunStage::BeforePlan),
            ("pre_plan_awaiting_decision", RunStage::NeedsDecision),
            ("cost_estimating", RunStage::Planned),
            ("not_invented_yet", RunStage::Planned),
            ("force_canceled", RunStage::Failed),
        ] {
            assert_eq!(RunStage::of(&serde_json::from_value(status.into()).unwrap()), stage, "{status}");
        }
    }
}
