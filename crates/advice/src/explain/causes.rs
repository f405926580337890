//! Why a plan changes an instance.
//!
//! A plan holds neither the earlier configuration nor the variables' earlier values. So a chain ends in the arguments,
//! local values and variables that a changed value is made of, and cannot say which of them was edited.

use oxisol_config::{ROOT, Repetition};
use oxisol_engine::inspect::{Block, ModuleScope};
use oxisol_model::{Action, Fact, InstanceAddress, InstanceKey, ModuleInstance, Plan, Reason, ResourceChange};
use oxisol_value::{Path, Step, Value};

use super::differences::Versions;
use super::item::Item;
use super::reads::{Read, reads_of};
use super::trace::{Tracer, hide_secrets_of, hiding_origins, leads_to_change};
use crate::outline::{changes_from, keyword};

/// Of one reference's instances, and of one argument's parts.
const MOST_FOLLOWED: usize = 10;

impl<'t> Tracer<'t> {
    /// A planned change with its causes. There is no `item` if the configuration no longer has the instance. `asked` is
    /// the attribute whose read led here.
    pub(super) fn change(&mut self, change: &ResourceChange, item: Option<&Item>, asked: Option<&Path>) -> Fact {
        let block = item.and_then(|item| self.outline.graph.block(item.node));
        let causes = match (change.action, item.zip(block)) {
            (Action::Create, _) if self.drift(&change.address).is_some() => {
                vec![Fact::new("drift", "deleted outside of Oxisol", None)]
            }
            (Action::Create | Action::Delete, _) => Vec::from_iter(self.deciding_loop(change)),
            (Action::NoOp | Action::Forget, _) | (_, None) => Vec::new(),
            (Action::Read, Some((item, _))) => self.changes_before_read(item),
            (_, Some((item, block))) => {
                let mut causes = self.triggers(change, item, block);
                causes.extend(self.arguments(change, item, block, asked));
                causes
            }
        };
        let fact = Fact::new("change", &change.address, block.map(|block| block.config.span));
        Fact { change: Some(Box::new(change.clone())), from: causes, ..fact }
    }

    /// A data source is read during the apply if anything that it needs changes, even through `depends_on` alone.
    fn changes_before_read(&mut self, item: &Item) -> Vec<Fact> {
        let outline = self.outline;
        let mut reads = outline.reads(item, &[]);
        for needed in outline.dependencies(item) {
            if outline.graph.block(needed.node).is_some() && reads.iter().all(|read| read.item != needed) {
                reads.push(Read::whole(needed));
            }
        }
        self.follow_for(false, reads).into_iter().filter(leads_to_change).collect()
    }

    /// The elements of `replace_triggered_by` that caused the change.
    fn triggers(&mut self, change: &ResourceChange, item: &Item, block: Block<'_>) -> Vec<Fact> {
        let mut facts = Vec::new();
        if change.reason != Some(Reason::ReplaceByTriggers) {
            return facts;
        }
        for trigger in &block.config.lifecycle.replace_triggered_by {
            let causes = self.follow_for(false, self.outline.trigger_reads(item, trigger));
            if causes.iter().any(leads_to_change) {
                facts.push(Fact::new("trigger", "replace_triggered_by", trigger.expr.span).with_origins(causes));
            }
        }
        facts
    }

    /// What changes in one instance of a module, apart from what it no longer declares.
    pub(super) fn changes_within(&mut self, plan: &Plan, module: &ModuleInstance) -> Vec<Fact> {
        let changes = plan.changes.iter().filter(|change| {
            !matches!(change.action, Action::NoOp | Action::Delete | Action::Forget)
                && change.address.resource.module.0.starts_with(&module.0)
        });
        let mut facts = Vec::new();
        for (position, change) in changes.enumerate() {
            if position == MOST_FOLLOWED {
                facts.push(Fact::new("more", format_args!("more instances in {module}"), None));
                break;
            }
            if let Some(item) = self.item_at(&change.address) {
                facts.push(self.change(change, Some(&item), None));
            }
        }
        facts
    }

    /// `None` where the configuration no longer has the instance's block or module.
    pub(super) fn item_at(&self, address: &InstanceAddress) -> Option<Item> {
        let graph = self.outline.graph;
        let id = graph.block_of(&address.resource)?;
        let module_instance =
            self.outline.evaluation().find_module_instance(graph.module_of(id), &address.resource.module)?;
        Some(Item::instance(id, module_instance, address.key.clone()))
    }

