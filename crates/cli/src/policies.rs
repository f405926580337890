//! `plan -policy`.

use std::path::PathBuf;

use oxisol_engine::PlanOptions;
use oxisol_model::Plan;
use oxisol_project::Loaded;
#[cfg(feature = "remote")]
use oxisol_project::LocalPolicies;
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::ui::Ui;

/// Loaded before the plan, so that a mistake in them does not cost a refresh.
pub(crate) struct Policies(#[cfg(feature = "remote")] LocalPolicies);

#[cfg(feature = "remote")]
impl Policies {
    pub(crate) fn load(ui: &Ui, folders: &[PathBuf], options: &PlanOptions) -> Result<Self> {
        LocalPolicies::load(&ui.context, folders, options).map(Self)
    }

    /// Gives what they say, and fails if one blocks the plan.
    pub(crate) fn enforce(self, loaded: &Loaded, plan: &Plan) -> Result<String> {
        let findings = self.0.check(loaded, plan)?;
        let text = oxisol_policy::describe(&findings);
        if findings.iter().any(oxisol_policy::Finding::blocks) {
            return Err(Diagnostic::error("A policy refuses the plan", text).into());
        }
        Ok(text)
    }
}

#[cfg(not(feature = "remote"))]
impl Policies {
    pub(crate) fn load(_: &Ui, _: &[PathBuf], _: &PlanOptions) -> Result<Self> {
        Err(Diagnostic::error("Unsupported flag", "This build has no policies.").into())
    }

    pub(crate) fn enforce(self, _: &Loaded, _: &Plan) -> Result<String> {
        Ok(String::new())
    }
}
