//! The tables of policies and their sets.

use jiff::Timestamp;
pub(crate) use oxisol_policy::Enforcement;
use oxisol_tfe::words;

use super::Json;
use super::column::stored_as_words;
use super::sql::record;

stored_as_words!(Enforcement, LinkKind, Verdict);

record!(Policy in policies {
    id: String,
    organization_id: String,
    name: String,
    description: String,
    query: String,
    enforcement: Enforcement,
    /// One Rego module. It is empty until it is uploaded.
    code: String,
    updated_at: Timestamp,
});

record!(
    /// It has either an uploaded version or policies of its own.
    PolicySet in policy_sets {
        id: String,
        organization_id: String,
        name: String,
        description: String,
        is_global: bool,
        is_overridable: bool,
        version_id: Option<String>,
        created_at: Timestamp,
        updated_at: Timestamp,
    }
);

record!(PolicySetVersion in policy_set_versions {
    id: String,
    set_id: String,
    /// None until it is uploaded.
    contents: Option<Json<oxisol_policy::PolicySet>>,
    created_at: Timestamp,
});

words! {
    /// By the names of a set's relationships in the API.
    pub(crate) enum LinkKind {
        Policy = "policies",
        Project = "projects",
        Workspace = "workspaces",
        Exclusion = "workspace-exclusions",
    }
}

record!(
    /// A policy in a set, or a place to which the set applies or does not. Its id is the set's, its kind and its target's.
    PolicyLink in policy_links {
        id: String,
        set_id: String,
        kind: LinkKind,
        policy_id: Option<String>,
        project_id: Option<String>,
        workspace_id: Option<String>,
    }
);

words! {
    /// What a run's policies come to.
    pub(crate) enum Verdict {
        Pending = "pending",
        Passed = "passed",
        /// Only policies of sets that allow an override block it.
        Overridable = "overridable",
        Overridden = "overridden",
        Refused = "refused",
    }
}
