//! Diffs of scalars as text. A string may hold several lines, or a JSON document.

use oxisol_value::{Value, View};

use super::align::align_lines;
use super::embedded::{is_number_literal, parse_document};
use super::pair::Pair;
use super::{Diff, Differ, Edit, Look};
use crate::text::{Color, Text};

/// One side of a diff of scalars.
struct Scalar<'a> {
    value: Option<&'a Value>,
    document: Option<Value>,
}

impl<'a> Scalar<'a> {
    const ABSENT: Self = Self { value: None, document: None };

    fn new(value: Option<&'a Value>) -> Self {
        Self { value, document: value.and_then(Value::as_str).and_then(parse_document) }
    }

    fn is_multiline(&self) -> bool {
        self.value.and_then(Value::as_str).is_some_and(|text| text.contains('\n'))
    }

    fn lines(&self) -> Vec<&'a str> {
        let text = self.value.and_then(Value::as_str).unwrap_or("null");
        if self.is_multiline() { text.trim().split('\n').collect() } else { vec![text] }
    }
}

impl Text {
    pub(super) fn scalar(&mut self, diff: &Diff<'_>, before: Option<&Value>, after: Option<&Value>, look: Look) {
        let before = if matches!(diff.edit, Edit::Add | Edit::Keep) { Scalar::ABSENT } else { Scalar::new(before) };
        let after = if diff.edit == Edit::Remove { Scalar::ABSENT } else { Scalar::new(after) };
        let edit = diff.edit;
        let forces = diff.forces_replacement;
        match (edit, &before.document, &after.document) {
            (Edit::Change, Some(old), Some(new)) => self.document(edit, forces, [old, new], look),
            (Edit::Change, None, None) if before.is_multiline() || after.is_multiline() => {
                let old = before.lines();
                let new = after.lines();
                let mut lines = Vec::new();
                for place in align_lines(&old, &new) {
                    if let (Some(before), Some(after)) = place
                        && old[before] == new[after]
                    {
                        lines.push((Edit::Keep, old[before]));
                        continue;
                    }
                    if let Some(before) = place.0 {
                        lines.push((Edit::Remove, old[before]));
                    }
                    if let Some(after) = place.1 {
                        lines.push((Edit::Add, new[after]));
                    }
                }
                self.heredoc(edit, forces, lines.into_iter(), look);
            }
            (Edit::Change, None, None) => {
                self.literal(before.value);
                self.arrow();
                self.literal(after.value);
                self.replacement_note(forces, look);
            }
            (Edit::Change, ..) => {
                self.whole(Edit::Remove, false, &before, look.omitting_null(true));
                self.arrow();
                self.whole(Edit::Add, false, &after, look.omitting_null(true));
            }
            (Edit::Remove, ..) => self.whole(edit, forces, &before, look),
            (Edit::Add | Edit::Keep, ..) => self.whole(edit, forces, &after, look),
        }
    }

    /// A scalar that is added, removed or kept.
    fn whole(&mut self, edit: Edit, forces: bool, scalar: &Scalar<'_>, look: Look) {
        if let Some(document) = &scalar.document {
            let unless = |absent| if edit == absent { const { &Value::NULL } } else { document };
            self.document(edit, forces, [unless(Edit::Add), unless(Edit::Remove)], look);
        } else if scalar.is_multiline() {
            self.heredoc(edit, forces, scalar.lines().into_iter().map(|line| (Edit::Keep, line)), look);
        } else {
            self.literal(scalar.value);
            if scalar.value.is_some() {
                self.null_suffix(edit, look);
            }
            self.replacement_note(forces, look);
        }
    }

    fn literal(&mut self, value: Option<&Value>) {
        match value.map(Value::view) {
            Some(View::String(text)) if value.is_some_and(is_number_literal) => self.push(text),
            Some(View::String(text)) => self.quoted(text),
            Some(View::Number(number)) => write!(self, "{number}"),
            Some(View::Bool(flag)) => write!(self, "{flag}"),
            _ => self.paint(Color::Dim, "null"),
        }
    }

    fn heredoc<'a>(&mut self, edit: Edit, forces: bool, lines: impl Iterator<Item = (Edit, &'a str)>, look: Look) {
        self.push("<<-EOT");
        self.replacement_note(forces, look);
        self.push("\n");
        for (edit, line) in lines {
            self.margin(look.deeper(), edit);
            self.untrusted_line(line);
        }
        self.margin(look, Edit::Keep);
        self.push("EOT");
        self.null_suffix(edit, look);
    }

    fn document(&mut self, edit: Edit, forces: bool, [before, after]: [&Value; 2], look: Look) {
        let diff = Differ::new(self.redactor()).untyped(Pair::new(before, after, false));
        let is_respaced = edit == Edit::Change && diff.edit == Edit::Keep;
        let whitespace_note = match (is_respaced, forces) {
            (false, _) => "",
            (true, false) => " # whitespace changes",
            (true, true) => " # whitespace changes force replacement",
        };
        let inner = look.deeper().omitting_null(true).showing_unchanged(is_respaced);
        let is_one_line = before.is_empty() && after.is_empty();
        self.push("jsonencode(");
        if is_one_line {
            self.diff(&diff, inner);
            self.push(")");
            self.push(whitespace_note);
        } else {
            self.push(whitespace_note);
            self.push("\n");
            self.margin(inner, if edit == Edit::Change && !is_respaced { edit } else { Edit::Keep });
            self.diff(&diff, inner);
        }
        if !is_respaced {
            self.replacement_note(forces, look);
        }
        if !is_one_line {
            self.push("\n");
            self.margin(look, Edit::Keep);
            self.push(")");
            self.null_suffix(edit, look);
        }
    }
}
