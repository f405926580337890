//! What a plan found out besides its changes: the objects that someone changed, and the conditions that do not hold.

use oxisol_model::{CheckStatus, Plan, PlanMode, ResourceChange};
use oxisol_value::{Value, View};

use super::listed_drift;

/// The address of each thing whose conditions do not hold, with their messages.
pub(super) fn failed_checks(plan: &Plan) -> Vec<(String, String)> {
    let mut failed = Vec::new();
    for ((_, checked), result) in &plan.checks {
        for ((module, key), instance) in &result.instances {
            if matches!(instance.status, CheckStatus::Fail | CheckStatus::Error) {
                let address = format!("{module}.{checked}{key}").trim_start_matches('.').to_owned();
                failed.push((address, instance.failure_messages.join(" ")));
            }
        }
    }
    failed
}

/// What has changed outside, whether or not it causes a change. A refresh-only plan has all that it would record.
pub(super) fn real_drift(plan: &Plan) -> impl Iterator<Item = &ResourceChange> {
    listed_drift(plan)
        .filter(|drift| plan.mode == PlanMode::RefreshOnly || !is_same_object(&drift.before, &drift.after))
}

/// Providers often read an argument that was never set as empty. Nobody has changed such an object.
fn is_same_object(before: &Value, after: &Value) -> bool {
    before.is_null() == after.is_null() && is_same(before, after)
}

fn is_same(before: &Value, after: &Value) -> bool {
    if before.eq_unmarked(after) || (is_blank(before) && is_blank(after)) {
        return true;
    }
    let has_same_parts = match (before.entries(), after.entries()) {
        (Some(old), Some(new)) => old.names().iter().eq(new.names().iter()),
        _ => before.elements().zip(after.elements()).is_some_and(|(old, new)| old.len() == new.len()),
    };
    has_same_parts && before.children().iter().zip(after.children()).all(|(old, new)| is_same(old, new))
}

fn is_blank(value: &Value) -> bool {
    match value.view() {
        View::Null => true,
        View::String(text) => text.is_empty(),
        View::Number(_) | View::Bool(_) | View::Unknown => false,
        _ => value.children().is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unset_argument_that_is_read_as_empty_is_no_drift() {
        let object = |tags: Value| Value::object([("id", Value::from("1")), ("tags", tags)]);
        let empty = object(Value::tuple(Vec::new()));
        assert!(is_same_object(&object(Value::NULL), &empty));
        assert!(!is_same_object(&empty, &object(Value::tuple(vec!["".into()]))));
        assert!(!is_same_object(&empty, &Value::NULL));
    }
}
