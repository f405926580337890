//! Pairs each object that a plan gives up with the one that it makes with the same arguments, by hashing.

use std::collections::BTreeMap;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_model::{Action, InstanceAddress, InstanceKey, Mode, Plan, Reason, ResourceChange};

use super::likeness::Mask;
use crate::graph::{Graph, NodeId};

/// For one type. Each costs a pass over its objects; in practice a type has a few.
const MOST_MASKS: usize = 32;

/// The object that `from` holds is what the configuration asks for at `to`.
#[derive(Clone, Copy)]
pub(super) struct Pair<'p> {
    pub from: &'p ResourceChange,
    pub to: &'p ResourceChange,
}

impl Pair<'_> {
    /// Otherwise the source is still declared or the destination is taken, and a `moved` block cannot do it.
    pub(super) fn is_movable(&self) -> bool {
        self.from.action == Action::Delete && self.to.action == Action::Create
    }
}

/// Whether the arguments at an address are about to be others.
fn is_rewritten(change: &ResourceChange) -> bool {
    change.action == Action::Update || change.reason == Some(Reason::ReplaceBecauseCannotUpdate)
}

/// In the order of their sources.
pub(super) fn pairs<'p>(graph: &Graph<'_>, plan: &'p Plan) -> Vec<Pair<'p>> {
    let deleted = plan.changes.iter().filter(|change| change.action.deletes());
    let types: HashSet<_> = deleted.map(|change| change.address.type_name()).collect();
    if types.is_empty() {
        return Vec::new();
    }
    let is_tainted =
        |address| plan.prior_state.instance(address).and_then(|it| it.current.as_ref()).is_some_and(|it| it.is_tainted);
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in plan.changes.iter().filter(|it| it.deposed.is_none() && it.import.is_none()) {
        let address = &change.address;
        if address.mode() == Mode::Managed && types.contains(address.type_name()) && !is_tainted(address) {
            // The same arguments in another region or account are another object.
            kinds.entry((address.type_name(), &change.provider, &change.provider_key)).or_default().push(change);
        }
    }
    let mut groups: Vec<Group<'p>> = kinds.values().flat_map(|changes| Group::all(graph, changes)).collect();
    let mut matcher = Matcher::default();
    groups.sort_by_key(|group| group.hides_argument);
    let sure = groups.partition_point(|group| !group.hides_argument);
    matcher.add(&groups[..sure]);

    // An unknown argument may well be the same, but only if it is unknown because what it comes from has moved too.
    let moved: HashSet<NodeId> = matcher.moves().filter_map(|it| graph.block_of(&it.to.address.resource)).collect();
    let mut rests_on_moved = HashMap::default();
    for group in &mut groups[sure..] {
        group.made.retain(|(change, _)| {
            graph.block_of(&change.address.resource).is_some_and(|id| {
                *rests_on_moved.entry(id).or_insert_with(|| graph.upstream_resources(id).any(|it| moved.contains(&it)))
            })
        });
    }
    matcher.add(&groups[sure..]);
    matcher.moves().copied().sorted_by_key(|pair| &pair.from.address).collect()
}

type Candidate<'p> = (&'p ResourceChange, Option<u64>);

/// The objects of one type and provider, with their digests under one mask.
struct Group<'p> {
    given_up: Vec<Candidate<'p>>,
    made: Vec<Candidate<'p>>,
    /// Those that do not change, in the blocks that give up others.
    kept: Vec<Candidate<'p>>,
    hides_argument: bool,
}

impl<'p> Group<'p> {
    fn all(graph: &Graph<'_>, changes: &[&'p ResourceChange]) -> Vec<Self> {
        let having = |is: fn(&ResourceChange) -> bool| changes.iter().copied().filter(move |change| is(change));
        let given_up: Vec<_> = having(|it| it.action == Action::Delete || is_rewritten(it)).collect();
        let mut made: BTreeMap<Mask, Vec<_>> = BTreeMap::new();
        for change in having(|it| it.action == Action::Create || is_rewritten(it)) {
            if let Some(block) = graph.block_of(&change.address.resource).and_then(|id| graph.block(id)) {
                made.entry(Mask::of(block, &change.after)).or_default().push(change);
            }
        }
        let names: HashSet<_> = given_up.iter().map(|change| &change.address.resource.name).collect();
        let kept = having(|it| it.action == Action::NoOp).filter(|it| names.contains(&it.address.resource.name));
        let kept: Vec<_> = kept.collect();
        let group = |(mask, made): (Mask, Vec<&'p ResourceChange>)| {
            let stored =
                |changes: &[&'p ResourceChange]| changes.iter().map(|it| (*it, mask.digest(&it.before))).collect();
            let made = made.into_iter().map(|change| (change, mask.digest(&change.after))).collect();
            Self { given_up: stored(&given_up), made, kept: stored(&kept), hides_argument: mask.hides_argument }
        };
        made.into_iter().sorted_by_key(|(_, made)| std::cmp::Reverse(made.len())).take(MOST_MASKS).map(group).collect()
    }
}

