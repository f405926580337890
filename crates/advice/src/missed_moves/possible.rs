//! The destroys and creates of one type that are left once the sure moves are taken out. A rename that comes with an
//! edit looks like this, and so does one object that goes while another comes, so only the author can tell.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_engine::inspect::Graph;
use oxisol_model::{Action, InstanceAddress, ResourceChange};

use super::likeness::{Mask, hash, name_of};
use super::matching::{Pair, block_at, keys};

#[derive(Default)]
pub(super) struct PossibleMoves<'p> {
    /// In the order of their sources.
    pub pairs: Vec<Pair<'p>>,
    /// For each type in which nothing says which object could be which.
    pub unpaired: Vec<Leftovers<'p>>,
}

/// Of one type and provider configuration.
pub(super) struct Leftovers<'p> {
    pub destroyed: Vec<&'p ResourceChange>,
    pub created: Vec<&'p ResourceChange>,
}

impl<'p> PossibleMoves<'p> {
    /// `kinds` are the changes of each type, and `sure` the moves that were found among them.
    pub(super) fn among(graph: Graph<'_>, kinds: &[Vec<&'p ResourceChange>], sure: &[Pair<'p>]) -> Self {
        let settled = addresses_of(sure);
        let mut possible = Self::default();
        for changes in kinds {
            let with_action = |action| changes.iter().copied().filter(|change| change.action == action).collect();
            let mut left = Leftovers { destroyed: with_action(Action::Delete), created: with_action(Action::Create) };
            left.remove(&settled);
            if !left.may_hold_move() {
                continue;
            }
            let likeliest = left.likeliest_pairs(graph);
            left.remove(&addresses_of(&likeliest));
            possible.pairs.extend(likeliest.into_iter().filter(|pair| !is_other_element(&[pair.from, pair.to])));
            match (&left.destroyed[..], &left.created[..]) {
                _ if !left.may_hold_move() => {}
                (&[from], &[to]) => possible.pairs.push(Pair { from, to }),
                _ => possible.unpaired.push(left),
            }
        }
        possible.pairs.sort_by_key(|pair| &pair.from.address);
        possible
    }
}

fn addresses_of<'p>(pairs: &[Pair<'p>]) -> HashSet<&'p InstanceAddress> {
    pairs.iter().flat_map(|pair| [&pair.from.address, &pair.to.address]).collect()
}

/// Whether the changes are those of one loop that loses and gains elements, each with a name of its own. That is
/// everyday work, and no move.
fn is_other_element(changes: &[&ResourceChange]) -> bool {
    let names = changes.iter().map(|change| name_of(&change.before).or(name_of(&change.after)));
    let is_one_block = changes.iter().map(|change| change.address.resource.block()).all_equal();
    is_one_block && names.clone().all(|name| name.is_some()) && names.clone().all_unique()
}

impl<'p> Leftovers<'p> {
    fn remove(&mut self, addresses: &HashSet<&InstanceAddress>) {
        self.destroyed.retain(|change| !addresses.contains(&change.address));
        self.created.retain(|change| !addresses.contains(&change.address));
    }

    fn may_hold_move(&self) -> bool {
        let all = [&self.destroyed[..], &self.created].concat();
        !self.destroyed.is_empty() && !self.created.is_empty() && !is_other_element(&all)
    }

    /// Pairs the objects that share the most traits which no other object has.
    fn likeliest_pairs(&self, graph: Graph<'_>) -> Vec<Pair<'p>> {
        let destroyed = sole_holders(self.destroyed.iter().map(|change| traits(change, Mask::NOTHING)));
        let created = sole_holders(self.created.iter().map(|change| match block_at(graph, &change.address) {
            Some(block) => traits(change, Mask::of(block, &change.after)),
            None => Vec::new(),
        }));
        let votes = destroyed.iter().filter_map(|(shared, from)| Some((*from, *created.get(shared)?))).counts();

        let mut sources = HashSet::default();
        let mut destinations = HashSet::default();
        let mut pairs = Vec::new();
        for ((from, to), _) in votes.into_iter().sorted_by_key(|&(positions, count)| (Reverse(count), positions)) {
            if !sources.contains(&from) && !destinations.contains(&to) {
                sources.insert(from);
                destinations.insert(to);
                pairs.push(Pair { from: self.destroyed[from], to: self.created[to] });
            }
        }
        pairs
    }
}

/// A digest of each argument of the object that is destroyed or created, and of the parts of its address.
fn traits(change: &ResourceChange, mask: Mask) -> Vec<u64> {
    let object = if change.action == Action::Delete { &change.before } else { &change.after };
    let mut traits: Vec<u64> = mask.digests(object).into_iter().map(hash).collect();
    traits.push(hash(&change.address.resource.name));
    let keys = keys(&change.address);
    if !keys.is_empty() {
        traits.push(hash(keys));
    }
    traits
}

/// For each trait that only one object has, the position of that object.
fn sole_holders(traits_of_each: impl Iterator<Item = Vec<u64>>) -> HashMap<u64, usize> {
    let mut holders: HashMap<u64, Option<usize>> = HashMap::default();
    for (position, traits) in traits_of_each.enumerate() {
        for held in traits {
            holders.entry(held).and_modify(|holder| *holder = None).or_insert(Some(position));
        }
    }
    holders.into_iter().filter_map(|(held, holder)| Some((held, holder?))).collect()
}

/// The names of the arguments that are known to differ between the two objects, in no order and perhaps twice.
pub(super) fn differences<'p>(graph: Graph<'_>, pair: &Pair<'p>) -> Vec<&'p str> {
    let Some(block) = block_at(graph, &pair.to.address) else { return Vec::new() };
    let mask = Mask::with_defaults(block, &pair.to.after);
    let old: HashSet<_> = mask.digests(&pair.from.before).into_iter().collect();
    let new: HashSet<_> = mask.digests(&pair.to.after).into_iter().collect();
    old.symmetric_difference(&new).map(|&(name, _)| name.as_str()).collect()
}
