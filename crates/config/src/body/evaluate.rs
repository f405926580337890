//! Gives a bound body its value.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use oxisol_lang::{Binding, Scope, describe, evaluate, for_each_entry, with_values};
use oxisol_model::Nesting;
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Expr, Span};
use oxisol_value::{Marks, Names, Str, Type, Value, convert};

use super::{Argument, Blocks, BoundBody, Dynamic, Form, NestedBlock, hint};

/// The most blocks that the `dynamic` blocks of one body may give together.
const MOST_BLOCKS: usize = 1_000_000;

static ITERATOR: LazyLock<Names> = LazyLock::new(|| [Str::from("key"), Str::from("value")].into());

/// Where a body is evaluated.
#[derive(Clone, Copy)]
struct Surroundings<'a> {
    scope: &'a dyn Scope,
    /// The block whose body it is, unless that is the outermost.
    parent: Option<(&'a Blocks, &'a NestedBlock)>,
    /// From the `for_each` that made the block. Each argument takes them.
    marks: Marks,
    /// The block stands for an unknown number of blocks, so its arguments are unknown.
    is_placeholder: bool,
}

/// The blocks of one type so far.
#[derive(Default)]
struct Expansion {
    values: Vec<Value>,
    /// In place of `values`, for a map.
    by_label: BTreeMap<Str, Value>,
    /// The first block past the most that are allowed.
    excess: Option<Span>,
    is_unknown: bool,
}

#[derive(Default)]
struct Evaluation {
    diagnostics: Diagnostics,
    generated: usize,
}

impl BoundBody {
    /// An object of the schema's type, or an error for each argument at fault.
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        Evaluation::run(scope, |evaluation, around| evaluation.body(self, around))
    }
}

impl Blocks {
    /// The value of these blocks alone.
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        Evaluation::run(scope, |evaluation, around| evaluation.blocks(self, around))
    }

    pub(super) fn check_count(&self, name: &str, count: usize, excess: Option<Span>) -> Result<(), Diagnostic> {
        let blocks = |count: usize| format!("{count} \"{name}\" block{}", if count == 1 { "" } else { "s" });
        if count < self.min_items {
            let detail = format!("At least {} must be here, and there are {count}.", blocks(self.min_items));
            let opening = Span { end: self.parent_span.end.min(self.parent_span.start + 1), ..self.parent_span };
            Err(Diagnostic::error(format!("Insufficient {name} blocks"), detail).code(Code::MissingBlock).at(opening))
        } else if self.max_items > 0 && count > self.max_items {
            let detail = format!("At most {} may be here, and there are {count}.", blocks(self.max_items));
            Err(Diagnostic::error(format!("Too many {name} blocks"), detail).code(Code::TooManyBlocks).at(excess))
        } else {
            Ok(())
        }
    }
}

impl Expansion {
    fn add(&mut self, blocks: &Blocks, item: &NestedBlock, label: Option<Str>, value: Value) -> Result<(), Diagnostic> {
        let Some(label) = label else {
            if self.values.len() == blocks.max_items {
                self.excess = Some(item.syntax.header_span);
            }
            self.values.push(value);
            return Ok(());
        };
        if self.by_label.insert(label.clone(), value).is_none() {
            return Ok(());
        }
        let detail =
            format!("There is already a \"{}\" block with the label {:?}.", item.syntax.effective_kind(), &*label);
        let summary = format!("Duplicate {} block", item.syntax.effective_kind());
        Err(Diagnostic::error(summary, detail).code(Code::DuplicateBlock).at(item.syntax.header_span))
    }
}

impl Evaluation {
    /// `work` gives `None` only after it has reported an error.
    fn run(
        scope: &dyn Scope,
        work: impl FnOnce(&mut Self, Surroundings) -> Option<Value>,
    ) -> Result<Value, Diagnostics> {
        let mut evaluation = Evaluation::default();
        let around = Surroundings { scope, parent: None, marks: Marks::NONE, is_placeholder: false };
        work(&mut evaluation, around).ok_or(evaluation.diagnostics)
    }