    /// The `count` or `for_each` that gives a new instance, or no longer gives an old one.
    fn deciding_loop(&mut self, change: &ResourceChange) -> Option<Fact> {
        let evaluation = self.outline.evaluation();
        let config = evaluation.config();
        let mut scope = evaluation.scope(ROOT, 0);
        let mut innermost_repeated_call = None;
        for step in change.address.resource.module.0.iter() {
            let child = *config.modules[scope.module()].children.get(&step.name)?;
            let name = format!("module.{}", step.name);
            let repetition = &config.call(child)?.repetition;
            let Some(module_instance) = evaluation.callee(child, scope.module_instance(), &step.key) else {
                // This call no longer gives the instance of the module.
                return self.repetition(&name, repetition, scope);
            };
            if repetition.expr().is_some() {
                innermost_repeated_call = Some((name, repetition, scope));
            }
            scope = evaluation.scope(child, module_instance);
        }

        let name = &change.address.resource.name;
        let repetition = &config.modules[scope.module()].module.resources.get(name)?.repetition;
        match (change.action, repetition) {
            (Action::Create, Repetition::Single) => {
                let (name, repetition, scope) = innermost_repeated_call?;
                self.repetition(&name, repetition, scope)
            }
            // A destroy, or a deposed object: the configuration still gives the instance.
            (Action::Delete, _) if change.reason.is_none() => None,
            _ => self.repetition(&name.to_string(), repetition, scope),
        }
    }

    fn repetition(&mut self, owner: &str, repetition: &Repetition, scope: ModuleScope<'_>) -> Option<Fact> {
        let expr = repetition.expr()?;
        let fact = Fact::new("loop", format_args!("{} of {owner}", keyword(repetition)?), expr.span);
        let origins = self.follow_for(true, reads_of(expr, scope));
        Some(hiding_origins(fact.with_value(scope.evaluate(expr).ok()).with_origins(origins)))
    }

    /// The changed arguments of an update or a replacement, with their origins.
    fn arguments(&mut self, change: &ResourceChange, item: &Item, block: Block<'_>, asked: Option<&Path>) -> Vec<Fact> {
        let versions = self.versions(change, block);
        let drift = self.drift(&change.address).map(|drift| self.versions(drift, block));
        let mut facts = Vec::new();
        for path in changed_paths(change, &versions, block, asked) {
            let Versions { before, after } = versions.at(&path);
            let reads = self.outline.reads(item, &path);
            let is_forcing = forces_replacement(change, &path);
            // A nested block may hold attributes that the provider computes, and those are results, not causes.
            if !after.is_known() && reads.is_empty() && !is_forcing && is_left_to_provider(block, &path) {
                continue;
            }

            let mut origins = self.follow_for(after.is_wholly_known(), reads);
            if let Some(drifted) = drift.as_ref().map(|drift| drift.at(&path))
                && !drifted.are_equal()
            {
                let fact = Fact::new("drift", "changed outside of Oxisol", None).with_value(drifted.after);
                origins.insert(0, Fact { before: Some(drifted.before), ..fact });
            }
            let span = block.body.span_of(&path);
            let status = match span {
                _ if is_forcing => Some("forces replacement"),
                None => Some("not set"),
                Some(_) => None,
            };
            let fact = Fact::new("attribute", path.to_string().trim_start_matches('.'), span).with_status(status);
            facts.push(hiding_origins(Fact { before: Some(before), from: origins, ..fact.with_value(after) }));
        }
        facts
    }

    /// The instances behind a reference whose planned change reaches the part that is read.
    pub(super) fn changed_instances(&mut self, read: &Read) -> Vec<Fact> {
        let outline = self.outline;
        let Some(plan) = outline.knowledge.plan() else { return Vec::new() };
        let Some(block) = outline.graph.block(read.item.node) else { return Vec::new() };
        let resource = block.resource_in(outline.scope(&read.item).address());
        let key = read.item.key.as_ref();
        let changes = changes_from(&plan.changes, &resource.instance(key.cloned().unwrap_or_default()))
            .iter()
            .take_while(|change| {
                change.address.resource == resource && key.is_none_or(|key| *key == change.address.key)
            })
            .filter(|change| change.action != Action::NoOp && change.deposed.is_none());
        // With no key, the path leads into the collection of instances, and not into one of them.
        let path = if key.is_some() { read.path.clone() } else { Path::new() };

        let mut facts = Vec::new();
        for change in changes {
            let parts = self.versions(change, block).at(&path);
            if !path.is_empty() && (parts.are_equal() || self.is_known && !parts.after.is_known()) {
                continue;
            }
            if facts.len() == MOST_FOLLOWED {
                facts.push(Fact::new("more", format_args!("more instances of {resource}"), None));
                break;
            }
            let item = Item { key: Some(change.address.key.clone()), ..read.item.clone() };
            facts.push(self.changed_part(change, &Read { item, path: path.clone() }, parts));
        }
        facts
    }

