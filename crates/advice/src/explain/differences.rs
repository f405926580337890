//! Where two versions of an object differ.

use itertools::Itertools;
use oxisol_syntax::is_identifier;
use oxisol_value::{Path, Step, Str, Type, Value};

use super::item::part;

/// An object before and after a change, with its secrets marked.
pub(super) struct Versions {
    pub before: Value,
    pub after: Value,
}

impl Versions {
    /// Null where a version has no such part.
    fn bare_parts(&self, path: &Path) -> Self {
        Self {
            before: part(&self.before, path).unwrap_or_default(),
            after: part(&self.after, path).unwrap_or_default(),
        }
    }

    /// The two versions of the part at `path`. If either holds a secret, the other is likely the secret's earlier or
    /// later form, and is marked too.
    pub(super) fn at(&self, path: &Path) -> Self {
        let with_marks_of = |one: &Value, other: &Value| {
            let marks = if one.deep_marks().is_empty() { other.deep_marks() } else { other.marks() };
            one.clone().with_marks(marks)
        };
        let Self { before, after } = self.bare_parts(path);
        Self { before: with_marks_of(&before, &after), after: with_marks_of(&after, &before) }
    }

    pub(super) fn are_equal(&self) -> bool {
        self.before.eq_unmarked(&self.after)
    }

    /// Adds the innermost paths, from `path` on, at which the two differ.
    pub(super) fn add_differences(&self, path: Path, found: &mut Vec<Path>) {
        let parts = self.bare_parts(&path);
        if parts.are_equal() || parts.before.is_null() && parts.after.is_null() {
            return;
        }
        let steps = parts.steps_inside();
        if steps.is_empty() {
            found.push(path);
            return;
        }
        for step in steps {
            self.add_differences(path.join(step), found);
        }
    }

    /// The steps to the parts that can be compared one by one. There are none in a set, whose elements have no keys,
    /// and none in a secret, whose keys may not be shown.
    fn steps_inside(&self) -> Vec<Step> {
        let Self { before, after } = self;
        if [before, after].iter().any(|value| !value.marks().is_empty() || matches!(value.ty(), Type::Set(_))) {
            return Vec::new();
        }
        match (before.entries(), after.entries()) {
            (Some(old), Some(new)) => {
                let is_map = matches!(after.ty(), Type::Map(_));
                let step = |name: &Str| {
                    if is_map || !is_identifier(name) {
                        Step::Index(name.into())
                    } else {
                        Step::Attribute(name.clone())
                    }
                };
                itertools::merge(old.names().iter(), new.names().iter()).dedup().map(step).collect()
            }
            (None, None) if before.len() == after.len() => {
                (0..after.len()).map(|index| Step::Index(index.into())).collect()
            }
            _ => Vec::new(),
        }
    }
}
