//! A saved plan carries its configuration, so that it is shown and applied as it was made.

use std::collections::BTreeMap;

use oxisol_backend::{Backend, SavedPlan};
use oxisol_config::inputs::{Assignments, InputValue, Inputs, Origin, VariableFlag};
use oxisol_config::{FoundModule, RootModule, Snapshot};
use oxisol_model::Plan;
use oxisol_syntax::{Code, Diagnostic, Diagnostics};
use oxisol_value::{Str, Value};

use super::{Loaded, Project, collect};
use crate::flags::Variables;
use crate::ui::Ui;
use crate::{Result, leak};

/// A [`Snapshot`]'s folders, links and modules.
type StoredSnapshot = (BTreeMap<Str, BTreeMap<Str, Str>>, BTreeMap<Str, Str>, Vec<(Str, Str, Option<Str>)>);

impl Loaded {
    pub(crate) fn to_saved(&self, plan: Plan, backend: &Backend) -> SavedPlan {
        let Snapshot { folders, links, modules } = &self.config.snapshot;
        let modules: Vec<_> = modules.iter().map(|(key, found)| (key, &found.directory, &found.version)).collect();
        SavedPlan {
            plan,
            configuration: serde_json::json!((folders, links, modules)).to_string().into(),
            backend: backend.settings().clone(),
            workspace: self.project.workspace.clone(),
            providers: self.providers.selections().collect(),
            dialect: self.config.dialect,
        }
    }

    /// Refuses other providers than the plan was made with.
    pub(crate) fn from_saved(ui: &Ui, saved: &SavedPlan) -> Result<Self> {
        let (folders, links, modules): StoredSnapshot = serde_json::from_slice(&saved.configuration)
            .map_err(|_| Diagnostic::error("Cannot read the saved plan", "Its configuration is damaged."))?;
        let modules = modules.into_iter().map(|(key, directory, version)| (key, FoundModule { directory, version }));
        let snapshot = Snapshot { folders, links, modules: modules.collect() };

        // The plan has already shown the configuration's warnings.
        let shown = ui.take_held(Diagnostics::new());
        let root = ui.require(RootModule::load(&snapshot, ui.sources.clone(), "."))?;
        let input = |value| InputValue { value, origin: Origin::Flag, span: None };
        let values = saved.plan.variables.iter().map(|(name, value)| (name.clone(), input(value.unmarked_deep())));
        let inputs = Inputs { values: values.collect(), unset: Vec::new() };
        let mut project = Project::new(ui, root, Assignments::default(), inputs)?;
        project.workspace.clone_from(&saved.workspace);
        let providers = project.providers(ui)?;
        for planned in &saved.providers {
            let now = providers.lock.get(&planned.source).map(|locked| locked.version.to_string());
            if now.as_ref() != Some(&planned.version) {
                let now = now.as_deref().unwrap_or("none");
                let detail =
                    format!("It used {} {}, and the lock file now has {now}.", planned.source, planned.version);
                let error = Diagnostic::error("The saved plan needs another provider", detail);
                return Err(error.hint("restore the lock file and run `oxisol init`, or make a new plan").into());
            }
        }
        let mut config = project.load_tree(ui, &snapshot, &mut &snapshot, &|source| providers.host(source))?;
        providers.check(&config, &saved.plan.prior_state)?;
        config.dialect = saved.dialect;
        ui.discard_held();
        ui.check(shown)?;
        Ok(Self { project: leak(project), config: leak(config), providers })
    }

    /// The ephemeral variables for the apply of a saved plan. The plan has settled the others.
    pub(crate) fn apply_time_inputs(
        &self,
        ui: &Ui,
        plan: &Plan,
        flags: &Variables,
    ) -> Result<BTreeMap<Str, InputValue>> {
        let module = &self.config.root().module;
        let ((assignments, Inputs { values, .. }), mut diagnostics) = collect(module, &ui.sources, flags);
        diagnostics.extend(assignments.check_declared(module));
        diagnostics.retain(Diagnostic::is_error);
        let is_named =
            |path: &str| flags.0.iter().any(|flag| matches!(flag, VariableFlag::File(named) if named == path));
        for (name, input) in &values {
            let variable = &module.variables[name];
            let settled = |value: &Value| variable.constraint.apply(&value.unmarked_deep()).ok();
            if variable.ephemeral && !plan.apply_time_variables.contains(name) && !input.value.is_null() {
                let detail =
                    format!("The ephemeral var.{name} was not set for the plan, so it cannot be for the apply.");
                diagnostics.push(Diagnostic::error("Variable differs from the saved plan", detail).at(input.span));
            } else if plan.variables.get(name).is_some_and(|planned| settled(planned) != settled(&input.value)) {
                let detail = format!("var.{name} had another value when the plan was made, and the plan holds that.");
                diagnostics.push(match &input.origin {
                    Origin::File(path) if !is_named(path) => continue,
                    Origin::Environment => Diagnostic::warning(format!("TF_VAR_{name} is ignored"), detail),
                    _ => Diagnostic::error("Variable differs from the saved plan", detail).at(input.span),
                });
            }
        }
        for name in plan.apply_time_variables.iter().filter(|name| !values.contains_key(*name)) {
            let detail = format!("var.{name} is ephemeral, so the plan does not hold the value that it was made with.");
            let error = Diagnostic::error("No value for required variable", detail)
                .code(Code::MissingVariableValue)
                .hint("set it again for the apply");
            diagnostics.push(error.at(module.variables.get(name).map(|variable| variable.span)));
        }
        ui.check(diagnostics).map(|()| values)
    }
}
