//! Why a plan changes an instance.
//!
//! A plan holds neither the earlier configuration nor the variables' earlier values. So a chain ends in the arguments,
//! locals and variables that a changed value is made of, and cannot say which of them was edited.

use oxisol_config::{ROOT, Repetition};
use oxisol_model::{Action, Fact, InstanceAddress, ModuleInstance, Plan, Reason, ResourceChange};
use oxisol_value::{Path, Step, Value};

use super::differences::{differences, parts};
use super::item::Item;
use super::reads::{Read, reads_of};
use super::trace::{Tracer, hiding_origins, leads_to_change};
use crate::graph::Block;
use crate::outline::{Knowledge, changes_from, keyword};
use crate::walk::Place;

/// Of one reference's instances, and of one argument's parts.
const MOST_FOLLOWED: usize = 10;

impl Tracer<'_> {
    /// The planned change of an instance, which the configuration may no longer have.
    pub(super) fn change(&mut self, change: &ResourceChange, item: Option<&Item>, asked: Option<&Path>) -> Fact {
        let outline = self.outline;
        let block = item.and_then(|item| outline.walk.graph.block(item.node));
        let mut from = Vec::new();
        match (change.action, item.zip(block)) {
            (Action::Create, _) if self.drift(&change.address).is_some() => {
                from.push(Fact::new("drift", "deleted outside of Oxisol", None));
            }
            (Action::Create | Action::Delete, _) => from.extend(self.deciding_loop(change)),
            (Action::Read, Some((item, _))) => {
                let needed =
                    outline.dependencies(item).into_iter().filter(|it| outline.walk.graph.block(it.node).is_some());
                let mut reads = outline.reads(item, &[]);
                let whole = needed.filter(|it| reads.iter().all(|read| read.item != *it)).collect::<Vec<_>>();
                reads.extend(whole.into_iter().map(|item| Read { item, path: Path::new() }));
                from = self.with_known(false, |this| this.follow(reads));
                from.retain(leads_to_change);
            }
            (Action::NoOp | Action::Forget, _) | (_, None) => {}
            (_, Some((item, block))) => {
                let is_triggered = change.reason == Some(Reason::ReplaceByTriggers);
                for trigger in block.config.lifecycle.replace_triggered_by.iter().filter(|_| is_triggered) {
                    let causes = self.with_known(false, |this| this.follow(outline.trigger_reads(item, trigger)));
                    let fact = Fact::new("trigger", "replace_triggered_by", trigger.expr.span).with_origins(causes);
                    from.extend(Some(fact).filter(leads_to_change));
                }
                from.extend(self.arguments(change, item, block, asked));
            }
        }
        let fact = Fact::new("change", &change.address, block.map(|block| block.config.span));
        Fact { change: Some(Box::new(change.clone())), from, ..fact }
    }

    /// What changes in one instance of a module, apart from what it no longer declares.
    pub(super) fn changes_within(&mut self, plan: &Plan, module: &ModuleInstance) -> Vec<Fact> {
        let walk = &self.outline.walk;
        let is_inside = |change: &&ResourceChange| change.address.resource.module.0.starts_with(&module.0);
        let changes =
            plan.changes.iter().filter(|it| ![Action::NoOp, Action::Delete, Action::Forget].contains(&it.action));
        let mut changes = changes.filter(is_inside);
        let mut facts = Vec::from_iter(changes.by_ref().take(MOST_FOLLOWED).filter_map(|change| {
            let InstanceAddress { resource, key } = &change.address;
            let id = walk.graph.block_of(resource)?;
            let frame = walk.frames(walk.graph.nodes[id].module)?.position(&resource.module)?;
            Some(self.change(change, Some(&Item::instance(id, frame, key.clone())), None))
        }));
        facts.extend(changes.next().map(|_| Fact::new("more", format_args!("more instances in {module}"), None)));
        facts
    }

    /// The `count` or `for_each` that gives a new instance, or no longer gives an old one.
    fn deciding_loop(&mut self, change: &ResourceChange) -> Option<Fact> {
        let walk = &self.outline.walk;
        let config = walk.engine.config;
        let mut place = Place::new(walk, ROOT, 0);
        let mut innermost = None;
        for step in change.address.resource.module.0.iter() {
            let child = *config.modules[place.module].children.get(&step.name)?;
            let (name, repetition) = (format!("module.{}", step.name), &config.call(child)?.repetition);
            let Some(frame) = walk.callee(child, place.frame, &step.key) else {
                return self.repetition(&name, repetition, place);
            };
            innermost = repetition.expr().map(|_| (name, repetition, place)).or(innermost);
            place = Place::new(walk, child, frame);
        }
        let name = &change.address.resource.name;
        let repetition = &config.modules[place.module].module.resources.get(name)?.repetition;
        match (change.action, repetition) {
            (Action::Create, Repetition::Single) => innermost.and_then(|(name, it, at)| self.repetition(&name, it, at)),
            (Action::Delete, _) if change.reason.is_none() => None,
            _ => self.repetition(&name.to_string(), repetition, place),
        }
    }

    fn repetition(&mut self, name: &str, repetition: &Repetition, place: Place<'_>) -> Option<Fact> {
        let expr = repetition.expr()?;
        let fact = Fact::new("loop", format_args!("{} of {name}", keyword(repetition)?), expr.span);
        let from = self.with_known(true, |this| this.follow(reads_of(expr, place)));
        Some(hiding_origins(fact.with_value(place.evaluate(expr).ok()).with_origins(from)))
    }

    /// The changed arguments, those that force a replacement first. `asked` is the attribute that led here.
    fn arguments(
        &mut self,
        change: &ResourceChange,
        item: &Item,
        block: &Block<'_>,
        asked: Option<&Path>,
    ) -> Vec<Fact> {
        let outline = self.outline;
        let [before, after] = self.versions(change, block);
        let overlaps = |a: &Path, b: &Path| {
            a.iter().zip(b.iter()).all(|(a, b)| a == b || a.name().is_some() && a.name() == b.name())
        };
        let forces =
            |path: &Path| change.action.is_replace() && change.replace_paths.iter().any(|it| overlaps(it, path));
        let mut paths = Vec::new();
        for member in block.schema.block.members() {
            let (whole, first) = (Path::new().attribute(member.name.clone()), paths.len());
            if block.body.setting(&member.name).is_some() || !member.computed || forces(&whole) {
                differences(&before, &after, whole.clone(), &mut paths);
            }
            if paths.len() - first > MOST_FOLLOWED {
                paths.splice(first.., [whole]);
            }
        }
        match asked {
            Some(asked) if !asked.is_empty() && paths.iter().any(|it| overlaps(it, asked)) => {
                paths.retain(|path| overlaps(path, asked));
            }
            Some(asked) if !asked.is_empty() && change.action.is_replace() => paths.retain(forces),
            _ => paths.sort_by_key(|path| !forces(path)),
        }

        let drift = self.drift(&change.address).map(|drift| self.versions(drift, block));
        let mut facts = Vec::new();
        for path in paths {
            let (old, new) = parts(&before, &after, &path);
            let reads = outline.reads(item, &path);
            // The provider computes it, inside a nested block.
            if !new.is_known() && reads.is_empty() && !forces(&path) && is_left_to_provider(block, &path) {
                continue;
            }
            let mut from = self.with_known(new.is_wholly_known(), |this| this.follow(reads));
            let drifted = drift.as_ref().map(|[stored, live]| parts(stored, live, &path));
            if let Some((stored, live)) = drifted.filter(|(stored, live)| !stored.eq_unmarked(live)) {
                let fact = Fact::new("drift", "changed outside of Oxisol", None).with_value(live);
                from.insert(0, Fact { before: Some(stored), ..fact });
            }
            let span = block.body.span_of(&path);
            let status = if forces(&path) { Some("forces replacement") } else { span.is_none().then_some("not set") };
            let fact = Fact::new("attribute", path.to_string().trim_start_matches('.'), span).with_status(status);
            facts.push(hiding_origins(Fact { before: Some(old), from, ..fact.with_value(new) }));
        }
        facts
    }

    /// The instances behind a reference whose planned change reaches the part that is read.
    pub(super) fn changed_instances(&mut self, read: &Read) -> Vec<Fact> {
        let outline = self.outline;
        let (Knowledge::Plan(plan), Some(block), Some(resource)) =
            (outline.knowledge, outline.walk.graph.block(read.item.node), outline.resource_address(&read.item))
        else {
            return Vec::new();
        };
        let first = resource.instance(read.item.key.clone().unwrap_or_default());
        let is_read =
            |it: &&ResourceChange| it.address.resource == resource && (read.item.key.is_none() || it.address == first);
        let changes = changes_from(&plan.changes, &first).iter().take_while(is_read);
        let path = if read.item.key.is_some() { read.path.clone() } else { Path::new() };
        let mut facts = Vec::new();
        for change in changes.filter(|change| change.action != Action::NoOp && change.deposed.is_none()) {
            let [before, after] = self.versions(change, block);
            let (old, new) = parts(&before, &after, &path);
            if !path.is_empty() && (old.eq_unmarked(&new) || self.is_known && !new.is_known()) {
                continue;
            }
            if facts.len() == MOST_FOLLOWED {
                facts.push(Fact::new("more", format_args!("more instances of {resource}"), None));
                break;
            }
            let item = Item { key: Some(change.address.key.clone()), ..read.item.clone() };
            let followed = Read { item: item.clone(), path: path.clone() };
            let fact = Fact { change: Some(Box::new(change.clone())), ..outline.fact(&item) };
            let origins = |this: &mut Self| this.change(change, Some(&item), Some(&path)).from;
            let fact = self.account_for(Fact { kind: "change", ..fact }, &followed, origins);
            facts.push(match path.is_empty() {
                true => fact,
                false => {
                    let attribute = Fact::new("attribute", format_args!("{}{path}", change.address), None);
                    hiding_origins(Fact { before: Some(old), from: vec![fact], ..attribute.with_value(new) })
                }
            });
        }
        facts
    }

    fn versions(&self, change: &ResourceChange, block: &Block<'_>) -> [Value; 2] {
        [&change.before, &change.after].map(|version| self.outline.guarded(block, version))
    }

    fn drift(&self, address: &InstanceAddress) -> Option<&'_ ResourceChange> {
        let Knowledge::Plan(plan) = self.outline.knowledge else { return None };
        changes_from(&plan.drift, address).first().filter(|it| it.address == *address && it.action != Action::NoOp)
    }

    pub(super) fn with_known<T>(&mut self, is_known: bool, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.is_known, is_known);
        let result = work(self);
        self.is_known = outer;
        result
    }
}

fn is_left_to_provider(block: &Block<'_>, path: &Path) -> bool {
    let mut schema = &block.schema.block;
    for member in path.iter().filter_map(Step::name) {
        match schema.member(member) {
            Some(member) if let Some(nested) = &member.nested => schema = &nested.block,
            Some(member) => return member.computed,
            None => {}
        }
    }
    false
}
