//! The changes to the root module's outputs.

use std::collections::BTreeMap;

use foldhash::HashSet;
use oxisol_config::ROOT;
use oxisol_model::{Action, OutputChange, OutputState, PlanMode, Storable};
use oxisol_value::{Str, Type};

use super::Planner;

impl Planner<'_> {
    /// Also stores the values that are already known in the prior state.
    pub(super) fn output_changes(&self) -> BTreeMap<Str, OutputChange> {
        let declared = &self.walk.engine.config.root().module.outputs;
        let graph = self.walk.graph;
        let nodes = &graph.symbols[ROOT].outputs;
        let nothing = || Storable::null(Type::Dynamic);
        let mut prior = self.prior.borrow_mut();
        let mut changes = BTreeMap::new();
        let is_untargeted = self.options.targets.is_empty() && self.options.invoke.is_empty();

        // A destroy plans no replacement, but values must not come from the object that one would discard.
        let instances = self.stored.instances().take_while(|_| self.mode == PlanMode::Destroy);
        let tainted = instances.filter(|(.., it)| it.current.as_ref().is_some_and(|object| object.is_tainted));
        let tainted: HashSet<_> = tainted.filter_map(|(address, ..)| graph.block_of(&address.resource)).collect();
        let rests_on_tainted = |id| !tainted.is_empty() && graph.upstream_resources(id).any(|it| tainted.contains(&it));

        for (name, output) in declared.iter().filter(|(_, output)| !output.ephemeral) {
            let id = nodes[name.as_str()];
            if self.deferrals.origin(id).is_some() {
                continue;
            }
            let after = self.walk.values.get(id, 0).map(|value| Storable::sensitive_at(value, &[]));
            let stored = self.stored.outputs.get(name);
            if let Some(value) = after.as_ref().filter(|value| value.is_wholly_known() && !rests_on_tainted(id)) {
                prior.set_output(name, OutputState { value: value.clone(), sensitive: output.sensitive });
            }
            let stored = if self.mode == PlanMode::Destroy { prior.outputs.get(name) } else { stored };
            let was_sensitive = stored.is_some_and(|stored| stored.sensitive);
            let before = stored.map_or_else(nothing, |stored| stored.value.clone());
            let (action, after) = match after {
                _ if self.mode == PlanMode::Destroy
                    && is_untargeted
                    && self.selection.has_node(id)
                    && stored.is_some() =>
                {
                    (Action::Delete, nothing())
                }
                Some(_) if self.mode == PlanMode::Destroy => continue,
                None => continue,
                Some(after) if after.is_null() && before.is_null() => (Action::NoOp, nothing()),
                Some(after) if stored.is_none() => (Action::Create, after),
                Some(after) if was_sensitive == output.sensitive && after.known_equals(&before) == Some(true) => {
                    (Action::NoOp, after)
                }
                Some(after) => (Action::Update, after),
            };
            changes.insert(
                name.clone(),
                OutputChange { action, before, after, sensitive: was_sensitive || output.sensitive },
            );
        }

        let removed = self.stored.outputs.iter().filter(|(name, _)| !declared.contains_key(*name));
        for (name, OutputState { value, sensitive }) in removed.filter(|_| self.selection.is_everything()) {
            let change =
                OutputChange { action: Action::Delete, before: value.clone(), after: nothing(), sensitive: *sensitive };
            changes.insert(name.clone(), change);
        }
        changes
    }
}
