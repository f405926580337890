//! Warns of a plan that destroys an object and makes the same again at another address. It only reads the plan.

mod blocks;
mod likeness;
mod matching;
mod shifts;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_config::fix::Fix;
use oxisol_model::{Plan, ResourceChange};
use oxisol_syntax::{Code, Diagnostic};

use self::blocks::{Move, exact, occupancy, written};
use self::matching::Pair;
use super::Planner;
use super::moves::{Name, Pattern};

const MOST_LISTED: usize = 5;

struct Advisor<'p> {
    planner: &'p Planner<'p>,
    plan: &'p Plan,
    /// The [`occupancy`] of the state.
    stored: HashMap<Pattern, usize>,
    /// Those of managed instances, in an order that keeps a module's together.
    changes: OnceCell<BTreeMap<Pattern, &'p ResourceChange>>,
}

impl Planner<'_> {
    pub(super) fn warn_of_missed_moves(&self, plan: &Plan) {
        let pairs = matching::pairs(self.walk.graph, plan);
        if pairs.is_empty() {
            return;
        }
        let stored = occupancy(self.stored.instances().map(|(address, ..)| address));
        let advisor = Advisor { planner: self, plan, stored, changes: OnceCell::new() };
        // The moves into one block are one story, and need one fix.
        let shifted: HashSet<_> = pairs.iter().filter(|pair| !pair.is_movable()).map(destination).collect();
        let (mut stuck, free): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|it| shifted.contains(&destination(it)));
        stuck.extend(advisor.warn_of_moves(&free));
        advisor.warn_of_shifts(stuck);
    }
}

/// The outermost resource or module call in which the two addresses differ.
fn destination(pair: &Pair<'_>) -> Vec<Name> {
    pair.levels().pop().into_iter().flat_map(|(_, to)| to).map(|(name, _)| name).collect()
}

impl Advisor<'_> {
    /// Gives back the pairs that no `moved` block can serve.
    fn warn_of_moves<'a>(&self, pairs: &[Pair<'a>]) -> Vec<Pair<'a>> {
        let (mut moved, mut stuck, mut blocks) = (Vec::new(), Vec::new(), Vec::new());
        for (pair, block) in pairs.iter().zip(self.moved_blocks(pairs)) {
            if block.is_some() { &mut moved } else { &mut stuck }.push(*pair);
            blocks.extend(block);
        }
        if !moved.is_empty() {
            blocks.extend(self.implied_beside(&moved));
            let fix = Fix::new("if only the addresses were meant to change, say so, and the objects stay.");
            self.warn(&moved, fix.adding_to_root(written(blocks)).to_string());
        }
        stuck
    }

    fn warn_of_shifts(&self, pairs: Vec<Pair<'_>>) {
        let mut stories: BTreeMap<_, Vec<_>> = BTreeMap::new();
        pairs.into_iter().for_each(|pair| stories.entry(destination(&pair)).or_default().push(pair));
        let (mut others, mut their_moves) = (Vec::new(), Vec::new());
        // Arguments that only change places destroy nothing.
        for pairs in stories.into_values().filter(|pairs| pairs.iter().any(|pair| pair.from.action.deletes())) {
            let moves = self.widest_moves(&pairs);
            match self.rekeyed(&moves) {
                Some(fix) => self.warn(&pairs, fix.to_string()),
                None => {
                    others.extend(pairs);
                    their_moves.extend(moves);
                }
            }
        }
        if !others.is_empty() {
            self.warn(&others, self.state_moves(&their_moves));
        }
    }

    /// Adding `count` moves an object to index 0 by itself, but no longer once a `moved` block names its resource.
    fn implied_beside(&self, pairs: &[Pair<'_>]) -> Vec<Move> {
        let named: HashSet<_> =
            pairs.iter().flat_map(|it| [it.from, it.to]).map(|it| it.address.resource.block()).collect();
        let implied = self.plan.changes.iter().filter_map(|change| {
            let from =
                change.moved_from.as_deref().filter(|from| self.planner.moves.is_implied(from, &change.address))?;
            named.contains(&from.resource.block()).then(|| (exact(from), exact(&change.address)))
        });
        implied.collect()
    }

    fn warn(&self, pairs: &[Pair<'_>], hint: String) {
        let (graph, count) = (self.planner.walk.graph, pairs.len());
        let listed =
            pairs.iter().take(MOST_LISTED).map(|pair| format!("  {} as {}", pair.from.address, pair.to.address));
        let more = (count > MOST_LISTED).then(|| format!("  and {} more", count - MOST_LISTED));
        let objects = if count == 1 { "an object".to_owned() } else { format!("{count} objects") };
        let verb = if pairs.iter().all(|it| it.from.action.deletes()) { "destroys" } else { "destroys or overwrites" };
        let detail = format!(
            "This plan {verb} {objects}, only to make the same at another address:\n{}",
            listed.chain(more).join("\n")
        );
        let block = pairs.first().and_then(|pair| graph.block(graph.block_of(&pair.to.address.resource)?));
        let warning = Diagnostic::warning("The same object is destroyed and created", detail).code(Code::MissedMove);
        self.planner.walk.report(warning.at(block.map(|it| it.config.span)).hint(hint));
    }
}
