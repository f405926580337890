//! What the engine asks of the places where states are kept.

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use oxisol_value::{Str, Value};

use crate::{InstanceAddress, InstanceUpdate, Operation, OutputState};

/// Why an apply's progress can no longer be kept.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct JournalError(pub String);

/// Makes an apply's progress outlast a crash. It starts from the plan's prior state. After one error, or a snapshot
/// that the store refused, `check` fails, so that no new operation starts; the rest works for as long as it can.
pub trait Journal: Send + Sync {
    /// Whether another operation may start.
    fn check(&self) -> Result<(), JournalError>;

    /// Notes that an operation is about to start. The note outlasts this process once the call returns.
    fn begin(&self, address: &InstanceAddress, operation: Operation) -> Result<(), JournalError>;

    /// Records an instance's new state at once, in call order, and ends the operation begun on it, if any. The future
    /// is ready when the record is durable; waiting records share one sync.
    fn record(&self, update: InstanceUpdate) -> BoxFuture<'static, Result<(), JournalError>>;
}

/// Serves the `terraform_remote_state` data source.
pub trait RemoteStates: Send + Sync {
    /// Checks a backend's name and arguments, which may be partly unknown, without reaching it.
    fn validate(&self, backend: &str, config: &Value) -> Result<(), String>;

    /// The outputs in a workspace's state, or `None` where it has none. May block. Where that state is being planned
    /// too, they are the planned ones, and may be unknown.
    fn outputs(
        &self,
        backend: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Option<BTreeMap<Str, OutputState>>, String>;

    /// For `tfe_outputs`: what a workspace's outputs are planned to become. `None` leaves the read to its provider.
    fn planned_outputs(&self, _config: &Value) -> Result<Option<BTreeMap<Str, OutputState>>, String> {
        Ok(None)
    }
}
