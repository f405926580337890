//! Warns of a plan that destroys an object and creates the same again at another address.
//!
//! [`matching`] pairs the objects. Where the old address is no longer declared and the new one is free, [`blocks`]
//! writes `moved` blocks, and [`placement`] finds their module. The other pairs are called shifts, and [`shifts`] has
//! their fixes. What is left unpaired may still hold [`possible`] moves, which get a warning of their own.

mod blocks;
mod likeness;
mod matching;
mod placement;
mod possible;
mod shifts;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_engine::inspect::{FinishedPlan, Graph, Name, Pattern, exact_pattern};
use oxisol_model::ResourceChange;
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Fix};

use self::blocks::{Move, occupancy, text};
pub(crate) use self::likeness::name_of;
use self::matching::Pair;
use self::possible::{Leftovers, PossibleMoves};
use crate::suggestion::{attach, first_of};

const MOST_LISTED: usize = 5;
/// Each possible move needs a decision, so more of those are listed.
const MOST_POSSIBLE_LISTED: usize = 25;

pub(crate) fn warnings(finished: &FinishedPlan<'_>) -> Diagnostics {
    let graph = finished.evaluation().graph();
    let kinds = matching::comparable_changes(finished.plan);
    let pairs = matching::pairs(finished.evaluation(), &kinds);
    let possible = PossibleMoves::among(graph, &kinds, &pairs);
    let has_possible_moves = !possible.pairs.is_empty() || !possible.unpaired.is_empty();
    if pairs.is_empty() && !has_possible_moves {
        return Diagnostics::new();
    }
    let stored = occupancy(finished.stored.instances().map(|(address, ..)| address));
    let review = Review { finished, graph, stored, changes: OnceCell::new() };

    // The moves into one block need one fix, so a single shift takes all the others of its block along.
    let shifted_blocks: HashSet<_> = pairs.iter().filter(|pair| !pair.is_movable()).map(destination).collect();
    let is_in_shifted_block = |pair: &Pair<'_>| shifted_blocks.contains(&destination(pair));
    let (mut shifts, free): (Vec<_>, Vec<_>) = pairs.into_iter().partition(is_in_shifted_block);
    let mut moved = Vec::new();
    let mut moved_blocks = Vec::new();
    for (pair, block) in free.iter().zip(review.moved_blocks(&free)) {
        match block {
            Some(block) => {
                moved.push(*pair);
                moved_blocks.push(block);
            }
            None => shifts.push(*pair),
        }
    }

    let mut warnings = Diagnostics::new();
    if !moved.is_empty() {
        warnings.push(review.warning_of_moves(&moved, moved_blocks));
    }
    warnings.extend(review.warnings_of_shifts(shifts));
    if has_possible_moves {
        warnings.push(review.warning_of_possible_moves(&possible));
    }
    warnings
}

/// The outermost resource or module call in which the two addresses differ.
fn destination(pair: &Pair<'_>) -> Vec<Name> {
    let (_, to) = pair.levels().pop().unwrap_or_default();
    to.into_iter().map(|(name, _)| name).collect()
}

struct Review<'p> {
    finished: &'p FinishedPlan<'p>,
    graph: Graph<'p>,
    /// The [`occupancy`] of the state.
    stored: HashMap<Pattern, usize>,
    /// The changes of managed instances, in an order that keeps a module's together.
    changes: OnceCell<BTreeMap<Pattern, &'p ResourceChange>>,
}

