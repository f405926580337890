//! `moved` blocks as patterns over addresses, and the order in which they apply.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_config::{Config, Moved};
use oxisol_model::{InstanceKey, ModulePath, ResourceName, Target};
use oxisol_syntax::Diagnostic;
use oxisol_value::Str;
use petgraph::graph::{DiGraph, NodeIndex};

/// One part of an address, without its key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    Call(Str),
    Resource(ResourceName),
}

/// The leading parts of an address. A key of `None` matches any.
pub type Pattern = Vec<(Name, Option<InstanceKey>)>;

pub(super) struct Statement {
    pub from: Pattern,
    pub to: Pattern,
    /// How many parts of each pattern lead to the module that declares the block.
    pub depth: usize,
    pub block: Moved,
}

impl Statement {
    fn new(module: &ModulePath, block: &Moved) -> Self {
        let mut from = pattern(module, &block.from);
        let mut to = pattern(module, &block.to);
        // With a key at neither end, all instances move and keep their keys.
        if let Some((_, from_key @ Some(InstanceKey::None))) = from.last_mut()
            && let Some((_, to_key @ Some(InstanceKey::None))) = to.last_mut()
        {
            *from_key = None;
            *to_key = None;
        }
        Self { from, to, depth: module.0.len(), block: block.clone() }
    }

    /// Whether this only gives a module or a resource other keys, as `module.m` to `module.m["x"]` does.
    fn only_changes_keys(&self) -> bool {
        self.from.iter().map(|(name, _)| name).eq(self.to.iter().map(|(name, _)| name))
    }
}

/// An address that is written in `module`, for every instance of that module.
fn pattern(module: &ModulePath, target: &Target) -> Pattern {
    let mut pattern: Pattern = module.0.iter().map(|name| (Name::Call(name.clone()), None)).collect();
    for step in target.module().0.iter() {
        pattern.push((Name::Call(step.name.clone()), Some(step.key.clone())));
    }
    if let Some(instance) = target.clone().into_instance() {
        pattern.push((Name::Resource(instance.resource.name), Some(instance.key)));
    }
    pattern
}

/// Whether `inner` may be, or lie inside, something that `outer` matches.
fn overlaps(inner: &Pattern, outer: &Pattern) -> bool {
    inner.len() >= outer.len()
        && inner.iter().zip(outer).all(|((name, key), (other_name, other_key))| {
            name == other_name && (key.is_none() || other_key.is_none() || key == other_key)
        })
}

fn is_nested(inner: &Pattern, outer: &Pattern) -> bool {
    let is_narrower = || matches!((inner.last(), outer.last()), (Some((_, Some(_))), Some((_, None))));
    overlaps(inner, outer) && (inner.len() > outer.len() || is_narrower())
}

/// Whether `later` must wait for `earlier`.
fn follows(later: &Statement, earlier: &Statement) -> bool {
    // A chain runs from its start: a to b, then b to c.
    let is_chained = later.from.len() == earlier.to.len() && overlaps(&later.from, &earlier.to);
    // A module arrives before anything moves into it, out of it or inside it under its new address.
    let needs_arrival = is_nested(&later.from, &earlier.to) || is_nested(&later.to, &earlier.to);
    // A module leaves after everything has moved into it, out of it or inside it under its old address.
    let is_departure = is_nested(&earlier.from, &later.from) || is_nested(&earlier.to, &later.from);
    // A block that is written inside a module applies to all its instances. It so matches both ends of a change of the
    // module's key, and each of the two would wait for the other. The key changes first.
    let matches_both_ends = later.only_changes_keys() && earlier.depth > later.depth;

    is_chained || needs_arrival || (is_departure && !matches_both_ends)
}

/// Every `moved` block of the configuration, each after those that it must wait for.
pub(super) fn ordered(config: &Config) -> Result<Vec<Statement>, Diagnostic> {
    let blocks =
        config.modules.iter().flat_map(|node| node.module.moved.iter().map(|block| Statement::new(&node.path, block)));
    let statements: Vec<_> = blocks.unique_by(|it| (it.from.clone(), it.to.clone())).collect();
    check_unambiguous(config, &statements)?;

    let mut order = DiGraph::<(), ()>::new();
    for _ in &statements {
        order.add_node(());
    }
    for (one, other) in related_pairs(&statements) {
        for (earlier, later) in [(one, other), (other, one)] {
            if follows(&statements[later], &statements[earlier]) {
                order.add_edge(NodeIndex::new(earlier), NodeIndex::new(later), ());
            }
        }
    }
    let sorted = petgraph::algo::toposort(&order, None).map_err(|cycle| {
        let detail = "This block is part of a chain of moves that leads back to its start, so it has no final address.";
        Diagnostic::error("Cyclic dependency in move statements", detail)
            .at(statements[cycle.node_id().index()].block.span)
    })?;
    let mut statements: Vec<_> = statements.into_iter().map(Some).collect();
    Ok(sorted.into_iter().filter_map(|index| statements[index.index()].take()).collect())
}

/// The pairs of statements in which an end of one may be, or lie inside, an end of the other. Comparing all pairs
/// would make a thousand moves slow.
fn related_pairs(statements: &[Statement]) -> Vec<(usize, usize)> {
    let ends = || statements.iter().enumerate().flat_map(|(index, it)| [(index, &it.from), (index, &it.to)]);
    // The statements, by the names of an end and then by its last key.
    let mut by_end: HashMap<Vec<&Name>, BTreeMap<&Option<InstanceKey>, Vec<usize>>> = HashMap::default();
    for (index, end) in ends() {
        let names = end.iter().map(|(name, _)| name).collect();
        let key = end.last().map_or(&None, |(_, key)| key);
        by_end.entry(names).or_default().entry(key).or_default().push(index);
    }

    let mut pairs = Vec::new();
    for (one, end) in ends() {
        let names: Vec<_> = end.iter().map(|(name, _)| name).collect();
        for (depth, (_, key)) in end.iter().enumerate() {
            let Some(by_key) = by_end.get(&names[..=depth]) else {
                continue;
            };
            let around: Vec<&Vec<usize>> = match key {
                None => by_key.values().collect(),
                Some(_) => [by_key.get(key), by_key.get(&None)].into_iter().flatten().collect(),
            };
            pairs.extend(around.into_iter().flatten().filter(|other| **other != one).map(|other| (one, *other)));
        }
    }
    pairs
}

fn check_unambiguous(config: &Config, statements: &[Statement]) -> Result<(), Diagnostic> {
    let mut sources = HashMap::default();
    let mut destinations = HashMap::default();
    for statement in statements {
        let Moved { from, to, span } = &statement.block;
        let ambiguous = |detail: String| Diagnostic::error("Ambiguous move statements", detail).at(*span);
        if statement.from == statement.to {
            return Err(ambiguous(format!("It moves {from} to itself.")).titled("Redundant move statement"));
        }
        if let Some(other) = sources.insert(&statement.from, &statement.block) {
            let place = config.sources.location(other.span);
            let detail = format!("{from} also moves to {} at {place}, and an object has one destination.", other.to);
            return Err(ambiguous(detail).related(other.span, "the other moved block"));
        }
        if let Some(other) = destinations.insert(&statement.to, &statement.block) {
            let place = config.sources.location(other.span);
            let detail = format!("{} also moves to {to} at {place}, and an address holds one object.", other.from);
            return Err(ambiguous(detail).related(other.span, "the other moved block"));
        }
    }
    Ok(())
}