    fn body(&mut self, body: &BoundBody, around: Surroundings) -> Option<Value> {
        if body.settings.is_empty() {
            return Some(body.empty.clone());
        }
        let mut values = body.empty.children().to_vec();
        let mut has_succeeded = true;
        // It goes on after an error, to report those of the other arguments.
        for setting in &body.settings {
            let value = match &setting.form {
                Form::Argument(argument) => self.diagnostics.take(argument_value(argument, around)),
                Form::Blocks(blocks) => self.blocks(blocks, around),
            };
            has_succeeded &= value.is_some();
            values[setting.position] = value.unwrap_or_default();
        }
        if has_succeeded { Some(Value::object_of_type(&body.ty, values)) } else { None }
    }

    fn blocks(&mut self, blocks: &Blocks, around: Surroundings) -> Option<Value> {
        let mut expansion = Expansion::default();
        let mut has_succeeded = true;
        for item in &blocks.items {
            let around = Surroundings { parent: Some((blocks, item)), ..around };
            let added = match &item.dynamic {
                Some(dynamic) => self.dynamic(dynamic, blocks, item, around, &mut expansion),
                None => {
                    let label = item.syntax.labels.first().map(|label| label.text.clone());
                    self.body(&item.body, around)
                        .and_then(|value| self.diagnostics.take(expansion.add(blocks, item, label, value)))
                }
            };
            has_succeeded &= added.is_some();
        }
        if !has_succeeded {
            return None;
        }
        let is_single = matches!(blocks.nesting, Nesting::Single | Nesting::Group);
        // In the other two cases Terraform keeps the placeholder, as if there were exactly one block.
        if (expansion.is_unknown || around.is_placeholder) && !is_single && !blocks.is_attribute {
            return Some(Value::unknown(blocks.ty.clone()));
        }
        self.gather(blocks, expansion)
    }

    /// The one value for all blocks of a type.
    fn gather(&mut self, blocks: &Blocks, expansion: Expansion) -> Option<Value> {
        let Expansion { mut values, by_label, excess, .. } = expansion;
        let first = blocks.items.first()?;
        self.diagnostics.take(blocks.check_count(first.syntax.effective_kind(), values.len(), excess))?;
        let element = || first.body.ty.clone();
        Some(match blocks.nesting {
            _ if values.is_empty() && by_label.is_empty() => blocks.empty.clone(),
            Nesting::Single | Nesting::Group => values.swap_remove(0),
            Nesting::List if blocks.ty.is_dynamic() => Value::tuple(values),
            Nesting::Map if blocks.ty.is_dynamic() => Value::object(by_label),
            _ if blocks.ty.has_dynamic() => {
                let mixed =
                    |error| Diagnostic::error("Blocks of different types", format!("These blocks differ: {error}."));
                let converted = convert(&Value::tuple(values), &blocks.ty);
                self.diagnostics.take(converted.map_err(|error| mixed(error).at(first.syntax.header_span)))?
            }
            Nesting::List => Value::list(element(), values),
            Nesting::Set => Value::set(element(), values),
            Nesting::Map => Value::map(element(), by_label),
        })
    }

    fn dynamic(
        &mut self,
        dynamic: &Dynamic,
        blocks: &Blocks,
        item: &NestedBlock,
        around: Surroundings,
        expansion: &mut Expansion,
    ) -> Option<()> {
        let collection = self.diagnostics.take(collection(&dynamic.for_each, around.scope))?;
        let marks = collection.marks();
        self.generated += collection.len();
        if self.generated > MOST_BLOCKS {
            let detail = format!("The dynamic blocks here would give more than {MOST_BLOCKS} blocks.");
            self.diagnostics
                .push(Diagnostic::error("Too many blocks", detail).code(Code::TooManyBlocks).at(dynamic.for_each.span));
            return None;
        }
        if dynamic.mistakes.has_errors() && !(collection.is_known() && collection.is_empty()) {
            self.diagnostics.extend(dynamic.mistakes.clone());
            return None;
        }
        let is_placeholder = around.is_placeholder || !collection.is_known();
        let mut generate = |key: Value, value: Value| {
            let iterator = Value::object_from_names(ITERATOR.clone(), vec![key, value]);
            let scope = &Binding { parent: around.scope, name: &dynamic.iterator, value: iterator.clone() };
            // A label comes from the iterator, which lacks the marks that would hide it in an error.
            let hide = |error| if marks.is_empty() { error } else { without_details(error) };
            let label = match &dynamic.label {
                Some(expr) if !is_placeholder => Some(self.diagnostics.take(label(expr, scope).map_err(hide))?),
                _ => None,
            };
            let around = Surroundings { scope, marks, is_placeholder, ..around };
            let value = self.generated_body(&item.body, around, &dynamic.iterator, iterator)?;
            let value = if dynamic.marks_blocks { value.with_marks(marks) } else { value };
            self.diagnostics.take(expansion.add(blocks, item, label, value).map_err(hide))
        };
        // One element's errors are enough: the others would repeat them.
        if collection.is_known() {
            for (key, value) in for_each_entry(&collection) {
                generate(key, value.clone())?;
            }
        } else {
            generate(Value::dynamic(), Value::dynamic())?;
        }
        expansion.is_unknown |= is_placeholder;
        Some(())
    }

