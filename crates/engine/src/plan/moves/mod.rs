//! Gives stored objects their new addresses before anything is planned.

mod implied;
mod statement;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_config::ROOT;
use oxisol_model::{
    Dependencies, InstanceAddress, InstanceKey, InstanceState, InstanceUpdate, ModuleInstance, ModuleStep,
    ResourceAddress, State, Target,
};
use oxisol_syntax::Diagnostic;

use self::statement::Statement;
pub use self::statement::{Name, Pattern};
use crate::graph::{NodeId, is_named};
use crate::resource::Subject;
use crate::schedule::Outcome;
use crate::walk::{Expansion, Walk};

/// An instance's address, in an order that keeps all that lies under a module together.
type Parts = Vec<(Name, InstanceKey)>;

pub(super) struct Moves {
    statements: Vec<Statement>,
    /// From each new address to the stored one.
    origins: HashMap<InstanceAddress, InstanceAddress>,
    /// From each stored address to the one that it got with no `moved` block.
    implied: HashMap<InstanceAddress, InstanceAddress>,
}

impl Moves {
    pub(crate) async fn apply(
        walk: &Walk<'_>,
        state: &mut State,
        targets: &[Target],
        excludes: &[Target],
    ) -> Outcome<Self> {
        let config = walk.engine.config;
        let statements = walk.reporter.accept(statement::ordered(config))?;
        let implied = implied::moves(config, state, &statements);
        let mut origins: HashMap<_, _> = implied.iter().map(|(from, to)| (to.clone(), from.clone())).collect();
        if !statements.is_empty() {
            let current = |address: &InstanceAddress| parts(implied.get(address).unwrap_or(address));
            let mut index: BTreeMap<_, _> =
                state.instances().map(|(address, ..)| (current(&address), address)).collect();
            statements.iter().for_each(|statement| follow(walk, statement, &mut index));
            let placed = index.into_iter().filter_map(|(parts, origin)| Some((address(parts)?, origin)));
            origins = placed.filter(|(address, origin)| address != origin).collect();
        }

        let left_out = origins.iter().flat_map(|(to, from)| [from, to]).filter(|it| !is_named(targets, excludes, it));
        let left_out: Vec<_> = left_out.map(|address| &address.resource).sorted().dedup().collect();
        if !left_out.is_empty() {
            let detail = "Some objects have moved, and a partial plan must cover both ends of every move.";
            let flags = left_out.iter().map(|address| format!("-target='{address}'")).join(" ");
            let hint =
                if targets.is_empty() { "plan once without -exclude".to_owned() } else { format!("add {flags}") };
            return walk.reporter.fail(Diagnostic::error("Moved objects are left out", detail).hint(hint));
        }

        let take = |(to, from): (&InstanceAddress, &InstanceAddress)| {
            let provider = state.resources.get(&from.resource)?.provider.clone();
            Some((
                from.clone(),
                InstanceUpdate { address: to.clone(), provider, instance: state.remove_instance(from)? },
            ))
        };
        for (from, mut update) in origins.iter().filter_map(take).collect::<Vec<_>>() {
            change_type(walk, &from, &mut update).await?;
            state.update(update);
        }
        follow_dependencies(state, &origins);
        if !origins.is_empty() {
            let destinations: HashMap<_, _> = origins.iter().map(|(to, from)| (from, to)).collect();
            state.follow_instance_dependencies(|address| destinations.get(address).copied().cloned());
        }
        Ok(Self { statements, origins, implied })
    }

    pub(crate) fn is_implied(&self, from: &InstanceAddress, to: &InstanceAddress) -> bool {
        self.implied.get(from) == Some(to)
    }

    pub(crate) fn origin(&self, address: &InstanceAddress) -> Option<&InstanceAddress> {
        if self.origins.is_empty() { None } else { self.origins.get(address) }
    }

    /// Reports each move away from an address that the configuration still has.
    pub(crate) fn check_sources_are_gone<'x>(
        &self,
        walk: &Walk<'_>,
        expansions: impl Fn(NodeId) -> Option<&'x [Expansion]>,
    ) {
        for Statement { from, block, .. } in &self.statements {
            if is_declared(walk, &expansions, ROOT, 0, from) {
                let detail = format!("{} is said to have moved to {}, but it is still declared.", block.from, block.to);
                let error = Diagnostic::error("Moved object still exists", detail).at(block.span);
                walk.reporter.report(error.hint("rename the block that declares it, or remove the moved block"));
            }
        }
    }
}

pub(super) fn is_declared<'x>(
    walk: &Walk<'_>,
    expansions: &impl Fn(NodeId) -> Option<&'x [Expansion]>,
    module: usize,
    module_instance: usize,
    pattern: &[(Name, Option<InstanceKey>)],
) -> bool {
    match pattern {
        [] => true,
        [(Name::Resource(name), key), ..] => walk.graph.symbols[module].blocks.get(name).is_some_and(|id| {
            key.as_ref()
                .is_none_or(|key| expansions(*id).is_some_and(|all| all[module_instance].position(key).is_some()))
        }),
        [(Name::Call(name), key), rest @ ..] => {
            walk.engine.config.modules[module].children.get(name).is_some_and(|&child| {
                let holds_rest = |module_instance| is_declared(walk, expansions, child, module_instance, rest);
                match key {
                    Some(key) => walk.modules.callee(child, module_instance, key).is_some_and(holds_rest),
                    None => rest.is_empty() || walk.modules.callees(child, module_instance).any(holds_rest),
                }
            })
        }
    }
}

