//! Pairs each object that a plan gives up with the one that it makes with the same arguments, by hashing.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_config::body::Form;
use oxisol_engine::inspect::{Block, Each, Evaluation, Graph, NodeId};
use oxisol_model::{Action, InstanceAddress, InstanceKey, Mode, Plan, Reason, ResourceChange};
use oxisol_value::Value;

use super::likeness::Mask;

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

/// The block that declares an instance.
pub(super) fn block_at<'g>(graph: Graph<'g>, address: &InstanceAddress) -> Option<Block<'g>> {
    graph.block(graph.block_of(&address.resource)?)
}

/// Modules write `name_prefix = var.name_prefix` for each argument. If that is null, the provider decides the value, just
/// as if the argument were left out.
fn is_given_null(evaluation: Evaluation<'_>, block: Block<'_>, address: &InstanceAddress, name: &str) -> bool {
    let Some(Form::Argument(argument)) = block.body.setting(name).map(|setting| &setting.form) else { return false };
    let Some(module) = evaluation.config().find(&block.address.module) else { return false };
    let Some(instance) = evaluation.find_module_instance(module, &address.resource.module) else { return false };
    let each = Each::unknown(&block.config.repetition);
    let value = evaluation.scope(module, instance).with_each(&each).evaluate(&argument.attribute.expr);
    value.is_ok_and(|value| value.is_null())
}

/// In the order of their sources. `kinds` are the [`comparable_changes`].
pub(super) fn pairs<'p>(evaluation: Evaluation<'_>, kinds: &[Vec<&'p ResourceChange>]) -> Vec<Pair<'p>> {
    let graph = evaluation.graph();
    let mut matcher = Matcher::default();
    let mut with_unknowns = Vec::new();
    // The exact comparison comes first, since it tells apart objects that the lenient one takes for equal.
    for mask_of in [Mask::of, Mask::with_defaults] {
        let groups = kinds.iter().flat_map(|changes| Group::all(evaluation, changes, mask_of, &matcher));
        let (unsure, sure): (Vec<_>, Vec<_>) = groups.partition(|group| group.hides_argument);
        matcher.add(&sure);
        with_unknowns.push(unsure);
    }

    // An unknown argument may well be the same, but only if it is unknown because what it comes from has moved too.
    let moved: HashSet<NodeId> = matcher.moves().filter_map(|pair| graph.block_of(&pair.to.address.resource)).collect();
    let mut depends_on_moved = HashMap::default();
    for mut groups in with_unknowns {
        for group in &mut groups {
            group.made.retain(|made| {
                let Some(id) = graph.block_of(&made.address().resource) else { return false };
                let is_downstream = || graph.upstream_resources(id).any(|up| moved.contains(&up));
                *depends_on_moved.entry(id).or_insert_with(is_downstream)
            });
        }
        matcher.add(&groups);
    }
    matcher.moves().copied().sorted_by_key(|pair| &pair.from.address).collect()
}

/// The changes of each type that has a delete, apart for each provider configuration: the same arguments in another
/// region or account are another object.
pub(super) fn comparable_changes(plan: &Plan) -> Vec<Vec<&ResourceChange>> {
    let deleted = plan.changes.iter().filter(|change| change.action.deletes());
    let types: HashSet<_> = deleted.map(|change| change.address.type_name()).collect();
    if types.is_empty() {
        return Vec::new();
    }
    let is_tainted = |address| {
        let object = plan.prior_state.instance(address).and_then(|instance| instance.current.as_ref());
        object.is_some_and(|object| object.is_tainted)
    };
    let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in plan.changes.iter().filter(|change| change.deposed.is_none() && change.import.is_none()) {
        let address = &change.address;
        if address.mode() == Mode::Managed && types.contains(address.type_name()) && !is_tainted(address) {
            by_kind.entry((address.type_name(), &change.provider, &change.provider_key)).or_default().push(change);
        }
    }
    by_kind.into_values().collect()
}

/// One object, stored or planned.
struct Candidate<'p> {
    change: &'p ResourceChange,
    /// `None` for an object with nothing in it to compare.
    digest: Option<u64>,
}

