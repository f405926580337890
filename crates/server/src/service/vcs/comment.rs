//! The one comment on a pull request: its plans, the gravest first, and then what became of its merge.
//!
//! A run can write any review, so all that comes from one stands in a code span or a fenced block. The secrets of its
//! workspace, and of those whose outputs it was given, are hidden before any text is cut short.

use std::collections::HashMap;
use std::sync::Arc;

use oxisol_render::markup::{LONGEST_PAGE, code_span, details, shortened, within_limit};
use oxisol_render::review::{Kind, Review};
use oxisol_worker::SecretFinder;

use super::hosts::Session;
use super::summary::{Summary, describe};
use super::{progress, reports, short, workspaces};
use crate::error::Result;
use crate::service::policies::checks;
use crate::service::runs::report::Report;
use crate::service::{secrets, sharing};
use crate::store::{Comparison, Discard, Json, Organization, PullRequest, Run, RunEvent, RunStatus, Stage, Workspace};

/// Where not all diffs fit, none is cut shorter than this.
const SHORTEST_CUT: usize = 2_000;
/// For a diff's summary, fences and closing note.
const FRAME: usize = 400;
/// Of an address or a note, in bytes.
const LONGEST_LINE: usize = 1_000;

/// One workspace's run.
struct Entry<'a> {
    workspace: &'a Workspace,
    run: &'a Run,
    /// The workspace's name, as a link to the run.
    link: String,
    finders: Vec<Arc<SecretFinder>>,
    /// Lines of a list, for what the plan destroys or replaces.
    losses: Vec<String>,
    remarks: Vec<String>,
    diff: String,
}

/// How the comment begins.
pub(super) fn marker(pull: &PullRequest) -> String {
    format!("<!-- oxisol {} -->", pull.id)
}

/// None while there is nothing to say, so a pull request that concerns no workspace gets no comment.
pub(super) async fn of(session: &Session<'_>, pull: &PullRequest) -> Result<Option<String>> {
    let db = &session.app.db;
    let organization: Organization = db.get(&session.repository.organization_id).await?;
    let plans = Summary::of(db, db.get(&pull.revision_id).await?).await?;
    let is_silent = plans.runs.is_empty() && plans.left_out.is_empty();
    if pull.comment_id.is_none()
        && is_silent
        && !matches!(plans.revision.stage, Stage::AwaitsPermission | Stage::Failed)
    {
        return Ok(None);
    }
    let mut page = format!("{}\n", marker(pull));
    if let Some(id) = &pull.merge_revision_id {
        let merge = Summary::of(db, db.get(id).await?).await?;
        page += &heading(session, &organization, &merge, "Merge");
        page += &merge_section(&entries(session, &organization, &merge).await?);
        page += &left_out(&merge);
    }
    let mut entries = entries(session, &organization, &plans).await?;
    for entry in &mut entries {
        entry.read_plan(session).await?;
    }
    entries.sort_by_key(Entry::gravity);
    page += &heading(session, &organization, &plans, "Plan");
    page += &list("Destroys and replacements", entries.iter().flat_map(|entry| entry.losses.clone()).collect());
    page += &plan_table(&entries);
    page += &list("Notes", entries.iter().flat_map(|entry| entry.remarks.clone()).collect());
    page += &left_out(&plans);
    page += &diffs(&entries, LONGEST_PAGE.saturating_sub(page.len() + FRAME));
    Ok(Some(page))
}

fn heading(session: &Session<'_>, organization: &Organization, summary: &Summary, what: &str) -> String {
    let revision = &summary.revision;
    let url = reports::url_of(session, organization, revision);
    let mut text = format!("\n### [{what} of {}]({url}): {}\n", code_span(short(&revision.sha)), summary.verdict().1);
    if summary.awaits_permission() {
        text += &format!("\nIt comes from a fork. Read its changes, and then [allow it]({url}).\n");
    }
    if !revision.note.is_empty() {
        text += &details(
            "Why",
            &as_diff(&shortened(&revision.note, LONGEST_LINE, "# (cut short; the commit's page has the rest)")),
            true,
        );
    }
    text
}

