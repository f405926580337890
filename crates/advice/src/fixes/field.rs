//! The parts of an element that could be a key, or the value of an argument.

use itertools::Itertools;
use oxisol_syntax::{is_identifier, write_value};
use oxisol_value::{Path, Step, Type, Value};

pub(super) const KEY_NAMES: [&str; 3] = ["key", "name", "id"];

/// A part that holds one value, at most two steps down: `name`, `tags.Name` or `[0]`.
pub(super) struct Field {
    pub path: Path,
    ty: Type,
}

impl Field {
    /// Those that are likely to be keys come first.
    pub(super) fn all(element: &Value) -> Vec<Self> {
        let mut all = Vec::new();
        for (step, part) in parts(element) {
            let path = Path::new().join(step);
            // A position in a list inside the element is no name for it, and the names in a secret are not shown.
            for (step, inner) in parts(&part) {
                if step.name().is_some() && part.marks().is_empty() {
                    all.push(Self { path: path.join(step), ty: inner.ty().clone() });
                }
            }
            all.push(Self { path, ty: part.ty().clone() });
        }
        all.retain(|field| field.ty.is_primitive() || field.ty.is_dynamic());
        all.sort_by_cached_key(|field| {
            let name = field.name().to_lowercase();
            let exact = KEY_NAMES.iter().position(|key_name| *key_name == name).unwrap_or(usize::MAX);
            let is_like = KEY_NAMES.iter().any(|key_name| name.ends_with(key_name));
            (field.path.len(), exact, !is_like, field.ty != Type::String, field.ty == Type::Bool)
        });
        all
    }

    /// Empty for a position.
    pub(super) fn name(&self) -> &str {
        self.path.last().and_then(Step::name).unwrap_or_default()
    }

    /// `None` also where a value on the way is a secret.
    pub(super) fn of<'v>(&self, element: &'v Value) -> Option<&'v Value> {
        self.path.iter().try_fold(element, |value, step| step.apply(value).filter(|part| part.marks().is_empty()))
    }

    /// As it follows the element in an expression.
    pub(super) fn written(&self) -> String {
        let step = |step: &Step| match step {
            Step::Attribute(name) => format!(".{name}"),
            Step::Index(key) => format!("[{}]", write_value(key)),
        };
        self.path.iter().map(step).join("")
    }
}

/// Those of an unknown object are unknown.
fn parts(value: &Value) -> Vec<(Step, Value)> {
    let named = |name: &oxisol_value::Str, part| {
        (if is_identifier(name) { Step::Attribute(name.clone()) } else { Step::Index(name.into()) }, part)
    };
    match (value.entries(), value.ty()) {
        (Some(entries), _) => entries.iter().map(|(name, part)| named(name, part.clone())).collect(),
        (None, Type::Object(object)) => {
            object.iter().map(|(name, ty)| named(name, Value::unknown(ty.clone()))).collect()
        }
        (None, Type::Set(_)) => Vec::new(),
        (None, _) => {
            value.children().iter().enumerate().map(|(at, part)| (Step::Index(at.into()), part.clone())).collect()
        }
    }
}
