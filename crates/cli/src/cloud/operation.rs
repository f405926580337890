//! `plan`, `apply` and `show`, where a server does the work.

use std::path::Path;
use std::process::ExitCode;

use oxisol_backend::cloud::RunPointer;
use oxisol_engine::{Parallelism, PlanOptions, Refresh};
use oxisol_model::PlanMode;
use oxisol_project::{GeneratedFile, Observer};
use oxisol_render::{Summary, Totals};
use oxisol_syntax::{Diagnostic, Diagnostics};

use oxisol_tfe::wire::{NewRun, RunPhase, RunStatus};
use oxisol_tfe::{Run, RunOptions, RunStage};

use super::Remote;
use super::follow::{Follower, OnFailedCheck};
use super::log::{Form, plan_to_show, read_plan};
use super::rounds::Round;
use crate::Result;
use crate::flags::{JsonDocument, Operation};
use crate::signals::OnHangUp;
use crate::ui::{Deprecations, Ui};

/// What is to become of a run's plan.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// It is only shown.
    Speculate,
    Save,
    AskAndApply,
    Apply,
}

impl Remote<'_> {
    /// Says whether the plan has changes.
    pub(crate) fn plan(
        &self,
        operation: &Operation,
        options: &PlanOptions,
        out: Option<&Path>,
        generated: Option<GeneratedFile>,
    ) -> Result<bool> {
        let purpose = if out.is_some() { Purpose::Save } else { Purpose::Speculate };
        let mut follower = self.start(operation, options, purpose)?;
        let planned = follower.plan();
        let run = &follower.run;
        // As here, a plan that fails may still have generated something to mend.
        let mut unreadable = None;
        if let Some(file) = generated {
            match read_plan(run) {
                Ok((plan, _)) => {
                    if let Some(note) = file.write_imports(&plan)? {
                        self.ui.note(&note);
                    }
                }
                Err(error) => unreadable = Some(error),
            }
        }
        // The run's own failure says more than that its plan cannot be read.
        planned?;
        if let Some(error) = unreadable {
            return Err(error.into());
        }
        if let Some(path) = out {
            RunPointer::to(run).save(&self.ui.context.path(path))?;
        }
        Ok(run.has_changes())
    }

    pub(crate) fn apply(&self, operation: &Operation, options: &PlanOptions, is_approved: bool) -> Result<ExitCode> {
        let purpose = if is_approved { Purpose::Apply } else { Purpose::AskAndApply };
        let mut options = options.clone();
        let mut earlier = Vec::new();
        loop {
            let mut follower = self.start(operation, &options, purpose)?;
            follower.plan()?;
            let round = Round::of(&follower.run, &options)?;
            let progress = round.check_progress(&follower.run, &earlier);
            // A run that needs no approval is being applied by now, and is followed to its end.
            if !is_approved && follower.run.is_confirmable() {
                if let Err(error) = progress {
                    follower.run.stop()?;
                    return Err(error.into());
                }
                follower.ask_for_approval(&self.workspace.slug())?;
            }
            let status = self.finish(follower)?;
            progress?;
            if round.is_last() {
                return Ok(status);
            }
            self.ui.context.check_interrupt()?;
            round.prepare_next(&mut options);
            earlier.push(round);
            self.ui.next_round(earlier.len() + 1);
        }
    }

    pub(super) fn apply_saved(&self, run: Run, operation: &Operation, options: &PlanOptions) -> Result<ExitCode> {
        check_flags(operation, options)?;
        let PlanOptions { mode, targets, replace, invoke, .. } = options;
        let has_other_mode = ![PlanMode::Normal, run.mode()].contains(mode);
        let has_addresses = !(targets.is_empty() && replace.is_empty() && invoke.is_empty());
        if has_other_mode || has_addresses || !operation.variables.0.is_empty() {
            let detail =
                "The server applies a saved plan as it is, with the variables and options that it was made with.";
            return Err(Diagnostic::error("Planning flags cannot be used here", detail).into());
        }
        let is_empty = run.has_status(RunStatus::PlannedAndFinished) && !run.has_changes();
        if !run.is_confirmable() && !is_empty {
            let detail = format!("The status of its run is {:?}: {}", run.status().to_string(), run.url());
            let error = Diagnostic::error("The saved plan cannot be applied", detail);
            return Err(error.hint("make a new one with `oxisol plan -out=FILE`").into());
        }
        watch_signals(self.ui)?;
        self.finish(Follower::new(self, run, operation, OnFailedCheck::Fail))
    }

    pub(super) fn show(&self, run: &Run, document: &JsonDocument) -> Result<ExitCode> {
        if document.is_wanted() {
            let json = [run.plan_json()?.trim_ascii_end(), b"\n"].concat();
            document.write(self.ui, |out| out.write_all(&json))?;
        }
        if !document.replaces_text {
            let (plan, catalog) = plan_to_show(run)?;
            self.ui.show_plan(&plan, &catalog)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn start(&self, operation: &Operation, options: &PlanOptions, purpose: Purpose) -> Result<Follower<'_>> {
        check_flags(operation, options)?;
        // The run gives the configuration's warnings itself.
        self.ui.discard_held();
        let attributes = NewRun {
            save_plan: Some(purpose == Purpose::Save),
            auto_apply: Some(purpose == Purpose::Apply),
            is_destroy: Some(options.mode == PlanMode::Destroy),
            refresh: Some(options.refresh != Refresh::Skip),
            minimal_refresh: if options.refresh == Refresh::Minimal { Some(true) } else { None },
            refresh_only: Some(options.mode == PlanMode::RefreshOnly),
            allow_config_generation: Some(options.generate_config),
            allow_deferral: if options.allow_deferral { Some(true) } else { None },
            target_addrs: addresses(&options.targets),
            replace_addrs: addresses(&options.replace),
            invoke_action_addrs: addresses(&options.invoke),
            variables: Some(self.run_variables(&operation.variables)?),
            ..NewRun::default()
        };
        let options = RunOptions { is_speculative: purpose == Purpose::Speculate, attributes };
        if !options.is_speculative && operation.lock.for_operation("").is_none() {
            self.ui
                .warn(Diagnostic::warning("-lock=false has no effect", "The server locks the workspace for each run."));
        }
        if self.ui.deprecations != Deprecations::All {
            self.ui.warn(Diagnostic::warning("-deprecation has no effect", "The server's log has every warning."));
        }
        if operation.parallelism != Parallelism::default() {
            let warning = Diagnostic::warning("-parallelism has no effect", "The server decides that for its runs.");
            self.ui.warn(warning.hint("set TFE_PARALLELISM as an environment variable of the workspace"));
        }
        self.ui.show_warnings();
        let configuration = self.workspace.upload(&options, self.project.data_folder.path())?;
        watch_signals(self.ui)?;
        let on_failed_check = match purpose {
            Purpose::Speculate | Purpose::Save => OnFailedCheck::Fail,
            Purpose::AskAndApply => OnFailedCheck::Ask,
            Purpose::Apply => OnFailedCheck::OverrideSoftFailure,
        };
        Ok(Follower::new(self, self.workspace.start_run(&configuration, &options)?, operation, on_failed_check))
    }

    /// Follows the apply of a run that may go ahead, and says what its log does not.
    fn finish(&self, mut follower: Follower<'_>) -> Result<ExitCode> {
        let form = follower.apply()?;
        let run = &follower.run;
        // A log in text has its totals, but not as a message that a program can read.
        let lacks_totals = match form {
            None => true,
            Some(Form::Text) => self.ui.stream().is_some(),
            Some(Form::Messages) => false,
        };
        if run.stage() == RunStage::Succeeded && lacks_totals {
            let totals = if form.is_some() { applied_totals(run)? } else { Totals::default() };
            self.show_totals(run, totals, form);
        }
        Ok(ExitCode::SUCCESS)
    }

    fn show_totals(&self, run: &Run, totals: Totals, form: Option<Form>) {
        let summary = if run.mode() == PlanMode::Destroy { Summary::Destroy(totals) } else { Summary::Apply(totals) };
        if form.is_none() {
            self.ui.note(&self.ui.bold(&summary.to_string()));
        }
        let Some(stream) = self.ui.stream() else { return };
        stream.summary(summary);
        // The apply has succeeded, even if the token may not read its outputs.
        if let Ok(Some(state)) = self.backend.read_outputs(&self.project.workspace, &mut Diagnostics::new()) {
            stream.outputs(&state);
        }
    }
}

