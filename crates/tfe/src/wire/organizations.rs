//! Organizations, and their projects, agent pools and audit logs.

use super::{Resource, Time, ToOne, lenient_structs};

/// Its id is its name.
pub type Organization = Resource<OrganizationAttributes, OrganizationRelationships>;
pub type EntitlementSet = Resource<Entitlements>;
pub type Project = Resource<ProjectAttributes, InOrganization>;
pub type AgentPool = Resource<AgentPoolAttributes, InOrganization>;

lenient_structs! {
    pub struct OrganizationAttributes {
        pub name: String,
        pub external_id: String,
        pub email: String,
        pub created_at: Time,
        pub permissions: OrganizationPermissions,
    }

    pub struct OrganizationPermissions {
        pub can_update: bool,
        pub can_destroy: bool,
        pub can_create_team: bool,
        pub can_create_project: bool,
        pub can_create_workspace: bool,
    }

    pub struct OrganizationRelationships {
        pub default_project: ToOne,
    }

    /// The relationships of what belongs to an organization and to nothing else.
    pub struct InOrganization {
        pub organization: ToOne,
    }

    pub struct Entitlements {
        /// Whether the server plans and applies.
        pub operations: Option<bool>,
        pub state_storage: bool,
        pub teams: bool,
        pub agents: bool,
        pub audit_logging: bool,
        pub policy_enforcement: bool,
        pub private_module_registry: bool,
        pub vcs_integrations: bool,
    }

    /// How many runs wait for a worker, and how many have one.
    pub struct Capacity {
        pub pending: i64,
        pub running: i64,
    }

    pub struct AuditEventAttributes {
        pub action: String,
        pub actor_id: String,
        pub actor_name: String,
        pub subject_id: String,
        pub detail: String,
        pub created_at: Time,
    }

    pub struct ProjectAttributes {
        pub name: String,
        pub description: String,
        pub created_at: Time,
        pub permissions: ProjectPermissions,
    }

    pub struct ProjectPermissions {
        pub can_read: bool,
        pub can_update: bool,
        pub can_destroy: bool,
        pub can_create_workspace: bool,
    }

    pub struct AgentPoolAttributes {
        pub name: String,
        /// Whether any workspace of the organization may use it.
        pub organization_scoped: Option<bool>,
        pub created_at: Time,
    }
}
