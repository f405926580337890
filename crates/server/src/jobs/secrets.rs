//! Sensitive variables in what a run delivers.

use bytes::Bytes;
use memchr::memmem;
use oxisol_tfe::wire::VariableSource;

use crate::error::Result;
use crate::service::secrets::plans;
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

pub(super) fn remove_from_plan(plan: Bytes, sources: &[VariableSource]) -> Result<Bytes> {
    plans::without_variables(plan, &Vec::from_iter(sensitive(sources).map(|variable| variable.key)))
}
