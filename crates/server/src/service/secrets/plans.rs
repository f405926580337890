//! Secrets in a plan's JSON documents.

use std::collections::BTreeMap;

use bytes::Bytes;
use oxisol_worker::{HIDDEN, SecretFinder};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::api::parse;
use crate::error::{Error, Result};

/// Stands for a secret that differs from the one before, since readers compare them to tell whether it changes.
const CHANGED: &str = "(another sensitive value)";

/// A plan's JSON lists every variable's value, which would let a write-only one be read.
pub(crate) fn without_variables(plan: Bytes, names: &[String]) -> Result<Bytes> {
    if names.is_empty() {
        return Ok(plan);
    }
    let mut document: BTreeMap<String, Box<RawValue>> = parse(&plan)?;
    let Some(listed) = document.get_mut("variables") else { return Ok(plan) };
    let mut variables: BTreeMap<String, Box<RawValue>> = parse(listed.get().as_bytes())?;
    for name in names {
        if let Some(variable) = variables.get_mut(name.trim_start_matches("TF_VAR_")) {
            *variable = parse(br#"{"value":null}"#)?;
        }
    }
    *listed = to_raw_value(&variables).map_err(Error::internal)?;
    serde_json::to_vec(&document).map(Bytes::from).map_err(Error::internal)
}

/// For the document from which clients draw a plan. What holds a secret becomes sensitive in it.
pub(crate) fn redacted(plan: Bytes, finder: &SecretFinder) -> Result<Bytes> {
    if finder.places(&plan).is_empty() {
        return Ok(plan);
    }
    let mut document: BTreeMap<String, Value> = parse(&plan)?;
    for (name, part) in &mut document {
        match (name.as_str(), part) {
            ("resource_changes" | "resource_drift", Value::Array(resources)) => {
                for resource in resources {
                    hide_in_resource(resource, finder);
                }
            }
            ("output_changes", Value::Object(outputs)) => {
                for output in outputs.values_mut() {
                    hide_at(output, "", finder);
                }
            }
            ("provider_schemas" | "plan_format_version" | "provider_format_version", _) => {}
            (_, other) => finder.hide_in_document(other),
        }
    }
    serde_json::to_vec(&document).map(Bytes::from).map_err(Error::internal)
}

fn hide_in_resource(resource: &mut Value, finder: &SecretFinder) {
    let mut change = resource.get_mut("change").map(Value::take).unwrap_or_default();
    finder.hide_in_document(resource);
    let versions = ["before", "after"].into_iter().filter_map(|version| change[version].as_object());
    let attributes = Vec::from_iter(versions.flat_map(|object| object.keys().cloned()));
    for attribute in attributes {
        hide_at(&mut change, &format!("/{attribute}"), finder);
    }
    for field in ["importing", "generated_config", "replace_paths"] {
        if let Some(part) = change.get_mut(field) {
            finder.hide_in_value(part, HIDDEN);
        }
    }
    if let Some(place) = resource.get_mut("change") {
        *place = change;
    }
}

/// Hides the secrets in both versions of the part of a change at `pointer`, and marks that part if it had any.
fn hide_at(change: &mut Value, pointer: &str, finder: &SecretFinder) {
    let [before, after] = ["before", "after"].map(|version| change[version].pointer(pointer));
    if ![before, after].into_iter().flatten().any(|part| finder.occurs_in(&part.to_string())) {
        return;
    }
    let later_stand_in = if before == after { HIDDEN } else { CHANGED };
    for (field, stand_in) in [("before", HIDDEN), ("after", later_stand_in), ("after_unknown", later_stand_in)] {
        if let Some(part) = change.pointer_mut(&format!("/{field}{pointer}")) {
            finder.hide_in_value(part, stand_in);
        }
    }
    for field in ["before_sensitive", "after_sensitive"] {
        match (change.get_mut(field), pointer.strip_prefix('/')) {
            (Some(Value::Object(marks)), Some(attribute)) => drop(marks.insert(attribute.into(), true.into())),
            (Some(mark), None) => *mark = true.into(),
            _ => {}
        }
    }
}
