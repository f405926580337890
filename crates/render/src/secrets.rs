//! Finds the copies of sensitive values that a plan or a state holds.

use oxisol_model::{Plan, Secrets, State};

use crate::Style;
use crate::schemas::{Schemas, decode};

pub(crate) fn of_plan(plan: &Plan, schemas: &mut Schemas<'_>, style: Style) -> Secrets {
    let mut secrets = Secrets::default();
    for change in plan.changes.iter().chain(&plan.drift).filter(|_| !style.show_sensitive) {
        let versions = [&*change.before, &*change.after];
        if versions.iter().any(|version| version.deep_marks().is_sensitive())
            && let Ok(schema) = schemas.get(&change.provider.source, &change.address.resource.name)
        {
            secrets.add_copied(&versions, &schema.block);
        }
    }
    // A plain word that is sensitive only through a provider's schema is shown, as Terraform shows it.
    let mut declared = Secrets::default();
    plan.variables.values().for_each(|value| declared.add_marked(value));
    secrets.keep_names_of(&declared);
    secrets
}

/// Passes over objects that cannot be decoded: listing outputs must work without providers.
pub(crate) fn of_state(state: &State, schemas: &mut Schemas<'_>, style: Style) -> Secrets {
    let mut secrets = Secrets::default();
    for (address, resource) in state.resources.iter().filter(|_| !style.show_sensitive) {
        for (_, object) in resource.instances.values().flat_map(|instance| instance.objects()) {
            if !object.attributes.sensitive_paths().is_empty()
                && let Ok(schema) = schemas.get(&resource.provider.source, &address.name)
                && let Ok(value) = decode(object, &schema, &address.name)
            {
                secrets.add_copied(&[&value], &schema.block);
            }
        }
    }
    secrets
}
