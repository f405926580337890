//! Rewrites the counted block itself. There are three forms, and the first that fits is taken:
//!
//! | the block uses `count.index` | `for_each` | `each.value` |
//! | --- | --- | --- |
//! | only in `LIST[count.index]`, which is the key | `toset(LIST)` | the element |
//! | only in `LIST[count.index]` | `{ for item in LIST : KEY => item }` | the element |
//! | in any way | `{ for index in range(COUNT) : KEY => index }` | the index |

use oxisol_advice::editing::{Names, free_name, laid_out, sole_argument, visit_arguments, with_line_endings_of_file};
use oxisol_engine::inspect::Evaluation;
use oxisol_lang::free_traversals;
use oxisol_syntax::{Edit, Expr, ExprKind, Span};
use oxisol_value::{Type, Value};

use super::Counted;
use super::keys::Keys;
use crate::Index;

pub(super) struct Rewrite<'a> {
    index: &'a Index<'a>,
    counted: &'a Counted<'a>,
    /// What the loop runs over.
    collection: String,
    /// The loop's variable.
    item: String,
    /// The places that become `each.value`, or `item` in the key.
    uses: Vec<Span>,
    form: Form,
    is_key_a_string: bool,
    /// For the local value that lists the keys in their old order.
    local_name: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// With a condition, the collection is no plain reference, and is not repeated wherever the keys are needed.
    Set {
        is_conditional: bool,
    },
    Elements,
    Indexes,
}

impl<'a> Rewrite<'a> {
    pub(super) fn new(index: &'a Index<'a>, counted: &'a Counted<'a>, keys: &Keys, evaluation: Evaluation<'_>) -> Self {
        let Counted { symbol, declaration, count, .. } = counted;
        let locals = &index.module(symbol.module).locals;
        let [stem, _] = symbol.name.stems();
        let mut names = Names::beside(declaration.block);
        let mut rewrite = Self {
            index,
            counted,
            collection: format!("range({})", declaration.source.slice(count.expr.span)),
            item: names.take("index"),
            uses: index_uses(counted),
            form: Form::Indexes,
            is_key_a_string: keys.are_strings,
            local_name: free_name(&format!("{stem}_keys"), |name| locals.contains_key(name)),
        };

        let Some((condition, list)) = counted_list(&count.expr) else { return rewrite };
        let elements = element_uses(counted, list);
        let mut scopes = index.modules_in_folder_of(symbol.module).flat_map(|module| evaluation.scopes(module));
        let can_loop = scopes.all(|scope| scope.evaluate(list).is_ok_and(|it| can_loop_over(&it, condition.is_some())));
        if can_loop && elements.len() == rewrite.uses.len() {
            let text = |expr: &Expr| declaration.source.slice(expr.span);
            rewrite.collection = match condition {
                Some(condition) => format!("({} ? {} : [])", text(condition), text(list)),
                None => text(list).to_owned(),
            };
            let is_set = keys.are_strings && elements.contains(&counted.key.span);
            rewrite.form = if is_set { Form::Set { is_conditional: condition.is_some() } } else { Form::Elements };
            rewrite.item = names.element_of(list, "item");
            rewrite.uses = elements;
        }
        rewrite
    }

    /// A short expression for the list of the keys, in the order of the old indexes.
    pub(super) fn ordered_keys(&self) -> String {
        if self.keys_need_local() { format!("local.{}", self.local_name) } else { self.collection.clone() }
    }

    fn keys_need_local(&self) -> bool {
        self.form != Form::Set { is_conditional: false }
    }

