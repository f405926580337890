//! The variables that a server holds for a workspace.

use std::collections::BTreeMap;

use oxisol_syntax::Diagnostic;

use super::Workspace;
use crate::Result;
use crate::wire::{self, Category, Rank, Resource, VariableSource, VariableSources};

impl Workspace {
    /// The sources of each `terraform` variable, strongest first.
    pub fn variable_sources(&self) -> Result<BTreeMap<String, Vec<VariableSource>>> {
        let ranked: Option<Vec<Resource<VariableSources>>> = self.api().list(&self.path("variable-sources"), &[])?;
        if let Some(ranked) = ranked {
            let variables = ranked.into_iter().map(|resource| resource.attributes);
            let for_terraform = variables.filter(|variable| variable.category == Category::Terraform);
            return Ok(for_terraform.map(|variable| (variable.key, variable.sources)).collect());
        }
        // HCP Terraform tells only each category's winner, and not whether it has priority. Older releases of Terraform
        // Enterprise tell only the workspace's own variables.
        for list in ["all-vars", "vars"] {
            if let Some(winners) = self.api().list(&self.path(list), &[])? {
                return Ok(sources_among(winners));
            }
        }
        let detail = format!("The token may not read the variables of {}.", self.slug());
        Err(Diagnostic::error("Cannot read the workspace's variables", detail))
    }
}

fn sources_among(variables: Vec<wire::Variable>) -> BTreeMap<String, Vec<VariableSource>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for wire::Variable { attributes, relationships, .. } in variables {
        let wire::VariableAttributes { key, value, category, hcl, sensitive, .. } = attributes;
        let Some(category) = category.known() else { continue };
        let (name, rank) = match (category, key.strip_prefix("TF_VAR_")) {
            (Category::Terraform, _) => (key.clone(), Rank::Stored),
            (Category::Env, Some(name)) => (name.to_owned(), Rank::Environment),
            (Category::Env, None) => continue,
        };
        let is_in_set = relationships.varset.is_some_and(|set| set.id().is_some());
        let origin = String::from(if is_in_set { "a variable set" } else { "the workspace" });
        let value = if sensitive { None } else { Some(value.unwrap_or_default()) };
        by_name.entry(name).or_default().push(VariableSource { origin, rank, key, category, value, hcl, sensitive });
    }
    for sources in by_name.values_mut() {
        sources.sort_by_key(|source| source.rank);
    }
    by_name
}
