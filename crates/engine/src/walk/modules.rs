//! The instances of each module.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashMap;
use oxisol_config::{Config, ModuleCall, ModuleId};
use oxisol_model::{InstanceKey, ModuleInstance};
use oxisol_value::Value;

use super::{Each, Expansion, ModuleScope, Walk, WalkPurpose};
use crate::schedule::{Failed, Outcome};

/// The instances of one module are numbered from 0, in the order of their addresses. With `count = 2` on both `a` and
/// `b`, the instances of `module.a.module.b` are numbered from `a[0].b[0]`, which is 0, to `a[1].b[1]`, which is 3.
pub(crate) type ModuleInstanceId = usize;

pub(crate) struct ModuleInstances<'e> {
    config: &'e Config,
    /// Each is set when the walk reaches the module's call.
    by_module: Vec<OnceCell<ExpandedModule>>,
}

#[derive(Default)]
struct ExpandedModule {
    instances: Vec<CalledInstance>,
    /// By instance of the calling module.
    calls: Vec<ExpandedCall>,
    /// Built at the first search.
    ids_by_address: OnceCell<HashMap<ModuleInstance, ModuleInstanceId>>,
}

#[derive(Default)]
struct CalledInstance {
    address: ModuleInstance,
    caller: ModuleInstanceId,
    /// What the call's arguments see.
    each: Each,
}

/// The `module` block in one instance of the calling module. Its instances have consecutive numbers.
struct ExpandedCall {
    expansion: Expansion,
    first_callee: ModuleInstanceId,
    /// That of `module.NAME`, once everything in the module is evaluated and something has referred to it.
    value: OnceCell<Value>,
}

impl<'e> ModuleInstances<'e> {
    pub(super) fn new(config: &'e Config) -> Self {
        Self { config, by_module: config.modules.iter().map(|_| OnceCell::new()).collect() }
    }

    /// Works out the instances of a module. Those of the calling module must be known.
    pub(super) fn expand(&self, walk: &Walk<'_>, module: ModuleId) -> Outcome {
        let mut expanded = ExpandedModule::default();
        let mut outcome = Ok(());
        if let Some(call) = self.config.call(module)
            && let Some(parent) = self.config.modules[module].parent
        {
            let call_node = walk.graph.symbols[module].call;
            for caller in walk.scopes(parent) {
                let expansion = match walk.cycle_groups.finished_expansion(call_node, caller.module_instance) {
                    Some(expansion) => Ok(expansion),
                    None => walk.expander.expand(&call.repetition, caller),
                };
                match expansion {
                    Ok(expansion) => expanded.add_call(call, caller, expansion),
                    Err(Failed) => outcome = Err(Failed),
                }
            }
        } else {
            // The root module has one instance.
            expanded.instances.push(CalledInstance::default());
        }
        outcome?;
        self.by_module[module].get_or_init(|| expanded);
        Ok(())
    }

    /// Whether the walk has worked out the module's instances. Until then it has none.
    pub(crate) fn is_expanded(&self, module: ModuleId) -> bool {
        self.by_module[module].get().is_some()
    }

    /// Whether a module may have instances that this walk could not work out.
    pub(crate) fn has_unknown_instances(&self, module: ModuleId) -> bool {
        let ancestors = self.config.ancestry(module).filter_map(|id| self.by_module[id].get());
        ancestors.flat_map(|expanded| &expanded.calls).any(|call| matches!(call.expansion, Expansion::Unknown))
    }

    pub(super) fn count(&self, module: ModuleId) -> usize {
        self.by_module[module].get().map_or(0, |expanded| expanded.instances.len())
    }

    pub(super) fn address(&self, module: ModuleId, instance: ModuleInstanceId) -> Option<&ModuleInstance> {
        Some(&self.instance(module, instance)?.address)
    }

    pub(crate) fn find(&self, module: ModuleId, address: &ModuleInstance) -> Option<ModuleInstanceId> {
        let ExpandedModule { instances, ids_by_address, .. } = self.by_module[module].get()?;
        if let [only] = &instances[..] {
            return if only.address == *address { Some(0) } else { None };
        }
        let index = || instances.iter().enumerate().map(|(id, instance)| (instance.address.clone(), id)).collect();
        ids_by_address.get_or_init(index).get(address).copied()
    }

    /// The instance of the parent module that calls an instance, and what `count` and `each` give in that call.
    pub(super) fn caller(&self, module: ModuleId, instance: ModuleInstanceId) -> Option<(ModuleInstanceId, &Each)> {
        let instance = self.instance(module, instance)?;
        Some((instance.caller, &instance.each))
    }

    /// The instance of `module` that an instance of its parent calls under `key`.
    pub(crate) fn callee(
        &self,
        module: ModuleId,
        caller: ModuleInstanceId,
        key: &InstanceKey,
    ) -> Option<ModuleInstanceId> {
        let call = self.call(module, caller)?;
        Some(call.first_callee + call.expansion.position(key)?)
    }

    /// All instances of `module` that one instance of its parent calls.
    pub(crate) fn callees(&self, module: ModuleId, caller: ModuleInstanceId) -> Range<ModuleInstanceId> {
        match self.call(module, caller) {
            Some(call) => call.first_callee..call.first_callee + call.expansion.len(),
            None => 0..0,
        }
    }

    /// What the `count` or `for_each` of the module's call gave in one instance of its parent.
    pub(crate) fn call_expansion(&self, module: ModuleId, caller: ModuleInstanceId) -> Option<&Expansion> {
        Some(&self.call(module, caller)?.expansion)
    }

    /// Where the final value of `module.NAME` is kept, so that many references to it gather its instances only once.
    pub(super) fn call_value(&self, module: ModuleId, caller: ModuleInstanceId) -> Option<&OnceCell<Value>> {
        Some(&self.call(module, caller)?.value)
    }

    fn instance(&self, module: ModuleId, instance: ModuleInstanceId) -> Option<&CalledInstance> {
        self.by_module[module].get()?.instances.get(instance)
    }

    fn call(&self, module: ModuleId, caller: ModuleInstanceId) -> Option<&ExpandedCall> {
        self.by_module[module].get()?.calls.get(caller)
    }
}

impl ExpandedModule {
    fn add_call(&mut self, call: &ModuleCall, caller: ModuleScope<'_>, mut expansion: Expansion) {
        let first_callee = self.instances.len();
        let instance = |key, each| CalledInstance {
            address: caller.address().child(call.name.clone(), key),
            caller: caller.module_instance,
            each,
        };
        // Validation checks each module once, in an instance that stands for any.
        if caller.walk.purpose == WalkPurpose::Validate {
            self.instances.push(instance(InstanceKey::None, Each::unknown(&call.repetition)));
            expansion = Expansion::Unknown;
        }
        for position in 0..expansion.len() {
            self.instances.push(instance(expansion.key(position), expansion.each(position)));
        }
        self.calls.push(ExpandedCall { expansion, first_callee, value: OnceCell::new() });
    }
}
