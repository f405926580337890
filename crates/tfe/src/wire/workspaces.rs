//! Workspaces, their locks and their tags.

use super::{MaybeKnown, Resource, Time, ToMany, ToOne, lenient_structs, request_structs};
use crate::words;

pub type Workspace = Resource<WorkspaceAttributes, WorkspaceRelationships>;

words! {
    pub enum ExecutionMode {
        Remote = "remote",
        Local = "local",
        Agent = "agent",
    }
}

lenient_structs! {
    pub struct WorkspaceAttributes {
        pub name: String,
        pub description: String,
        pub execution_mode: MaybeKnown<ExecutionMode>,
        /// The older way to say that the execution mode is not local.
        pub operations: bool,
        pub auto_apply: bool,
        pub allow_destroy_plan: bool,
        pub global_remote_state: bool,
        pub assessments_enabled: bool,
        /// A run's author cannot confirm it. Only Oxisol's server has it.
        pub second_person_required: bool,
        pub working_directory: String,
        pub terraform_version: String,
        /// Whether a run takes `allow-deferral`. Only Oxisol's server has it.
        pub supports_deferral: bool,
        pub locked: bool,
        pub locked_reason: String,
        /// Only Oxisol's server has it.
        pub locked_by_name: Option<String>,
        pub resource_count: i64,
        pub tag_names: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub vcs_repo: Option<VcsRepository>,
        pub created_at: Time,
        pub updated_at: Time,
        pub actions: WorkspaceActions,
        pub permissions: WorkspacePermissions,
    }

    pub struct VcsRepository {
        pub identifier: String,
        pub display_identifier: String,
        /// Empty for the repository's default branch.
        pub branch: String,
        pub oauth_token_id: String,
        pub repository_http_url: String,
        pub service_provider: String,
        pub ingress_submodules: bool,
    }

    pub struct WorkspaceActions {
        pub is_destroyable: bool,
    }

    /// The client checks those that are options, and leaves one that is not mentioned for the server to check.
    pub struct WorkspacePermissions {
        pub can_read_state_versions: Option<bool>,
        pub can_read_settings: bool,
        pub can_read_variable: bool,
        pub can_queue_run: Option<bool>,
        pub can_queue_apply: Option<bool>,
        pub can_queue_destroy: bool,
        pub can_create_state_versions: bool,
        pub can_update_variable: bool,
        pub can_lock: bool,
        pub can_unlock: bool,
        pub can_force_unlock: bool,
        pub can_update: Option<bool>,
        pub can_manage_tags: bool,
        pub can_destroy: bool,
        pub can_force_delete: bool,
    }

    pub struct WorkspaceRelationships {
        pub organization: ToOne,
        pub project: ToOne,
        pub agent_pool: ToOne,
        pub current_run: ToOne,
        pub current_state_version: ToOne,
        pub current_assessment_result: ToOne,
        /// A run, a user or a team.
        pub locked_by: ToOne,
        pub effective_tag_bindings: ToMany,
        /// Only where the request asks to include them.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub outputs: Option<ToMany>,
    }

    /// The attributes of a plain tag, or the least that a new workspace or project needs.
    pub struct Named {
        pub name: String,
    }

    /// A plain tag in an organization's list.
    pub struct TagUsage {
        pub name: String,
        /// How many workspaces have it.
        pub instance_count: usize,
    }

    pub struct TagBinding {
        pub key: String,
        pub value: String,
    }

    /// A plain tag or a binding, where a request may hold either.
    pub struct NewTag {
        pub key: Option<String>,
        pub name: Option<String>,
        pub value: String,
    }

    /// The body that locks a workspace, or the attributes in that body: clients send either.
    pub struct LockReason {
        pub reason: Option<String>,
    }
}

request_structs! {
    pub struct NewWorkspaceRelationships {
        pub project: Option<ToOne>,
    }
}
