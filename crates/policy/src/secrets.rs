//! Finds the sensitive values in a plan's JSON. A policy reads them all, and may quote any.

use oxisol_model::Secrets;
use serde_json::Value;

/// Each field that holds values, with the one beside it that marks those that are sensitive.
const MARKED_BY: [(&str, &str); 4] = [
    ("before", "before_sensitive"),
    ("after", "after_sensitive"),
    ("values", "sensitive_values"),
    ("value", "sensitive"),
];

pub(crate) fn add_marked(plan: &Value, secrets: &Secrets) {
    add_within(plan, secrets);
    for (name, declared) in plan["configuration"]["root_module"]["variables"].as_object().into_iter().flatten() {
        add_where(&plan["variables"][name]["value"], &declared["sensitive"], secrets);
    }
}

fn add_within(json: &Value, secrets: &Secrets) {
    for (field, marks) in MARKED_BY {
        add_where(&json[field], &json[marks], secrets);
    }
    for child in children(json) {
        add_within(child, secrets);
    }
}

/// `marks` has the shape of `value`, down to a `true` for each part that is sensitive as a whole.
fn add_where(value: &Value, marks: &Value, secrets: &Secrets) {
    match marks {
        Value::Bool(true) => add_all(value, secrets),
        Value::Array(marks) => {
            for (position, marks) in marks.iter().enumerate() {
                add_where(&value[position], marks, secrets);
            }
        }
        Value::Object(marks) => {
            for (name, marks) in marks {
                add_where(&value[name], marks, secrets);
            }
        }
        _ => {}
    }
}

fn add_all(value: &Value, secrets: &Secrets) {
    match value {
        Value::String(text) => secrets.add_text(text),
        Value::Number(number) => secrets.add_text(&number.to_string()),
        _ => {}
    }
    for child in children(value) {
        add_all(child, secrets);
    }
}

fn children(json: &Value) -> impl Iterator<Item = &Value> {
    let fields = json.as_object().into_iter().flat_map(|fields| fields.values());
    json.as_array().into_iter().flatten().chain(fields)
}
