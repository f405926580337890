//! The order and distinctness of a set's elements. Plans and states show this order.

use std::cmp::Ordering;

use crate::{Marks, Value, View, write_go_quoted};

/// Unmarks, sorts and deduplicates the elements, and returns the marks that they had.
pub(crate) fn canonicalize(values: &mut Vec<Value>) -> Marks {
    let marks: Marks = values.iter().map(Value::deep_marks).collect();
    if !marks.is_empty() {
        for value in values.iter_mut() {
            *value = value.unmarked_deep();
        }
    }
    if values.len() < 2 {
        return marks;
    }
    if values.iter().all(|value| value.as_container().is_none()) {
        values.sort_by(compare_simple);
        values.dedup_by(|later, earlier| are_duplicates(later, earlier));
        return marks;
    }
    let mut keyed: Vec<_> = values.drain(..).map(|value| ((rank(&value), sort_key(&value)), value)).collect();
    keyed.sort_by(|left, right| left.0.cmp(&right.0));
    // Keys round numbers, so one key can stand for several distinct elements.
    for run in keyed.chunk_by(|left, right| left.0 == right.0) {
        let mut seen = foldhash::HashSet::default();
        let elements = run.iter().map(|(_, value)| value);
        values.extend(
            elements.filter(|value| run.len() == 1 || !value.is_wholly_known() || seen.insert(*value)).cloned(),
        );
    }
    marks
}

/// Two unknowns may turn out different, so a set keeps both.
fn are_duplicates(left: &Value, right: &Value) -> bool {
    left.is_wholly_known() && left.eq_unmarked(right) && compare_simple(left, right).is_eq()
}

fn rank(value: &Value) -> u8 {
    match value.view() {
        View::Null => 2,
        View::Unknown => 1,
        _ => 0,
    }
}

fn compare_simple(left: &Value, right: &Value) -> Ordering {
    match (left.view(), right.view()) {
        (View::String(left), View::String(right)) => left.cmp(right),
        // The two zeros are equal, but go-cty hashes them apart.
        (View::Number(left), View::Number(right)) => {
            left.compare(right).then(right.is_sign_negative().cmp(&left.is_sign_negative()))
        }
        (View::Bool(left), View::Bool(right)) => left.cmp(&right),
        _ => rank(left).cmp(&rank(right)),
    }
}

/// The text by which go-cty orders elements that are not primitive.
fn sort_key(value: &Value) -> String {
    let mut key = String::with_capacity(64);
    write_sort_key(&mut key, value);
    key
}

fn write_sort_key(key: &mut String, value: &Value) {
    let (open, close, names) = match value.view() {
        View::Null => return key.push('~'),
        View::Unknown => return key.push('?'),
        View::Bool(value) => return key.push(if value { 'T' } else { 'F' }),
        View::Number(number) => return key.push_str(&number.format_general(Some(10))),
        View::String(text) => return write_go_quoted(key, text),
        View::List(_) | View::Set(_) => ('[', ']', &[][..]),
        View::Tuple(_) | View::Object(_) => ('<', '>', &[][..]),
        View::Map(entries) => ('{', '}', &entries.names()[..]),
    };
    key.push(open);
    for (position, child) in value.children().iter().enumerate() {
        if let Some(name) = names.get(position) {
            write_go_quoted(key, name);
            key.push(':');
        }
        write_sort_key(key, child);
        key.push(';');
    }
    key.push(close);
}

/// Whether every element of `left` is in `right`. Equal sets can differ in order where sort keys tie.
pub(crate) fn is_subset(left: &[Value], right: &[Value]) -> bool {
    left == right || {
        let right: foldhash::HashSet<&Value> = right.iter().collect();
        left.iter().all(|element| right.contains(element))
    }
}
