//! A digest of what the configuration says about an object, the same for a stored object and for a planned one.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use oxisol_config::IgnoreChanges;
use oxisol_engine::inspect::Block;
use oxisol_model::BlockSchema;
use oxisol_value::{Str, Value, View};

/// The attributes that a comparison leaves out. A path has only names, and so covers each element on its way.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Mask {
    paths: BTreeSet<Vec<Str>>,
    /// An argument is among them, because its value is not known yet.
    pub hides_argument: bool,
}

impl Mask {
    /// What the provider decides, what is unknown and what the block says to ignore.
    pub(super) fn of(block: Block<'_>, planned: &Value) -> Self {
        let schema = &block.schema.block;
        let mut paths = BTreeSet::new();
        add_unknowns(planned, &mut Vec::new(), &mut paths);
        let is_set = |name: &str| block.body.setting(name).is_some();
        let is_argument = |path: &Vec<Str>| {
            path.first().is_some_and(|name| is_set(name)) && (path.len() == 1 || !is_computed(schema, path))
        };
        let hides_argument = paths.iter().any(is_argument);
        let decided = schema.members().iter().filter(|member| member.computed && !is_set(&member.name));
        paths.extend(decided.map(|member| vec![member.name.clone()]));
        if let IgnoreChanges::Paths(ignored) = &block.config.lifecycle.ignore_changes {
            paths.extend(ignored.iter().filter_map(|ignored| Some(vec![ignored.path.first()?.name()?.into()])));
        }
        Self { paths, hides_argument }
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

fn hash(value: impl Hash) -> u64 {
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
