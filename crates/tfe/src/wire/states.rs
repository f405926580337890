//! The versions of a state, and the outputs and resources in them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{MaybeKnown, Resource, Time, ToMany, ToOne, lenient_structs};
use crate::words;

pub type StateVersion = Resource<StateVersionAttributes, StateVersionRelationships>;
pub type Output = Resource<OutputAttributes>;

words! {
    pub enum StateStatus {
        /// It is announced, and waits for its upload.
        Pending = "pending",
        Finalized = "finalized",
        Discarded = "discarded",
    }
}

lenient_structs! {
    pub struct StateVersionAttributes {
        pub status: MaybeKnown<StateStatus>,
        pub serial: i64,
        pub lineage: String,
        pub md5: String,
        pub size: i64,
        /// The version of the state's format.
        pub state_version: u32,
        pub terraform_version: String,
        pub resources_processed: bool,
        /// A snapshot from the middle of an apply.
        pub intermediate: bool,
        pub created_by_name: String,
        pub created_at: Time,
        pub hosted_state_download_url: Option<String>,
        pub hosted_json_state_download_url: Option<String>,
        /// Only in the answer that announces the version. It is its own credential, as is the next.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub hosted_state_upload_url: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub hosted_json_state_upload_url: Option<String>,
    }

    pub struct StateVersionRelationships {
        pub workspace: ToOne,
        pub run: ToOne,
        /// The version of which a rollback made this copy.
        pub rollback_state_version: ToOne,
        /// Only where the request includes them.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub outputs: Option<ToMany>,
    }

    /// An output as a workspace includes it.
    pub struct WorkspaceOutput {
        pub name: String,
        pub sensitive: bool,
        pub output_type: String,
        pub value: Option<Box<RawValue>>,
    }

    pub struct OutputAttributes {
        pub name: String,
        pub sensitive: bool,
        /// `object`, `array`, or the name of a primitive type.
        #[serde(rename = "type")]
        pub json_type: String,
        /// The type as a state writes it.
        pub detailed_type: serde_json::Value,
        /// As text, so that no number is rounded. A list has none for a sensitive output.
        pub value: Option<Box<RawValue>>,
    }

    /// One instance of a managed resource in a workspace's current state.
    pub struct InstanceAttributes {
        pub address: String,
        pub name: String,
        /// The resource's type.
        pub provider_type: String,
        pub provider: Option<String>,
        pub module: String,
        pub modified_by_state_version_id: String,
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct NewStateVersion {
    pub serial: i64,
    /// Of the state, in hexadecimal digits.
    pub md5: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lineage: Option<String>,
    /// Lets it replace a state whose serial is not lower.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force: Option<bool>,
    /// In Base64, as are the next two. Without it, the version is pending until the state is uploaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The state as `show -json` prints it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json_state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json_state_outputs: Option<String>,
}
