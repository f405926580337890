//! What a worker and the server say to each other. Bodies are plain JSON, or bytes.
//!
//! | request | token | body | answer |
//! | --- | --- | --- | --- |
//! | `POST /api/agent/claim` | a pool's | [`Claim`] | a [`Job`], or 204 after [`CLAIM_WAIT`] |
//! | `POST /api/job/start` | the job's | | its [`Assignment`] |
//! | `GET /api/job/start` | the job's | | whether it has been started, for a worker that passed it on |
//! | `POST /api/job/heartbeat` | the job's | the [`Order`] last heard | the [`Order`], once it differs or after a while |
//! | `GET /api/job/configuration` | the job's | | a gzipped tar archive |
//! | `GET /api/job/state` | the job's | | the workspace's state, or 204 |
//! | `POST /api/job/state` | an apply's | a state | 204 once it is stored; the same bytes again add no version |
//! | `GET`, `PUT /api/job/artifacts/NAME` | the job's | an [`Artifact`] | 404 for one that the run lacks |
//! | `GET /api/job/upstream/WORKSPACE` | the job's | | the [`Artifact::Outputs`] of one of [`Chain::upstream`] |
//! | `PUT /api/job/log?offset=N` | the job's | the log from byte N on | 204; bytes that it has already are dropped |
//! | `PUT /api/job/messages?offset=N` | the job's | its `-json` messages from number N on, one to a line | likewise |
//! | `POST /api/job/identity-token` | the job's | [`Audience`] | a signed JWT, as text |
//! | `POST /api/job/finish` | the job's | [`Report`] | 204 |
//!
//! Every request may be repeated, so a worker retries on a 5xx or a broken connection. A 401 to a job's token means
//! that the job is over or its lease is lost: the worker must stop. A job that was claimed and not started goes back
//! into the queue, as does a plan whose lease is lost; a started apply never does.
//!
//! The workspace of an apply that ended without its state, by a lost lease or by [`Report::keeps_state`], waits for
//! that state. Until a report says that it is stored, or an administrator gives it up, the job's token is still good
//! for `POST /api/job/state` and `POST /api/job/finish`.

use std::time::Duration;

pub use oxisol_tfe::wire::RunPhase;
use serde::{Deserialize, Serialize};

/// Shorter than the idle time that load balancers allow.
pub const CLAIM_WAIT: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub struct Claim {
    /// Shown with the run.
    pub worker: String,
}

/// A lease on one phase of one run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// Differs for each attempt. Lower-case letters, digits and dashes.
    pub id: String,
    pub token: String,
    /// The lease is lost when the server hears no heartbeat for this long.
    pub lease_seconds: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub run_id: String,
    pub phase: RunPhase,
    /// The value of `terraform.workspace`.
    pub workspace: String,
    /// Relative to the archive's root.
    pub working_directory: String,
    pub options: PlanOptions,
    /// The plan can never be applied, so it leaves no [`Artifact::Plan`].
    pub is_speculative: bool,
    /// The winning `terraform` variables, which beat the configuration's own files.
    pub variables: Vec<Variable>,
    /// The winning `env` variables, and `TFC_RUN_ID` with its kin.
    pub environment: Vec<Variable>,
    /// The server's host, as configurations name it.
    pub hostname: String,
    /// Lets the run read the states that its workspace may read, until the job ends. It cannot act as the job.
    pub api_token: String,
    pub time_limit_seconds: u64,
    /// Only for a plan that has any.
    #[serde(default)]
    pub policies: Option<oxisol_policy::Check>,
    /// Only for a plan of a pull request.
    #[serde(default)]
    pub chain: Option<Chain>,
}

/// The plans of one pull request pass their outputs on to each other.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chain {
    pub organization: String,
    /// The workspaces whose planned outputs this plan reads, in place of their states.
    pub upstream: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanOptions {
    pub destroy: bool,
    pub skip_refresh: bool,
    pub minimal_refresh: bool,
    pub refresh_only: bool,
    pub allow_config_generation: bool,
    pub allow_deferral: bool,
    pub targets: Vec<String>,
    pub replaces: Vec<String>,
    pub invokes: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Variable {
    pub key: String,
    pub value: String,
    /// Whether the value is an HCL expression, and not a string.
    pub hcl: bool,
    pub sensitive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Continue,
    /// As on a first Ctrl-C: finish what is in flight, and store the state.
    Cancel,
    /// Kill the run, and store what its journal holds.
    Kill,
}

#[derive(Serialize, Deserialize)]
pub struct Audience {
    pub audience: String,
}

oxisol_tfe::words! {
    /// What a plan leaves with its run.
    pub enum Artifact {
        /// All that the apply needs beside the configuration. Only workers read it.
        Plan = "plan",
        /// As `show -json` prints it.
        PlanJson = "plan-json",
        /// What clients draw a saved plan from: the changes without their secrets, and the schemas that they need.
        PlanRedacted = "plan-redacted",
        /// What the run's page is drawn from. A plan that failed leaves one too.
        Review = "review",
        /// From `-generate-config-out`.
        GeneratedConfiguration = "generated-configuration",
        /// The planned outputs, sensitive ones too, of a plan in a [`Chain`]. Only workers read it.
        Outputs = "outputs",
    }
}

oxisol_tfe::words! {
    pub enum Outcome {
        Succeeded = "succeeded",
        Failed = "failed",
        Canceled = "canceled",
    }
}

/// How a job ended. Its log and artifacts are with the server by then.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub outcome: Outcome,
    /// Whether a plan has anything to apply.
    pub has_changes: bool,
    pub counts: Counts,
    /// The root module's variables, from a plan that got as far as reading them.
    pub declared: Vec<Declared>,
    /// The apply's state could not be stored. The worker tries again, and reports once more when it has.
    #[serde(default)]
    pub keeps_state: bool,
    /// In the order of the assignment's policies. One that has none blocks the run.
    #[serde(default)]
    pub policies: Vec<oxisol_policy::Outcome>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub additions: u64,
    pub changes: u64,
    pub destructions: u64,
    pub imports: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Declared {
    pub name: String,
    /// Or ephemeral.
    pub sensitive: bool,
    /// What the configuration's variable files give it, strongest first.
    pub files: Vec<FileValue>,
    pub default: Option<FileValue>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileValue {
    /// As in `prod.auto.tfvars:3`.
    pub place: String,
    /// As HCL. None for a sensitive variable.
    pub value: Option<String>,
}
