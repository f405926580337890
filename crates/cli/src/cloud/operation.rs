//! `plan`, `apply` and `show`, where a server does the work.

use std::path::Path;
use std::process::ExitCode;

use oxisol_backend::cloud::{Phase, Run, RunOptions, Stage};
use oxisol_engine::PlanOptions;
use oxisol_model::{PlanMode, Target};
use oxisol_project::{DEFAULT_PARALLELISM, GeneratedFile};
use oxisol_render::{Summary, Totals};
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::Remote;
use super::follow::Follower;
use super::log::{Form, draw_plan, read_plan};
use crate::Result;
use crate::flags::Operation;
use crate::ui::Ui;

impl Remote<'_> {
    /// Says whether the plan has changes.
    pub(crate) fn plan(
        &self,
        operation: &Operation,
        options: &PlanOptions,
        out: Option<&Path>,
        generated: Option<GeneratedFile>,
    ) -> Result<bool> {
        let purpose = RunOptions { is_speculative: out.is_none(), save_plan: out.is_some(), ..RunOptions::default() };
        let mut follower = self.start(operation, options, purpose)?;
        let planned = follower.plan();
        let run = &follower.run;
        // As here, a plan that fails may still have generated something to mend.
        let plan = generated.as_ref().map(|_| read_plan(run));
        if let Some((file, Ok((plan, _)))) = generated.zip(plan.as_ref()) {
            file.write_imports(plan)?.inspect(|note| self.ui.note(note));
        }
        planned?;
        plan.transpose()?;
        out.map(|path| run.save(path)).transpose()?;
        Ok(run.has_changes())
    }

    pub(crate) fn apply(&self, operation: &Operation, options: &PlanOptions, is_approved: bool) -> Result<ExitCode> {
        let mut follower =
            self.start(operation, options, RunOptions { auto_apply: is_approved, ..RunOptions::default() })?;
        follower.plan()?;
        if !is_approved && follower.run.is_confirmable() {
            follower.ask_for_approval(&self.workspace.slug())?;
        }
        self.finish(follower)
    }

    pub(super) fn apply_saved(&self, run: Run, operation: &Operation, options: &PlanOptions) -> Result<ExitCode> {
        check_flags(operation, options)?;
        let PlanOptions { mode, targets, replace, invoke, .. } = options;
        let reshapes = ![PlanMode::Normal, run.mode()].contains(mode);
        if reshapes
            || !(operation.variables.0.is_empty() && targets.is_empty() && replace.is_empty() && invoke.is_empty())
        {
            let detail =
                "The server applies a saved plan as it is, with the variables and options that it was made with.";
            return Err(Diagnostic::error("Planning flags cannot be used here", detail).into());
        }
        let is_empty = run.status() == "planned_and_finished" && !run.has_changes();
        if !run.is_confirmable() && !is_empty {
            let detail = format!("The status of its run is {:?}: {}", run.status(), run.url());
            let error = Diagnostic::error("The saved plan cannot be applied", detail);
            return Err(error.hint("make a new one with `oxisol plan -out=FILE`").into());
        }
        watch_signals(self.ui)?;
        self.finish(Follower::new(self, run, operation))
    }

    pub(super) fn show(&self, run: &Run, as_json: bool) -> Result<ExitCode> {
        if as_json {
            self.ui.print([run.plan_json()?.trim_ascii_end(), b"\n"].concat());
        } else {
            draw_plan(self.ui, run)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// `purpose` says what is to become of the plan.
    fn start(&self, operation: &Operation, options: &PlanOptions, purpose: RunOptions) -> Result<Follower<'_>> {
        check_flags(operation, options)?;
        // The run gives the configuration's warnings itself.
        self.ui.discard_held();
        let texts = |targets: &[Target]| targets.iter().map(Target::to_string).collect();
        let options = RunOptions {
            is_destroy: options.mode == PlanMode::Destroy,
            refresh: !options.skip_refresh,
            refresh_only: options.mode == PlanMode::RefreshOnly,
            allow_config_generation: options.generate_config,
            target_addrs: texts(&options.targets),
            replace_addrs: options.replace.iter().map(ToString::to_string).collect(),
            invoke_action_addrs: texts(&options.invoke),
            variables: self.run_variables(&operation.variables)?,
            ..purpose
        };
        if !options.is_speculative && operation.lock.for_operation("").is_none() {
            self.ui
                .warn(Diagnostic::warning("-lock=false has no effect", "The server locks the workspace for each run."));
        }
        self.ui.show_warnings();
        let configuration = self.workspace.upload(&options, &self.project.data_folder)?;
        watch_signals(self.ui)?;
        Ok(Follower::new(self, self.workspace.start_run(&configuration, &options)?, operation))
    }

    /// Follows the apply of a run that may go ahead, and says what its log does not.
    fn finish(&self, mut follower: Follower<'_>) -> Result<ExitCode> {
        let form = follower.apply()?;
        let run = &follower.run;
        if run.stage() == Stage::Succeeded && (form.is_none() || form == Some(Form::Text) && self.ui.stream().is_some())
        {
            let [added, changed, destroyed, imported] = if form.is_some() { run.counts(Phase::Apply)? } else { [0; 4] };
            let totals = Totals { added, changed, destroyed, imported, ..Totals::default() };
            let summary =
                if run.mode() == PlanMode::Destroy { Summary::Destroy(totals) } else { Summary::Apply(totals) };
            match self.ui.stream() {
                Some(stream) => {
                    stream.summary(summary);
                    // The apply has succeeded, even if the token may not read its outputs.
                    let state = self.backend.read_outputs(&self.project.workspace, &mut Diagnostics::new());
                    state.ok().flatten().inspect(|state| stream.outputs(state));
                }
                None => self.ui.note(&self.ui.bold(&summary.to_string())),
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn watch_signals(ui: &Ui) -> Result<(), Diagnostic> {
    ui.watch_signals_with(|| "The run may still be going on the server; its page says.".into())
}

fn check_flags(operation: &Operation, options: &PlanOptions) -> Result<(), Diagnostic> {
    let files = operation.state.flags();
    let refused = [
        ("-parallelism", operation.parallelism != DEFAULT_PARALLELISM),
        ("-exclude", !options.excludes.is_empty()),
        ("-allow-deferral", options.allow_deferral),
        ("-show-sensitive", operation.show_sensitive),
        ("-concise", operation.concise),
        ("-state", files.state.is_some()),
        ("-state-out", files.state_out.is_some()),
        ("-backup", files.backup.is_some()),
    ];
    refused.iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(flag, _)| {
        let error =
            Diagnostic::error("The flag cannot be used in a remote run", format!("The server's API has no {flag}."));
        Err(error.hint("leave it out, or set the workspace's execution mode to local"))
    })
}
