//! `apply -recursive`, `destroy -recursive`, and the apply of a saved plan of several roots.

use std::path::Path;
use std::process::ExitCode;

use oxisol_backend::DEFAULT_WORKSPACE;
use oxisol_engine::{PlanOptions, Refresh, check_nothing_forgotten};
use oxisol_formats::{SavedPlan, SavedSet};
use oxisol_project::LockRequest;
use oxisol_render::{Summary, Totals};
use oxisol_roots::{AppliedRoot, Applier, ApplyOptions, Order, Outcome, Planner, RootSet};
use oxisol_syntax::Diagnostic;

use super::plan::{has_changes, review};
use super::{Layout, Roots};
use crate::flags::{Operation, Recursion};
use crate::ui::Ui;
use crate::{Result, approval};

/// The flags of `apply` and `destroy`.
pub(crate) struct Request<'a> {
    pub(crate) recursion: &'a Recursion,
    pub(crate) operation: &'a Operation,
    pub(crate) is_approved: bool,
    pub(crate) may_forget: bool,
    pub(crate) summary: fn(Totals) -> Summary,
}

impl Request<'_> {
    pub(crate) fn plan_and_apply_all(&self, ui: &Ui, options: PlanOptions) -> Result<ExitCode> {
        let operation = self.operation;
        let roots = Roots::find(ui, self.recursion, &operation.variables, true)?;
        let mode = options.mode;
        let apply_options = ApplyOptions {
            parallelism: operation.parallelism,
            skips_refresh: options.refresh == Refresh::Skip,
            allows_deferral: options.allow_deferral,
            approves_all: self.is_approved,
        };
        let locks = roots.set.lock(operation.lock.for_operation(LockRequest::APPLY));
        let planner = Planner::holding(&roots.set, options, operation.parallelism, &locks);
        let planned = review(&roots, &planner, operation, |_, saved| Ok(saved))?;
        ui.context.check_interrupt()?;

        if !self.is_approved && has_changes(&planned) {
            let is_partial = planned.iter().any(|outcome| outcome.done().is_none());
            let details = if is_partial { "The roots that could not be planned are left as they are." } else { "" };
            if !ui.confirm(&approval::question(mode, DEFAULT_WORKSPACE), details)? {
                return Err(approval::refusal("nothing was changed").into());
            }
        }
        let plans = planned.iter().map(|outcome| outcome.done().map(|(_, saved)| saved)).collect();
        self.carry_out(&roots, &Applier::new(&roots.set, plans, locks, apply_options))
    }

    pub(crate) fn apply_saved_set(&self, ui: &Ui, path: &Path, saved: &SavedSet) -> Result<ExitCode> {
        let operation = self.operation;
        if let Some(root) = saved.roots.iter().find(|root| root.plan.is_none()) {
            let detail = format!("{} has no plan for the root {}, since planning failed.", path.display(), root.name);
            return Err(Diagnostic::error("Cannot apply incomplete plan", detail).into());
        }
        let set = RootSet::from_saved(&ui.context, saved, &operation.variables);
        let roots = Roots::of(ui, set, self.recursion.parallel_roots)?;
        let opened = roots.each(Order::Any, Layout::Silent, |position, ui| open(&roots.set, saved, position, ui));
        roots.require_all(&opened)?;
        let plans: Vec<_> = opened.into_iter().filter_map(Outcome::into_done).collect();

        let locks = roots.set.lock_for_saved(&plans, operation.lock.for_operation(LockRequest::APPLY))?;
        let options = ApplyOptions {
            parallelism: operation.parallelism,
            skips_refresh: saved.skips_refresh,
            allows_deferral: saved.allows_deferral,
            // Pipelines pass -auto-approve beside a saved plan, where it has no effect: the file is what was approved.
            approves_all: false,
        };
        self.carry_out(&roots, &Applier::new(&roots.set, plans.iter().map(Some).collect(), locks, options))
    }

    fn carry_out(&self, roots: &Roots<'_>, applier: &Applier<'_>) -> Result<ExitCode> {
        let outcomes = roots.each(applier.order(), Layout::Labelled, |position, ui| {
            self.operation.start_report(ui)?;
            let Some(applied) = applier.apply(position, &ui.context, ui) else { return Ok(None) };
            let AppliedRoot { loaded, result } = applied?;
            if !self.may_forget {
                check_nothing_forgotten(&loaded.config, &result.plan)?;
            }
            ui.show_applied(&result.plan, &result.state, &loaded.providers.catalog, self.summary)?;
            Ok(Some(ui.totals()))
        });
        roots.report(if applier.order() == Order::DownstreamFirst { "Destroyed" } else { "Applied" }, &outcomes);
        roots.require_all(&outcomes)?;
        roots.ui.show_summary((self.summary)(outcomes.iter().filter_map(Outcome::done).copied().sum()));
        Ok(ExitCode::SUCCESS)
    }
}

/// `None` for a root that was not planned.
pub(super) fn open(set: &RootSet, saved: &SavedSet, position: usize, ui: &Ui) -> Result<Option<SavedPlan>> {
    let root = &saved.roots[position];
    let Some(bytes) = &root.plan else { return Ok(None) };
    if !ui.context.folder().is_dir() {
        let error = Diagnostic::error("Root module not found", format!("There is no folder {} here.", root.folder));
        return Err(error.hint("run the command in the folder in which the plan was made").into());
    }
    ui.context.unseal_plan(bytes.clone(), &set.variables_of(position)).map(Some)
}
