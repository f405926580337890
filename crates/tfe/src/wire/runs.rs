//! Runs, their two phases, and the configurations that they run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{MaybeKnown, Resource, ResourceType, Time, ToMany, ToOne, lenient_structs, request_structs};
use crate::words;

pub type Run = Resource<RunAttributes, RunRelationships>;
/// Of the type `plans` or `applies`.
pub type PlanOrApply = Resource<PhaseAttributes>;
pub type ConfigurationVersion = Resource<ConfigurationAttributes>;

/// A phase's log lies between these two bytes, so a client knows without asking whether more is to come.
pub const LOG_START: u8 = 0x02;
pub const LOG_END: u8 = 0x03;

words! {
    /// The statuses that Oxisol's server gives a run.
    pub enum RunStatus {
        /// It waits for its configuration or for the workspace.
        Pending = "pending",
        PlanQueued = "plan_queued",
        Planning = "planning",
        /// A policy blocks its plan until someone overrides that.
        AwaitingOverride = "post_plan_awaiting_decision",
        Planned = "planned",
        PlannedAndSaved = "planned_and_saved",
        /// It waits for the workspace.
        Confirmed = "confirmed",
        ApplyQueued = "apply_queued",
        Applying = "applying",
        PlannedAndFinished = "planned_and_finished",
        Applied = "applied",
        Discarded = "discarded",
        Errored = "errored",
        Canceled = "canceled",
    }
}

impl RunStatus {
    /// Those that are not final, for queries.
    pub const UNFINISHED: [Self; 9] = [
        Self::Pending,
        Self::PlanQueued,
        Self::Planning,
        Self::AwaitingOverride,
        Self::Planned,
        Self::PlannedAndSaved,
        Self::Confirmed,
        Self::ApplyQueued,
        Self::Applying,
    ];

    /// Whether its plan is made, and it waits for a person.
    pub fn awaits_person(self) -> bool {
        matches!(self, Self::AwaitingOverride | Self::Planned | Self::PlannedAndSaved)
    }

    pub fn is_final(self) -> bool {
        match self {
            Self::PlannedAndFinished | Self::Applied | Self::Discarded | Self::Errored | Self::Canceled => true,
            Self::Pending
            | Self::PlanQueued
            | Self::Planning
            | Self::AwaitingOverride
            | Self::Planned
            | Self::PlannedAndSaved
            | Self::Confirmed
            | Self::ApplyQueued
            | Self::Applying => false,
        }
    }
}

words! {
    pub enum RunPhase {
        Plan = "plan",
        Apply = "apply",
    }
}

impl RunPhase {
    pub fn resource_type(self) -> ResourceType {
        match self {
            Self::Plan => ResourceType::Plans,
            Self::Apply => ResourceType::Applies,
        }
    }

    /// The run's status while this phase waits for a worker.
    pub fn queued_status(self) -> RunStatus {
        match self {
            Self::Plan => RunStatus::PlanQueued,
            Self::Apply => RunStatus::ApplyQueued,
        }
    }

    /// The run's status while a worker has this phase.
    pub fn running_status(self) -> RunStatus {
        match self {
            Self::Plan => RunStatus::Planning,
            Self::Apply => RunStatus::Applying,
        }
    }
}

words! {
    pub enum PhaseStatus {
        Pending = "pending",
        Queued = "queued",
        Running = "running",
        Finished = "finished",
        Errored = "errored",
        Canceled = "canceled",
        /// The run ended before this phase.
        Unreachable = "unreachable",
    }
}

impl PhaseStatus {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::Queued | Self::Running)
    }
}

words! {
    /// What people do to a run, by the last word of `runs/ID/actions/ACTION`.
    pub enum RunAction {
        Apply = "apply",
        Discard = "discard",
        /// Lets what is in flight finish.
        Cancel = "cancel",
        /// After a cancel that takes too long.
        ForceCancel = "force-cancel",
        /// Ends the runs ahead of it.
        ForceExecute = "force-execute",
    }
}

words! {
    /// How a run came by its configuration.
    pub enum ConfigurationChoice {
        /// The request named it, or its upload started the run.
        Given = "given",
        /// Its creator had just uploaded it, and no run had used it.
        OwnUpload = "own-upload",
        LastApplied = "last-applied",
        /// The workspace had applied none.
        NewestUpload = "newest-upload",
    }
}

words! {
    pub enum ConfigurationStatus {
        Pending = "pending",
        /// HCP Terraform is reading it from a repository.
        Fetching = "fetching",
        Uploaded = "uploaded",
        Archived = "archived",
    }
}

