//! OPA policy sets, as HCP Terraform defines them, and their evaluation against a plan.
//!
//! Invariants:
//! - A policy passes only if its query gives an empty array. Whatever else happens to it blocks the plan, unless it is
//!   an advisory policy that failed.
//! - No message of a policy holds a secret of the plan.
//! - A policy reaches neither the network nor a file. Its time is limited here, and its memory by its process.

mod evaluation;
mod findings;
mod folder;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::evaluation::{Evaluator, TIME_LIMIT, check_syntax};
pub use self::findings::{Finding, Outcome, Status, describe, findings};
pub use self::folder::is_part_of_set;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PolicySet {
    pub name: String,
    /// Whether someone may let a plan go ahead that the set blocks.
    pub is_overridable: bool,
    pub policies: Vec<Policy>,
    /// Rego modules and `data.json` files, by their paths.
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Policy {
    pub name: String,
    pub description: String,
    /// As in `data.terraform.deny`.
    pub query: String,
    pub enforcement: Enforcement,
}

oxisol_tfe::words! {
    pub enum Enforcement {
        Advisory = "advisory",
        Mandatory = "mandatory",
    }
}

/// What is to be checked of one plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    pub sets: Vec<PolicySet>,
    pub run: RunFacts,
}

/// A policy's `input.run`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunFacts {
    pub id: String,
    pub created_at: String,
    pub created_by: String,
    pub message: String,
    pub commit_sha: Option<String>,
    pub is_destroy: bool,
    pub refresh: bool,
    pub refresh_only: bool,
    pub replace_addrs: Vec<String>,
    pub target_addrs: Vec<String>,
    pub speculative: bool,
    pub project: ProjectFacts,
    pub variables: BTreeMap<String, VariableFacts>,
    pub organization: OrganizationFacts,
    pub workspace: WorkspaceFacts,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ProjectFacts {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct VariableFacts {
    pub category: String,
    pub sensitive: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OrganizationFacts {
    pub name: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WorkspaceFacts {
    pub id: String,
    pub name: String,
    pub created_at: String,
    pub description: String,
    pub execution_mode: String,
    pub auto_apply: bool,
    pub tags: Vec<String>,
    pub working_directory: String,
    pub vcs_repo: BTreeMap<String, String>,
}
