//! Lets a caller that works on several root modules answer one's reads of another's state.

use std::collections::BTreeMap;
use std::sync::Arc;

use oxisol_backend::RemoteStateReader;
use oxisol_config::Config;
use oxisol_formats::PlannedOutputs;
use oxisol_model::{Action, OutputState, Plan, RemoteStates, Storable};
use oxisol_value::{Str, Value};

pub type Outputs = BTreeMap<Str, OutputState>;

/// Each method gives `None` for a state that is to be read as usual. An error is a sentence.
pub trait OtherRoots: Send + Sync {
    /// With the arguments of a `terraform_remote_state`.
    fn remote_state(&self, backend: &str, config: &Value, workspace: &str) -> Result<Option<Outputs>, String>;

    /// With the arguments of a `tfe_outputs`.
    fn tfe_outputs(&self, config: &Value) -> Result<Option<Outputs>, String>;
}

/// What the root's state will hold once the plan is applied.
pub fn planned_outputs(config: &Config, plan: &Plan) -> PlannedOutputs {
    let mut values = Outputs::new();
    for (name, declared) in &config.root().module.outputs {
        let value = match plan.outputs.get(name) {
            // A state holds no null output.
            Some(change) if change.after.is_null() => continue,
            Some(change) => change.after.clone(),
            None if declared.ephemeral => continue,
            // It is deferred.
            None => Storable::sensitive_at(&Value::dynamic(), &[]),
        };
        values.insert(name.clone(), OutputState { value, sensitive: declared.sensitive });
    }
    let is_stored = plan.deferred.is_empty() && plan.outputs.values().all(|change| change.action == Action::NoOp);
    PlannedOutputs { values, is_stored }
}

pub(crate) struct OtherRootsFirst {
    pub(crate) other_roots: Arc<dyn OtherRoots>,
    pub(crate) stored: RemoteStateReader,
}

impl RemoteStates for OtherRootsFirst {
    fn validate(&self, backend: &str, config: &Value) -> Result<(), String> {
        self.stored.validate(backend, config)
    }

    fn outputs(&self, backend: &str, config: &Value, workspace: &str) -> Result<Option<Outputs>, String> {
        match self.other_roots.remote_state(backend, config, workspace)? {
            Some(outputs) => Ok(Some(outputs)),
            None => self.stored.outputs(backend, config, workspace),
        }
    }

    fn planned_outputs(&self, config: &Value) -> Result<Option<Outputs>, String> {
        self.other_roots.tfe_outputs(config)
    }
}
