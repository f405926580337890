//! `plan -recursive`, and the review that an apply starts with.

use std::path::Path;

use oxisol_backend::PlanFile;
use oxisol_engine::{PlanOptions, Refresh};
use oxisol_formats::{SavedPlan, SavedSet};
use oxisol_project::{Loaded, LockRequest};
use oxisol_render::{Digest, RootStatus, Summary, write_roots_summary};
use oxisol_roots::{Outcome, PlannedRoot, Planner};

use super::{Layout, Roots};
use crate::Result;
use crate::flags::{Operation, Recursion};
use crate::ui::Ui;

/// Says whether any root has changes.
pub(crate) fn run(
    ui: &Ui,
    recursion: &Recursion,
    operation: &Operation,
    options: PlanOptions,
    out: Option<&Path>,
) -> Result<bool> {
    let roots = Roots::find(ui, recursion, &operation.variables, true)?;
    let skips_refresh = options.refresh == Refresh::Skip;
    let allows_deferral = options.allow_deferral;
    let lock = operation.lock.for_operation(LockRequest::PLAN);
    let planner = Planner::new(&roots.set, options, operation.parallelism, lock);
    let seal = |loaded: &Loaded, saved: SavedPlan| out.map(|_| loaded.seal_plan(&saved)).transpose();
    let outcomes = review(&roots, &planner, operation, seal)?;
    roots.report_to_stream(&outcomes);

    // As for one root, a plan that failed is saved too: it can be shown, though never applied.
    if let Some(path) = out {
        let plans = outcomes.iter().map(|outcome| outcome.done().and_then(|(_, sealed)| sealed.clone()));
        let saved = SavedSet { roots: roots.set.to_saved_roots(plans), skips_refresh, allows_deferral };
        PlanFile::new(&ui.context, path).write_set(&saved)?;
    }
    roots.require_all(&outcomes)?;
    Ok(has_changes(&outcomes))
}

/// Plans and shows each root, and then the summary. Of a plan, only its digest and what `keep` makes of it stay in memory.
pub(super) fn review<T: Send>(
    roots: &Roots<'_>,
    planner: &Planner<'_>,
    operation: &Operation,
    keep: impl Fn(&Loaded, SavedPlan) -> Result<T> + Sync,
) -> Result<Vec<Outcome<(Digest, T)>>> {
    let outcomes = roots.each(planner.order(), Layout::Sections, |position, ui| {
        operation.start_report(ui)?;
        let PlannedRoot { loaded, saved, mut diagnostics } = planner.plan(position, &ui.context, ui)?;
        let catalog = &loaded.providers.catalog;
        diagnostics.extend(ui.show_plan(&saved.plan, catalog).err());
        ui.check(diagnostics)?;
        Ok(Some((Digest::of(&saved.plan, catalog, ui.style), keep(&loaded, saved)?)))
    });
    if let Some(stream) = roots.ui.stream() {
        stream.summary(Summary::Plan(digests(&outcomes).map(|digest| digest.totals).sum()));
    }
    if roots.ui.shows_text() && !outcomes.is_empty() {
        roots.ui.write(|out| write_roots_summary(out, &statuses(roots, &outcomes), roots.ui.style))?;
    }
    Ok(outcomes)
}

fn digests<T>(outcomes: &[Outcome<(Digest, T)>]) -> impl Iterator<Item = &Digest> {
    outcomes.iter().filter_map(Outcome::done).map(|(digest, _)| digest)
}

pub(super) fn has_changes<T>(outcomes: &[Outcome<(Digest, T)>]) -> bool {
    digests(outcomes).any(|digest| digest.has_changes)
}

pub(super) fn statuses<'a, T>(
    roots: &'a Roots<'_>,
    outcomes: &'a [Outcome<(Digest, T)>],
) -> Vec<(&'a str, RootStatus<'a>)> {
    let status = |outcome: &'a Outcome<(Digest, T)>| match (outcome.done(), roots.hindrance(outcome)) {
        (Some((digest, _)), _) => RootStatus::Planned(digest),
        (_, Some(why)) => RootStatus::NotStarted(why),
        _ => RootStatus::Failed,
    };
    outcomes.iter().enumerate().map(|(position, outcome)| (roots.name(position), status(outcome))).collect()
}
