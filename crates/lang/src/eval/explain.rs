//! Shows the values that an error involves, and never a marked one.

use std::fmt::Write;

use oxisol_syntax::{Diagnostic, Expr};
use oxisol_value::{Marks, Str, Value, View, go_quote};

use super::access::follow_steps;
use super::{Evaluator, Failure, Outcome};
use crate::{Scope, free_traversals};

const MOST_VALUES: usize = 8;
/// Enough for the attributes of most resource types.
const MOST_NAMES: usize = 100;
const LONGEST_TEXT: usize = 120;

/// Adds to `diagnostic` the value of each reference in `expr`.
pub fn with_values(diagnostic: Diagnostic, expr: &Expr, scope: &dyn Scope) -> Diagnostic {
    Evaluator::new(scope).with_values(diagnostic, expr)
}

/// A few words that follow "is": `"a"`, `null`, `a list of string with 2 elements`, `a sensitive string`.
pub fn describe(value: &Value) -> String {
    let kind = if value.ty().is_dynamic() { "value".to_owned() } else { value.ty().friendly_name() };
    let article = if kind.starts_with('o') { "an" } else { "a" };
    match value.view() {
        _ if value.marks().is_sensitive() => format!("a sensitive {kind}"),
        _ if value.marks().is_ephemeral() => format!("an ephemeral {kind}"),
        View::Null => "null".to_owned(),
        View::Unknown => format!("{article} {kind}, known only after apply"),
        View::Bool(value) => value.to_string(),
        View::Number(number) => number.to_string(),
        View::String(text) => match text.char_indices().nth(LONGEST_TEXT) {
            Some((end, _)) => format!("{}...", go_quote(&text[..end])),
            None => go_quote(text),
        },
        View::Object(entries) => format!("an object with {}", count(entries.len(), "attribute")),
        _ => format!("{article} {kind} with {}", count(value.len(), "element")),
    }
}

pub(super) fn count(number: usize, noun: &str) -> String {
    match number {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{number} {noun}s"),
    }
}

pub(super) fn list_names(names: &[Str]) -> String {
    let shown = names.iter().take(MOST_NAMES).map(|name| go_quote(name)).collect::<Vec<_>>().join(", ");
    if names.len() > MOST_NAMES { format!("{shown} and {} more", names.len() - MOST_NAMES) } else { shown }
}

impl Evaluator<'_> {
    pub(super) fn with_values(&self, mut diagnostic: Diagnostic, expr: &Expr) -> Diagnostic {
        for traversal in free_traversals(expr) {
            if diagnostic.values.len() >= MOST_VALUES {
                break;
            }
            let Ok((root, consumed)) = self.root(traversal) else { continue };
            let (value, taken) = follow_steps(&root, traversal.steps.get(consumed..).unwrap_or_default());
            let mut reference = traversal.root.to_string();
            for step in traversal.steps.iter().take(consumed + taken) {
                let _ = write!(reference, "{step}");
            }
            if diagnostic.values.iter().all(|shown| shown.reference != reference) {
                diagnostic = diagnostic.value(reference, format!("is {}", describe(&value)));
            }
        }
        diagnostic
    }

    /// Runs `work` on parts of a value with `marks`, which the language does not pass on to them. An error could then
    /// show those parts, so it is found again with the marks, which `work` receives, put on.
    #[inline]
    pub(super) fn hiding<T>(
        &mut self,
        marks: Marks,
        mut work: impl FnMut(&mut Self, Marks) -> Outcome<T>,
    ) -> Outcome<T> {
        if marks.is_empty() || self.is_hiding {
            return work(self, marks);
        }
        let outcome = work(self, Marks::NONE);
        let Err(Failure::Reported(error)) = outcome else { return outcome };
        self.is_hiding = true;
        let again = work(self, marks);
        self.is_hiding = false;
        Err(again.err().unwrap_or_else(|| {
            let detail = "The details are hidden, since they involve a sensitive value.";
            error.redacted(detail).into()
        }))
    }
}
