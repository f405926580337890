//! Diagnostics for a terminal.

use std::io::{self, Write};

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_syntax::{Diagnostic, Sources};
use unicode_width::UnicodeWidthStr;

use super::{Excerpts, Place};
use crate::Style;
use crate::redactor::Redactor;
use crate::text::{Color, Text};

const MOST_LINES: usize = 6;
/// How many bytes of a long line are shown on each side of where the span starts.
const LINE_REACH: usize = 160;
const MOST_DETAILS: usize = 20;
const MOST_ADDRESSES: usize = 3;

/// Writes warnings, then errors, each after an empty line. Those with one place and summary are shown once.
pub fn write_diagnostics(
    out: &mut dyn Write,
    diagnostics: &[Diagnostic],
    sources: &Sources,
    style: Style,
) -> io::Result<()> {
    let mut excerpts = Excerpts::new(sources);
    let mut text = Text::new(&Redactor::of_text_without_secrets(style));
    let groups =
        grouped(diagnostics, |one| (one.severity, one.span, &one.summary, one.span.is_none().then_some(&one.detail)));
    for group in groups.iter().sorted_by_key(|group| group[0].is_error()) {
        text.diagnostic(group, &mut excerpts);
        text.spill(out)?;
    }
    text.flush(out)
}

/// `-compact-warnings`: only the summary and first place of each kind of warning. Beside an error, all is shown in full.
pub fn write_compact_warnings(
    out: &mut dyn Write,
    diagnostics: &[Diagnostic],
    sources: &Sources,
    style: Style,
) -> io::Result<()> {
    if diagnostics.is_empty() || diagnostics.iter().any(Diagnostic::is_error) {
        return write_diagnostics(out, diagnostics, sources, style);
    }
    let excerpts = Excerpts::new(sources);
    let mut text = Text::new(&Redactor::of_text_without_secrets(style));
    text.paint(Color::BoldYellow, "\nWarnings:\n\n");
    for group in grouped(diagnostics, |warning| &warning.summary) {
        text.untrusted_line(&format!("- {}", group[0].summary));
        let others = if group.len() > 1 { format!(" (and {} more)", group.len() - 1) } else { String::new() };
        match excerpts.place(group[0]) {
            Some(place) => text.untrusted_line(&format!("  {}{others}", location(&place))),
            None if others.is_empty() => {}
            None => writeln!(text, " {others}"),
        }
    }
    text.push("\nRun without -compact-warnings to see them in full.\n");
    text.flush(out)
}

/// In the order of their first members. No group is empty.
fn grouped<'a, K: Eq + std::hash::Hash>(
    diagnostics: &'a [Diagnostic],
    key: impl Fn(&'a Diagnostic) -> K,
) -> Vec<Vec<&'a Diagnostic>> {
    let mut positions = HashMap::default();
    let mut groups: Vec<Vec<_>> = Vec::new();
    for diagnostic in diagnostics {
        let position = *positions.entry(key(diagnostic)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => group.push(diagnostic),
            None => groups.push(vec![diagnostic]),
        }
    }
    groups
}

fn location(Place { source, span }: &Place) -> String {
    format!("on {} line {}", source.name, source.line_number(span.start))
}

impl Text {
    fn diagnostic(&mut self, group: &[&Diagnostic], excerpts: &mut Excerpts<'_>) {
        let first = group[0];
        let color = if first.is_error() { Color::BoldRed } else { Color::BoldYellow };
        let label = if first.is_error() { "Error:" } else { "Warning:" };
        self.push("\n");
        self.paint(color, label);
        self.push(" ");
        self.painted(Color::Bold, |text| text.untrusted(&first.summary.lines().join(" ")));
        self.push("\n");
        self.origin(first, color, excerpts);
        // One instance may have several faults in one place, such as two missing arguments.
        let of_first = group.iter().filter(|other| other.address == first.address && other.values == first.values);
        let shown: Vec<_> = of_first.unique_by(|other| &other.detail).take(MOST_DETAILS).collect();
        for diagnostic in shown.iter().filter(|diagnostic| !diagnostic.detail.is_empty()) {
            self.push("\n");
            for line in diagnostic.detail.lines() {
                self.untrusted_line(line);
            }
        }
        if group.len() > shown.len() {
            self.repeats(group, group.len() - shown.len());
        }
        for hint in shown.iter().filter_map(|diagnostic| diagnostic.hint.as_ref()).unique() {
            self.push("\n");
            self.paint(Color::Cyan, "hint:");
            self.push(" ");
            for line in hint.lines() {
                self.untrusted_line(line);
            }
        }
    }

    /// The instance, the place and the values.
    fn origin(&mut self, diagnostic: &Diagnostic, color: Color, excerpts: &mut Excerpts<'_>) {
        let place = excerpts.place(diagnostic);
        if place.is_some() || diagnostic.address.is_some() || !diagnostic.values.is_empty() {
            self.push("\n");
        }
        if let Some(address) = &diagnostic.address {
            self.untrusted_line(&format!("  with {address}{}", if place.is_some() { "," } else { "" }));
        }
        if let Some(place) = &place {
            let block = excerpts.enclosing_block(place).map(|block| format!(", in {block}")).unwrap_or_default();
            self.untrusted_line(&format!("  {}{block}{}", location(place), if place.is_quotable() { ":" } else { "" }));
            if place.is_quotable() {
                self.excerpt(place, color);
            }
        }
        for value in &diagnostic.values {
            self.paint(Color::Dim, "    │ ");
            self.painted(Color::Bold, |text| text.untrusted(&value.reference));
            self.push(" ");
            self.untrusted_line(&value.statement);
        }
    }

    fn excerpt(&mut self, place: &Place, color: Color) {
        let is_one_line = place.lines().nth(1).is_none();
        for (number, offset, line) in place.lines().take(MOST_LINES) {
            let within = |byte: usize| line.floor_char_boundary(byte);
            let start = within((place.span.start as usize).saturating_sub(offset));
            let from = within(start.saturating_sub(LINE_REACH));
            let to = within(start + LINE_REACH);
            let end = within((place.span.end as usize).saturating_sub(offset)).clamp(start, to);
            // Tabs have no fixed width to underline by.
            let [lead, marked, rest] = [from..start, start..end, end..to].map(|part| line[part].replace('\t', "    "));
            let margin = format!("{number:>4}: {}", if from > 0 { "…" } else { "" });
            self.paint(Color::Dim, &margin);
            self.untrusted(&lead);
            self.painted(Color::Bold, |text| text.untrusted(&marked));
            self.untrusted(&rest);
            self.push(if to < line.len() { "…\n" } else { "\n" });
            if is_one_line {
                self.spaces(margin.width() + lead.width());
                self.paint(color, &"^".repeat(marked.width().max(1)));
                self.push("\n");
            }
        }
        if place.lines().nth(MOST_LINES).is_some() {
            self.paint(Color::Dim, "      …\n");
        }
    }

    fn repeats(&mut self, group: &[&Diagnostic], count: usize) {
        let others = group.iter().filter_map(|other| other.address.as_ref()).unique().skip(1);
        let named: Vec<_> = others.take(MOST_ADDRESSES + 1).collect();
        let mut line = format!("(and {count} more like this, {} in all", group.len());
        if !named.is_empty() {
            line += &format!(", with {}", named.iter().take(MOST_ADDRESSES).join(", "));
        }
        self.push("\n");
        self.untrusted_line(&(line + if named.len() > MOST_ADDRESSES { " and others)" } else { ")" }));
    }
}
