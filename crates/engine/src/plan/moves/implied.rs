//! The moves that need no block: adding `count` moves an object to index 0, and removing it moves that back.

use foldhash::{HashMap, HashSet};
use oxisol_config::{Config, ROOT, Repetition};
use oxisol_model::{Dialect, InstanceAddress, InstanceKey, Mode, ModuleInstance, ResourceAddress, State};

use super::statement::{Name, Pattern, Statement};

/// From each stored address to its new one.
pub(super) fn moves(
    config: &Config,
    state: &State,
    statements: &[Statement],
) -> HashMap<InstanceAddress, InstanceAddress> {
    let names = |pattern: &Pattern| pattern.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
    let explicit: HashSet<_> = statements.iter().flat_map(|it| [names(&it.from), names(&it.to)]).collect();
    let modules: HashSet<_> =
        state.resources.keys().flat_map(|it| (1..=it.module.0.len()).map(|end| &it.module.0[..end])).collect();

    let mut moves = HashMap::default();
    for (address, resource) in state.resources.iter().filter(|(address, _)| address.name.mode == Mode::Managed) {
        let Some(module) = config.descend(ROOT, address.module.0.iter().map(|step| &step.name)) else { continue };
        let mut path: Vec<_> = address.module.0.iter().map(|step| Name::Call(step.name.clone())).collect();
        let mut steps = address.module.0.to_vec();
        for (depth, call) in (0..steps.len()).rev().zip(config.ancestry(module).filter_map(|id| config.call(id))) {
            // Only OpenTofu does this for modules.
            let is_opentofu = config.dialect == Dialect::OpenTofu || matches!(call.repetition, Repetition::Enabled(_));
            if let Some((_, to)) = keys(&call.repetition).filter(|(from, _)| is_opentofu && *from == steps[depth].key) {
                let from = std::mem::replace(&mut steps[depth].key, to);
                if modules.contains(&steps[..=depth]) || explicit.contains(&path[..=depth]) {
                    steps[depth].key = from;
                }
            }
        }

        path.push(Name::Resource(address.name.clone()));
        let declared = config.modules[module].module.resources.get(&address.name);
        let keys = declared.and_then(|it| keys(&it.repetition)).filter(|(from, to)| {
            resource.instances.contains_key(from) && !resource.instances.contains_key(to) && !explicit.contains(&path)
        });
        let destination = ResourceAddress { module: ModuleInstance(steps.into()), name: address.name.clone() };
        if destination != *address {
            moves.extend(
                resource.instances.keys().map(|key| (address.instance(key.clone()), destination.instance(key.clone()))),
            );
        }
        moves.extend(keys.map(|(from, to)| (address.instance(from), destination.instance(to))));
    }
    moves
}

/// The key that a block takes over, and the one that it gives instead.
fn keys(repetition: &Repetition) -> Option<(InstanceKey, InstanceKey)> {
    match repetition {
        Repetition::Count(_) => Some((InstanceKey::None, InstanceKey::Index(0))),
        Repetition::ForEach(_) => None,
        Repetition::Single | Repetition::Enabled(_) => Some((InstanceKey::Index(0), InstanceKey::None)),
    }
}