/// Those of the modules on the way and of the instance itself.
fn keys(address: &InstanceAddress) -> Vec<&InstanceKey> {
    let all = address.resource.module.0.iter().map(|step| &step.key).chain([&address.key]);
    all.filter(|key| **key != InstanceKey::None).collect()
}

type Renamed<'p> = HashMap<Vec<&'p InstanceKey>, Option<Vec<&'p InstanceKey>>>;

#[derive(Default)]
struct Matcher<'p> {
    pairs: Vec<Pair<'p>>,
    sources: HashSet<&'p InstanceAddress>,
    destinations: HashSet<&'p InstanceAddress>,
}

impl<'p> Matcher<'p> {
    /// An object that is replaced in its place is paired with itself.
    fn moves(&self) -> impl Iterator<Item = &Pair<'p>> {
        self.pairs.iter().filter(|pair| pair.from.address != pair.to.address)
    }

    /// Goes from the strongest sign that two objects are the same to the weakest.
    fn add(&mut self, groups: &[Group<'p>]) {
        groups.iter().for_each(|group| self.by_arguments(group));
        let renamed = self.renamed_keys();
        for group in groups {
            self.by_renamed_keys(group, &renamed);
            let name_and_keys = |address: &'p InstanceAddress| (&address.resource.name, keys(address));
            self.pair(group, |address| Some(name_and_keys(address)), name_and_keys, |_, _| true);
            self.pair(group, |address| Some(keys(address)), keys, |_, _| true);
        }
    }

    fn by_arguments(&mut self, group: &Group<'p>) {
        // Where the instances of a block are all alike, as passwords are, a new key stands for a new thing.
        let block_of = |(change, digest): &Candidate<'p>| (change.address.resource.block(), *digest);
        let alike: HashSet<_> = group.kept.iter().map(block_of).collect();
        let is_told_apart = |from: &Candidate<'p>, to: &Candidate<'p>| {
            let (old, new) = (keys(&from.0.address), keys(&to.0.address));
            let is_in_place = from.0.address.resource.block() == to.0.address.resource.block();
            old == new
                || !alike.contains(&block_of(from))
                    && (from.1.is_some() || !is_in_place || old.is_empty() || new.is_empty())
        };
        self.pair(group, |_| Some(()), |_| (), is_told_apart);
    }

    /// What each old list of keys has become, unless the pairs disagree.
    fn renamed_keys(&self) -> Renamed<'p> {
        let mut renamed = Renamed::default();
        for pair in self.moves() {
            let (old, new) = (keys(&pair.from.address), keys(&pair.to.address));
            let module_keys = |address: &'p InstanceAddress| {
                let mut keys = keys(address);
                keys.truncate(keys.len() - usize::from(address.key != InstanceKey::None));
                keys
            };
            for (old, new) in [(old, new), (module_keys(&pair.from.address), module_keys(&pair.to.address))] {
                let known = renamed.entry(old).or_insert_with(|| Some(new.clone()));
                known.take_if(|known| *known != new);
            }
        }
        renamed
    }

    /// For objects that are alike, but whose keys have changed as those of others have.
    fn by_renamed_keys(&mut self, group: &Group<'p>, renamed: &Renamed<'p>) {
        let new_keys = |address: &'p InstanceAddress| {
            let mut old = keys(address);
            let exact = renamed.get(&old).cloned().flatten();
            let own = old.pop_if(|_| address.key != InstanceKey::None);
            exact.or_else(|| Some(renamed.get(&old)?.clone()?.into_iter().chain(own).collect()))
        };
        let source = |address: &'p InstanceAddress| Some((&address.resource.name, new_keys(address)?));
        self.pair(group, source, |address| (&address.resource.name, keys(address)), |_, _| true);
    }

    /// Pairs those that are alone on their sides with a digest and a mark.
    fn pair<M: Eq + Hash>(
        &mut self,
        group: &Group<'p>,
        source_mark: impl Fn(&'p InstanceAddress) -> Option<M>,
        destination_mark: impl Fn(&'p InstanceAddress) -> M,
        is_likely: impl Fn(&Candidate<'p>, &Candidate<'p>) -> bool,
    ) {
        let made = group.made.iter().filter(|(change, _)| !self.destinations.contains(&change.address));
        let made = made.into_group_map_by(|(change, digest)| (*digest, destination_mark(&change.address)));
        let given_up =
            group.given_up.iter().filter(|(change, _)| !made.is_empty() && !self.sources.contains(&change.address));
        let given_up = given_up.filter_map(|it| Some(((it.1, source_mark(&it.0.address)?), it))).into_group_map();
        for (mark, sources) in given_up {
            if let ([from], Some([to])) = (&sources[..], made.get(&mark).map(Vec::as_slice))
                && is_likely(from, to)
            {
                self.sources.insert(&from.0.address);
                self.destinations.insert(&to.0.address);
                self.pairs.push(Pair { from: from.0, to: to.0 });
            }
        }
    }
}