async fn entries<'a>(
    session: &Session<'_>,
    organization: &Organization,
    summary: &'a Summary,
) -> Result<Vec<Entry<'a>>> {
    let app = session.app;
    let mut entries = Vec::<Entry<'_>>::new();
    let mut positions = HashMap::<&str, usize>::new();
    for (workspace, run) in &summary.runs {
        let url =
            format!("{}/app/{}/workspaces/{}/runs/{}", session.server_url(), organization.name, workspace.name, run.id);
        let link = format!("[{}]({url})", code_span(&workspace.name));
        let mut finders = vec![secrets::finder(app, workspace).await?];
        let mut remarks = Vec::new();
        for needed in progress::needed_by(&app.db, run).await? {
            let Some(upstream) = positions.get(needed.workspace_id.as_str()).map(|at| &entries[*at]) else { continue };
            finders.extend(upstream.finders.iter().cloned());
            if run.is_plan_only && !sharing::is_shared(&app.db, upstream.workspace, &workspace.id).await? {
                let [own, other] = [workspace, upstream.workspace].map(|it| code_span(&it.name));
                remarks
                    .push(format!("{own} gets no planned outputs of {other}, which does not share its state with it."));
            }
        }
        finders.sort_by_key(Arc::as_ptr);
        finders.dedup_by_key(|finder| Arc::as_ptr(finder));
        positions.insert(&workspace.id, entries.len());
        entries.push(Entry { workspace, run, link, finders, losses: Vec::new(), remarks, diff: String::new() });
    }
    Ok(entries)
}

impl Entry<'_> {
    fn hide(&self, text: &str) -> String {
        let mut text = anstream::adapter::strip_str(text).to_string();
        for finder in &self.finders {
            text = finder.hide(&text);
        }
        text
    }

    /// A line of a list, about something of the run's.
    fn line(&self, subject: &str, words: &str) -> String {
        let subject = self.hide(subject);
        let subject = &subject[..subject.floor_char_boundary(LONGEST_LINE)];
        format!("{}: {} {words}", code_span(&self.workspace.name), code_span(subject))
    }

    async fn read_plan(&mut self, session: &Session<'_>) -> Result<()> {
        if !matches!(self.run.status, RunStatus::PlannedAndFinished | RunStatus::Errored) {
            return Ok(());
        }
        for finding in checks::findings(session.app, self.run, self.workspace).await? {
            if finding.outcome.status != oxisol_policy::Status::Passed {
                let words = if finding.blocks() {
                    "is a policy that refuses it."
                } else {
                    "is a policy that advises against it."
                };
                self.remarks.push(self.line(&finding.policy.name, words));
            }
        }
        let mut report = Report::default();
        report.update(session.app, self.run).await?;
        let mut text = String::new();
        for problem in report.plan.problems.iter().filter(|problem| problem.is_error) {
            text += &format!("! Error: {}\n  {}\n  {}\n\n", problem.summary, problem.place, problem.detail);
        }
        if let Some(review) = &report.review {
            text += &self.read_review(review);
        }
        self.diff = as_diff(&self.hide(&text));
        Ok(())
    }

    /// Gives its diffs.
    fn read_review(&mut self, review: &Review) -> String {
        let mut text = String::new();
        for change in &review.changes {
            text += &format!("{}\n\n", change.diff);
            match change.kind {
                Kind::Delete => self.losses.push(self.line(&change.label, "will be destroyed")),
                Kind::Replace => self.losses.push(self.line(&change.label, "will be replaced")),
                _ => {}
            }
        }
        for check in &review.failed_checks {
            self.remarks.push(self.line(&check.label, "is a check that fails."));
        }
        for deferral in &review.deferred {
            self.remarks.push(self.line(&deferral.label, "cannot be planned until its inputs are known."));
        }
        text + &review.outputs
    }

    /// The least comes first.
    fn gravity(&self) -> u8 {
        match self.run.status {
            _ if !self.losses.is_empty() => 0,
            RunStatus::Errored => 1,
            RunStatus::PlannedAndFinished if self.run.has_changes => 2,
            RunStatus::PlannedAndFinished => 4,
            _ => 3,
        }
    }

    fn standing(&self) -> String {
        let counts = self.run.counts().unwrap_or_default();
        match (self.run.status, self.run.events.0.last().map(|last| &last.event)) {
            (RunStatus::PlannedAndFinished, _) if !self.run.has_changes => "No changes".into(),
            (RunStatus::PlannedAndFinished, _) if counts == Default::default() => "Changes no object".into(),
            (RunStatus::PlannedAndFinished, _) => describe(counts, false),
            (RunStatus::Applied, _) => describe(counts, true),
            (RunStatus::Discarded, Some(RunEvent::Discarded(Discard::UpstreamFailed(name)))) => {
                format!("Skipped, since {} did not succeed", code_span(name))
            }
            (RunStatus::Errored, _) => "**Errored**".into(),
            _ => self.run.status_in_words().into(),
        }
    }
}