    /// The iterator does not take the marks of its collection, or `for_each` in a nested block would pass them on
    /// differently than in Terraform. An error could then show it, so errors are found again with the marks put on.
    fn generated_body(&mut self, body: &BoundBody, around: Surroundings, name: &str, iterator: Value) -> Option<Value> {
        let reported = self.diagnostics.len();
        let value = self.body(body, around);
        if value.is_none() && !around.marks.is_empty() {
            let revealing = self.diagnostics.split_off(reported);
            let scope = &Binding { parent: around.scope, name, value: iterator.with_marks(around.marks) };
            if self.body(body, Surroundings { scope, ..around }).is_some() {
                self.diagnostics.extend(revealing.into_iter().map(without_details));
            }
        }
        value
    }
}

fn without_details(error: Diagnostic) -> Diagnostic {
    error.redacted("A sensitive value is involved.")
}

fn argument_value(argument: &Argument, around: Surroundings) -> Result<Value, Diagnostic> {
    let name = &argument.attribute.name;
    let expr = &argument.attribute.expr;
    if around.is_placeholder {
        return Ok(Value::unknown(argument.constraint.clone()).with_marks(around.marks));
    }
    let value = evaluate(expr, around.scope)?;
    if argument.is_read_only && !value.is_null() {
        let detail = format!("The provider decides \"{name}\", so it cannot be set.");
        return Err(Diagnostic::error("Invalid Configuration for Read-Only Attribute", detail)
            .code(Code::ReadOnlyArgument)
            .at(expr.span)
            .hint("remove the argument"));
    }
    match convert(&value, &argument.constraint) {
        Ok(converted) => Ok(converted.with_marks(around.marks)),
        Err(error) => {
            let error = hint::wrong_type(argument, &value, &error, around.parent);
            Err(with_values(error.at(expr.span), expr, around.scope))
        }
    }
}

fn collection(for_each: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostic> {
    let value = evaluate(for_each, scope)?;
    if value.depth() > 0 || !value.is_null() && !value.ty().is_primitive() {
        return Ok(value);
    }
    let detail = format!("for_each needs a list, set, tuple, map or object, and this is {}.", describe(&value));
    let hint = "for one block or none, write for_each = condition ? [value] : []";
    Err(with_values(
        Diagnostic::error("Invalid dynamic for_each value", detail)
            .code(Code::InvalidDynamicBlock)
            .at(for_each.span)
            .hint(hint),
        for_each,
        scope,
    ))
}

fn label(expr: &Expr, scope: &dyn Scope) -> Result<Str, Diagnostic> {
    let value = evaluate(expr, scope)?;
    let text = convert(&value, &Type::String).ok().filter(|text| text.marks().is_empty());
    text.and_then(|text| text.as_string().cloned()).ok_or_else(|| {
        let detail = format!("A label must be a string that is known and no secret, and this is {}.", describe(&value));
        with_values(
            Diagnostic::error("Invalid dynamic block label", detail).code(Code::InvalidDynamicBlock).at(expr.span),
            expr,
            scope,
        )
    })
}