impl Review<'_> {
    fn warning_of_moves(&self, pairs: &[Pair<'_>], mut moves: Vec<Move>) -> Diagnostic {
        moves.extend(self.implied_beside(pairs));
        let title = "if only the addresses were meant to change, say so, and the objects stay.".to_owned();
        self.warning(pairs, &Fix::new(title, self.adding(moves)))
    }

    /// One for each block that can be given `for_each`, and one with `state mv` commands for all the rest.
    fn warnings_of_shifts(&self, shifts: Vec<Pair<'_>>) -> Vec<Diagnostic> {
        let mut by_block: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pair in shifts {
            by_block.entry(destination(&pair)).or_default().push(pair);
        }
        let mut warnings = Vec::new();
        let mut other_pairs = Vec::new();
        let mut other_moves = Vec::new();
        // Arguments that only change places destroy nothing.
        for pairs in by_block.into_values().filter(|pairs| pairs.iter().any(|pair| pair.from.action.deletes())) {
            let moves = self.widest_moves(&pairs);
            if let Some(fix) = self.rekeyed(&moves) {
                warnings.push(self.warning(&pairs, &fix));
            } else {
                other_pairs.extend(pairs);
                other_moves.extend(moves);
            }
        }
        if !other_pairs.is_empty() {
            let commands = Fix::new(self.state_moves(&other_moves), Vec::new());
            warnings.push(self.warning(&other_pairs, &commands));
        }
        warnings
    }

    /// Adding `count` moves an object to index 0 by itself, but no longer once a `moved` block names its resource.
    fn implied_beside(&self, pairs: &[Pair<'_>]) -> Vec<Move> {
        let named: HashSet<_> =
            pairs.iter().flat_map(|pair| [pair.from, pair.to]).map(|change| change.address.resource.block()).collect();
        let mut implied = Vec::new();
        for change in &self.finished.plan.changes {
            if let Some(from) = &change.moved_from
                && self.finished.is_implied_move(from, &change.address)
                && named.contains(&from.resource.block())
            {
                implied.push((exact_pattern(from), exact_pattern(&change.address)));
            }
        }
        implied
    }

    fn warning(&self, pairs: &[Pair<'_>], fix: &Fix) -> Diagnostic {
        let count = pairs.len();
        let objects = if count == 1 { "an object".to_owned() } else { format!("{count} objects") };
        let verb =
            if pairs.iter().all(|pair| pair.from.action.deletes()) { "destroys" } else { "destroys or overwrites" };
        let lines = pairs.iter().map(|pair| format!("{} as {}", pair.from.address, pair.to.address));
        let list = first_of(lines, MOST_LISTED, "\n  ");
        let detail = format!("This plan {verb} {objects}, only to make the same at another address:\n  {list}");
        let warning = Diagnostic::warning("The same object is destroyed and created", detail).code(Code::MissedMove);
        self.completed(warning, pairs.first().map(|pair| pair.to), fix)
    }

    fn warning_of_possible_moves(&self, PossibleMoves { pairs, unpaired }: &PossibleMoves<'_>) -> Diagnostic {
        let blocks = self.moved_blocks(pairs);
        let ends =
            pairs.iter().zip(&blocks).map(|(pair, block)| (block.clone().unwrap_or_else(|| pair.exact()), *pair));
        // The instances that one block would move are one decision.
        let by_ends = ends.into_group_map().into_iter().sorted_by(|(one, _), (other, _)| one.cmp(other));
        let mut lines = by_ends.map(|(ends, pairs)| self.possible_move(&ends, &pairs)).collect_vec();
        let addresses = |changes: &[&ResourceChange]| first_of(changes.iter().map(|it| &it.address), MOST_LISTED, ", ");
        for Leftovers { destroyed, created } in unpaired {
            lines.push(format!("any of {}, and any of {}", addresses(destroyed), addresses(created)));
        }
        let list = first_of(lines.into_iter(), MOST_POSSIBLE_LISTED, "\n  ");
        let detail = format!("This plan destroys one object and creates another of the same type:\n  {list}");

        let mut moves: Vec<Move> = blocks.into_iter().flatten().collect();
        moves.extend(self.implied_beside(pairs));
        let title = "if the new address is meant for the old object, add a moved block and plan again. Otherwise \
                     there is nothing to do.";
        let created = pairs.first().map(|pair| pair.to).or_else(|| unpaired.first()?.created.first().copied());
        let warning = Diagnostic::warning("Possible move", detail).code(Code::PossibleMove);
        self.completed(warning, created, &Fix::guess(title, self.adding(moves)))
    }

    /// One line for the `pairs` that would move between two ends.
    fn possible_move(&self, (from, to): &Move, pairs: &[Pair<'_>]) -> String {
        let mut line = format!("{} and {}", text(from), text(to));
        if pairs.len() > 1 {
            line += &format!(" ({} objects)", pairs.len());
        }
        let differences: BTreeSet<_> = pairs.iter().flat_map(|pair| possible::differences(self.graph, pair)).collect();
        if !differences.is_empty() {
            line += &format!(", which differ in {}", first_of(differences.into_iter(), MOST_LISTED, ", "));
        }
        line
    }

    /// Gives a warning its fix, and the place of the block that declares `created`.
    fn completed(&self, warning: Diagnostic, created: Option<&ResourceChange>, fix: &Fix) -> Diagnostic {
        let block = created.and_then(|change| matching::block_at(self.graph, &change.address));
        let mut warning = warning.at(block.map(|block| block.config.span));
        attach(fix, &mut warning, &self.graph.config().sources, Some(self.finished.evaluation()));
        warning
    }
}