/// An empty list is not sent.
fn addresses(addresses: &[impl ToString]) -> Option<Vec<String>> {
    if addresses.is_empty() { None } else { Some(addresses.iter().map(ToString::to_string).collect()) }
}

fn applied_totals(run: &Run) -> Result<Totals, Diagnostic> {
    let apply = run.phase(RunPhase::Apply)?;
    Ok(Totals {
        added: apply.resource_additions as usize,
        changed: apply.resource_changes as usize,
        destroyed: apply.resource_destructions as usize,
        imported: apply.resource_imports as usize,
        ..Totals::default()
    })
}

fn watch_signals(ui: &Ui) -> Result<(), Diagnostic> {
    ui.watch_signals_with(OnHangUp::Exit, || "The run may still be going on the server; its page says.".into())
}

fn check_flags(operation: &Operation, options: &PlanOptions) -> Result<(), Diagnostic> {
    let files = operation.state.flags();
    let refused = [
        // Scripts often pass Terraform's default.
        ("-parallelism", operation.parallelism.limit() != Parallelism::default().limit()),
        ("-timings", operation.timings),
        ("-exclude", !options.excludes.is_empty()),
        ("-show-sensitive", operation.show_sensitive),
        ("-concise", operation.concise),
        ("-state", files.state.is_some()),
        ("-state-out", files.state_out.is_some()),
        ("-backup", files.backup.is_some()),
    ];
    let Some((flag, _)) = refused.iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
    let error =
        Diagnostic::error("The flag cannot be used in a remote run", format!("The server's API has no {flag}."));
    Err(error.hint("leave it out, or set the workspace's execution mode to local"))
}
