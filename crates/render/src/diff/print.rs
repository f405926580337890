//! A diff as text.

use super::{Blocks, Diff, Edit, Sensitivity, SequenceKind, Shape};
use crate::text::{Color, Text, plural};

/// Where and how a diff is printed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Look {
    /// In steps of four columns.
    indent: usize,
    shows_unchanged: bool,
    /// There is a column for `+`, `-` and `~`.
    has_symbols: bool,
    /// A removal does not end in `-> null`.
    omits_null: bool,
    /// Whether to say `# forces replacement`, where the container decides that.
    forces_replacement: Option<bool>,
}

impl Look {
    pub(crate) fn change() -> Self {
        Self { has_symbols: true, ..Self::default() }
    }

    /// For a value that is shown whole, and not as a change.
    pub(crate) fn plain(indent: usize) -> Self {
        Self { indent, shows_unchanged: true, ..Self::default() }
    }

    pub(crate) fn showing_unchanged(self, shows: bool) -> Self {
        Self { shows_unchanged: self.shows_unchanged || shows, ..self }
    }

    pub(super) fn omitting_null(self, omits_null: bool) -> Self {
        Self { omits_null, ..self }
    }

    pub(super) fn deeper(self) -> Self {
        Self { indent: self.indent + 1, forces_replacement: None, ..self }
    }

    fn forcing(self, forces: bool) -> Self {
        Self { forces_replacement: forces.then_some(true), ..self }
    }
}

impl Text {
    /// The indentation and symbol that start a line.
    pub(crate) fn margin(&mut self, look: Look, edit: Edit) {
        let (color, symbol) = match edit {
            _ if !look.has_symbols => return self.spaces(look.indent * 4),
            Edit::Keep => return self.spaces(look.indent * 4 + 4),
            Edit::Add => (Color::Green, "+"),
            Edit::Remove => (Color::Red, "-"),
            Edit::Change => (Color::Yellow, "~"),
        };
        if self.leads_with_symbols {
            self.push(if edit == Edit::Change { "!" } else { symbol });
            return self.spaces(look.indent * 4 + 3);
        }
        self.spaces(look.indent * 4 + 2);
        self.paint(color, symbol);
        self.push(" ");
    }

    pub(super) fn arrow(&mut self) {
        self.paint(Color::Yellow, " -> ");
    }

    pub(super) fn null_suffix(&mut self, edit: Edit, look: Look) {
        if edit == Edit::Remove && !look.omits_null {
            self.paint(Color::Dim, " -> null");
        }
    }

    pub(super) fn replacement_note(&mut self, forces: bool, look: Look) {
        if look.forces_replacement.unwrap_or(forces) {
            self.paint(Color::Red, " # forces replacement");
        }
    }

    fn hidden_count(&mut self, look: Look, count: usize, noun: &str) {
        if count > 0 {
            self.margin(look, Edit::Keep);
            self.painted(Color::Dim, |this| write!(this, "# ({count} unchanged {noun}{} hidden)", plural(count)));
            self.push("\n");
        }
    }

