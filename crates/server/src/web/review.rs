//! What a run's page opens with: what went wrong, what the plan does, and how far its apply has come.

use oxisol_render::review::{Remark, Review};
use oxisol_tfe::wire::PhaseStatus;
use oxisol_worker::SecretFinder;

use super::changes::{self, Apply, Changes, Row};
use super::paint::{Painted, paint};
use super::prelude::*;
use crate::service::runs::logs;
use crate::service::runs::report::{Problem, Report};
use crate::store::{Run, RunPhase};

/// Of the errors, the warnings, the failed checks, the drift and what is deferred. The log has them all.
const MOST_LISTED: usize = 50;
const MOST_ADDRESSES: usize = 5;
const END_OF_LOG: u32 = 4 << 10;

#[derive(Template)]
#[template(path = "parts/review.html")]
pub(super) struct Overview<'a> {
    visit: &'a Visit,
    errors: Listed<Notice>,
    warnings: Listed<Notice>,
    failed_checks: Listed<Remark>,
    /// How many objects a plan that is running has refreshed.
    refreshed: Option<usize>,
    /// Where the data says too little.
    end_of_log: Option<Painted>,
    is_partial: bool,
    has_no_changes: bool,
    changes: Option<Changes<'a>>,
    drift: Listed<Row>,
    deferred: Listed<Remark>,
    outputs: Option<Painted>,
    invocations: Option<Painted>,
}

impl HtmlSafe for Overview<'_> {}

struct Listed<T> {
    items: Vec<T>,
    left_out: usize,
}

#[derive(Template)]
#[template(path = "parts/problem.html")]
struct Notice {
    problem: Problem,
    more_addresses: usize,
}

impl HtmlSafe for Notice {}

fn listed<A, T>(all: impl Iterator<Item = A>, draw: impl Fn(A) -> T) -> Listed<T> {
    let all = Vec::from_iter(all);
    Listed {
        left_out: all.len().saturating_sub(MOST_LISTED),
        items: all.into_iter().take(MOST_LISTED).map(draw).collect(),
    }
}

fn notice(problem: &Problem, finder: &SecretFinder) -> Notice {
    let shown = Problem {
        is_error: problem.is_error,
        summary: finder.hide(&problem.summary),
        detail: finder.hide(&problem.detail),
        place: finder.hide(&problem.place),
        excerpt: finder.hide(&problem.excerpt),
        addresses: problem.addresses.iter().take(MOST_ADDRESSES).map(|address| finder.hide(address)).collect(),
    };
    Notice { problem: shown, more_addresses: problem.addresses.len().saturating_sub(MOST_ADDRESSES) }
}

/// Whether only the log can say what happened: there is no plan to draw, or a phase stopped and no error tells why.
fn needs_log(run: &Run, report: &Report) -> bool {
    let (digest, lacks_data) = match run.phase() {
        RunPhase::Plan => (&report.plan, report.review.is_none()),
        RunPhase::Apply => (&report.apply, report.review.is_none() || !report.apply.has_begun),
    };
    let has_stopped = matches!(run.status_of(run.phase()), PhaseStatus::Errored | PhaseStatus::Canceled);
    (lacks_data || has_stopped) && !digest.problems.iter().any(|problem| problem.is_error)
}

pub(super) async fn overview<'a>(visit: &'a Visit, run: &Run, finder: &SecretFinder) -> Result<Overview<'a>> {
    let slot = visit.app.reports.get(&run.id);
    let mut report = slot.lock().await;
    report.update(&visit.app, run).await?;
    let mut end_of_log = None;
    if needs_log(run, &report) {
        let bytes = logs::read_end(&visit.app, &run.id, run.phase(), END_OF_LOG).await?;
        if bytes.iter().any(u8::is_ascii_graphic) {
            end_of_log = Some(paint(String::from_utf8_lossy(&bytes).trim_start_matches(['\x02', '\n'])));
        }
    }

    let blank = Review::default();
    let review = report.review.as_ref().unwrap_or(&blank);
    let mut changes = None;
    if !review.changes.is_empty() {
        let apply = Apply { digest: &report.apply, status: run.status_of(RunPhase::Apply) };
        let apply = if report.apply.has_begun { Some(apply) } else { None };
        changes = Some(changes::draw(visit, &review.changes, apply, finder)?);
    }
    // An apply repeats most warnings of its plan.
    let is_repeated = |problem: &Problem| {
        let mut of_apply = report.apply.problems.iter().take(MOST_LISTED);
        of_apply.any(|other| other.summary == problem.summary && other.place == problem.place)
    };
    let problems = || report.apply.problems.iter().chain(report.plan.problems.iter().filter(|it| !is_repeated(it)));
    let remark = |it: &Remark| Remark { label: finder.hide(&it.label), text: finder.hide(&it.text) };
    let drawn = |text: &str| if text.is_empty() { None } else { Some(paint(&finder.hide(text))) };
    let drift = review.drift.iter().enumerate().filter(|(_, drift)| changes::matches_search(visit, drift, finder));
    let is_planning = run.status_of(RunPhase::Plan) == PhaseStatus::Running;
    Ok(Overview {
        visit,
        errors: listed(problems().filter(|problem| problem.is_error), |problem| notice(problem, finder)),
        warnings: listed(problems().filter(|problem| !problem.is_error), |problem| notice(problem, finder)),
        failed_checks: listed(review.failed_checks.iter(), remark),
        refreshed: if is_planning { Some(report.plan.refreshed) } else { None },
        end_of_log,
        is_partial: review.is_partial && changes.is_some(),
        has_no_changes: report.review.is_some() && !review.is_partial && changes.is_none(),
        changes,
        drift: listed(drift, |(position, drift)| Row::new(format!("drift-{position}"), drift, finder)),
        deferred: listed(review.deferred.iter(), remark),
        outputs: drawn(&review.outputs),
        invocations: drawn(&review.invocations),
    })
}
