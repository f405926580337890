//! HCP Terraform's API, whose service is called `tfe.v2`.
//!
//! [`wire`] has what requests and answers hold, for the server and the client alike. The rest is the client, which
//! blocks its caller: an [`Organization`] leads to a [`Workspace`], and that to its states, variables and runs.
//!
//! Invariants:
//! - A token never follows a redirect to another origin, and no error shows a URL that is its own credential.
//! - A request is repeated only if it does no harm when it arrives twice, so no run is started twice.
//! - A state that the token may not read never passes for an empty one.

mod client;
pub mod wire;

pub use self::client::{
    Authorization, DEFAULT_HOST, FailedCheck, Lock, Log, Organization, Pace, PolicyReport, Run, RunOptions, RunStage,
    Tags, Workspace, WorkspaceFilter, check_host_name, user_of,
};

type Result<T, E = oxisol_syntax::Diagnostic> = std::result::Result<T, E>;