    pub(crate) fn diff(&mut self, diff: &Diff<'_>, look: Look) {
        match &diff.shape {
            Shape::Scalar { before, after } => self.scalar(diff, *before, *after, look),
            Shape::Retyped(both) => {
                self.diff(&both[0], look.omitting_null(true));
                self.arrow();
                self.diff(&both[1], look.omitting_null(true));
            }
            Shape::Unknown(before) => {
                if let Some(before) = before {
                    let forces_replacement = diff.forces_replacement.then_some(false);
                    self.diff(before, Look { forces_replacement, ..look.omitting_null(true) });
                    self.arrow();
                }
                self.push("(known after apply)");
                self.replacement_note(diff.forces_replacement, look);
            }
            Shape::Sensitive(Sensitivity { is_block: true, .. }) => {
                self.push("{");
                self.replacement_note(diff.forces_replacement, look);
                for line in [
                    "  # At least one attribute in this block is (or was) sensitive,",
                    "  # so its contents will not be displayed.",
                    "}",
                ] {
                    self.push("\n");
                    self.margin(look, Edit::Keep);
                    self.push(line);
                }
            }
            Shape::Sensitive(_) => self.word(diff, diff.forces_replacement, "(sensitive value)", look),
            Shape::WriteOnly { sensitive } => {
                let word = if *sensitive { "(sensitive, write-only attribute)" } else { "(write-only attribute)" };
                self.word(diff, diff.forces_replacement, word, look);
            }
            Shape::Object { attributes, is_nested } => {
                self.brackets(diff, diff.forces_replacement, "{}", attributes.is_empty(), look, |this| {
                    this.attributes(attributes, look.deeper().omitting_null(!is_nested));
                });
            }
            Shape::Map { entries, is_nested } => {
                let inner = look.deeper().omitting_null(diff.edit == Edit::Remove || *is_nested);
                self.brackets(diff, diff.forces_replacement && !is_nested, "{}", entries.is_empty(), look, |this| {
                    this.entries(entries, inner.forcing(diff.forces_replacement && *is_nested), !is_nested);
                });
            }
            Shape::Sequence { elements, kind } => {
                let delegates = *kind == SequenceKind::NestedSet;
                self.brackets(diff, diff.forces_replacement && !delegates, "[]", elements.is_empty(), look, |this| {
                    let inner = look.deeper().forcing(diff.forces_replacement && delegates);
                    this.elements(elements, inner, *kind == SequenceKind::List);
                });
            }
            Shape::Block { attributes, blocks } => {
                let is_empty = attributes.is_empty() && blocks.is_empty();
                self.brackets(diff, diff.forces_replacement, "{}", is_empty, look.omitting_null(true), |this| {
                    this.attributes(attributes, look.deeper());
                    this.blocks(blocks, look.deeper(), !attributes.is_empty());
                });
            }
        }
    }

    fn word(&mut self, diff: &Diff<'_>, forces: bool, word: &str, look: Look) {
        self.push(word);
        self.null_suffix(diff.edit, look);
        self.replacement_note(forces, look);
    }

    fn brackets(
        &mut self,
        diff: &Diff<'_>,
        forces: bool,
        brackets: &str,
        is_empty: bool,
        look: Look,
        contents: impl FnOnce(&mut Self),
    ) {
        if is_empty {
            return self.word(diff, forces, brackets, look);
        }
        self.push(&brackets[..1]);
        self.replacement_note(forces, look);
        self.push("\n");
        contents(self);
        self.margin(look, Edit::Keep);
        self.push(&brackets[1..]);
        self.null_suffix(diff.edit, look);
    }

    /// Starts the line of a part, after a warning if it gains or loses its mark.
    fn start_line(&mut self, diff: &Diff<'_>, look: Look) {
        if let Shape::Sensitive(Sensitivity { before, after, edit, is_block }) = diff.shape
            && before != after
            && matches!(edit, Edit::Keep | Edit::Change)
        {
            let first = if before {
                "will no longer be marked as sensitive"
            } else {
                "will be marked as sensitive and will not"
            };
            let second =
                if before { "after applying this change." } else { "display in UI output after applying this change." };
            self.spaces(look.indent * 4);
            self.push("  # ");
            self.paint(Color::Yellow, "Warning");
            writeln!(self, ": this {} {first}", if is_block { "block" } else { "attribute value" });
            self.spaces(look.indent * 4);
            writeln!(
                self,
                "  # {second}{}",
                if edit == Edit::Keep && !is_block { " The value is unchanged." } else { "" }
            );
        }
        self.margin(look, diff.edit);
    }

    fn key(&mut self, name: &str, is_quoted: bool) {
        if is_quoted || !oxisol_syntax::is_identifier(name) { self.quoted(name) } else { self.push(name) }
    }

