//! The moves that need no block: adding `count` moves an object to index 0, and removing it moves that back.

use foldhash::{HashMap, HashSet};
use oxisol_config::{Config, ModuleId, ROOT, Repetition};
use oxisol_model::{Dialect, InstanceAddress, InstanceKey, ModuleInstance, ModuleStep, ResourceAddress, State};

use super::statement::{Name, Statement};

/// From each stored address to its new one.
pub(super) fn moves(
    config: &Config,
    state: &State,
    statements: &[Statement],
) -> HashMap<InstanceAddress, InstanceAddress> {
    let mut finder = Finder { config, explicit: HashSet::default(), stored_modules: HashSet::default() };
    for end in statements.iter().flat_map(|statement| [&statement.from, &statement.to]) {
        finder.explicit.insert(end.iter().map(|(name, _)| name.clone()).collect());
    }
    for address in state.resources.keys() {
        finder.stored_modules.extend((1..=address.module.0.len()).map(|end| &address.module.0[..end]));
    }

    let mut moves = HashMap::default();
    for (address, resource) in &state.resources {
        let Some(module) = config.descend(ROOT, address.module.0.iter().map(|step| &step.name)) else {
            continue;
        };
        let destination =
            ResourceAddress { module: finder.new_module(module, &address.module), name: address.name.clone() };
        if destination != *address {
            for key in resource.instances.keys() {
                moves.insert(address.instance(key.clone()), destination.instance(key.clone()));
            }
        }
        if let Some(declared) = config.modules[module].module.resources.get(&address.name)
            && let Some((from, to)) = keys(&declared.repetition)
            && resource.instances.contains_key(&from)
            && !resource.instances.contains_key(&to)
            && !finder.is_explicit(&address.module.0, Some(Name::Resource(address.name.clone())))
        {
            moves.insert(address.instance(from), destination.instance(to));
        }
    }
    moves
}

struct Finder<'f> {
    config: &'f Config,
    /// What `moved` blocks name, without keys. Nothing moves by itself once a block names it.
    explicit: HashSet<Vec<Name>>,
    /// Each module instance that has objects in or under it.
    stored_modules: HashSet<&'f [ModuleStep]>,
}

impl Finder<'_> {
    fn is_explicit(&self, calls: &[ModuleStep], resource: Option<Name>) -> bool {
        let names: Vec<Name> = calls.iter().map(|step| Name::Call(step.name.clone())).chain(resource).collect();
        self.explicit.contains(&names)
    }

    /// Terraform implies no move for a module. OpenTofu does, and so does its `lifecycle.enabled`.
    fn new_module(&self, module: ModuleId, stored: &ModuleInstance) -> ModuleInstance {
        let mut steps = stored.0.to_vec();
        let calls = self.config.ancestry(module).filter_map(|id| self.config.call(id));
        for (depth, call) in (0..steps.len()).rev().zip(calls) {
            let may_move =
                self.config.dialect == Dialect::OpenTofu || matches!(call.repetition, Repetition::Enabled(_));
            if may_move
                && let Some((from, to)) = keys(&call.repetition)
                && from == steps[depth].key
            {
                let mut moved = steps[..=depth].to_vec();
                moved[depth].key = to.clone();
                if !self.stored_modules.contains(&moved[..]) && !self.is_explicit(&moved, None) {
                    steps[depth].key = to;
                }
            }
        }
        ModuleInstance(steps.into())
    }
}

/// The key that a block takes over, and the one that it gives instead.
fn keys(repetition: &Repetition) -> Option<(InstanceKey, InstanceKey)> {
    match repetition {
        Repetition::Count(_) => Some((InstanceKey::None, InstanceKey::Index(0))),
        Repetition::ForEach(_) => None,
        Repetition::Single | Repetition::Enabled(_) => Some((InstanceKey::Index(0), InstanceKey::None)),
    }
}
