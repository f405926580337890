//! The plans of several root modules in one summary, with what they destroy first.

use std::io::{self, Write};

use itertools::Itertools;
use oxisol_model::{Action, Plan, ProviderCatalog};

use super::findings::{failed_checks, real_drift};
use super::markdown;
use super::tally::{Tally, gravest_first};
use crate::markup::{LONGEST_PAGE, code_span, within_limit};
use crate::redactor::Redactor;
use crate::text::{Color, Text, plural};
use crate::{Error, Style, Summary, Totals};

/// Of the objects that one root loses.
const MOST_NAMED: usize = 10;
/// A root's own part of a Markdown page is never asked to be shorter.
const SHORTEST_PART: usize = 6_000;

/// All that the summary needs of one root's plan. It holds no secret.
pub struct Digest {
    pub totals: Totals,
    /// Whether there is anything to apply, now or once more is known.
    pub has_changes: bool,
    tally: Tally,
    /// The first objects that are destroyed or replaced: each one's address, and the words after it.
    losses: Vec<(String, String)>,
    deferred: usize,
    changes_outputs: bool,
    /// It has drift, a failed check or a warning, which a reviewer must see even if nothing changes.
    has_findings: bool,
}

/// How far a root has come.
pub enum RootStatus<'a> {
    Planned(&'a Digest),
    Failed,
    /// Words that say why.
    NotStarted(String),
}

impl Digest {
    pub fn of(plan: &Plan, catalog: &dyn ProviderCatalog, style: Style) -> Self {
        let redactor = Redactor::of_plan(plan, catalog, Style { color: false, ..style });
        let changes = gravest_first(plan);
        let mut losses = Vec::new();
        for change in changes.iter().take_while(|change| change.action.deletes()).take(MOST_NAMED) {
            let mut fate = Text::new(&redactor);
            fate.verdict(change, false);
            losses.push((redactor.finish(change.address.to_string()), fate.take()));
        }
        Self {
            totals: Totals::of_plan(plan),
            has_changes: plan.applyable || !plan.deferred.is_empty(),
            tally: Tally::of(changes),
            losses,
            deferred: plan.deferred.len(),
            changes_outputs: plan.outputs.values().any(|output| output.action != Action::NoOp),
            has_findings: real_drift(plan).next().is_some()
                || !failed_checks(plan).is_empty()
                || !plan.warnings.is_empty(),
        }
    }

    /// Such as `1 to replace, 2 to add, changed outputs`.
    fn words(&self) -> String {
        let mut parts = vec![self.tally.to_string()];
        if self.totals.invoked > 0 {
            parts.push(format!("{} to invoke", self.totals.invoked));
        }
        if self.deferred > 0 {
            parts.push(format!("{} deferred", self.deferred));
        }
        if self.changes_outputs {
            parts.push("changed outputs".into());
        }
        parts.retain(|part| !part.is_empty());
        if parts.is_empty() { "changes to its state".into() } else { parts.join(", ") }
    }

    fn unnamed_losses(&self) -> usize {
        self.totals.destroyed - self.losses.len().min(self.totals.destroyed)
    }
}

/// The roots that have changes, the gravest first.
fn changing<'a>(roots: &[(&'a str, RootStatus<'a>)]) -> Vec<(&'a str, &'a Digest)> {
    let mut changing = Vec::new();
    for (name, status) in roots {
        if let RootStatus::Planned(digest) = status
            && digest.has_changes
        {
            changing.push((*name, *digest));
        }
    }
    changing.sort_by_key(|(_, digest)| (digest.tally.0.iter().all(|count| *count == 0), digest.tally.gravity()));
    changing
}

