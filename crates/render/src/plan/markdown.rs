//! A plan as Markdown for a pull request, short enough for one comment.
//!
//! Whatever comes from the configuration or a provider stands in a code span or a fenced block, where nothing is markup.

use std::io::Write;

use itertools::Itertools;
use oxisol_model::{Plan, PlanMode, ProviderCatalog, ResourceChange};

use super::findings::{failed_checks, real_drift};
use super::tally::{Tally, VERBS, by_block, gravest_first};
use super::{Printer, Triggered};
use crate::diff::{Differ, Edit};
use crate::markup::{LONGEST_PAGE, LONGEST_PART, code_span, details, fenced, longest_ticks, shortened, within_limit};
use crate::redactor::Redactor;
use crate::schemas::{Schemas, marked_versions};
use crate::text::{Text, plural};
use crate::{Error, Style, Summary, Totals};

/// For the failed checks, and for the warnings.
const LONGEST_REMARKS: usize = 4_000;
/// For one of those, so that it leaves room for the others.
const LONGEST_REMARK: usize = 1_000;
/// Where not all diffs fit, none is cut shorter than this.
const SHORTEST_CUT: usize = 4_000;
/// For a section's heading, fences and closing note.
const FRAME: usize = 400;

pub fn write_markdown(
    out: &mut dyn Write,
    plan: &Plan,
    catalog: &dyn ProviderCatalog,
    style: Style,
) -> Result<(), Error> {
    Ok(out.write_all(page(plan, catalog, style, LONGEST_PAGE)?.as_bytes())?)
}

/// The diffs get what the other parts leave of `longest` bytes.
pub(super) fn page(plan: &Plan, catalog: &dyn ProviderCatalog, style: Style, longest: usize) -> Result<String, Error> {
    let redactor = Redactor::of_plan(plan, catalog, Style { color: false, ..style });
    let mut printer = Printer {
        out: None,
        text: Text::for_highlighting(&redactor),
        plan,
        schemas: Schemas::new(catalog),
        differ: Differ::new(&redactor),
    };
    let changes = gravest_first(plan);
    let outputs = printer.output_diffs();
    let changes_outputs = outputs.iter().any(|(_, diff)| diff.edit != Edit::Keep);
    let has_work = !changes.is_empty() || !plan.action_invocations.is_empty();
    let has_drift = printer.real_drift()?;
    let mut ending = details("Changes outside of Oxisol", &cut(&printer.text.take(), LONGEST_PART), false);
    printer.lone_invocations()?;
    ending += &details("Actions", &cut(&printer.text.take(), LONGEST_PART), false);
    printer.text.outputs(&outputs);
    ending += &details("Changes to outputs", &cut(&printer.text.take(), LONGEST_PART), false);

    printer.text.deferrals(&plan.deferred);
    ending += &details("What is deferred", &cut(&printer.text.take(), LONGEST_PART), true);

    let mut page = if has_work {
        format!("### {}\n", Summary::Plan(Totals::of_plan(plan)))
    } else {
        format!("### {}\n", conclusion(plan, changes_outputs, has_drift))
    };
    if plan.errored && has_work {
        page += "\n**Planning failed.** This is only a part, and cannot be applied.\n";
    } else if !plan.targets.is_empty() || !plan.excludes.is_empty() {
        page += "\nResource targeting is in effect.\n";
    }
    if let Some(warning) = plan.drift_warning() {
        page += &format!("\n{}. {}\n", warning.summary, warning.detail);
    }
    if !plan.deferred.is_empty() {
        page += "\nSome changes are deferred to a later round, and are not counted.\n";
    }
    page += &losses(&changes, &redactor);
    page += &remarks("Failed checks", failed_checks(plan), &redactor);
    page += &remarks("Warnings", warnings(plan), &redactor);
    page += &table(&changes);
    page += &printer.diffs(&changes, longest.saturating_sub(page.len() + ending.len() + FRAME))?;
    Ok(redactor.finish(page + &ending))
}

impl<'a> Printer<'a> {
    /// Returns whether there was any to show.
    fn real_drift(&mut self) -> Result<bool, Error> {
        for drift in real_drift(self.plan) {
            if self.text.len() > LONGEST_PART {
                break;
            }
            let schema = self.schemas.get(&drift.provider.source, &drift.address.resource.name)?;
            let [before, after] = marked_versions(drift, &schema);
            let diff = self.differ.resource(&schema.block, [&before, &after], &[], None);
            if diff.edit != Edit::Keep || drift.moved_from.is_some() {
                self.resource(drift, &diff, true)?;
            }
        }
        Ok(self.text.len() > 0)
    }

