//! Runs on the server.

use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use oxisol_model::PlanMode;
use oxisol_net::urls::escape;
use oxisol_syntax::Diagnostic;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::api::Object;
use super::{Log, Pace, Workspace, archive};
use crate::files::{self, Durability, failure};
use crate::{DataFolder, Result};

const LONGEST_PROCESSING: Duration = Duration::from_secs(300);
const POINTER_FORMAT: u64 = 1;
const LARGEST_POINTER: u64 = 4096;

#[derive(Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct RunOptions {
    /// A plan that can never be applied, and so waits for no other run.
    #[serde(skip)]
    pub is_speculative: bool,
    pub save_plan: bool,
    pub auto_apply: bool,
    pub is_destroy: bool,
    pub refresh: bool,
    pub refresh_only: bool,
    pub allow_config_generation: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub target_addrs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replace_addrs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invoke_action_addrs: Vec<String>,
    /// Each name with an expression.
    #[serde(skip)]
    pub variables: Vec<(String, String)>,
}

/// A run as it was when it was last read.
pub struct Run {
    workspace: Workspace,
    object: Object,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Plan,
    Apply,
}

/// What a run's many statuses come to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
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

/// The saved plan of a remote run, in Terraform's format.
#[derive(Serialize, Deserialize)]
pub struct RunPointer {
    remote_plan_format: u64,
    run_id: String,
    hostname: String,
}

impl RunPointer {
    /// `None` for any other file.
    pub fn read(path: &Path) -> Option<Self> {
        let bytes = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_POINTER)
            .then(|| std::fs::read(path))?;
        serde_json::from_slice(&bytes.ok()?).ok().filter(|pointer: &Self| pointer.remote_plan_format == POINTER_FORMAT)
    }
}

impl Workspace {
    /// Uploads the current folder's configuration, and gives the id of that version.
    pub fn upload(&self, options: &RunOptions, data_folder: &DataFolder) -> Result<String> {
        self.check_may_run(options)?;
        let current =
            data_folder.context().folder().canonicalize().map_err(failure("Cannot find the current folder", "."))?;
        let archive =
            archive::pack(&archive::root(&current, self.object.text("working-directory"))?, data_folder.path())?;
        let attributes = json!({ "auto-queue-runs": false, "speculative": options.is_speculative, "provisional": options.save_plan });
        let body = json!({ "data": { "type": "configuration-versions", "attributes": attributes } });
        let version = Object::of(self.api.send("POST", &self.path("configuration-versions"), &body)?)?;
        self.api.transfer("PUT", version.text("upload-url"), archive.into())?;
        let (started, mut pace) = (Instant::now(), Pace::default());
        loop {
            let version = self.api.get(&format!("configuration-versions/{}", escape(version.id())))?;
            match version.text("status") {
                "uploaded" => return Ok(version.id().into()),
                "pending" | "fetching" if started.elapsed() < LONGEST_PROCESSING => pace.wait(|| false),
                status => {
                    let detail = format!("Its status is {status:?}. {}", version.text("error-message"));
                    return Err(Diagnostic::error("The server did not take the configuration", detail.trim_end()));
                }
            }
        }
    }

    fn check_may_run(&self, options: &RunOptions) -> Result<()> {
        let refuse = |why: &str| Diagnostic::error("Cannot start the run", format!("{} {why}.", self.slug()));
        let applies = !options.is_speculative && !options.save_plan;
        if self.forbids("can-queue-run") {
            Err(refuse("takes no plan from this token"))
        } else if applies && self.forbids("can-queue-apply") && self.forbids("can-update") {
            Err(refuse("takes no apply from this token"))
        } else if !options.is_speculative && self.object.get("vcs-repo").is_object() {
            Err(refuse("is applied from its repository").hint("push the change; a plain `oxisol plan` works from here"))
        } else {
            Ok(())
        }
    }

    pub fn start_run(&self, configuration: &str, options: &RunOptions) -> Result<Run> {
        let mut attributes = json!(options);
        attributes["variables"] =
            options.variables.iter().map(|(key, value)| json!({ "key": key, "value": value })).collect();
        let relationships = json!({
            "workspace": { "data": { "type": "workspaces", "id": self.object.id() } },
            "configuration-version": { "data": { "type": "configuration-versions", "id": configuration } },
        });
        let body = json!({ "data": { "type": "runs", "attributes": attributes, "relationships": relationships } });
        Ok(Run { workspace: self.clone(), object: self.api.create_once("runs", &body)? })
    }

    /// Refuses a run of any other workspace.
    pub fn saved_run(&self, pointer: &RunPointer) -> Result<Run> {
        let elsewhere = |place: &str| {
            let detail = format!("It was made {place}, and this folder uses {}.", self.slug());
            Diagnostic::error("The saved plan is for another workspace", detail)
        };
        if super::check_host_name(&pointer.hostname)? != self.cloud.settings.host {
            return Err(elsewhere(&format!("on {}", pointer.hostname)));
        }
        let object = self.api.get(&format!("runs/{}", escape(&pointer.run_id)))?;
        match object.related("workspace").unwrap_or_default() {
            id if id == self.object.id() => Ok(Run { workspace: self.clone(), object }),
            id => Err(elsewhere(&format!("in {id}"))),
        }
    }

    /// What holds the workspace's lock now: the id of a run, a user or a team.
    pub fn locked_by(&self) -> Result<Option<String>> {
        Ok(self.api.get(self.path("").trim_end_matches('/'))?.related("locked-by").map(str::to_owned))
    }
}

impl Run {
    pub fn id(&self) -> &str {
        self.object.id()
    }

