//! The fewest `moved` blocks for a list of moves: one for a whole resource or module where all of it goes along.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_engine::inspect::{Name, Pattern, exact_pattern};
use oxisol_model::{InstanceAddress, InstanceKey, Mode};

use super::Review;
use super::matching::Pair;

/// From where, and to where.
pub(super) type Move = (Pattern, Pattern);

/// The pattern with another key on its last part. `None` stands for all instances.
pub(super) fn with_key(pattern: &[(Name, Option<InstanceKey>)], key: Option<InstanceKey>) -> Pattern {
    let mut pattern = pattern.to_vec();
    if let Some((_, last)) = pattern.last_mut() {
        *last = key;
    }
    pattern
}

impl Pair<'_> {
    pub(super) fn exact(&self) -> Move {
        (exact_pattern(&self.from.address), exact_pattern(&self.to.address))
    }

    /// The move of the instance itself, and then of each module around it whose move would take it along.
    pub(super) fn levels(&self) -> Vec<Move> {
        let (from, to) = self.exact();
        let shared = from.iter().rev().zip(to.iter().rev()).take_while(|(one, other)| one == other).count();
        let cut = |count: usize| (from[..from.len() - count].to_vec(), to[..to.len() - count].to_vec());
        (0..=shared.min(from.len().min(to.len()) - 1)).map(cut).collect()
    }

    /// The ends of each block that would make the move, the widest first.
    fn ways(&self) -> Vec<Move> {
        let mut ways = Vec::new();
        for (from, to) in self.levels().into_iter().rev() {
            let keys = [&from, &to].map(|end| end.last().and_then(|(_, key)| key.clone()).unwrap_or_default());
            if keys[0] == keys[1] {
                ways.push((with_key(&from, None), with_key(&to, None)));
            }
            // With a key at neither end, a block always means all instances.
            if keys != [InstanceKey::None, InstanceKey::None] {
                ways.push((from, to));
            }
        }
        ways
    }
}

pub(super) fn text(pattern: &Pattern) -> String {
    let part = |(name, key): &(Name, Option<InstanceKey>)| {
        let key = key.clone().unwrap_or_default();
        match name {
            Name::Call(name) => format!("module.{name}{key}"),
            Name::Resource(name) => format!("{name}{key}"),
        }
    };
    pattern.iter().map(part).join(".")
}

pub(super) fn written(moves: impl IntoIterator<Item = Move>) -> String {
    let block = |(from, to): Move| format!("moved {{\n  from = {}\n  to   = {}\n}}", text(&from), text(&to));
    moves.into_iter().unique().map(block).join("\n\n")
}

/// For each address and each module or resource that holds anything, the number of managed instances there.
pub(super) fn occupancy(addresses: impl Iterator<Item = InstanceAddress>) -> HashMap<Pattern, usize> {
    let mut counts: HashMap<Pattern, usize> = HashMap::default();
    for address in addresses {
        let whole = exact_pattern(&address);
        for end in 1..=whole.len() {
            for pattern in [whole[..end].to_vec(), with_key(&whole[..end], None)] {
                *counts.entry(pattern).or_default() += usize::from(address.mode() == Mode::Managed);
            }
        }
    }
    counts
}

impl Review<'_> {
    /// For each pair, the widest block that moves it. `None` where Terraform allows no such block.
    pub(super) fn moved_blocks(&self, pairs: &[Pair<'_>]) -> Vec<Option<Move>> {
        let all_ways: Vec<Vec<Move>> = pairs.iter().map(Pair::ways).collect();
        let pairs_served = all_ways.iter().flatten().counts();
        // Many pairs share a way, and it is judged once. Once allowed, it takes its destination from all others.
        let mut verdicts: HashMap<&Move, bool> = HashMap::default();
        let mut taken: HashSet<&Pattern> = HashSet::default();
        let mut blocks = Vec::new();
        for ways in &all_ways {
            let mut chosen = None;
            for way in ways {
                let (from, to) = way;
                let is_allowed = *verdicts.entry(way).or_insert_with(|| {
                    let moves_nothing_else = self.stored.get(from) == pairs_served.get(way);
                    let is_free = !self.stored.contains_key(to) && !taken.contains(to);
                    moves_nothing_else && is_free && !self.finished.is_declared(from)
                });
                if is_allowed {
                    taken.insert(to);
                    chosen = Some(way.clone());
                    break;
                }
            }
            blocks.push(chosen);
        }
        blocks
    }
}