    fn diffs(&mut self, changes: &[&'a ResourceChange], room: usize) -> Result<String, Error> {
        let mut triggered: Triggered<'_> = super::triggered(self.plan);
        let mut diffs = Vec::new();
        let mut needed = 0;
        for change in changes {
            if needed > room {
                break;
            }
            self.change(change, &mut triggered)?;
            needed += self.text.len().min(SHORTEST_CUT);
            diffs.push(self.text.take());
        }
        if diffs.iter().map(|diff| diff.len() + 2 * longest_ticks(diff)).sum::<usize>() > room {
            let longest = (room / diffs.len()).max(SHORTEST_CUT) - FRAME;
            for diff in diffs.iter_mut() {
                *diff = cut(diff, longest);
            }
        }
        let mut code = String::new();
        let mut shown = 0;
        let mut ticks = 0;
        for diff in diffs {
            ticks = ticks.max(longest_ticks(&diff));
            if code.len() + diff.len() + 2 * ticks > room {
                break;
            }
            code += &diff;
            shown += 1;
        }
        let mut section = details(&format!("{shown} change{} in detail", plural(shown)), &code, changes.len() <= 10);
        if shown < changes.len() {
            let rest = changes.len() - shown;
            section += &format!("\nNo room for {rest} more change{}. `oxisol show` prints them all.\n", plural(rest));
        }
        Ok(section)
    }
}

fn losses(changes: &[&ResourceChange], redactor: &Redactor) -> String {
    let lost = &changes[..changes.partition_point(|change| change.action.deletes())];
    let item = |change: &&ResourceChange| {
        let mut fate = Text::new(redactor);
        fate.verdict(change, false);
        format!("- {}{}\n", code_span(&change.address.to_string()), fate.take())
    };
    match within_limit(lost.iter().map(item)) {
        (list, 0) if list.is_empty() => list,
        (list, 0) => format!("\n**Destroys and replacements**\n\n{list}"),
        (list, rest) => format!("\n**Destroys and replacements**\n\n{list}- and {rest} more\n"),
    }
}

/// A heading and a detail for each warning. Those with one summary and one place are shown once.
fn warnings(plan: &Plan) -> Vec<(String, String)> {
    // Validating and planning may each find the same thing.
    let all = plan.warnings.iter().unique().collect_vec();
    let counts = all.iter().counts_by(|warning| (&warning.summary, &warning.place));
    let mut remarks = Vec::new();
    for warning in all.iter().unique_by(|warning| (&warning.summary, &warning.place)) {
        let mut notes = warning.address.iter().chain(&warning.place).cloned().collect_vec();
        let others = counts[&(&warning.summary, &warning.place)] - 1;
        if others > 0 {
            notes.push(format!("and {others} more like this"));
        }
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        remarks.push((format!("{}{notes}", warning.summary), warning.detail.clone()));
    }
    remarks
}

/// A section in which each heading is followed by its indented text.
fn remarks(title: &str, remarks: Vec<(String, String)>, redactor: &Redactor) -> String {
    let mut code = String::new();
    for (position, (heading, detail)) in remarks.iter().enumerate() {
        let mut text = Text::new(redactor);
        text.untrusted_line(heading);
        // A check's message is as its author wrote it, and may quote even a short secret.
        let mut detail = detail.clone();
        redactor.secrets().hide(&mut detail);
        for line in detail.lines().filter(|line| !line.is_empty()) {
            text.untrusted_line(&format!("  {line}"));
        }
        // Secrets are hidden before the cut, which could leave a part of one that no search would find.
        let remark = shortened(&text.take(), LONGEST_REMARK, "  ...");
        if code.len() + remark.len() + 2 * longest_ticks(&code).max(longest_ticks(&remark)) > LONGEST_REMARKS {
            code += &format!("and {} more\n", remarks.len() - position);
            break;
        }
        code += &remark;
    }
    if code.is_empty() { code } else { format!("\n**{title}**\n\n{}\n", fenced("text", &code)) }
}

fn table(changes: &[&ResourceChange]) -> String {
    let total = Tally::of(changes.iter().copied());
    let columns = (0..VERBS.len()).filter(|column| total.0[*column] > 0).collect_vec();
    if columns.is_empty() {
        return String::new();
    }
    let blocks = by_block(changes).into_iter().map(|(address, changes)| (address, Tally::of(changes)));
    let rows = blocks.sorted_by_key(|(_, tally)| tally.gravity()).map(|(address, tally)| {
        let cells = columns.iter().map(|at| if tally.0[*at] > 0 { tally.0[*at].to_string() } else { String::new() });
        format!("| {} | {} |\n", code_span(&address.to_string().replace('|', "\\|")), cells.format(" | "))
    });
    let (rows, rest) = within_limit(rows);
    let rest = if rest > 0 { format!("| and {rest} more |{}\n", " |".repeat(columns.len())) } else { String::new() };
    let heads = columns.iter().map(|column| VERBS[*column]).join(" | ");
    format!("\n| block | {heads} |\n| --- |{}\n{rows}{rest}", " ---: |".repeat(columns.len()))
}

fn cut(diff: &str, most: usize) -> String {
    shortened(diff, most, "# (cut short; `oxisol show` prints the rest)")
}

/// The heading of a plan that touches no resource.
fn conclusion(plan: &Plan, changes_outputs: bool, has_drift: bool) -> &'static str {
    match plan.mode {
        _ if plan.errored => "Planning failed. The errors say why.",
        PlanMode::RefreshOnly if has_drift => {
            "Applying this refresh-only plan records these values in the state, and changes no real object."
        }
        _ if changes_outputs => {
            "Applying this plan saves the new output values in the state, and changes no real object."
        }
        _ if !plan.deferred.is_empty() => "Nothing can be changed in this round.",
        PlanMode::Normal => "No changes. Your infrastructure matches the configuration.",
        PlanMode::RefreshOnly => "No changes. Your infrastructure still matches the configuration.",
        PlanMode::Destroy => "No changes. No objects need to be destroyed.",
    }
}
