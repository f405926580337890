//! Checks a plan against a folder of policies, as the server checks it against a policy set.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use oxisol_engine::{PlanOptions, Refresh};
use oxisol_model::{Plan, PlanMode, Secrets};
use oxisol_policy::{Evaluator, Finding, PolicySet, RunFacts, findings, is_part_of_set};
use oxisol_syntax::Diagnostic;
use walkdir::WalkDir;

use crate::{Loaded, ProjectContext, Result};

/// The policies for one plan, and what they are told of its run.
pub struct LocalPolicies {
    sets: Vec<PolicySet>,
    run: RunFacts,
}

impl LocalPolicies {
    /// Each folder is one set.
    pub fn load(context: &ProjectContext, folders: &[impl AsRef<Path>], options: &PlanOptions) -> Result<Self> {
        let mut sets = Vec::new();
        for folder in folders {
            let name = folder.as_ref().to_string_lossy();
            let unreadable = |error| Diagnostic::error("Cannot read the policies", format!("{name}: {error}."));
            let files = read_files(&context.resolve(folder)).map_err(unreadable)?;
            sets.push(PolicySet::of_files(&name, files, context.sources())?);
        }
        let run = RunFacts {
            is_destroy: options.mode == PlanMode::Destroy,
            refresh: options.refresh != Refresh::Skip,
            refresh_only: options.mode == PlanMode::RefreshOnly,
            replace_addrs: options.replace.iter().map(ToString::to_string).collect(),
            target_addrs: options.targets.iter().map(ToString::to_string).collect(),
            speculative: !options.will_be_saved,
            ..RunFacts::default()
        };
        Ok(Self { sets, run })
    }

    pub fn check(mut self, loaded: &Loaded, plan: &Plan) -> Result<Vec<Finding>> {
        let catalog = &loaded.providers.catalog;
        let configuration = oxisol_config::json::configuration(&loaded.config, catalog)?;
        let mut text = Vec::new();
        oxisol_render::json::write_plan(&mut text, plan, configuration.as_bytes(), catalog)
            .map_err(Diagnostic::from)?;
        let json = serde_json::from_slice(&text).map_err(unfit_plan)?;

        self.run.created_at = plan.timestamp.to_string();
        self.run.workspace.name.clone_from(&loaded.project.workspace);
        let secrets = Secrets::default();
        secrets.add_plan(plan, catalog);
        let evaluator = Evaluator::new(json, &self.run, secrets);
        Ok(findings(&self.sets, self.sets.iter().flat_map(|set| evaluator.evaluate(set))))
    }
}

fn unfit_plan(error: serde_json::Error) -> Diagnostic {
    Diagnostic::error("Cannot give the plan to its policies", format!("{error}."))
}

fn read_files(folder: &Path) -> std::io::Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(folder).follow_links(true) {
        let entry = entry?;
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
        if entry.file_type().is_file() && is_part_of_set(&path) {
            files.insert(path.into(), fs::read_to_string(entry.path())?);
        }
    }
    Ok(files)
}
