//! Rewrites the references to a block that has lost its indexes. Whatever read a list still gets one, in the old order:
//! `values` would sort it by key.

use oxisol_syntax::{Diagnostic, Edit, Expr, ExprKind, Sources, Span, Splat, Step, StepKind, quote};

use super::keys::Keys;
use crate::{Index, Occurrence, Role, Symbol, refusal};

pub(super) struct References {
    pub edits: Vec<Edit>,
    /// Some edit has the expression for the list of the keys.
    pub use_ordered_keys: bool,
}

/// `ordered_keys` is an expression for the list of the keys.
pub(super) fn edits(
    index: &Index<'_>,
    symbol: &Symbol,
    keys: &Keys,
    ordered_keys: String,
) -> Result<References, Diagnostic> {
    let references = References { edits: Vec::new(), use_ordered_keys: false };
    let mut writer = Writer { sources: &index.config.sources, keys, ordered_keys, references };
    for occurrence in index.occurrences(symbol) {
        match occurrence.role {
            Role::Value => writer.value(occurrence),
            Role::DependsOn | Role::OwnName | Role::Target => writer.address(occurrence)?,
            Role::Declaration | Role::Assignment | Role::Removed | Role::Moved => {}
        }
    }
    Ok(writer.references)
}

struct Writer<'a> {
    sources: &'a Sources,
    keys: &'a Keys,
    ordered_keys: String,
    references: References,
}

impl Writer<'_> {
    fn value(&mut self, occurrence: &Occurrence) {
        let keys = &self.ordered_keys;
        let name = &occurrence.symbol.name;
        let mut edits = Vec::new();
        match (&occurrence.next_step, &occurrence.context) {
            (Some(step), _) => {
                if self.keys.fixed().is_some()
                    && let Some(edit) = self.literal_key(step)
                {
                    self.references.edits.push(edit);
                    return;
                }
                edits.push(Edit::new(step.span, format!("[{keys}{step}]")));
            }
            (None, Some(Expr { kind: ExprKind::Call(call), .. })) if call.name == "length" => return,
            // The index may have edits of its own, so only the brackets around it are replaced.
            (None, Some(Expr { kind: ExprKind::Index(index), span })) => {
                let opening = Span { start: index.collection.span.end, end: index.key.span.start, ..*span };
                let closing = Span { start: span.end - 1, ..*span };
                edits.push(Edit::new(opening, format!("[{keys}{}", self.sources.text(opening).trim_start())));
                edits.push(Edit::new(closing, "]]"));
            }
            (None, Some(Expr { kind: ExprKind::Splat(splat), span })) if let Some(steps) = attributes_of(splat) => {
                edits.push(Edit::new(*span, format!("[for key in {keys} : {name}[key]{steps}]")));
            }
            (None, _) => edits.push(Edit::new(occurrence.spelling(), format!("[for key in {keys} : {name}[key]]"))),
        }
        self.references.use_ordered_keys = true;
        self.references.edits.extend(edits);
    }

    /// Where only an address may stand, nothing can look a key up.
    fn address(&mut self, occurrence: &Occurrence) -> Result<(), Diagnostic> {
        let refuse = |span: Span| {
            refusal(format!("This names {} by an index for which no one key can be written.", occurrence.symbol.name))
                .at(span)
                .hint("remove it for the refactoring, and then write it with the new keys")
        };
        match (&occurrence.next_step, &occurrence.context) {
            (Some(step @ Step { kind: StepKind::Index(_), .. }), _) => {
                let edit = self.literal_key(step).ok_or_else(|| refuse(step.span))?;
                self.references.edits.push(edit);
            }
            (None, Some(Expr { kind: ExprKind::Index(_), span })) => return Err(refuse(*span)),
            _ => {}
        }
        Ok(())
    }

    /// `None` also in JSON, where the key's quotes would need escapes.
    fn literal_key(&self, step: &Step) -> Option<Edit> {
        let StepKind::Index(index) = &step.kind else { return None };
        if self.sources.get(step.span.file)?.name.ends_with(".json") {
            return None;
        }
        Some(Edit::new(step.span, format!("[{}]", quote(self.keys.of_index(index)?))))
    }
}

/// The text of what a splat takes from each element, if that is only attributes and literal keys.
fn attributes_of(splat: &Splat) -> Option<String> {
    match &splat.each.kind {
        ExprKind::SplatItem => Some(String::new()),
        ExprKind::Access(access) if matches!(access.source.kind, ExprKind::SplatItem) => {
            Some(access.steps.iter().map(Step::to_string).collect())
        }
        _ => None,
    }
}
