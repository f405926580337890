//! Small things that many pages show.

use jiff::Timestamp;
use oxisol_worker::protocol::Counts;

use super::prelude::*;
use crate::access::Within;
use crate::store::{Page, Run, RunStatus, Workspace};

/// For a list that a form chooses from.
pub(super) const ALL: Page = Page { number: 1, size: u32::MAX };

pub(super) fn organization_url(within: &Within) -> String {
    format!("/app/{}", within.organization.name)
}

pub(super) fn workspace_url(within: &Within, workspace: &Workspace) -> String {
    format!("{}/workspaces/{}", organization_url(within), workspace.name)
}

pub(super) fn run_url(within: &Within, workspace: &Workspace, run: &Run) -> String {
    format!("{}/runs/{}", workspace_url(within, workspace), run.id)
}

/// Its message, or else what kind of run it is.
pub(super) fn title_of(run: &Run) -> &str {
    run.message.lines().find(|line| !line.trim().is_empty()).unwrap_or_else(|| kind_of(run))
}

pub(super) fn kind_of(run: &Run) -> &'static str {
    match (run.is_plan_only, run.options.0.destroy, run.options.0.refresh_only) {
        (true, true, _) => "Plan only, to destroy",
        (true, ..) => "Plan only",
        (_, true, _) => "Destroy",
        (.., true) => "Refresh the state",
        _ if run.saves_plan => "Saved plan",
        _ => "Plan and apply",
    }
}

#[derive(Template)]
#[template(ext = "html", source = r#"<span class="badge {{ tone }}">{{ words }}</span>"#)]
pub(super) struct Badge {
    tone: &'static str,
    words: &'static str,
}

pub(super) fn status(run: &Run) -> Badge {
    let tone = match run.status {
        status if run.cancel_asked_at.is_some() && !status.is_final() => "busy",
        RunStatus::Pending | RunStatus::Confirmed | RunStatus::PlanQueued | RunStatus::ApplyQueued => "",
        RunStatus::Planning | RunStatus::Applying => "busy",
        RunStatus::AwaitingOverride | RunStatus::Errored => "bad",
        RunStatus::Planned | RunStatus::PlannedAndSaved => "warn",
        RunStatus::PlannedAndFinished | RunStatus::Applied => "good",
        RunStatus::Discarded | RunStatus::Canceled => "",
    };
    Badge { tone, words: run.status_in_words() }
}

#[derive(Template)]
#[template(path = "parts/counts.html")]
pub(super) struct Totals(Option<Counts>);

pub(super) fn totals(run: &Run) -> Totals {
    Totals(run.counts())
}

#[derive(Template)]
#[template(ext = "html", source = r#"<time datetime="{{ exact }}" title="{{ exact }}">{{ words }}</time>"#)]
pub(super) struct Time {
    exact: String,
    words: String,
}

#[derive(Template)]
#[template(path = "parts/pager.html")]
pub(super) struct Pager<'a> {
    visit: &'a Visit,
    number: u32,
    last: u32,
    total: i64,
}

#[derive(Template)]
#[template(path = "parts/search.html")]
pub(super) struct Search<'a> {
    visit: &'a Visit,
    label: &'a str,
}

impl HtmlSafe for Badge {}
impl HtmlSafe for Totals {}
impl HtmlSafe for Time {}
impl HtmlSafe for Pager<'_> {}
impl HtmlSafe for Search<'_> {}

/// As a distance from now while it is near, and as a date after that.
pub(super) fn time(&at: &Timestamp) -> Time {
    let words = match Timestamp::now().duration_since(at).as_mins() {
        0 => "just now".into(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..1440 => format!("{} h ago", minutes / 60),
        _ => at.strftime("%Y-%m-%d").to_string(),
    };
    Time { exact: format!("{at:.0}"), words }
}

impl Visit {
    pub(super) fn pager<T>(&self, Paged { page, total, .. }: &Paged<T>) -> Pager<'_> {
        let last = u32::try_from(*total).unwrap_or(u32::MAX).div_ceil(page.size);
        Pager { visit: self, number: page.number, last, total: *total }
    }

    pub(super) fn search_form<'a>(&'a self, label: &'a str) -> Search<'a> {
        Search { visit: self, label }
    }
}