lenient_structs! {
    pub struct RunAttributes {
        pub status: MaybeKnown<RunStatus>,
        /// By names such as `plan-queued-at`.
        pub status_timestamps: BTreeMap<String, Time>,
        pub message: String,
        pub source: String,
        pub has_changes: bool,
        pub auto_apply: bool,
        pub plan_only: bool,
        pub save_plan: bool,
        pub allow_empty_apply: bool,
        pub allow_config_generation: bool,
        pub is_destroy: bool,
        pub refresh: bool,
        pub refresh_only: bool,
        pub minimal_refresh: bool,
        pub target_addrs: Vec<String>,
        pub replace_addrs: Vec<String>,
        pub invoke_action_addrs: Vec<String>,
        pub created_by_name: String,
        pub worker_name: String,
        pub configuration_choice: Option<ConfigurationChoice>,
        /// A sentence. Only in the answer to a request for this one run.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub waiting_for: Option<String>,
        pub sensitive_variables_in_state: Vec<String>,
        pub created_at: Time,
        pub actions: RunActions,
        pub permissions: RunPermissions,
    }

    /// What the run's status allows, whoever asks.
    pub struct RunActions {
        pub is_confirmable: bool,
        pub is_discardable: bool,
        pub is_cancelable: bool,
        pub is_force_cancelable: bool,
    }

    /// What the caller's role allows, whatever the status is.
    pub struct RunPermissions {
        pub can_apply: bool,
        pub can_discard: bool,
        pub can_cancel: bool,
        pub can_force_cancel: bool,
        pub can_force_execute: bool,
    }

    pub struct RunRelationships {
        pub workspace: ToOne,
        pub configuration_version: ToOne,
        pub plan: ToOne,
        pub apply: ToOne,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub policy_checks: Option<ToMany>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub task_stages: Option<ToMany>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub tf_policy_evaluations: Option<ToMany>,
    }

    pub struct NewRunRelationships {
        pub workspace: ToOne,
        pub configuration_version: ToOne,
    }

    pub struct RunEventAttributes {
        /// The run's status after the event.
        pub action: MaybeKnown<RunStatus>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub description: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub actor_name: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        /// Clients expect `comment` to be a relationship.
        pub comment_text: Option<String>,
        pub created_at: Time,
    }

    pub struct PhaseAttributes {
        pub status: MaybeKnown<PhaseStatus>,
        pub has_changes: bool,
        pub generated_configuration: bool,
        pub resource_additions: u64,
        pub resource_changes: u64,
        pub resource_destructions: u64,
        pub resource_imports: u64,
        /// It is its own credential.
        pub log_read_url: String,
        /// Whether the server offers the phase's [`Messages`]. Only Oxisol's does.
        pub has_messages: bool,
        pub status_timestamps: PhaseTimestamps,
    }

    pub struct PhaseTimestamps {
        pub queued_at: Option<Time>,
        pub started_at: Option<Time>,
        pub finished_at: Option<Time>,
    }

    pub struct ConfigurationAttributes {
        pub status: MaybeKnown<ConfigurationStatus>,
        pub speculative: bool,
        pub provisional: bool,
        pub auto_queue_runs: bool,
        pub source: String,
        /// Only in the answer that makes the version. It is its own credential.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub upload_url: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub error_message: Option<String>,
    }
}

request_structs! {
    pub struct NewRun {
        pub message: Option<String>,
        pub is_destroy: Option<bool>,
        pub refresh: Option<bool>,
        pub refresh_only: Option<bool>,
        pub minimal_refresh: Option<bool>,
        pub plan_only: Option<bool>,
        pub save_plan: Option<bool>,
        pub auto_apply: Option<bool>,
        pub allow_empty_apply: Option<bool>,
        pub allow_config_generation: Option<bool>,
        /// Only Oxisol's server takes it.
        pub allow_deferral: Option<bool>,
        pub target_addrs: Option<Vec<String>>,
        pub replace_addrs: Option<Vec<String>>,
        pub invoke_action_addrs: Option<Vec<String>>,
        pub variables: Option<Vec<RunVariable>>,
    }

    /// The body of a [`RunAction`].
    pub struct RunComment {
        pub comment: Option<String>,
    }

    pub struct NewConfigurationVersion {
        /// Its runs are plans that can never be applied.
        pub speculative: Option<bool>,
        /// It becomes the workspace's own only when a run of it is applied.
        pub provisional: Option<bool>,
        pub auto_queue_runs: Option<bool>,
    }
}

/// A part of the `-json` stream of a plan or an apply.
#[derive(Serialize, Deserialize)]
pub struct Messages {
    pub messages: Vec<serde_json::Value>,
    /// The `offset` of the next request. It is that of this one while there is no more.
    pub next: i64,
}

/// A value from the command that starts a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunVariable {
    pub key: String,
    /// An expression in HCL.
    pub value: String,
}