/// What depended on a moved object also depends on its new address, or their deletes would lose their order.
fn follow_dependencies(state: &mut State, origins: &HashMap<InstanceAddress, InstanceAddress>) {
    let blocks = origins.iter().map(|(to, from)| (from.resource.block(), to.resource.block()));
    let destinations = blocks.filter(|(from, to)| from != to).unique().into_group_map();
    if destinations.is_empty() {
        return;
    }
    for (address, resource) in &mut state.resources {
        let own = address.block();
        for object in resource.instances.values_mut().flat_map(InstanceState::objects_mut) {
            let moved_to = object.dependencies.iter().filter_map(|block| destinations.get(block)).flatten();
            let added: Dependencies = moved_to.filter(|block| **block != own).cloned().collect();
            if !added.is_empty() {
                Arc::make_mut(object).dependencies = object.dependencies.union(&added);
            }
        }
    }
}

fn follow(walk: &Walk<'_>, statement: &Statement, index: &mut BTreeMap<Parts, InstanceAddress>) {
    let Statement { from, to, depth, block } = statement;
    // A resource moves whole or not at all; a module call, instance by instance.
    let is_whole_resource = matches!(from.last(), Some((Name::Resource(_), None)));
    let mut moves = Vec::new();
    let mut is_blocked = false;
    for source in matching(index, from) {
        let matched_key = &source[from.len() - 1].1;
        let renamed =
            to[*depth..].iter().map(|(name, key)| (name.clone(), key.as_ref().unwrap_or(matched_key).clone()));
        let mut destination: Parts = source[..*depth].iter().cloned().chain(renamed).collect();
        let mut place: Pattern = destination.iter().map(|(name, key)| (name.clone(), Some(key.clone()))).collect();
        if let Some((_, key)) = place.last_mut().filter(|_| is_whole_resource) {
            *key = None;
        }
        if matching(index, &place).next().is_some() {
            is_blocked = true;
        } else {
            destination.extend_from_slice(&source[from.len()..]);
            moves.push((source.clone(), destination));
        }
    }
    let moved: Vec<_> =
        moves.into_iter().filter_map(|(source, destination)| Some((destination, index.remove(&source)?))).collect();
    index.extend(moved);
    if is_blocked {
        let detail =
            format!("{} already holds an object, so {} stays where it is and will be destroyed.", block.to, block.from);
        let warning = Diagnostic::warning("A move was not carried out", detail).at(block.span);
        walk.reporter.report(
            warning.hint("to keep that object instead, first take the other out of the state with: oxisol state rm"),
        );
    }
}

fn matching<'i>(index: &'i BTreeMap<Parts, InstanceAddress>, pattern: &'i Pattern) -> impl Iterator<Item = &'i Parts> {
    let fits = |parts: &Parts, length: usize| {
        parts.len() >= length
            && parts.iter().zip(&pattern[..length]).all(|((name, key), (wanted, wanted_key))| {
                name == wanted && wanted_key.as_ref().is_none_or(|wanted| wanted == key)
            })
    };
    let leading = pattern.iter().position(|(_, key)| key.is_none()).map_or(pattern.len(), |position| position + 1);
    let first: Parts =
        pattern[..leading].iter().map(|(name, key)| (name.clone(), key.clone().unwrap_or_default())).collect();
    let near = index.range(first..).map(|(parts, _)| parts).take_while(move |parts| fits(parts, leading));
    near.filter(move |parts| fits(parts, pattern.len()))
}

pub(super) fn parts(address: &InstanceAddress) -> Parts {
    let calls = address.resource.module.0.iter().map(|step| (Name::Call(step.name.clone()), step.key.clone()));
    calls.chain([(Name::Resource(address.resource.name.clone()), address.key.clone())]).collect()
}

fn address(mut parts: Parts) -> Option<InstanceAddress> {
    let (Name::Resource(name), key) = parts.pop()? else { return None };
    let steps = parts.into_iter().filter_map(|(name, key)| match name {
        Name::Call(name) => Some(ModuleStep { name, key }),
        Name::Resource(_) => None,
    });
    Some(InstanceAddress { resource: ResourceAddress { module: ModuleInstance(steps.collect()), name }, key })
}

/// Has the destination's provider convert the objects of a move to another type or provider.
async fn change_type(walk: &Walk<'_>, from: &InstanceAddress, update: &mut InstanceUpdate) -> Outcome {
    let InstanceUpdate { address, provider: owner, instance } = update;
    let Some(block) = walk.graph.block_of(&address.resource).and_then(|id| walk.graph.block(id)) else {
        if from.type_name() == address.type_name() {
            return Ok(());
        }
        let detail = format!("{from} moves to {address}, which is of another type and is not declared.");
        return walk.reporter.fail(Diagnostic::error("Unsupported move", detail));
    };
    if from.type_name() == address.type_name() && owner.source == block.provider.source {
        return Ok(());
    }
    let subject = Subject::of_block(walk, block, address);
    let source = &block.provider.source;
    if !walk.reporter.accept(walk.engine.host.catalog.schema(source))?.capabilities().move_resource_state {
        return subject.fail(
            "Unsupported move",
            format!("The provider {} cannot take over a {}.", source.short(), from.type_name()),
        );
    }
    let provider = walk.reporter.accept(walk.engine.providers.any(source))?;
    for (deposed, stored) in instance.clone().objects() {
        let moved = subject.reply(provider.move_object(subject.ty, &owner.source, from.type_name(), stored).await)?;
        let live = subject.adopt(moved, &stored.attributes.sensitive_paths())?;
        if live.value.is_null() {
            return subject.provider_fault("an invalid object", ["The moved object is null.".to_owned()]);
        }
        instance.set_object(deposed, Some(Arc::new(live.stored_like(&block.schema, stored))));
    }
    *owner = block.provider.clone();
    Ok(())
}
