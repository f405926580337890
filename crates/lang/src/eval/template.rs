//! String templates.

use oxisol_syntax::{Diagnostic, Expr, For, Span};
use oxisol_value::{Marks, Type, Value};

use super::{Evaluator, Failed, Failure, Outcome, Refusal};

/// Templates that refer to each other can double a string's length at each step.
const LONGEST_STRING: usize = 1 << 28;
/// How much of an unknown string's start HCL keeps, in bytes.
const LONGEST_PREFIX: usize = 128;

impl<'a> Evaluator<'a> {
    pub(super) fn template(&mut self, parts: &'a [Expr], span: Span) -> Outcome {
        let mut failed = Failed::default();
        let mut marks = Marks::NONE;
        let mut is_known = true;
        let mut text = String::with_capacity(64);
        for part in parts {
            let value = failed.absorb(self.eval(part))?;
            marks |= value.marks();
            is_known &= value.is_known();
            if value.is_known() {
                let value = failed.absorb(self.interpolated(value, part))?;
                if is_known {
                    append(&mut text, &value, span)?;
                }
            }
        }
        let result = match is_known {
            _ if failed.0 => Value::unknown(Type::String).not_null(),
            true => text.into(),
            false => {
                Value::unknown(Type::String).not_null().with_prefix(&text[..text.floor_char_boundary(LONGEST_PREFIX)])
            }
        };
        failed.finish(result.with_marks(marks))
    }

    pub(super) fn interpolated(&self, value: Value, expr: &Expr) -> Outcome {
        let hint = if value.is_null() {
            "test for null first, or give a default with coalesce(...)"
        } else {
            "turn it into text with jsonencode(...) or join(\", \", ...)"
        };
        const SUMMARY: &str = "Invalid template interpolation value";
        let refusal = Refusal { of_null: SUMMARY, of_type: SUMMARY };
        let text = self.require(value, &Type::String, expr, &refusal, "A value in a template");
        text.map_err(|failure| match failure {
            Failure::Reported(error) => error.hint(hint).into(),
            quiet => quiet,
        })
    }

    pub(super) fn template_for(&mut self, it: &'a For, span: Span) -> Outcome {
        let pieces = self.for_expression(it, span, false).map_err(|failure| failure.standing_in(Type::String))?;
        if !pieces.is_wholly_known() {
            let marks = if pieces.is_known() { pieces.marks() } else { Marks::NONE };
            return Ok(Value::unknown(Type::String).not_null().with_marks(marks));
        }
        let mut text = String::new();
        for piece in pieces.children() {
            append(&mut text, &self.interpolated(piece.clone(), &it.value)?, span)?;
        }
        Ok(Value::from(text).with_marks(pieces.deep_marks()))
    }
}

fn append(text: &mut String, piece: &Value, span: Span) -> Result<(), Diagnostic> {
    let piece = piece.as_str().unwrap_or_default();
    if text.len() + piece.len() > LONGEST_STRING {
        let detail = format!("This template gives more than {} MiB of text.", LONGEST_STRING >> 20);
        return Err(Diagnostic::error("String too long", detail).at(span));
    }
    text.push_str(piece);
    Ok(())
}
