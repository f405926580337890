//! Gives stored objects their new addresses before anything is planned.

mod addresses;
mod implied;
mod statement;

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_config::{Config, ROOT};
use oxisol_model::{Dependencies, InstanceAddress, InstanceKey, InstanceState, InstanceUpdate, Mode, State, Target};
use oxisol_syntax::Diagnostic;

use self::addresses::{Addresses, Occupied};
use self::statement::Statement;
pub use self::statement::{Name, Pattern};
use crate::graph::{NodeId, is_named};
use crate::resource::Subject;
use crate::schedule::Outcome;
use crate::walk::{Expansion, Walk};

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
        let mut implied = implied::moves(config, state, &statements);
        // A data source that a partial plan leaves out can wait: nothing is lost if its result keeps its old key.
        let is_covered = |address: &InstanceAddress| is_named(targets, excludes, address);
        implied.retain(|from, to| from.mode() == Mode::Managed || (is_covered(from) && is_covered(to)));

        let origins = origins(walk, state, &implied, &statements);
        walk.reporter.accept(check_covered(&origins, targets, excludes))?;
        move_objects(walk, state, &origins).await?;
        follow_dependencies(state, &origins);
        if !origins.is_empty() {
            let destinations: HashMap<_, _> = origins.iter().map(|(to, from)| (from, to)).collect();
            state.follow_instance_dependencies(|address| destinations.get(address).copied().cloned());
        }
        Ok(Self { statements, origins, implied })
    }

    pub(crate) fn moved_any(&self) -> bool {
        !self.origins.is_empty()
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

/// Each of `addresses`, with the one that a plan on `state` would move its object to.
pub fn destinations(
    config: &Config,
    state: &State,
    addresses: impl Iterator<Item = InstanceAddress>,
) -> Result<Vec<(InstanceAddress, InstanceAddress)>, Diagnostic> {
    let statements = statement::ordered(config)?;
    let mut addresses = after_implied(addresses, &implied::moves(config, state, &statements));
    for statement in &statements {
        // An object whose destination is taken stays where it is, and the result shows that.
        let _ = addresses.apply(statement);
    }
    Ok(addresses.into_pairs().map(|(destination, stored)| (stored, destination)).collect())
}

fn after_implied(
    stored: impl Iterator<Item = InstanceAddress>,
    implied: &HashMap<InstanceAddress, InstanceAddress>,
) -> Addresses {
    Addresses::new(stored.map(|stored| (implied.get(&stored).unwrap_or(&stored).clone(), stored)))
}

/// From each new address to the stored one, after the implied moves and then the `moved` blocks.
fn origins(
    walk: &Walk<'_>,
    state: &State,
    implied: &HashMap<InstanceAddress, InstanceAddress>,
    statements: &[Statement],
) -> HashMap<InstanceAddress, InstanceAddress> {
    if statements.is_empty() {
        return implied.iter().map(|(from, to)| (to.clone(), from.clone())).collect();
    }
    let mut addresses = after_implied(state.instances().map(|(stored, ..)| stored), implied);
    for statement in statements {
        if let Err(Occupied) = addresses.apply(statement) {
            let Statement { block, .. } = statement;
            let detail = format!(
                "{} already holds an object, so {} stays where it is and will be destroyed.",
                block.to, block.from
            );
            let warning = Diagnostic::warning("Unresolved resource instance address changes", detail)
                .at(block.span)
                .hint("to keep that object instead, first take the other out of the state with: oxisol state rm");
            walk.reporter.report(warning);
        }
    }
    addresses.into_pairs().filter(|(address, stored)| address != stored).collect()
}

/// Moves cannot be left out of a plan, so `-target` and `-exclude` must not hide them.
fn check_covered(
    origins: &HashMap<InstanceAddress, InstanceAddress>,
    targets: &[Target],
    excludes: &[Target],
) -> Result<(), Diagnostic> {
    let left_out = origins.iter().flat_map(|(to, from)| [from, to]).filter(|end| !is_named(targets, excludes, end));
    let left_out: Vec<_> = left_out.map(|address| &address.resource).sorted().dedup().collect();
    if left_out.is_empty() {
        return Ok(());
    }
    let detail = "Some objects have moved, and a partial plan must cover both ends of every move.";
    let flags = left_out.iter().map(|address| format!("-target='{address}'")).join(" ");
    let hint = if targets.is_empty() { "plan once without -exclude".to_owned() } else { format!("add {flags}") };
    Err(Diagnostic::error("Moved resource instances excluded by targeting", detail).hint(hint))
}

async fn move_objects(
    walk: &Walk<'_>,
    state: &mut State,
    origins: &HashMap<InstanceAddress, InstanceAddress>,
) -> Outcome {
    // All leave before any arrives, so that one instance's destination can be another's source.
    let mut leaving = Vec::new();
    for (to, from) in origins {
        if let Some(provider) = state.resources.get(&from.resource).map(|resource| resource.provider.clone())
            && let Some(instance) = state.remove_instance(from)
        {
            leaving.push((from, InstanceUpdate { address: to.clone(), provider, instance }));
        }
    }
    for (from, mut update) in leaving {
        if from.mode() == Mode::Managed {
            change_type(walk, from, &mut update).await?;
        }
        state.update(update);
    }
    Ok(())
}

/// Whether the configuration has something that `pattern` matches, in one instance of `module`.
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
            return subject.provider_fault("invalid object", ["The moved object is null.".to_owned()]);
        }
        instance.set_object(deposed, Some(Arc::new(live.stored_like(&block.schema, stored))));
    }
    *owner = block.provider.clone();
    Ok(())
}
