//! Warns of a plan that destroys an object and creates the same again at another address.
//!
//! [`matching`] pairs the objects. Where the old address is no longer declared and the new one is free, [`blocks`]
//! writes `moved` blocks. The other pairs are called shifts, and [`shifts`] has their fixes.

mod blocks;
mod likeness;
mod matching;
mod shifts;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use oxisol_config::ROOT;
use oxisol_engine::inspect::{FinishedPlan, Graph, Name, Pattern, exact_pattern};
use oxisol_model::ResourceChange;
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Edit, Fix};

use self::blocks::{Move, occupancy, written};
use self::matching::Pair;
use crate::fixes::files_of;
use crate::suggestion::{addition, attach};

const MOST_LISTED: usize = 5;

pub(crate) fn warnings(finished: &FinishedPlan<'_>) -> Diagnostics {
    let graph = finished.evaluation().graph();
    let pairs = matching::pairs(graph, finished.plan);
    if pairs.is_empty() {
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
        self.warning(pairs, &Fix::new(title, vec![self.adding_to_root(moves)]))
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

    /// The edit that adds a `moved` block for each move.
    fn adding_to_root(&self, moves: Vec<Move>) -> Edit {
        let config = self.graph.config();
        let files = files_of(config, ROOT);
        let usual =
            files.iter().find(|file| file.name == "moved.tf").or(files.iter().find(|file| file.name == "main.tf"));
        addition(&written(moves), &files, usual.map(|file| file.id).unwrap_or_default(), &config.sources)
    }

    fn warning(&self, pairs: &[Pair<'_>], fix: &Fix) -> Diagnostic {
        let count = pairs.len();
        let objects = if count == 1 { "an object".to_owned() } else { format!("{count} objects") };
        let verb =
            if pairs.iter().all(|pair| pair.from.action.deletes()) { "destroys" } else { "destroys or overwrites" };
        let mut detail = format!("This plan {verb} {objects}, only to make the same at another address:");
        for pair in pairs.iter().take(MOST_LISTED) {
            detail += &format!("\n  {} as {}", pair.from.address, pair.to.address);
        }
        if count > MOST_LISTED {
            detail += &format!("\n  and {} more", count - MOST_LISTED);
        }

        let block = pairs.first().and_then(|pair| matching::block_at(self.graph, &pair.to.address));
        let mut warning = Diagnostic::warning("The same object is destroyed and created", detail)
            .code(Code::MissedMove)
            .at(block.map(|block| block.config.span));
        attach(fix, &mut warning, &self.graph.config().sources, Some(self.finished.evaluation()));
        warning
    }
}
