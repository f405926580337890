//! Objects that belong at an address which is taken, or sit at one that is still declared, as when an element leaves
//! the list behind a `count`. A `moved` block can only take them to new keys.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_config::fix::Fix;
use oxisol_config::{ROOT, Repetition};
use oxisol_model::{InstanceKey, Mode, ResourceChange};

use super::Advisor;
use super::blocks::{Move, exact, text, with_key, written};
use super::likeness::Mask;
use super::matching::Pair;
use crate::fixes::key_by_element;
use crate::plan::moves::{Name, Pattern};

impl Advisor<'_> {
    /// The moves of whole module instances, if all that is in them belongs at their destinations. Else those of `pairs`.
    pub(super) fn widest_moves(&self, pairs: &[Pair<'_>]) -> Vec<Move> {
        let graph = self.planner.walk.graph;
        let changes: &BTreeMap<Pattern, &ResourceChange> = self.changes.get_or_init(|| {
            let current =
                self.plan.changes.iter().filter(|it| it.deposed.is_none() && it.address.mode() == Mode::Managed);
            current.map(|change| (exact(&change.address), change)).collect()
        });
        let fits = |old: &ResourceChange, new: &ResourceChange| {
            let block = graph.block_of(&new.address.resource).and_then(|id| graph.block(id));
            block
                .map(|block| Mask::of(block, &new.after))
                .is_some_and(|it| it.digest(&old.before) == it.digest(&new.after))
        };
        let goes_whole = |(from, to): &Move| {
            let inside = changes.range(from.clone()..).take_while(|(address, _)| address.starts_with(from));
            inside.filter(|(_, old)| !old.before.is_null()).all(|(address, old)| {
                changes.get(&[to, &address[from.len()..]].concat()).is_some_and(|new| fits(old, new))
            })
        };
        let widest: Vec<Move> = pairs.iter().filter_map(|pair| pair.levels().pop()).unique().collect();
        let is_one_to_one = widest.iter().map(|it| &it.0).all_unique() && widest.iter().map(|it| &it.1).all_unique();
        if is_one_to_one && widest.iter().all(goes_whole) { widest } else { pairs.iter().map(Pair::exact).collect() }
    }

    /// If `shifts` are among the indexes of one block: gives it `for_each`, and moves each instance to its element's key.
    pub(super) fn rekeyed(&self, shifts: &[Move]) -> Option<Fix> {
        let (walk, config) = (self.planner.walk, self.planner.walk.engine.config);
        let names = |end: &Pattern| end.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
        let stays_in_block = |(from, to): &Move| with_key(from, None) == with_key(to, None);
        let path = shifts.iter().map(|it| stays_in_block(it).then(|| names(&it.0))).all_equal_value().ok()??;
        let (name, calls) = path.split_last()?;
        let module = config
            .descend(ROOT, calls.iter().filter_map(|it| if let Name::Call(call) = it { Some(call) } else { None }))?;
        let declared = &config.modules[module].module;
        let Repetition::Count(count) = (match name {
            Name::Call(call) => &declared.calls.get(call)?.repetition,
            Name::Resource(resource) => &declared.resources.get(resource)?.repetition,
        }) else {
            return None;
        };
        let advice = "with count, an object's address is its position in the list. To keep the objects, now and \
                      whenever the list changes, key them by their elements.";
        let (fix, keys) = key_by_element(walk, module, count.span, Fix::new(advice))?;

        let sources: HashMap<_, _> = shifts.iter().map(|(from, to)| (to, from)).collect();
        let leaving: HashSet<_> = sources.values().copied().collect();
        let mut moves = Vec::new();
        for (module, keys) in keys {
            let calls = module.0.iter().map(|step| (Name::Call(step.name.clone()), Some(step.key.clone())));
            let block: Pattern = calls.chain([(name.clone(), None)]).collect();
            for (index, key) in (0..).zip(keys) {
                let address = with_key(&block, Some(InstanceKey::Index(index)));
                let stays = self.stored.contains_key(&address) && !leaving.contains(&address);
                let source = sources.get(&address).copied().or(stays.then_some(&address));
                moves.extend(source.map(|it| (it.clone(), with_key(&block, Some(InstanceKey::Name(key.into()))))));
            }
        }
        Some(fix.adding_to_root(written(moves)))
    }

    /// Commands that make the moves, in an order in which each destination is free.
    pub(super) fn state_moves(&self, shifts: &[Move]) -> String {
        let mut sources: HashMap<_, _> = shifts.iter().map(|(from, to)| (to, from)).collect();
        let leaving: HashSet<_> = sources.values().copied().collect();
        let (mut commands, mut numbers, mut set_aside) = (Vec::new(), 0.., HashMap::default());
        let mut command = |from: &Pattern, to: &Pattern| {
            let [from, to] = [from, to].map(|end| text(end).replace('\'', "'\\''"));
            commands.push(format!("oxisol state mv '{from}' '{to}'"));
        };
        // Chains come first, each from the end that nothing leaves. What is left then are circles.
        for mut free in shifts.iter().map(|(_, to)| to).sorted_by_key(|to| leaving.contains(to)) {
            let is_unused = |spare: &Pattern| !self.stored.contains_key(spare) && !self.is_declared(spare);
            if sources.contains_key(free)
                && self.stored.contains_key(free)
                && let Some(spare) = numbers.by_ref().map(|number| spare(free, number)).find(is_unused)
            {
                command(free, &spare);
                set_aside.insert(free, spare);
            }
            while let Some(source) = sources.remove(free) {
                command(set_aside.get(source).unwrap_or(source), free);
                free = source;
            }
        }
        format!(
            "a moved block cannot take an object from an address that is still declared, nor to one that is taken. \
             To keep the objects, move them in the state, and plan again:\n\n{}",
            commands.join("\n")
        )
    }
}

/// An address beside `address`, for what is in the way. The next plan destroys what is left there.
fn spare(address: &Pattern, number: i64) -> Pattern {
    let key = match address.last() {
        Some((_, Some(InstanceKey::Name(_)))) => InstanceKey::Name(format!("spare-{number}").into()),
        _ => InstanceKey::Index(number),
    };
    with_key(address, Some(key))
}
