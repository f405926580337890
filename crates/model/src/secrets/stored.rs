//! Finds the secrets that a whole state or plan holds openly.

use oxisol_value::{Str, Value};

use super::remote::UnreadStates;
use super::texts::Texts;
use crate::{InstanceAddress, Mode, Plan, ProviderCatalog, State};

impl Texts {
    pub(super) fn of_state(state: &State, catalog: &dyn ProviderCatalog, unread: UnreadStates) -> Texts {
        let mut texts = Texts::default();
        texts.add_stored_copies(state, catalog, |_| true);
        texts.add_stored_remote_outputs(state, catalog, unread);
        texts
    }

    pub(super) fn of_plan(plan: &Plan, catalog: &dyn ProviderCatalog) -> Texts {
        let mut texts = Texts::default();
        let deferred = plan.deferred.iter().filter_map(|deferral| deferral.change.as_ref());
        for change in plan.changes.iter().chain(&plan.drift).chain(deferred) {
            let versions = [&*change.before, &*change.after];
            let name = &change.address.resource.name;
            if versions.iter().any(|version| version.deep_marks().is_sensitive())
                && let Ok(provider) = catalog.schema(&change.provider.source)
                && let Some(schema) = provider.resource(name.mode, &name.type_name)
            {
                texts.add_copied(&versions, &schema.block);
            }
        }
        // A data source that was read has no change, and nor has a resource that `-target` left out.
        let has_no_change =
            |address: &InstanceAddress| plan.changes.binary_search_by(|change| change.address.cmp(address)).is_err();
        texts.add_stored_copies(&plan.prior_state, catalog, has_no_change);
        texts.keep_declared_names(plan);
        match &plan.secrets {
            Some(recorded) => {
                for text in recorded {
                    texts.add(text);
                }
            }
            // Only a plan from an earlier release reads another state and records nothing.
            None => texts.add_stored_remote_outputs(&plan.prior_state, catalog, UnreadStates::Distrust),
        }
        texts
    }

    /// A plain word that is sensitive only through a provider's schema is shown in a plan, as Terraform shows it.
    fn keep_declared_names(&mut self, plan: &Plan) {
        let mut declared = Texts::default();
        for value in plan.variables.values() {
            declared.add_marked(value);
        }
        self.keep_names_of(&declared);
    }

    /// Passes over objects that cannot be decoded: listing outputs must work without providers.
    fn add_stored_copies(
        &mut self,
        state: &State,
        catalog: &dyn ProviderCatalog,
        is_wanted: impl Fn(&InstanceAddress) -> bool,
    ) {
        for (address, resource) in &state.resources {
            for (key, instance) in resource.instances.iter() {
                for (_, object) in instance.objects() {
                    if !object.attributes.sensitive_paths().is_empty()
                        && is_wanted(&address.instance(key.clone()))
                        && let Ok(provider) = catalog.schema(&resource.provider.source)
                        && let Some(schema) = provider.resource(address.name.mode, &address.name.type_name)
                        && let Ok(value) = object.attributes.decode(schema.block.ty())
                    {
                        self.add_copied(&[&schema.block.mark_sensitive(&value)], &schema.block);
                    }
                }
            }
        }
    }

    fn add_stored_remote_outputs(&mut self, state: &State, catalog: &dyn ProviderCatalog, unread: UnreadStates) {
        for object in remote_state_objects(state, catalog) {
            self.add_remote_outputs(&object, catalog, unread);
        }
    }
}

fn remote_state_objects(state: &State, catalog: &dyn ProviderCatalog) -> Vec<Value> {
    let mut objects = Vec::new();
    for (address, resource) in state.resources.iter().filter(|(address, _)| address.name.is_remote_state()) {
        let Ok(provider) = catalog.schema(&resource.provider.source) else { continue };
        let Some(schema) = provider.resource(Mode::Data, &address.name.type_name) else { continue };
        for object in resource.instances.values().filter_map(|instance| instance.current.as_ref()) {
            if let Ok(value) = object.attributes.decode(schema.block.ty()) {
                objects.push(value.into_value());
            }
        }
    }
    objects
}

impl Plan {
    /// Fills in [`Plan::secrets`], once the rest is complete. `stored` is the state that the plan started from.
    pub fn record_secrets(&mut self, stored: &State, catalog: &dyn ProviderCatalog, unread: UnreadStates) {
        // A plan replaces or drops the stored result of each data source, while the old values of the resources that
        // used it stay in the diff.
        let mut texts = Texts::default();
        texts.add_stored_copies(stored, catalog, |address| address.mode() == Mode::Data);
        texts.keep_declared_names(self);
        texts.add_stored_remote_outputs(stored, catalog, unread);
        texts.add_stored_remote_outputs(&self.prior_state, catalog, unread);

        let reads_other_state = self.prior_state.resources.keys().any(|address| address.name.is_remote_state());
        if reads_other_state || !texts.is_empty() {
            let mut recorded: Vec<Str> = texts.iter().cloned().collect();
            recorded.sort();
            self.secrets = Some(recorded);
        }
    }
}
