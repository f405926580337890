//! A digest of what the configuration says about an object, the same for a stored object and for a planned one.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use oxisol_config::IgnoreChanges;
use oxisol_engine::inspect::Block;
use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_value::{Str, Value, View};

/// The attributes that a comparison leaves out. A path has only names, and so covers each element on its way.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Mask {
    paths: BTreeSet<Vec<Str>>,
    /// The arguments that are among them, because their planned values are not known yet.
    pub unknown_arguments: BTreeSet<Str>,
}

impl Mask {
    pub(super) const NOTHING: Self = Self { paths: BTreeSet::new(), unknown_arguments: BTreeSet::new() };

    /// What the provider decides, what is unknown and what the block says to ignore.
    pub(super) fn of(block: Block<'_>, planned: &Value) -> Self {
        let schema = &block.schema.block;
        let mut paths = BTreeSet::new();
        add_unknowns(planned, &mut Vec::new(), &mut paths);
        let is_set = |name: &str| block.body.setting(name).is_some();
        let is_argument = |path: &Vec<Str>| {
            path.first().is_some_and(|name| is_set(name)) && (path.len() == 1 || !is_computed(schema, path))
        };
        let unknown_arguments = paths.iter().filter(|path| is_argument(path)).map(|path| path[0].clone()).collect();
        let decided = schema.members().iter().filter(|member| member.computed && !is_set(&member.name));
        paths.extend(decided.map(|member| vec![member.name.clone()]));
        if let IgnoreChanges::Paths(ignored) = &block.config.lifecycle.ignore_changes {
            paths.extend(ignored.iter().filter_map(|ignored| Some(vec![ignored.path.first()?.name()?.into()])));
        }
        Self { paths, unknown_arguments }
    }

    /// As [`Mask::of`], and also what the configuration does not set and a provider may have filled in.
    ///
    /// The legacy SDK stores an API's defaults in arguments that its schema does not call computed. It most often does
    /// so in a block of settings. Anything else is left out only if the object has a name to be known by.
    pub(super) fn with_defaults(block: Block<'_>, planned: &Value) -> Self {
        let mut mask = Self::of(block, planned);
        let is_named = block.body.setting("name").is_some() && name_of(planned).is_some();
        let holds_settings = |nested: &Nested| nested.max_items == 1 || nested.nesting == Nesting::Single;
        let may_be_filled_in = |member: &Member| is_named || member.nested_block().is_some_and(holds_settings);
        add_unset(&block.schema.block, &[planned], &may_be_filled_in, &mut Vec::new(), &mut mask.paths);
        mask
    }

    /// The digest of each attribute that has something to compare.
    pub(super) fn digests<'v>(&self, object: &'v Value) -> Vec<(&'v Str, u64)> {
        let mut digests = Vec::new();
        for (name, attribute) in object.entries().unwrap_or_default() {
            let mut path = vec![name.clone()];
            if !self.paths.contains(&path) {
                digests.extend(self.digest_at(attribute, &mut path).map(|digest| (name, digest)));
            }
        }
        digests
    }

    /// `None` for an object with nothing in it to compare.
    pub(super) fn digest(&self, object: &Value) -> Option<u64> {
        self.digest_at(object, &mut Vec::new())
    }

    /// Providers on the legacy SDK store an unset argument as an empty value, so all those count as nothing.
    fn digest_at(&self, value: &Value, path: &mut Vec<Str>) -> Option<u64> {
        let mut parts = Vec::new();
        match value.view() {
            View::Null | View::Unknown | View::Bool(false) => {}
            View::String(text) if text.is_empty() => {}
            View::Number(number) if number.to_i64() == Some(0) => {}
            View::Bool(_) | View::Number(_) | View::String(_) => parts.push(hash(value)),
            View::Object(entries) => {
                for (name, attribute) in entries {
                    path.push(name.clone());
                    if !self.paths.contains(path) {
                        parts.extend(self.digest_at(attribute, path).map(|digest| hash((name, digest))));
                    }
                    path.pop();
                }
            }
            View::Map(entries) => {
                parts.extend(entries.iter().map(|(key, element)| hash((key, self.digest_at(element, path)))))
            }
            View::List(items) | View::Tuple(items) | View::Set(items) => {
                parts.extend(items.iter().map(|item| hash(self.digest_at(item, path))));
                // The order of a set depends on the parts that are left out too.
                if matches!(value.view(), View::Set(_)) {
                    parts.sort_unstable();
                }
            }
        }
        if parts.is_empty() { None } else { Some(hash(parts)) }
    }
}

/// The `name` argument, by which most APIs know an object.
pub(crate) fn name_of(object: &Value) -> Option<&str> {
    object.get("name")?.as_str().filter(|name| !name.is_empty())
}

/// Adds the paths of the `wanted` members that none of `objects` sets.
fn add_unset(
    schema: &BlockSchema,
    objects: &[&Value],
    is_wanted: &impl Fn(&Member) -> bool,
    path: &mut Vec<Str>,
    to: &mut BTreeSet<Vec<Str>>,
) {
    for member in schema.members() {
        let is_unset = |value: &&Value| value.is_null() || member.is_block && value.is_known() && value.is_empty();
        let values = objects.iter().filter_map(|object| object.get(&member.name));
        let set: Vec<&Value> = values.filter(|value| !is_unset(value)).collect();
        path.push(member.name.clone());
        if set.is_empty() {
            if is_wanted(member) {
                to.insert(path.clone());
            }
        } else if let Some(nested) = &member.nested {
            let inner = match nested.nesting {
                Nesting::Single | Nesting::Group => set,
                Nesting::List | Nesting::Set | Nesting::Map => set.into_iter().flat_map(Value::children).collect(),
            };
            add_unset(&nested.block, &inner, is_wanted, path, to);
        }
        path.pop();
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn add_unknowns(value: &Value, path: &mut Vec<Str>, to: &mut BTreeSet<Vec<Str>>) {
    match value.view() {
        _ if value.is_wholly_known() => {}
        View::Unknown => {
            to.insert(path.clone());
        }
        View::Object(entries) => {
            for (name, attribute) in entries {
                path.push(name.clone());
                add_unknowns(attribute, path, to);
                path.pop();
            }
        }
        _ => {
            for element in value.children() {
                add_unknowns(element, path, to);
            }
        }
    }
}

fn is_computed(schema: &BlockSchema, path: &[Str]) -> bool {
    let Some((member, rest)) = path.split_first().and_then(|(name, rest)| Some((schema.member(name)?, rest))) else {
        return false;
    };
    match &member.nested {
        Some(nested) if !rest.is_empty() => is_computed(&nested.block, rest),
        _ => member.computed && rest.is_empty(),
    }
}
