//! Objects that belong at an address which is taken, or sit at one that is still declared, as when an element leaves
//! the list behind a `count`. A `moved` block can only take them to new keys.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_config::{ModuleId, ROOT, Repetition};
use oxisol_engine::inspect::{Name, Pattern, exact_pattern};
use oxisol_model::{InstanceKey, Mode, ResourceChange};
use oxisol_syntax::{Fix, Span};

use super::Review;
use super::blocks::{Move, text, with_key};
use super::likeness::Mask;
use super::matching::{Pair, block_at};
use crate::fixes::key_by_element;

impl<'p> Review<'p> {
    /// The moves of whole module instances, if all that is in them belongs at their destinations. Else those of `pairs`.
    pub(super) fn widest_moves(&self, pairs: &[Pair<'_>]) -> Vec<Move> {
        let widest: Vec<Move> = pairs.iter().filter_map(|pair| pair.levels().pop()).unique().collect();
        let is_one_to_one =
            widest.iter().map(|(from, _)| from).all_unique() && widest.iter().map(|(_, to)| to).all_unique();
        if is_one_to_one && widest.iter().all(|(from, to)| self.belongs_whole(from, to)) {
            widest
        } else {
            pairs.iter().map(Pair::exact).collect()
        }
    }

    /// Whether each object stored under `from` is what the configuration asks for at the same place under `to`.
    fn belongs_whole(&self, from: &Pattern, to: &Pattern) -> bool {
        let changes = self.changes_by_pattern();
        let inside = changes.range(from.clone()..).take_while(|(address, _)| address.starts_with(from));
        inside.filter(|(_, old)| !old.before.is_null()).all(|(address, old)| {
            let Some(new) = changes.get(&[to, &address[from.len()..]].concat()) else { return false };
            let Some(block) = block_at(self.graph, &new.address) else { return false };
            let mask = Mask::with_defaults(block, &new.after);
            mask.digest(&old.before) == mask.digest(&new.after)
        })
    }

    fn changes_by_pattern(&self) -> &BTreeMap<Pattern, &'p ResourceChange> {
        self.changes.get_or_init(|| {
            let changes = self.finished.plan.changes.iter();
            let current = changes.filter(|change| change.deposed.is_none() && change.address.mode() == Mode::Managed);
            current.map(|change| (exact_pattern(&change.address), change)).collect()
        })
    }

    /// If `shifts` are among the indexes of one block: gives it `for_each`, and moves each instance to its element's key.
    pub(super) fn rekeyed(&self, shifts: &[Move]) -> Option<Fix> {
        if shifts.iter().any(|(from, to)| with_key(from, None) != with_key(to, None)) {
            return None;
        }
        let mut paths = shifts.iter().map(|(from, _)| from.iter().map(|(name, _)| name).collect_vec());
        let path = paths.all_equal_value().ok()?;
        let (module, count) = self.count_of(&path)?;
        let name = *path.last()?;
        let keyed = key_by_element(self.finished.evaluation(), module, count)?;

        let sources: HashMap<_, _> = shifts.iter().map(|(from, to)| (to, from)).collect();
        let leaving: HashSet<_> = sources.values().copied().collect();
        let mut moves = Vec::new();
        for (instance, keys) in keyed.keys {
            let calls = instance.0.iter().map(|step| (Name::Call(step.name.clone()), Some(step.key.clone())));
            let block: Pattern = calls.chain([(name.clone(), None)]).collect();
            for (index, key) in (0..).zip(keys) {
                let by_index = with_key(&block, Some(InstanceKey::Index(index)));
                let by_key = with_key(&block, Some(InstanceKey::Name(key.into())));
                if let Some(&source) = sources.get(&by_index) {
                    moves.push((source.clone(), by_key));
                } else if self.stored.contains_key(&by_index) && !leaving.contains(&by_index) {
                    // The object has not shifted, but its key changes all the same.
                    moves.push((by_index, by_key));
                }
            }
        }
        let title = "with count, an object's address is its position in the list. To keep the objects, now and \
                     whenever the list changes, key them by their elements.";
        let mut edits = keyed.edits;
        edits.push(self.adding_to(ROOT, moves));
        Some(Fix::new(title, edits))
    }

    /// The module that declares the block at `path`, and where the block's `count` is written.
    fn count_of(&self, path: &[&Name]) -> Option<(ModuleId, Span)> {
        let config = self.graph.config();
        let (name, calls) = path.split_last()?;
        let calls = calls.iter().filter_map(|name| match name {
            Name::Call(call) => Some(call),
            Name::Resource(_) => None,
        });
        let module = config.descend(ROOT, calls)?;
        let declared = &config.modules[module].module;
        let repetition = match name {
            Name::Call(call) => &declared.calls.get(call)?.repetition,
            Name::Resource(resource) => &declared.resources.get(resource)?.repetition,
        };
        match repetition {
            Repetition::Count(count) => Some((module, count.span)),
            _ => None,
        }
    }

    /// The advice to make the moves with commands, in an order in which each destination is free.
    pub(super) fn state_moves(&self, shifts: &[Move]) -> String {
        let mut sources: HashMap<_, _> = shifts.iter().map(|(from, to)| (to, from)).collect();
        let leaving: HashSet<_> = sources.values().copied().collect();
        let is_unused = |spare: &Pattern| !self.stored.contains_key(spare) && !self.finished.is_declared(spare);
        let mut commands = Vec::new();
        let mut spare_numbers = 0..;
        let mut set_aside = HashMap::default();
        // Chains come first, each from the end that nothing leaves. What is left then are circles.
        for mut destination in shifts.iter().map(|(_, to)| to).sorted_by_key(|to| leaving.contains(to)) {
            // What is in the way goes to a spare address first.
            if sources.contains_key(destination)
                && self.stored.contains_key(destination)
                && let Some(spare) = spare_numbers.by_ref().map(|number| spare(destination, number)).find(is_unused)
            {
                commands.push(command(destination, &spare));
                set_aside.insert(destination, spare);
            }
            // Each move frees the destination of the next.
            while let Some(source) = sources.remove(destination) {
                commands.push(command(set_aside.get(source).unwrap_or(source), destination));
                destination = source;
            }
        }
        format!(
            "a moved block cannot take an object from an address that is still declared, nor to one that is taken. \
             To keep the objects, move them in the state, and plan again:\n\n{}",
            commands.join("\n")
        )
    }
}

fn command(from: &Pattern, to: &Pattern) -> String {
    let quoted = |end: &Pattern| format!("'{}'", text(end).replace('\'', "'\\''"));
    format!("oxisol state mv {} {}", quoted(from), quoted(to))
}

/// An address beside `address`, for what is in the way. The next plan destroys what is left there.
fn spare(address: &Pattern, number: i64) -> Pattern {
    let key = match address.last() {
        Some((_, Some(InstanceKey::Name(_)))) => InstanceKey::Name(format!("spare-{number}").into()),
        _ => InstanceKey::Index(number),
    };
    with_key(address, Some(key))
}
