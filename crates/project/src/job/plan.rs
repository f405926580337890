//! The step that plans, and leaves what the server keeps of the plan.

use std::fs::{self, File};

use oxisol_config::inputs::VariableFlag;
use oxisol_engine::{Parallelism, PlanOptions, Planned};
use oxisol_model::{Plan, PlanMode, Secrets};
use oxisol_render::review::Review;
use oxisol_render::{Totals, json};
use oxisol_syntax::{Code, Diagnostic, Diagnostics};
use oxisol_worker::protocol::Artifact;

use super::{Job, bundle, failure, variables, write_json};
use crate::{GeneratedFile, Loaded, Observer, Result, Run, planned_outputs};

impl Job {
    /// [`Job::install_providers`] comes first.
    pub fn plan(
        &self,
        flags: &[VariableFlag],
        mut options: PlanOptions,
        observer: &dyn Observer,
        parallelism: Parallelism,
    ) -> Result<()> {
        options.will_be_saved = true;
        options.generate_config = self.task.may_generate_configuration && options.mode == PlanMode::Normal;
        let project = self.project(flags)?;
        if options.mode != PlanMode::Destroy {
            project.require_files()?;
        }
        self.context.check(variables::errors_for_strings(&self.task, &project.root.module))?;
        // The state is this job's own copy, so it needs no lock.
        let backend = self.backend();
        let (loaded, opened) = project.load_with_state(&backend, None)?;
        let mut run = Run::new(&loaded, opened, options, observer, parallelism).map_err(with_server_hints)?;
        let Planned { plan, mut diagnostics, values: _providers } = run.plan()?;

        diagnostics.extend(observer.planned(&plan, &loaded.providers.catalog).err());
        let generated = GeneratedFile::new(&self.context, self.folder.artifact(Artifact::GeneratedConfiguration))?;
        diagnostics.extend(generated.write_imports(&plan).err());
        let secrets = variables::secrets(&loaded.project, &self.task);
        // Where a plan cannot be drawn, the observer has said why.
        if let Ok(review) = Review::of(&plan, &secrets, &loaded.providers.catalog) {
            diagnostics.extend(write_json(&self.folder.artifact(Artifact::Review), &review).err());
        }
        if diagnostics.has_errors() {
            diagnostics.extend(variables::warnings_for_strings(&self.task, &loaded.project.root.module));
        }
        self.context.check(diagnostics)?;

        self.write_documents(&loaded, &plan, &secrets)?;
        let saved = loaded.to_saved(plan, &backend);
        if !self.task.is_speculative {
            bundle::pack(self, &saved)?;
        }
        Ok(self.summarise(true, saved.plan.applyable, Totals::of_plan(&saved.plan))?)
    }

    /// Writes the plan as JSON twice: whole, and without its secrets.
    fn write_documents(&self, loaded: &Loaded, plan: &Plan, secrets: &[String]) -> Result<()> {
        let catalog = &loaded.providers.catalog;
        let configuration = oxisol_config::json::configuration(&loaded.config, catalog)?;
        let mut whole = self.create(Artifact::PlanJson)?;
        json::write_plan(&mut whole, plan, configuration.as_bytes(), catalog).map_err(Diagnostic::from)?;

        let mut redacted = self.create(Artifact::PlanRedacted)?;
        json::write_redacted_plan(&mut redacted, plan, secrets, catalog).map_err(Diagnostic::from)?;

        if self.task.chain.is_some() {
            let path = self.folder.artifact(Artifact::Outputs);
            fs::write(&path, planned_outputs(&loaded.config, plan).encode()).map_err(failure(&path))?;
        }
        if self.task.has_policies {
            let unmarked = Secrets::default();
            unmarked.add_plan(plan, catalog);
            write_json(&self.folder.unmarked_secrets(), &[secrets, &unmarked.texts()].concat())?;
        }
        Ok(())
    }

    fn create(&self, artifact: Artifact) -> Result<File, Diagnostic> {
        let path = self.folder.artifact(artifact);
        File::create(&path).map_err(failure(&path))
    }
}

fn with_server_hints(mut errors: Diagnostics) -> Diagnostics {
    for error in errors.iter_mut().filter(|error| error.has_code(Code::MissingVariableValue)) {
        error.hint = Some("set it in the workspace, in a variable set or with -var".into());
    }
    errors
}
