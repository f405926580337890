//! The changes to the root module's outputs.

use std::collections::BTreeMap;

use foldhash::HashSet;
use oxisol_config::ROOT;
use oxisol_model::{Action, OutputChange, OutputState, PlanMode, Storable};
use oxisol_value::{Str, Type};

use super::Planner;
use crate::graph::NodeId;

impl Planner<'_> {
    /// Also stores the values that are already known in the prior state.
    pub(super) fn output_changes(&self) -> BTreeMap<Str, OutputChange> {
        let graph = self.walk.graph;
        let declared = &graph.config.root().module.outputs;
        let discarded = self.discarded_by_destroy();
        let mut prior = self.prior.borrow_mut();
        let mut changes = BTreeMap::new();

        for (name, output) in declared {
            let id = graph.symbols[ROOT].outputs[name.as_str()];
            if output.ephemeral || self.deferrals.origin(id).is_some() {
                continue;
            }
            // `None` if the output is left out of the plan, or failed.
            let value = self.walk.values.get(id, 0).map(|value| Storable::sensitive_at(value, &[]));
            let is_doubtful = !discarded.is_empty() && graph.upstream_resources(id).any(|id| discarded.contains(&id));
            if let Some(value) = &value
                && value.is_wholly_known()
                && !is_doubtful
            {
                prior.set_output(name, OutputState { value: value.clone(), sensitive: output.sensitive });
            }

            if self.mode != PlanMode::Destroy {
                if let Some(value) = value {
                    changes.insert(name.clone(), change(self.stored.outputs.get(name), value, output.sensitive));
                }
            } else if let Some(refreshed) = prior.outputs.get(name)
                && self.options.targets.is_empty()
                && self.selection.has_node(id)
            {
                changes.insert(name.clone(), removal(refreshed, output.sensitive));
            }
        }

        if self.selection.is_everything() {
            for (name, stored) in &self.stored.outputs {
                if !declared.contains_key(name) {
                    changes.insert(name.clone(), removal(stored, false));
                }
            }
        }
        changes
    }

    /// The blocks with a tainted object. A destroy plans no replacement, but an output must not take its value from an
    /// object that one would discard.
    fn discarded_by_destroy(&self) -> HashSet<NodeId> {
        let mut blocks = HashSet::default();
        if self.mode == PlanMode::Destroy {
            for (address, _, instance) in self.stored.instances() {
                if instance.current.as_ref().is_some_and(|object| object.is_tainted) {
                    blocks.extend(self.walk.graph.block_of(&address.resource));
                }
            }
        }
        blocks
    }
}

fn change(stored: Option<&OutputState>, mut after: Storable, is_sensitive: bool) -> OutputChange {
    let was_sensitive = stored.is_some_and(|stored| stored.sensitive);
    let before = stored.map_or_else(nothing, |stored| stored.value.clone());
    let action = if after.is_null() && before.is_null() {
        // The state holds no null output, so the type of the null makes no difference.
        after = nothing();
        Action::NoOp
    } else if stored.is_none() {
        Action::Create
    } else if was_sensitive == is_sensitive && after.known_equals(&before) == Some(true) {
        Action::NoOp
    } else {
        Action::Update
    };
    OutputChange { action, before, after, sensitive: was_sensitive || is_sensitive }
}

fn removal(stored: &OutputState, is_sensitive: bool) -> OutputChange {
    let sensitive = stored.sensitive || is_sensitive;
    OutputChange { action: Action::Delete, before: stored.value.clone(), after: nothing(), sensitive }
}

fn nothing() -> Storable {
    Storable::null(Type::Dynamic)
}