impl<'p> Candidate<'p> {
    fn address(&self) -> &'p InstanceAddress {
        &self.change.address
    }
}

/// The objects of one type and provider, with their digests under one mask.
struct Group<'p> {
    given_up: Vec<Candidate<'p>>,
    made: Vec<Candidate<'p>>,
    /// Those that do not change, in the blocks that give up others.
    kept: Vec<Candidate<'p>>,
    hides_argument: bool,
}

impl<'p> Group<'p> {
    /// One group for each mask that a planned object has, the commonest first. It lacks what is `matched` already.
    fn all(
        evaluation: Evaluation<'_>,
        changes: &[&'p ResourceChange],
        mask_of: fn(Block<'_>, &Value) -> Mask,
        matched: &Matcher<'p>,
    ) -> Vec<Self> {
        let mut given_up = Vec::new();
        let mut kept = Vec::new();
        let mut made_by_mask: BTreeMap<Mask, Vec<&ResourceChange>> = BTreeMap::new();
        for &change in changes {
            if (change.action == Action::Delete || is_rewritten(change)) && !matched.sources.contains(&change.address) {
                given_up.push(change);
            }
            if (change.action == Action::Create || is_rewritten(change))
                && !matched.destinations.contains(&change.address)
                && let Some(block) = block_at(evaluation.graph(), &change.address)
            {
                let mut mask = mask_of(block, &change.after);
                mask.unknown_arguments.retain(|name| !is_given_null(evaluation, block, &change.address, name));
                made_by_mask.entry(mask).or_default().push(change);
            }
            if change.action == Action::NoOp {
                kept.push(change);
            }
        }
        let names: HashSet<_> = given_up.iter().map(|change| &change.address.resource.name).collect();
        kept.retain(|change| names.contains(&change.address.resource.name));

        let mut groups = Vec::new();
        for (mask, made) in made_by_mask.into_iter().sorted_by_key(|(_, made)| Reverse(made.len())).take(MOST_MASKS) {
            let stored = |&change: &&'p ResourceChange| Candidate { change, digest: mask.digest(&change.before) };
            let planned = |&change: &&'p ResourceChange| Candidate { change, digest: mask.digest(&change.after) };
            groups.push(Self {
                given_up: given_up.iter().map(stored).collect(),
                made: made.iter().map(planned).collect(),
                kept: kept.iter().map(stored).collect(),
                hides_argument: !mask.unknown_arguments.is_empty(),
            });
        }
        groups
    }
}

type Keys<'p> = Vec<&'p InstanceKey>;

/// The keys of the modules on the way to an instance.
fn module_keys(address: &InstanceAddress) -> Keys<'_> {
    address.resource.module.0.iter().map(|step| &step.key).filter(|key| **key != InstanceKey::None).collect()
}

/// The keys of the modules on the way, and of the instance itself.
pub(super) fn keys(address: &InstanceAddress) -> Keys<'_> {
    let mut keys = module_keys(address);
    if address.key != InstanceKey::None {
        keys.push(&address.key);
    }
    keys
}

/// What each old list of keys has become. `None` where the pairs disagree.
type Renamed<'p> = HashMap<Keys<'p>, Option<Keys<'p>>>;

/// The keys that an object would have if it were renamed as others were, by all its keys or else by its module's.
fn expected_keys<'p>(address: &'p InstanceAddress, renamed: &Renamed<'p>) -> Option<Keys<'p>> {
    if let Some(Some(exact)) = renamed.get(&keys(address)) {
        return Some(exact.clone());
    }
    let mut keys = renamed.get(&module_keys(address))?.clone()?;
    if address.key != InstanceKey::None {
        keys.push(&address.key);
    }
    Some(keys)
}

