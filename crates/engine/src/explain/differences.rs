//! Where two versions of an object differ.

use itertools::Itertools;
use oxisol_syntax::is_identifier;
use oxisol_value::{Path, Step, Str, Type, Value};

use super::item::part;

/// The part at `path` before and after. If either holds a secret, the other is likely its earlier or later form.
pub(super) fn parts(before: &Value, after: &Value, path: &Path) -> (Value, Value) {
    let [old, new] = [before, after].map(|version| part(version, path).unwrap_or_default());
    let guard = |one: &Value, other: &Value| match one.deep_marks().is_empty() {
        true => one.clone().with_marks(other.deep_marks()),
        false => one.clone().with_marks(other.marks()),
    };
    (guard(&old, &new), guard(&new, &old))
}

/// Adds the innermost paths from `path` on where the two differ. It enters neither sets nor secrets.
pub(super) fn differences(before: &Value, after: &Value, path: Path, found: &mut Vec<Path>) {
    let [old, new] = [before, after].map(|version| part(version, &path).unwrap_or_default());
    if old.eq_unmarked(&new) || old.is_null() && new.is_null() {
        return;
    }
    let is_open = |value: &Value| value.marks().is_empty() && !matches!(value.ty(), Type::Set(_));
    let steps: Vec<Step> = match (old.entries(), new.entries()) {
        _ if !is_open(&old) || !is_open(&new) => Vec::new(),
        (Some(old), Some(entries)) => {
            let names = itertools::merge(old.names().iter(), entries.names().iter());
            let is_map = matches!(new.ty(), Type::Map(_));
            let step = |name: &Str| match is_map || !is_identifier(name) {
                true => Step::Index(name.into()),
                false => Step::Attribute(name.clone()),
            };
            names.dedup().map(step).collect()
        }
        (None, None) if old.len() == new.len() => (0..new.len()).map(|index| Step::Index(index.into())).collect(),
        _ => Vec::new(),
    };
    if steps.is_empty() {
        return found.push(path);
    }
    steps.into_iter().for_each(|step| differences(before, after, path.join(step), found));
}
