//! Objects of providers that are not installed, which only `preview` and `explain` meet.

use oxisol_lang::OTHER_ATTRIBUTES;
use oxisol_value::{Type, Value};

/// Gives each such object in `value` the attributes that `ty` asks of it, as unknowns. With no schema to go by, the
/// object has only its arguments, and [`OTHER_ATTRIBUTES`] in place of the rest.
pub(crate) fn fill_in(value: &Value, ty: &Type) -> Value {
    if value.is_wholly_known() || value.is_empty() || ty.is_dynamic() {
        return value.clone();
    }
    let inner = |name: &str| ty.attribute(name).or(ty.element()).unwrap_or(&Type::Dynamic);
    let is_guessed = value.get(OTHER_ATTRIBUTES).is_some();
    let filled = match (value.entries(), ty.as_object()) {
        (Some(_), Some(wanted)) if is_guessed => {
            let attribute = |name: &str| value.get(name).cloned().unwrap_or_else(Value::dynamic);
            Value::object(wanted.names().iter().map(|name| (name, attribute(name))))
        }
        (Some(_), None) if is_guessed => Value::dynamic(),
        (Some(entries), _) => Value::object(entries.iter().map(|(name, entry)| (name, fill_in(entry, inner(name))))),
        (None, _) => Value::tuple(value.children().iter().map(|element| fill_in(element, inner(""))).collect()),
    };
    filled.with_marks(value.marks())
}
