//! The error for an argument of the wrong type.

use oxisol_lang::describe;
use oxisol_syntax::{Code, Diagnostic};
use oxisol_value::{ConvertError, Type, Value};

use super::{Argument, Blocks, NestedBlock};

/// The hint for a list where one value belongs is in words. The advisor, which sees the values of all instances,
/// replaces it by the loop to paste.
pub(super) fn wrong_type(
    argument: &Argument,
    value: &Value,
    cause: &ConvertError,
    parent: Option<(&Blocks, &NestedBlock)>,
) -> Diagnostic {
    let name = &argument.attribute.name;
    let wanted = &argument.constraint;
    if wanted.is_primitive() && value.ty().is_sequence() {
        let detail = format!("\"{name}\" takes a single {wanted}, and this is {}.", describe(value));
        let repeat = match parent.filter(|(blocks, _)| blocks.max_items != 1) {
            Some((_, block)) => format!("with dynamic \"{}\"", block.syntax.effective_kind()),
            None => "with for_each".to_owned(),
        };
        return Diagnostic::error("Incorrect attribute value type", detail)
            .code(Code::SeveralValuesForOne)
            .hint(format!("pick an element with [0] or one(...), use join(...), or repeat the block {repeat}"));
    }
    let error =
        Diagnostic::error("Incorrect attribute value type", format!("The value does not fit \"{name}\": {cause}."))
            .code(Code::WrongArgumentType);
    match wanted {
        Type::List(element) | Type::Set(element) if value.ty() == &**element => {
            error.hint("put the value in brackets: [...]")
        }
        _ => error,
    }
}
