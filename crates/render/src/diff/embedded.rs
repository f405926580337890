//! JSON documents held in strings.

use std::collections::BTreeMap;

use oxisol_value::{Marks, Value};
use serde_json::value::RawValue;

/// Deeper documents are shown as plain strings.
const DEEPEST_DOCUMENT: usize = 100;

/// A document's numbers are compared and shown as they are spelt, so they are kept as strings with this mark. Nothing
/// in a plan or a state can carry it.
const NUMBER_LITERAL: Marks = Marks::EPHEMERAL;

pub(super) fn is_number_literal(value: &Value) -> bool {
    value.marks().contains(NUMBER_LITERAL)
}

/// The object or array that `text` holds, if that is all it holds.
pub(super) fn parse_document(text: &str) -> Option<Value> {
    if !text.starts_with(['{', '[']) {
        return None;
    }
    parse(text, DEEPEST_DOCUMENT)
}

fn parse(text: &str, depth_left: usize) -> Option<Value> {
    let inner = |raw: &RawValue| parse(raw.get(), depth_left.checked_sub(1)?);
    Some(match text.as_bytes().first()? {
        b'{' => {
            let entries: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            Value::object(entries.into_iter().map(|(key, raw)| Some((key, inner(raw)?))).collect::<Option<Vec<_>>>()?)
        }
        b'[' => {
            let elements: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            Value::tuple(elements.into_iter().map(inner).collect::<Option<_>>()?)
        }
        b'"' => Value::from(serde_json::from_str::<String>(text).ok()?),
        b't' => Value::from(true),
        b'f' => Value::from(false),
        b'n' => Value::NULL,
        _ => Value::from(text).with_marks(NUMBER_LITERAL),
    })
}