/// Each title with the roots that it is about, unless there are none.
fn others(roots: &[(&str, RootStatus<'_>)], quote: impl Fn(&str) -> String) -> Vec<(&'static str, Vec<String>)> {
    let mut lists = [("Failed", Vec::new()), ("Not planned", Vec::new()), ("No changes", Vec::new())];
    for (name, status) in roots {
        match status {
            RootStatus::Failed => lists[0].1.push(quote(name)),
            RootStatus::NotStarted(why) => lists[1].1.push(format!("{} ({why})", quote(name))),
            RootStatus::Planned(digest) if !digest.has_changes => lists[2].1.push(quote(name)),
            RootStatus::Planned(_) => {}
        }
    }
    lists.into_iter().filter(|(_, names)| !names.is_empty()).collect()
}

fn conclusion(roots: &[(&str, RootStatus<'_>)]) -> String {
    let changing = changing(roots);
    if !changing.is_empty() {
        Summary::Plan(changing.iter().map(|(_, digest)| digest.totals).sum()).to_string()
    } else if roots.iter().all(|(_, status)| matches!(status, RootStatus::Planned(_))) {
        "No changes. Your infrastructure matches the configuration.".into()
    } else {
        "Planning failed. The errors say why.".into()
    }
}

const DEFERRAL_NOTE: &str = "What is deferred is planned once the roots before it are applied. Its new objects are then \
    created. Any other change to it stops the apply before that root, unless you pass -auto-approve.";

/// Starts with an empty line.
pub fn write_roots_summary(out: &mut dyn Write, roots: &[(&str, RootStatus<'_>)], style: Style) -> io::Result<()> {
    let mut text = Text::new(&Redactor::of_text_without_secrets(style));
    text.push("\n");
    text.paint(Color::Bold, &format!("Summary of {} root module{}:", roots.len(), plural(roots.len())));
    text.push("\n\n");
    let changing = changing(roots);
    for (name, digest) in &changing {
        text.push("  ");
        let color = if digest.losses.is_empty() { Color::Bold } else { Color::BoldRed };
        text.painted(color, |text| text.untrusted(name));
        writeln!(text, ": {}", digest.words());
        for (address, fate) in &digest.losses {
            text.untrusted_line(&format!("      {address}{fate}"));
        }
        if digest.unnamed_losses() > 0 {
            writeln!(text, "      and {} more", digest.unnamed_losses());
        }
    }
    for (title, names) in others(roots, str::to_owned) {
        text.untrusted_line(&format!("  {title}: {}", names.join(", ")));
    }
    if changing.iter().any(|(_, digest)| digest.deferred > 0) {
        writeln!(text, "\n{DEFERRAL_NOTE}");
    }
    text.push("\n");
    text.paint(Color::Bold, &conclusion(roots));
    text.push("\n");
    text.flush(out)
}

/// One root's part of [`write_roots_markdown`], among `count` roots that have changes.
pub fn root_markdown(plan: &Plan, catalog: &dyn ProviderCatalog, style: Style, count: usize) -> Result<String, Error> {
    markdown::page(plan, catalog, style, (LONGEST_PAGE * 2 / 3 / count.max(1)).max(SHORTEST_PART))
}

/// Short enough for one comment. `part_of` gives the [`root_markdown`] of a root that was planned.
pub fn write_roots_markdown<'a>(
    out: &mut dyn Write,
    roots: &[(&str, RootStatus<'_>)],
    part_of: impl Fn(&str) -> &'a str,
) -> io::Result<()> {
    let changing = changing(roots);
    let mut page = format!("## {}\n", conclusion(roots));
    let mut losses = Vec::new();
    for (name, digest) in &changing {
        let name = code_span(name);
        losses.extend(digest.losses.iter().map(|(address, fate)| format!("- {name}: {}{fate}\n", code_span(address))));
        if digest.unnamed_losses() > 0 {
            losses.push(format!("- {name}: {} more\n", digest.unnamed_losses()));
        }
    }
    page += &list("\n**Destroys and replacements**\n\n", losses, "- and {} more\n");
    let row = |(name, digest): &(&str, &Digest)| {
        format!("| {} | {} |\n", code_span(name).replace('|', "\\|"), digest.words())
    };
    page += &list("\n| root | changes |\n| --- | --- |\n", changing.iter().map(row).collect(), "| and {} more | |\n");
    for (title, names) in others(roots, code_span) {
        let names = names.into_iter().map(|name| format!(" {name}")).collect();
        page += &(list(&format!("\n**{title}:**"), names, " and {} more") + "\n");
    }
    if changing.iter().any(|(_, digest)| digest.deferred > 0) {
        page += &format!("\n{DEFERRAL_NOTE}\n");
    }

    let mut left_out = 0;
    let unchanged = roots.iter().filter(
        |(_, status)| matches!(status, RootStatus::Planned(digest) if digest.has_findings && !digest.has_changes),
    );
    for name in changing.iter().map(|(name, _)| name).chain(unchanged.map(|(name, _)| name)) {
        let section = format!("\n## {}\n\n{}", code_span(name), part_of(name));
        if page.len() + section.len() > LONGEST_PAGE {
            left_out += 1;
        } else {
            page += &section;
        }
    }
    if left_out > 0 {
        page += &format!("\nNo room for {left_out} more root{}. `oxisol show` prints them all.\n", plural(left_out));
    }
    out.write_all(page.as_bytes())
}

/// Nothing if there is no item. In `ending`, `{}` stands for the number of those that do not fit.
fn list(opening: &str, items: Vec<String>, ending: &str) -> String {
    match within_limit(items.into_iter()) {
        (text, 0) if text.is_empty() => text,
        (text, 0) => [opening, &text].concat(),
        (text, rest) => [opening, &text, &ending.split("{}").join(&rest.to_string())].concat(),
    }
}
