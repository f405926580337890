//! Plans one instance of a data source: reads it now, or puts the read off until the apply.

use foldhash::HashSet;
use itertools::Itertools;
use oxisol_config::ModuleId;
use oxisol_model::{Action, ModuleInstance, PlanMode, Provider, Reason, ResourceChange, Storable};
use oxisol_value::{Marks, Path, Value};

use super::{Owner, Planner};
use crate::graph::NodeId;
use crate::objects;
use crate::resource::{Instance, Live};
use crate::schedule::Outcome;
use crate::walk::Rule;

/// What can put off the read of a data source until the apply. It is the same for all instances of a block.
#[derive(Default)]
pub(super) struct ReadBlockers {
    /// Each of these does so if it has a change.
    pub resources: Vec<NodeId>,
    /// Each of these does so if a resource that was removed from it is to be destroyed.
    modules: Vec<ModuleId>,
}

impl Planner<'_> {
    pub(super) fn read_blockers(&self, id: NodeId) -> ReadBlockers {
        let graph = self.walk.graph;
        ReadBlockers { resources: graph.read_blockers(id), modules: self.orphans.modules_blocking_read(graph, id) }
    }

    /// Among blocks that refer to each other, `is_awaiting` says that an instance which this one needs has a change.
    pub(super) async fn data_source(
        &self,
        instance: &Instance<'_>,
        blockers: &ReadBlockers,
        is_awaiting: bool,
    ) -> Outcome<Value> {
        let lifecycle = &instance.block.config.lifecycle;
        let _permit = self.walk.limits.request_permit().await?;
        instance.conditions(&lifecycle.preconditions, Rule::Precondition, None)?;
        let config = instance.config()?;
        let (provider, key) = instance.provider().await?;
        let owner = Owner { provider: instance.block.provider.clone(), key };

        let reason_to_wait = if !config.is_wholly_known() {
            Some(Reason::ReadBecauseConfigUnknown)
        } else if is_awaiting || self.has_pending_dependency(instance, blockers) {
            Some(Reason::ReadBecauseDependencyPending)
        } else {
            None
        };
        let value = match reason_to_wait {
            None => self.read_now(instance, &*provider, &owner, &config).await?,
            Some(_) if self.mode != PlanMode::Normal => {
                if self.mode == PlanMode::Destroy {
                    self.unread_by_destroy.borrow_mut().insert(instance.address.clone());
                }
                return self.unplanned_value(instance.subject());
            }
            Some(reason) => {
                let validated = instance.subject().problems(provider.validate(instance.subject().ty, &config).await);
                // Inside a `check` block the provider's errors are warnings, and must hold nothing back.
                if instance.block.config.check.is_none() {
                    validated?;
                }
                let value = unread(instance, &config)?;
                self.add_read(instance, &owner, reason, value.clone());
                self.store(&instance.address, &owner, None, None);
                value
            }
        };
        instance.conditions(&lifecycle.postconditions, Rule::Postcondition, Some(&value))?;
        Ok(value.into_value())
    }

    async fn read_now(
        &self,
        instance: &Instance<'_>,
        provider: &dyn Provider,
        owner: &Owner,
        config: &Value,
    ) -> Outcome<Storable> {
        let schema = &instance.block.schema;
        let value = match instance.read(provider, config).await? {
            Some(value) => value,
            // The read failed inside a `check` block.
            None => unread(instance, config)?,
        };
        let mut live = Live { value: value.clone(), ..Live::absent(schema) };
        if !value.is_wholly_known() {
            live.value = instance.subject().storable(&value.unknown_as_null(), &[])?;
        }
        self.store(&instance.address, owner, None, Some(live.stored(schema)));
        if self.options.will_be_saved {
            self.note_changed_result(instance, &live.value);
        }

        // A check looks at the infrastructure again once the apply has changed it.
        if instance.block.config.check.is_some() && self.mode == PlanMode::Normal {
            self.add_read(instance, owner, Reason::ReadBecauseCheckNested, value.clone());
        }
        Ok(value)
    }

    /// The new result replaces the stored one, so a later `explain` could not tell what has changed.
    fn note_changed_result(&self, instance: &Instance<'_>, result: &Value) {
        let stored = self.stored.instance(&instance.address).and_then(|stored| stored.current.as_ref());
        let Some(Ok(earlier)) = stored.map(|object| object.attributes.decode(instance.block.schema.block.ty())) else {
            return;
        };
        let mut paths = Vec::new();
        add_differences(&earlier, result, Path::new(), &mut paths);
        if !paths.is_empty() {
            self.changed_data.borrow_mut().insert(instance.address.clone(), paths);
        }
    }

    fn add_read(&self, instance: &Instance<'_>, owner: &Owner, reason: Reason, after: Storable) {
        let unchanged = self.no_change(&instance.address, owner, &Live::absent(&instance.block.schema));
        let change = ResourceChange { action: Action::Read, reason: Some(reason), after, ..unchanged };
        self.add_change(Some(instance.id), change);
    }

    fn has_pending_dependency(&self, instance: &Instance<'_>, blockers: &ReadBlockers) -> bool {
        let module = &instance.address.resource.module;
        if blockers.resources.iter().any(|id| self.has_pending_change_for(*id, module)) {
            return true;
        }
        let losing_objects = self.modules_losing_objects.borrow();
        blockers.modules.iter().any(|module| losing_objects.contains(module))
    }

    /// Whether a block has a change that a data source in `module` must wait for. Other instances of the same module
    /// do not count.
    fn has_pending_change_for(&self, id: NodeId, module: &ModuleInstance) -> bool {
        let Some(block) = self.walk.graph.block(id) else {
            return false;
        };
        let modules = self.blocks[id.index()].modules_with_changes.get_or_init(|| self.modules_with_changes(id));
        if module.is_instance_of(&block.address.module) { modules.contains(module) } else { !modules.is_empty() }
    }

    fn modules_with_changes(&self, id: NodeId) -> HashSet<ModuleInstance> {
        let planned = &self.blocks[id.index()];
        if self.mode != PlanMode::Destroy {
            let changes = planned.changes.borrow();
            // Nothing depends on a deposed object.
            let pending = changes.iter().filter(|change| change.action != Action::NoOp && change.deposed.is_none());
            return pending.map(|change| change.address.resource.module.clone()).collect();
        }
        // A destroy plans no create, but what does not exist cannot be read about either.
        let mut modules = planned.modules_with_previews.take();
        for scope in self.walk.scopes(self.walk.graph.nodes[id].module) {
            if self.walk.values.get(id, scope.module_instance).is_none_or(|value| !value.is_wholly_known()) {
                modules.insert(scope.address().clone());
            }
        }
        modules
    }
}

/// Adds the paths from `path` on at which two results differ. They go deep enough to name one output of another state.
fn add_differences(earlier: &Value, now: &Value, path: Path, found: &mut Vec<Path>) {
    const DEEPEST: usize = 2;
    if earlier.eq_unmarked(now) {
        return;
    }
    let (old, new) = match earlier.entries().zip(now.entries()) {
        Some(entries) if path.len() < DEEPEST => entries,
        _ => return found.push(path),
    };
    for name in itertools::merge(old.names().iter(), new.names().iter()).dedup() {
        match old.get(name).zip(new.get(name)) {
            Some((old, new)) => add_differences(old, new, path.attribute(name.clone()), found),
            None => found.push(path.attribute(name.clone())),
        }
    }
}

/// The value of a data source before its read: its arguments, and unknowns for the rest.
fn unread(instance: &Instance<'_>, config: &Value) -> Outcome<Storable> {
    let value = objects::planned_data(&instance.block.schema.block, &config.unmarked_deep());
    instance.subject().storable(&value, &config.marked_paths(Marks::SENSITIVE))
}