#[derive(Default)]
struct Matcher<'p> {
    pairs: Vec<Pair<'p>>,
    sources: HashSet<&'p InstanceAddress>,
    destinations: HashSet<&'p InstanceAddress>,
}

impl<'p> Matcher<'p> {
    /// An object that is replaced in its place is paired with itself, which is no move.
    fn moves(&self) -> impl Iterator<Item = &Pair<'p>> {
        self.pairs.iter().filter(|pair| pair.from.address != pair.to.address)
    }

    /// Goes from the strongest sign that two objects are the same to the weakest. The weaker signs tell apart objects
    /// whose arguments are alike.
    fn add(&mut self, groups: &[Group<'p>]) {
        for group in groups {
            self.pair_by_arguments(group);
        }
        let renamed = self.renamed_keys();
        let name_and_keys = |address: &'p InstanceAddress| (&address.resource.name, keys(address));
        let name_and_expected_keys =
            |address: &'p InstanceAddress| Some((&address.resource.name, expected_keys(address, &renamed)?));
        for group in groups {
            self.pair(group, name_and_expected_keys, name_and_keys, |_, _| true);
            self.pair(group, |address| Some(name_and_keys(address)), name_and_keys, |_, _| true);
            self.pair(group, |address| Some(keys(address)), keys, |_, _| true);
        }
    }

    fn pair_by_arguments(&mut self, group: &Group<'p>) {
        let block_and_digest = |candidate: &Candidate<'p>| (candidate.address().resource.block(), candidate.digest);
        let kept: HashSet<_> = group.kept.iter().map(block_and_digest).collect();
        let is_likely = |from: &Candidate<'p>, to: &Candidate<'p>| {
            let old_keys = keys(from.address());
            let new_keys = keys(to.address());
            if old_keys == new_keys {
                return true;
            }
            // Where the instances of a block are all alike, as passwords are, a new key stands for a new thing.
            let has_twin = kept.contains(&block_and_digest(from));
            let only_key_changes = from.address().resource.block() == to.address().resource.block()
                && !old_keys.is_empty()
                && !new_keys.is_empty();
            !has_twin && (from.digest.is_some() || !only_key_changes)
        };
        self.pair(group, |_| Some(()), |_| (), is_likely);
    }

    fn renamed_keys(&self) -> Renamed<'p> {
        let mut renamed = Renamed::default();
        for Pair { from, to } in self.moves() {
            for keys_of in [keys, module_keys] {
                let new = keys_of(&to.address);
                let known = renamed.entry(keys_of(&from.address)).or_insert_with(|| Some(new.clone()));
                if *known != Some(new) {
                    *known = None;
                }
            }
        }
        renamed
    }

    /// Pairs an object that is given up with one that is made if they have the same digest and the same mark, and no
    /// other unpaired object on either side has them.
    fn pair<M: Eq + Hash>(
        &mut self,
        group: &Group<'p>,
        source_mark: impl Fn(&'p InstanceAddress) -> Option<M>,
        destination_mark: impl Fn(&'p InstanceAddress) -> M,
        is_likely: impl Fn(&Candidate<'p>, &Candidate<'p>) -> bool,
    ) {
        let made = group.made.iter().filter(|made| !self.destinations.contains(made.address()));
        let made = made.into_group_map_by(|made| (made.digest, destination_mark(made.address())));
        if made.is_empty() {
            return;
        }
        let given_up = group.given_up.iter().filter(|old| !self.sources.contains(old.address()));
        let given_up = given_up.filter_map(|old| Some(((old.digest, source_mark(old.address())?), old)));
        for (mark, sources) in given_up.into_group_map() {
            if let [from] = sources[..]
                && let Some([to]) = made.get(&mark).map(Vec::as_slice)
                && is_likely(from, to)
            {
                self.sources.insert(from.address());
                self.destinations.insert(to.address());
                self.pairs.push(Pair { from: from.change, to: to.change });
            }
        }
    }
}
