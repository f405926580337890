//! Sensitive variables in what a run delivers.

use std::collections::BTreeMap;

use bytes::Bytes;
use memchr::memmem;
use oxisol_tfe::wire::VariableSource;
use serde_json::value::{RawValue, to_raw_value};

use crate::api::parse;
use crate::error::{Error, Result};
use crate::service::variables::hcl;
use crate::service::variables::precedence::winners;
use crate::store::Category;

/// Shorter texts turn up by chance, so they count only as whole strings.
const LONG_TEXT: usize = 8;

fn sensitive(sources: &[VariableSource]) -> impl Iterator<Item = oxisol_worker::protocol::Variable> {
    let given = [Category::Terraform, Category::Env].into_iter().flat_map(|category| winners(sources, category));
    given.filter(|variable| variable.sensitive)
}

/// The names of the sensitive variables whose values `state` holds.
pub(super) fn found_in(state: &[u8], sources: &[VariableSource]) -> Vec<String> {
    let is_there = |text: &String| {
        let inside = oxisol_value::json::escape(text.trim());
        let escaped = if text.len() >= LONG_TEXT { inside } else { format!("\"{inside}\"") };
        !text.trim().is_empty() && memmem::find(state, escaped.as_bytes()).is_some()
    };
    let found = sensitive(sources).filter(|variable| {
        let may_be_hcl = variable.hcl || variable.key.starts_with("TF_VAR_");
        is_there(&variable.value) || (may_be_hcl && hcl::strings(&variable.value).iter().any(is_there))
    });
    found.map(|variable| variable.key).collect()
}

/// A plan's JSON lists every variable's value, which would let a write-only one be read.
pub(super) fn remove_from_plan(plan: Bytes, sources: &[VariableSource]) -> Result<Bytes> {
    let names: Vec<_> = sensitive(sources).map(|variable| variable.key).collect();
    if names.is_empty() {
        return Ok(plan);
    }
    let mut document: BTreeMap<String, Box<RawValue>> = parse(&plan)?;
    let Some(listed) = document.get_mut("variables") else { return Ok(plan) };
    let mut variables: BTreeMap<String, Box<RawValue>> = parse(listed.get().as_bytes())?;
    for name in &names {
        if let Some(variable) = variables.get_mut(name.trim_start_matches("TF_VAR_")) {
            *variable = parse(br#"{"value":null}"#)?;
        }
    }
    *listed = to_raw_value(&variables).map_err(Error::internal)?;
    serde_json::to_vec(&document).map(Bytes::from).map_err(Error::internal)
}
