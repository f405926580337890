//! Variables, their sets, and which of their values wins.

use serde::{Deserialize, Serialize};

use super::{MaybeKnown, Resource, Time, ToMany, ToOne, lenient_structs};
use crate::words;

pub type Variable = Resource<VariableAttributes, VariableRelationships>;
pub type VariableSet = Resource<VariableSetAttributes, VariableSetRelationships>;

words! {
    pub enum Category {
        Terraform = "terraform",
        Env = "env",
    }
}

words! {
    /// Where a value comes from, strongest first.
    pub enum Rank {
        /// A priority set.
        Priority = "priority",
        /// The `-var`, `-var-file` and `TF_VAR_` of the command that started the run.
        Caller = "caller",
        /// The workspace, or an ordinary set.
        Stored = "stored",
        /// A variable file in the configuration.
        File = "file",
        /// A stored `env` variable `TF_VAR_x`, as a source of `x`. The engine reads those last.
        Environment = "environment",
        Default = "default",
    }
}

lenient_structs! {
    pub struct VariableAttributes {
        pub key: String,
        /// None if it is sensitive.
        pub value: Option<String>,
        pub description: String,
        pub category: MaybeKnown<Category>,
        pub hcl: bool,
        pub sensitive: bool,
        pub created_at: Time,
    }

    /// A variable has one of the two.
    pub struct VariableRelationships {
        #[serde(skip_serializing_if = "Option::is_none")]
        pub varset: Option<ToOne>,
        /// Its workspace.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub configurable: Option<ToOne>,
    }

    pub struct VariableSetAttributes {
        pub name: String,
        pub description: String,
        pub global: bool,
        pub priority: bool,
        pub updated_at: Time,
    }

    /// The lists are only for a caller with a role in the set's parent.
    pub struct VariableSetRelationships {
        pub organization: ToOne,
        /// A project, or the organization.
        pub parent: ToOne,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub projects: Option<ToMany>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub workspaces: Option<ToMany>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub vars: Option<ToMany>,
    }
}

/// Every place that sets one variable. Only Oxisol's server offers this. It is read strictly, since a source that was
/// passed over could be the one that wins.
#[derive(Default, Serialize, Deserialize)]
pub struct VariableSources {
    pub key: String,
    pub category: MaybeKnown<Category>,
    /// Whether the configuration declares it. Known for a `terraform` variable, once a plan has read the configuration.
    pub declared: Option<bool>,
    /// The first wins. An `env` variable `TF_VAR_x` is among the sources of the `terraform` variable `x`.
    pub sources: Vec<VariableSource>,
}

/// One value for a variable. The server also stores these with each run, so their form must stay readable.
#[derive(Clone, Serialize, Deserialize)]
pub struct VariableSource {
    /// For people.
    pub origin: String,
    #[serde(rename = "stage")]
    pub rank: Rank,
    pub key: String,
    pub category: Category,
    /// None where it is hidden.
    pub value: Option<String>,
    /// Whether the value is an expression, and not a string.
    #[serde(default)]
    pub hcl: bool,
    #[serde(default)]
    pub sensitive: bool,
}