    /// `are_keys_used` tells whether any reference needs [`Self::ordered_keys`].
    pub(super) fn edits(&self, are_keys_used: bool) -> Vec<Edit> {
        let Self { collection, item, local_name, .. } = self;
        let Counted { declaration, count, key, .. } = self.counted;
        let has_local = are_keys_used && self.keys_need_local();
        let with_item: Vec<Edit> = self.uses.iter().map(|span| Edit::new(*span, item)).collect();
        let key_text = declaration.source.edited(key.span, &with_item);
        let for_each = match self.form {
            Form::Set { is_conditional: true } if has_local => format!("toset(local.{local_name})"),
            Form::Set { is_conditional: true } => format!("toset{collection}"),
            Form::Set { is_conditional: false } => format!("toset({collection})"),
            Form::Indexes if has_local => format!("{{ for index, key in local.{local_name} : key => index }}"),
            Form::Elements | Form::Indexes => format!("{{ for {item} in {collection} : {key_text} => {item} }}"),
        };
        let mut edits = vec![Edit::new(count.name_span, "for_each"), Edit::new(count.expr.span, for_each)];

        let is_key_replaced = self.is_key_a_string && !matches!(self.form, Form::Set { .. });
        if is_key_replaced {
            edits.push(Edit::new(key.span, "each.key"));
        }
        let remaining = self.uses.iter().filter(|span| !(is_key_replaced && key.span.contains(**span)));
        edits.extend(remaining.map(|span| Edit::new(*span, "each.value")));
        if has_local {
            edits.push(self.local_of_keys(&key_text));
        }
        edits
    }

    fn local_of_keys(&self, key_text: &str) -> Edit {
        let Self { collection, item, local_name, .. } = self;
        let keys = match self.form {
            Form::Set { .. } => collection.clone(),
            Form::Elements | Form::Indexes => format!("[for {item} in {collection} : {key_text}]"),
        };
        let block = laid_out(&format!("locals {{\n{local_name} = {keys}\n}}"), 0);
        let lines = self.counted.declaration.lines;
        let edit = Edit::new(Span { end: lines.start, ..lines }, format!("{block}\n\n"));
        with_line_endings_of_file(&edit, &self.index.config.sources)
    }
}

/// The condition and the list of `length(LIST)` or `CONDITION ? length(LIST) : 0`, where the list is a plain reference.
fn counted_list(count: &Expr) -> Option<(Option<&Expr>, &Expr)> {
    let (condition, length) = match &count.kind {
        ExprKind::Conditional(choice) if matches!(&choice.if_false.kind, ExprKind::Literal(it) if *it == 0.into()) => {
            (Some(&choice.condition), &choice.if_true)
        }
        _ => (None, count),
    };
    let list = sole_argument(length, &["length"])?;
    let ExprKind::Traversal(traversal) = &list.kind else { return None };
    if traversal.steps.iter().all(|step| step.as_attribute().is_some()) { Some((condition, list)) } else { None }
}

/// A condition converts the elements of a tuple to one type, which only leaves strings as they are.
fn can_loop_over(list: &Value, is_conditional: bool) -> bool {
    match list.ty() {
        Type::List(_) => true,
        Type::Tuple(_) => !is_conditional || list.children().iter().all(|element| *element.ty() == Type::String),
        _ => false,
    }
}

/// Each `count.index` in the block.
fn index_uses(counted: &Counted<'_>) -> Vec<Span> {
    let mut uses = Vec::new();
    visit_arguments(counted.declaration.block, &mut |_, argument| {
        for traversal in free_traversals(&argument.expr) {
            if traversal.to_string() == "count.index" {
                uses.push(traversal.span());
            }
        }
    });
    uses
}

/// Each `LIST[count.index]` and `element(LIST, count.index)` in the block.
fn element_uses(counted: &Counted<'_>, list: &Expr) -> Vec<Span> {
    let spelling = |expr: &Expr| expr.as_traversal().map(|traversal| traversal.to_string());
    let mut uses = Vec::new();
    visit_arguments(counted.declaration.block, &mut |_, argument| {
        argument.expr.walk(&mut |expr| {
            let (collection, index) = match &expr.kind {
                ExprKind::Index(index) => (&index.collection, &index.key),
                ExprKind::Call(call) if let ("element", [collection, index]) = (&*call.name, &call.arguments[..]) => {
                    (collection, index)
                }
                _ => return,
            };
            if spelling(collection) == spelling(list) && spelling(index).is_some_and(|index| index == "count.index") {
                uses.push(expr.span);
            }
        });
    });
    uses
}