    /// The run's page.
    pub fn url(&self) -> String {
        self.workspace.api.page(&format!("app/{}/runs/{}", self.workspace.slug(), self.id()))
    }

    pub fn status(&self) -> &str {
        self.object.text("status")
    }

    pub fn stage(&self) -> Stage {
        match self.status() {
            "pending" => Stage::Pending,
            "fetching" | "fetching_completed" | "queuing" => Stage::BeforePlan,
            status if status.ends_with("awaiting_decision") || status == "policy_override" => Stage::NeedsDecision,
            status if status.starts_with("pre_plan") => Stage::BeforePlan,
            "plan_queued" | "planning" => Stage::Planning,
            "apply_queued" | "applying" => Stage::Applying,
            "applied" | "planned_and_finished" => Stage::Succeeded,
            "errored" | "canceled" | "force_canceled" | "discarded" | "policy_soft_failed" => Stage::Failed,
            _ => Stage::Planned,
        }
    }

    pub fn has_changes(&self) -> bool {
        self.object.get("has-changes") == true
    }

    pub fn mode(&self) -> PlanMode {
        match ["is-destroy", "refresh-only"].map(|name| self.object.get(name) == true) {
            [true, _] => PlanMode::Destroy,
            [_, true] => PlanMode::RefreshOnly,
            _ => PlanMode::Normal,
        }
    }

    pub fn is_confirmable(&self) -> bool {
        self.object.get("actions")["is-confirmable"] == true
    }

    pub fn reload(&mut self) -> Result<()> {
        self.object = self.workspace.api.get(&format!("runs/{}", escape(self.id())))?;
        Ok(())
    }

    pub fn confirm(&mut self) -> Result<()> {
        self.act("apply", "is-confirmable")
    }

    /// Cancels or discards the run. False where its status allows neither just now.
    pub fn stop(&mut self) -> Result<bool> {
        let actions = [("cancel", "is-cancelable"), ("discard", "is-discardable")];
        let Some((action, flag)) = actions.into_iter().find(|(_, flag)| self.object.get("actions")[flag] == true)
        else {
            return Ok(false);
        };
        self.act(action, flag).map(|()| true)
    }

    /// A conflict is no error if the run has moved on meanwhile.
    fn act(&mut self, action: &str, flag: &str) -> Result<()> {
        let path = format!("runs/{}/actions/{action}", escape(self.id()));
        let response = self.workspace.api.send("POST", &path, &json!({}))?;
        self.reload()?;
        let has_moved_on = response.status == 409 && self.object.get("actions")[flag] != true;
        if has_moved_on { Ok(()) } else { response.success().map(drop) }
    }

    fn phase_path(&self, phase: Phase) -> Result<String> {
        let (name, collection) = if phase == Phase::Plan { ("plan", "plans") } else { ("apply", "applies") };
        let missing = || Diagnostic::error("Unexpected answer", format!("The run {} has no {name}.", self.id()));
        Ok(format!("{collection}/{}", escape(self.object.related(name).ok_or_else(missing)?)))
    }

    /// `None` for a phase that the run ended without reaching.
    pub fn log(&self, phase: Phase) -> Result<Option<Log>> {
        let object = self.workspace.api.get(&self.phase_path(phase)?)?;
        let is_unreached = object.text("status") == "unreachable" || object.text("log-read-url").is_empty();
        let is_over = ["finished", "errored", "canceled"].contains(&object.text("status"));
        (!is_unreached)
            .then(|| Log::follow(self.workspace.api.clone(), object.text("log-read-url"), is_over))
            .transpose()
    }

    /// How many objects the phase adds, changes, destroys and imports.
    pub fn counts(&self, phase: Phase) -> Result<[usize; 4]> {
        let object = self.workspace.api.get(&self.phase_path(phase)?)?;
        let count = |what| object.get(&format!("resource-{what}")).as_u64().unwrap_or_default() as usize;
        Ok(["additions", "changes", "destructions", "imports"].map(count))
    }

    /// The plan as `show -json` prints it.
    pub fn plan_json(&self) -> Result<Bytes> {
        Ok(self.workspace.api.fetch(&format!("{}/json-output", self.phase_path(Phase::Plan)?))?.success()?.body)
    }

    /// The changes without their secrets, and the schemas to draw them by.
    pub fn redacted_plan(&self) -> Result<Json> {
        let response =
            self.workspace.api.fetch(&format!("{}/json-output-redacted", self.phase_path(Phase::Plan)?))?.success()?;
        Some(response.json()).filter(Json::is_object).ok_or_else(|| response.malformed("plan"))
    }

    /// The reports of HCP Terraform's policy checks.
    pub fn policy_reports(&self) -> Result<Vec<String>> {
        let checks = self.object.0["relationships"]["policy-checks"]["data"].as_array().into_iter().flatten();
        let paths = checks.filter_map(|check| Some(format!("policy-checks/{}/output", escape(check["id"].as_str()?))));
        let responses = paths.map(|path| self.workspace.api.fetch(&path)).collect::<Result<Vec<_>>>()?;
        Ok(responses.iter().filter(|it| it.status == 200).map(|it| String::from_utf8_lossy(&it.body).into()).collect())
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let hostname = self.workspace.cloud.settings.host.clone();
        let pointer = RunPointer { remote_plan_format: POINTER_FORMAT, run_id: self.id().into(), hostname };
        files::replace(
            &self.workspace.cloud.settings.context.path(path),
            json!(pointer).to_string().as_bytes(),
            Durability::Cached,
        )
        .map_err(failure("Cannot save the plan", path.display()))
    }
}