fn plan_table(entries: &[Entry<'_>]) -> String {
    let rows = entries.iter().map(|entry| format!("| {} | {} |\n", entry.link, entry.standing()));
    table("| Workspace | Plan |\n| --- | --- |\n", rows.collect())
}

fn merge_section(entries: &[Entry<'_>]) -> String {
    let mut rows = Vec::new();
    let mut lines = Vec::new();
    for entry in entries {
        let words = match &entry.run.comparison {
            None => "",
            Some(Json(Comparison::NotReviewed)) => "**Not reviewed**",
            Some(Json(Comparison::Compared { count: 0, .. })) => "As reviewed",
            Some(Json(Comparison::Compared { deviations, .. })) => {
                lines.extend(deviations.iter().map(|(address, deviation)| entry.line(address, deviation.words())));
                "**Differs from the reviewed plan**"
            }
        };
        rows.push(format!("| {} | {} | {words} |\n", entry.link, entry.standing()));
    }
    list("Not as reviewed", lines) + &table("| Workspace | Run | Plan |\n| --- | --- | --- |\n", rows)
}

fn left_out(summary: &Summary) -> String {
    let line = |(workspace, why): &(Workspace, Option<String>)| {
        let why = why.as_deref().map_or("Someone with the write role there must allow the commit.".into(), code_span);
        format!("{}: {why}", code_span(&workspace.name))
    };
    list("Without a run", summary.left_out.iter().map(line).collect())
}

fn table(head: &str, rows: Vec<String>) -> String {
    match within_limit(rows.into_iter()) {
        (rows, 0) if rows.is_empty() => rows,
        (rows, 0) => format!("\n{head}{rows}"),
        (rows, rest) => format!("\n{head}{rows}\nThe commit's page has {} more.\n", workspaces(rest)),
    }
}

fn list(title: &str, lines: Vec<String>) -> String {
    match within_limit(lines.into_iter().map(|line| format!("- {line}\n"))) {
        (lines, 0) if lines.is_empty() => lines,
        (lines, 0) => format!("\n**{title}**\n\n{lines}"),
        (lines, rest) => format!("\n**{title}**\n\n{lines}- and {rest} more\n"),
    }
}

fn diffs(entries: &[Entry<'_>], mut room: usize) -> String {
    let entries = Vec::from_iter(entries.iter().filter(|entry| !entry.diff.trim().is_empty()));
    let mut text = String::new();
    for (position, entry) in entries.iter().enumerate() {
        let left = entries.len() - position;
        let share = (room / left).max(SHORTEST_CUT + FRAME) - FRAME;
        // A workspace's name has only letters, digits and dashes, so it is safe as HTML.
        let section = details(
            &entry.workspace.name,
            &shortened(&entry.diff, share, "# (cut short; the run has the rest)"),
            entries.len() == 1,
        );
        let Some(rest) = room.checked_sub(section.len()) else {
            return text + &format!("\nThere is no room for the details of {}.\n", workspaces(left));
        };
        room = rest;
        text += &section;
    }
    text
}

/// Moves each line's sign to its start, where it colours the line. No other line starts with anything but a space, so
/// none can be one of GitLab's quick actions, such as `/merge`.
fn as_diff(text: &str) -> String {
    let mut code = String::new();
    for line in text.split(['\n', '\r']) {
        let rest = line.trim_start_matches(' ');
        let indent = &line[..line.len() - rest.len()];
        code += &match rest.split_at_checked(2) {
            Some(("+ " | "- " | "! ", _)) => format!("{}{indent}{}\n", &rest[..1], &rest[1..]),
            Some(("~ ", _)) => format!("!{indent}{}\n", &rest[1..]),
            _ if indent.is_empty() && !rest.is_empty() => format!(" {line}\n"),
            _ => format!("{line}\n"),
        };
    }
    code
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_colour_their_lines_and_no_line_is_a_quick_action() {
        let text = "  ~ resource {\n      + a = <<-EOT\n/merge\r/approve\n```\n      - b";
        assert_eq!(as_diff(text), "!   resource {\n+       a = <<-EOT\n /merge\n /approve\n ```\n-       b\n");
    }
}
