//! The error for an argument of the wrong type, and the fix when it was given several values for one.

use oxisol_lang::{Scope, describe};
use oxisol_syntax::{Attribute, Diagnostic, Sources, Span, format_generated};
use oxisol_value::{ConvertError, Type, Value};

use super::{Argument, Blocks, BoundBody, Form, NestedBlock};

const SEVERAL_FOR_ONE: &str = "Several values where one is expected";

impl BoundBody {
    /// If `diagnostic`, from [`BoundBody::evaluate`], says that an argument directly in this body takes one value and
    /// was given a list or a set: that argument. The error has no hint, since the fix depends on what the block is.
    pub fn argument_given_several(&self, diagnostic: &Diagnostic) -> Option<&Attribute> {
        let span = diagnostic.span.filter(|_| diagnostic.summary == SEVERAL_FOR_ONE)?;
        self.settings.iter().find_map(|setting| match &setting.form {
            Form::Argument(Argument { attribute, .. }) if attribute.expr.span == span => Some(attribute),
            _ => None,
        })
    }
}

pub(super) fn wrong_type(
    argument: &Argument,
    value: &Value,
    cause: &ConvertError,
    parent: Option<(&Blocks, &NestedBlock)>,
    scope: &dyn Scope,
) -> Diagnostic {
    let (name, wanted) = (&argument.attribute.name, &argument.constraint);
    if wanted.is_primitive() && matches!(value.ty(), Type::List(_) | Type::Set(_) | Type::Tuple(_)) {
        let detail = format!("\"{name}\" takes a single {wanted}, and this is {}.", describe(value));
        let error = Diagnostic::error(SEVERAL_FOR_ONE, detail);
        let Some((blocks, block)) = parent else { return error };
        let sources = scope.runtime().map(|runtime| &*runtime.sources);
        return error.hint(repetition(&argument.attribute, blocks, block, sources));
    }
    let error = Diagnostic::error("Wrong type of argument", format!("The value does not fit \"{name}\": {cause}."));
    match wanted {
        Type::List(element) | Type::Set(element) if value.ty() == &**element => {
            error.hint("put the value in brackets: [...]")
        }
        _ => error,
    }
}

fn repetition(attribute: &Attribute, blocks: &Blocks, block: &NestedBlock, sources: Option<&Sources>) -> String {
    let kind = block.syntax.effective_kind();
    if blocks.max_items == 1 {
        return format!(
            "there can be only one \"{kind}\" block: pick an element with [0] or one(...), or use join(...)"
        );
    }
    if block.dynamic.is_some() {
        return "for a block for each element of each list, loop over the pairs: \
                for_each = flatten([for outer in ... : [for inner in ... : { outer = outer, inner = inner }]])"
            .to_owned();
    }
    let advice = format!("for one \"{kind}\" block for each element, write");
    match sources.and_then(|sources| as_dynamic(attribute, block, sources)) {
        Some(text) => format!("{advice}:\n\n{}", text.trim_end()),
        None => format!("{advice} a dynamic \"{kind}\" block, with {} set to {kind}.value", attribute.name),
    }
}

/// The user's own block, rewritten to loop over the value of `attribute`.
fn as_dynamic(attribute: &Attribute, block: &NestedBlock, sources: &Sources) -> Option<String> {
    let (kind, body, list) = (&block.syntax.kind, block.syntax.body.span, attribute.expr.span);
    block.syntax.body.as_native().filter(|_| block.syntax.labels.is_empty())?;
    let before = sources.text(Span { end: list.start, ..body });
    let after = sources.text(Span { start: list.end, ..body });
    let list = sources.text(list);
    format_generated(&format!("dynamic \"{kind}\" {{\nfor_each = {list}\ncontent {before}{kind}.value{after}\n}}\n"))
        .ok()
}
