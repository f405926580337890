//! The module that each `moved` block goes in.
//!
//! A rename inside one of the project's own modules is recorded in that module. One block then serves all its
//! instances, and every other configuration that calls it. A move with a key stays in the root module, since another
//! caller may give that key to another object.

use std::collections::BTreeMap;

use itertools::Itertools;
use oxisol_config::{Config, ModuleId, ROOT};
use oxisol_engine::inspect::{Name, Pattern};
use oxisol_model::InstanceKey;
use oxisol_syntax::Edit;

use super::Review;
use super::blocks::{Move, written};
use crate::suggestion::addition_to_module;

impl Review<'_> {
    /// The edits that add a `moved` block for each move, whose ends are given from the root module.
    pub(super) fn adding(&self, moves: Vec<Move>) -> Vec<Edit> {
        let config = self.graph.config();
        let inner: Vec<(ModuleId, Move)> = moves.iter().map(|whole| in_innermost_module(config, whole)).collect();
        // Calls of one folder share its files, so they must agree on what became of a name.
        let source = |(module, (from, _)): &(ModuleId, Move)| (&config.modules[*module].directory, names(from));
        let by_source = inner.iter().into_group_map_by(|placed| source(placed));
        let mut renames = BTreeMap::new();
        for (source, alike) in &by_source {
            let is_rename = alike.iter().all(|(_, (from, to))| !has_key(from) && !has_key(to));
            if is_rename && alike.iter().map(|(_, relative)| relative).all_equal() {
                renames.insert(source, alike[0].0);
            }
        }

        let mut by_folder: BTreeMap<_, (ModuleId, Vec<Move>)> = BTreeMap::new();
        for (whole, placed) in moves.into_iter().zip(&inner) {
            let (module, ends) = match renames.get(&source(placed)) {
                Some(module) => (*module, placed.1.clone()),
                None => (ROOT, whole),
            };
            by_folder.entry(&config.modules[module].directory).or_insert((module, Vec::new())).1.push(ends);
        }
        by_folder.into_values().map(|(module, moves)| self.adding_to(module, moves)).collect()
    }

    /// The edit that adds a `moved` block for each move, whose ends are given from `module`.
    pub(super) fn adding_to(&self, module: ModuleId, moves: Vec<Move>) -> Edit {
        addition_to_module(&written(moves), self.graph.config(), module, "moved.tf")
    }
}

/// The innermost of the project's own modules that has both ends in one instance, and the ends as it would write them.
fn in_innermost_module(config: &Config, (from, to): &Move) -> (ModuleId, Move) {
    let mut module = ROOT;
    let mut depth = 0;
    while depth + 1 < from.len().min(to.len())
        && from[depth] == to[depth]
        && let (Name::Call(call), _) = &from[depth]
        && let Some(&child) = config.modules[module].children.get(call)
        && config.is_own(child)
    {
        module = child;
        depth += 1;
    }
    (module, (from[depth..].to_vec(), to[depth..].to_vec()))
}

fn names(pattern: &Pattern) -> Vec<Name> {
    pattern.iter().map(|(name, _)| name.clone()).collect()
}

fn has_key(pattern: &Pattern) -> bool {
    pattern.iter().any(|(_, key)| key.as_ref().is_some_and(|key| *key != InstanceKey::None))
}
