//! The sensitive outputs of another state.
//!
//! `terraform_remote_state` returns them with no mark, and Terraform stores no trace of which they were. Only the other
//! state knows.

use oxisol_value::{Str, Value};

use super::texts::Texts;
use crate::{Mode, ProviderCatalog, ResourceName};

/// What to do about a stored `terraform_remote_state` whose state this run has not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnreadStates {
    /// Read that state now. If that fails, take all its outputs for secrets.
    Read,
    /// Contact no backend, and take all its outputs for secrets.
    Distrust,
    /// Take none for a secret. The run reads the state later, or it is a test and the object is a mock.
    Trust,
}

impl ResourceName {
    pub fn is_remote_state(&self) -> bool {
        self.mode == Mode::Data && self.type_name == "terraform_remote_state"
    }
}

/// The outputs in a `terraform_remote_state` object that are not known to be open. So one that the other state has
/// dropped since counts too.
pub fn secret_outputs<'a>(
    object: &'a Value,
    catalog: &dyn ProviderCatalog,
    unread: UnreadStates,
) -> Vec<(&'a Str, &'a Value)> {
    let Some(outputs) = object.get("outputs").and_then(Value::entries) else { return Vec::new() };
    let open = catalog.open_remote_outputs(object, unread == UnreadStates::Read);
    if open.is_none() && unread == UnreadStates::Trust {
        return Vec::new();
    }
    let open = open.unwrap_or_default();
    let is_default = |name: &str, value: &Value| {
        let default = object.get("defaults").and_then(|defaults| defaults.get(name));
        default.is_some_and(|default| default.eq_unmarked(value))
    };
    outputs.iter().filter(|(name, value)| !open.contains(*name) && !is_default(name, value)).collect()
}

impl Texts {
    pub(super) fn add_remote_outputs(&mut self, object: &Value, catalog: &dyn ProviderCatalog, unread: UnreadStates) {
        for (_, value) in secret_outputs(object, catalog, unread) {
            self.add_all(value);
        }
    }
}
