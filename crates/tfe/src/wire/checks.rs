//! The policies and run tasks with which HCP Terraform checks a run. Of these, Oxisol's server has OPA policies.

use super::{MaybeKnown, Resource, lenient_structs};
use crate::words;

/// A Sentinel policy check, a stage of run tasks, or an evaluation of policies.
pub type Check = Resource<CheckAttributes>;
pub type PolicySetOutcome = Resource<PolicySetOutcomeAttributes>;

words! {
    /// The statuses of a check that the client tells apart.
    pub enum CheckStatus {
        Pending = "pending",
        Queued = "queued",
        Running = "running",
        /// The run ended before the check.
        Unreachable = "unreachable",
        /// A Sentinel check waits for an override.
        SoftFailed = "soft_failed",
        /// Any other check does.
        AwaitingOverride = "awaiting_override",
    }
}

lenient_structs! {
    pub struct CheckAttributes {
        pub status: MaybeKnown<CheckStatus>,
        pub actions: CheckActions,
        pub permissions: CheckPermissions,
        /// `opa` or `sentinel`, for an evaluation in a task stage.
        pub policy_kind: String,
        /// `Init`, `Plan` or `Apply`, for an evaluation of Terraform policies.
        pub stage_type: String,
        pub result_count: PolicyCounts,
    }

    pub struct CheckActions {
        pub is_overridable: bool,
    }

    pub struct CheckPermissions {
        pub can_override: bool,
    }

    pub struct PolicyCounts {
        pub passed: u64,
        pub mandatory_failed: u64,
        pub advisory_failed: u64,
        pub errored: u64,
        pub unknown: u64,
    }

    pub struct PolicySetOutcomeAttributes {
        pub policy_set_name: String,
        pub outcomes: Vec<PolicyOutcome>,
    }

    pub struct PolicyOutcome {
        #[serde(rename = "policy_name")]
        pub policy_name: String,
        pub status: String,
        #[serde(rename = "enforcement_level")]
        pub enforcement_level: String,
        pub description: String,
    }
}