    /// The column that keys are padded to. Terraform measures them in bytes, but pads them in characters.
    fn key_width(&mut self, parts: &[(&str, Diff<'_>)], is_quoted: bool) -> usize {
        let start = self.len();
        let widths = parts.iter().map(|(name, _)| {
            self.key(name, is_quoted);
            let width = self.len() - start;
            self.truncate(start);
            width
        });
        widths.max().unwrap_or(0)
    }

    fn assignment(&mut self, (name, diff): &(&str, Diff<'_>), is_quoted: bool, width: usize, look: Look) {
        self.start_line(diff, look);
        let start = self.len();
        self.key(name, is_quoted);
        self.spaces(width.saturating_sub(self.characters_since(start)));
        self.push(" = ");
        self.diff(diff, look);
    }

    fn attributes(&mut self, attributes: &[(&str, Diff<'_>)], look: Look) {
        let width = self.key_width(attributes, false);
        let mut hidden = 0;
        for attribute @ (name, diff) in attributes {
            let look = look.showing_unchanged(matches!(*name, "id" | "name" | "tags"));
            if diff.edit == Edit::Keep && !look.shows_unchanged {
                hidden += 1;
            } else {
                self.assignment(attribute, false, width, look);
                self.push("\n");
            }
        }
        self.hidden_count(look, hidden, "attribute");
    }

    /// The root module's outputs that change.
    pub(crate) fn outputs(&mut self, outputs: &[(&str, Diff<'_>)]) {
        let width = self.key_width(outputs, false);
        for output in outputs.iter().filter(|(_, diff)| diff.edit != Edit::Keep) {
            self.assignment(output, false, width, Look::change());
            self.push("\n");
        }
    }

    fn entries(&mut self, entries: &[(&str, Diff<'_>)], look: Look, is_aligned: bool) {
        let width = if is_aligned { self.key_width(entries, true) } else { 0 };
        let mut hidden = 0;
        for entry @ (_, diff) in entries {
            if diff.edit == Edit::Keep && !look.shows_unchanged {
                hidden += 1;
            } else {
                self.assignment(entry, true, width, look);
                self.push(if matches!(diff.shape, Shape::Object { .. }) { ",\n" } else { "\n" });
            }
        }
        self.hidden_count(look, hidden, "element");
    }

    fn elements(&mut self, elements: &[Diff<'_>], look: Look, shows_context: bool) {
        let changes = |index: usize| elements.get(index).is_some_and(|element| element.edit != Edit::Keep);
        let mut hidden = 0;
        for (index, element) in elements.iter().enumerate() {
            let is_context = shows_context && !changes(index) && (changes(index + 1) || changes(index.wrapping_sub(1)));
            if !(changes(index) || is_context || look.shows_unchanged) {
                hidden += 1;
                continue;
            }
            if shows_context {
                self.hidden_count(look, std::mem::take(&mut hidden), "element");
            }
            let is_whole = shows_context && !changes(index);
            self.start_line(element, look);
            self.diff(element, if is_whole { look.showing_unchanged(true) } else { look.omitting_null(true) });
            self.push(",\n");
        }
        self.hidden_count(look, hidden, "element");
    }

    fn blocks(&mut self, groups: &[Blocks<'_>], look: Look, follows_attributes: bool) {
        let mut hidden = 0;
        for group in groups {
            let mut needs_gap = follows_attributes;
            for (label, diff) in &group.blocks {
                if diff.edit == Edit::Keep && !look.shows_unchanged {
                    hidden += 1;
                    continue;
                }
                if std::mem::take(&mut needs_gap) {
                    self.push("\n");
                }
                self.start_line(diff, look);
                self.key(group.name, false);
                self.push(" ");
                if let Some(label) = label {
                    self.quoted(label);
                    self.push(" ");
                }
                self.diff(diff, look.forcing(group.forces_replacement));
                self.push("\n");
            }
        }
        if hidden > 0 {
            self.push("\n");
        }
        self.hidden_count(look, hidden, "block");
    }
}