    /// A data source that is read during the apply is a change like any other. One that the plan has read is an input,
    /// like a variable, of which the plan knows whether it differs from the stored result. `fact` names the read.
    pub(super) fn data_source(&mut self, read: &Read, block: Block<'_>, mut fact: Fact) -> Vec<Fact> {
        let pending_reads = self.changed_instances(read);
        if !pending_reads.is_empty() || !fact.value.as_ref().is_some_and(Value::is_wholly_known) {
            return pending_reads;
        }
        // A whole result repeats the arguments, such as a backend's credentials, and is too long to be of use.
        fact.value.take_if(|value| !value.ty().is_primitive());
        if !self.is_new_result(read, block) {
            return vec![fact];
        }
        let outline = self.outline;
        let fact = Fact { is_new_result: true, ..fact.with_status("changed since the last apply") };
        let origins = |tracer: &mut Self| {
            let mut origins = tracer.follow_for(true, outline.reads(&read.item, &[]));
            origins.retain(leads_to_change);
            hide_secrets_of(outline.value(&read.item).as_slice(), &mut origins);
            origins
        };
        let followed = self.with_origins_once(fact.clone(), &Read::whole(read.item.clone()), origins);
        vec![fact.with_origins(followed.from)]
    }

    fn is_new_result(&self, read: &Read, block: Block<'_>) -> bool {
        let Some(plan) = self.outline.knowledge.plan() else { return false };
        let resource = block.resource_in(self.outline.scope(&read.item).address());
        match &read.item.key {
            Some(key) => {
                let changed = plan.changed_data.get(&resource.instance(key.clone()));
                changed.is_some_and(|paths| paths.iter().any(|path| overlap(path, &read.path)))
            }
            None => {
                let first = plan.changed_data.range(resource.instance(InstanceKey::None)..).next();
                first.is_some_and(|(address, _)| address.resource == resource)
            }
        }
    }

    /// The change of the one instance that is read, below the two versions of the part that is read, if there is one.
    fn changed_part(&mut self, change: &ResourceChange, read: &Read, parts: Versions) -> Fact {
        let Read { item, path } = read;
        let fact = Fact { kind: "change", change: Some(Box::new(change.clone())), ..self.outline.fact(item) };
        let fact = self.with_origins_once(fact, read, |tracer| tracer.change(change, Some(item), Some(path)).from);
        if path.is_empty() {
            return fact;
        }
        let attribute = Fact::new("attribute", format_args!("{}{path}", change.address), None).with_value(parts.after);
        hiding_origins(Fact { before: Some(parts.before), from: vec![fact], ..attribute })
    }

    fn versions(&self, change: &ResourceChange, block: Block<'_>) -> Versions {
        Versions {
            before: self.outline.with_secrets_marked(block, &change.before),
            after: self.outline.with_secrets_marked(block, &change.after),
        }
    }

    /// What happened to the instance outside of Oxisol.
    fn drift(&self, address: &InstanceAddress) -> Option<&'t ResourceChange> {
        let first = changes_from(&self.outline.knowledge.plan()?.drift, address).first();
        first.filter(|drift| drift.address == *address && drift.action != Action::NoOp)
    }
}

/// Where the arguments differ, as far as that bears on the attribute that was `asked` about.
fn changed_paths(change: &ResourceChange, versions: &Versions, block: Block<'_>, asked: Option<&Path>) -> Vec<Path> {
    let mut paths = Vec::new();
    for member in block.schema.block.members() {
        let whole = Path::new().attribute(member.name.clone());
        if member.computed && block.body.setting(&member.name).is_none() && !forces_replacement(change, &whole) {
            continue;
        }
        let mut within = Vec::new();
        versions.add_differences(whole.clone(), &mut within);
        if within.len() > MOST_FOLLOWED {
            paths.push(whole);
        } else {
            paths.extend(within);
        }
    }

    match asked.filter(|asked| !asked.is_empty()) {
        Some(asked) if paths.iter().any(|path| overlap(path, asked)) => paths.retain(|path| overlap(path, asked)),
        // An attribute that the provider computes changes because the object is replaced.
        Some(_) if change.action.is_replace() => paths.retain(|path| forces_replacement(change, path)),
        _ => paths.sort_by_key(|path| !forces_replacement(change, path)),
    }
    paths
}

fn forces_replacement(change: &ResourceChange, path: &Path) -> bool {
    change.action.is_replace() && change.replace_paths.iter().any(|forcing| overlap(forcing, path))
}

/// Whether one path leads into the other. `.name` and `["name"]` count as the same step.
fn overlap(one: &Path, other: &Path) -> bool {
    one.iter().zip(other.iter()).all(|(one, other)| one == other || one.name().is_some() && one.name() == other.name())
}

fn is_left_to_provider(block: Block<'_>, path: &Path) -> bool {
    let mut schema = &block.schema.block;
    for name in path.iter().filter_map(Step::name) {
        match schema.member(name) {
            Some(member) if let Some(nested) = &member.nested => schema = &nested.block,
            Some(member) => return member.computed,
            // The key of a block in a map.
            None => {}
        }
    }
    false
}
