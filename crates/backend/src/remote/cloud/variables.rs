//! The variables that a server holds for a workspace.

use serde::Deserialize;

use super::Workspace;
use super::api::Object;
use crate::Result;

/// Every place on the server that sets one variable.
#[derive(Deserialize)]
pub struct VariableSources {
    pub key: String,
    /// `terraform` or `env`.
    pub category: String,
    /// Strongest first. An `env` variable `TF_VAR_x` is among those of the `terraform` variable `x`.
    pub sources: Vec<VariableSource>,
}

#[derive(Deserialize)]
pub struct VariableSource {
    /// For people.
    pub origin: String,
    /// `None` if it is sensitive.
    pub value: Option<String>,
    /// Whether the value is an expression, and not a string.
    #[serde(default)]
    pub hcl: bool,
    #[serde(default)]
    pub sensitive: bool,
    #[serde(rename = "stage")]
    pub rank: Rank,
}

/// Strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rank {
    Priority,
    /// `-var`, `-var-file` and the caller's own `TF_VAR_x`.
    Caller,
    Stored,
    File,
    /// A stored `TF_VAR_x`.
    Environment,
    Default,
}

impl Workspace {
    /// HCP Terraform tells only each category's winner, and not whether it has priority.
    pub fn variable_sources(&self) -> Result<Vec<VariableSources>> {
        let Some(listed) = self.api.list(&self.path("variable-sources"), &[])? else {
            let all = self.api.list(&self.path("all-vars"), &[])?;
            let all = all.map_or_else(|| self.api.list(&self.path("vars"), &[]), |all| Ok(Some(all)))?;
            let refused = || format!("The token may not read the variables of {}.", self.slug());
            return all.map(winners).ok_or_else(|| unreadable(refused()));
        };
        let decode = |object: &Object| VariableSources::deserialize(&object.0["attributes"]);
        listed.iter().map(decode).collect::<Result<_, _>>().map_err(|error| unreadable(format!("{error}.")))
    }
}

fn unreadable(detail: String) -> oxisol_syntax::Diagnostic {
    oxisol_syntax::Diagnostic::error("Cannot read the workspace's variables", detail)
}

fn winners(variables: Vec<Object>) -> Vec<VariableSources> {
    let mut all = std::collections::BTreeMap::<_, Vec<_>>::new();
    for variable in &variables {
        let (key, category) = (variable.text("key"), variable.text("category"));
        let (name, category, rank) = match key.strip_prefix("TF_VAR_").filter(|_| category == "env") {
            Some(name) => (name, "terraform", Rank::Environment),
            None => (key, category, Rank::Stored),
        };
        let sensitive = variable.get("sensitive") == true;
        let owner = if variable.related("varset").is_some() { "a variable set" } else { "the workspace" };
        let sources = all.entry((name.to_owned(), category.to_owned())).or_default();
        sources.push(VariableSource {
            origin: format!("{key} of {owner}"),
            value: (!sensitive).then(|| variable.text("value").into()),
            hcl: variable.get("hcl") == true,
            sensitive,
            rank,
        });
        sources.sort_by_key(|source| source.rank);
    }
    all.into_iter().map(|((key, category), sources)| VariableSources { key, category, sources }).collect()
}
