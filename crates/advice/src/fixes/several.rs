//! A list given to an argument that takes one value: the loop that was meant.

use oxisol_config::Repetition;
use oxisol_lang::{evaluate, free_traversals};
use oxisol_model::{BlockSchema, Nesting};
use oxisol_syntax::{Block, Edit, Expr, ExprKind, Fix};
use oxisol_value::{Type, Value};

use super::elements::{Elements, Nested, is_sequence};
use super::evidence::Evidence;
use super::rewrite::Rewrite;
use super::site::{Loop, Site, member};
use super::tree::{sole_argument, without_content};

/// The fix covers every argument of the block that was given a list, since they must share one loop.
pub(super) fn fix(site: &Site<'_>, evidence: &Evidence<'_>) -> Option<Fix> {
    let schema = site.schema(Some(evidence.evaluation));
    let schema = schema.as_ref().map(|schema| &schema.block);
    let depth = repeatable_depth(site, schema)?;
    let block = site.blocks[depth];
    let own_loop = Loop::of(block, depth);

    let mut rewrite = Rewrite::new(site, depth, site.masks(evidence.evaluation));
    let mut to_own_element = Vec::new();
    for other in site.file.sites_in(site.top_block()) {
        let argument = other.argument;
        if !block.span.contains(argument.span)
            || !takes_one_value(&other, schema)
            || repeatable_depth(&other, schema) != Some(depth)
        {
            continue;
        }
        let values = evidence.values(&other, &argument.expr);
        if !values.iter().any(is_sequence) {
            continue;
        }
        match own_loop.as_ref().and_then(|own_loop| element_of_own_loop(&other, own_loop, &values, evidence)) {
            Some(element) => to_own_element.push(Edit::new(argument.expr.span, element)),
            None => rewrite.add_list(argument, values),
        }
    }
    // The block needs no new loop for this error. Any other list in it gets its fix in the next run.
    if to_own_element.iter().any(|edit| edit.span == site.argument.expr.span) {
        let title = "the block already repeats for each element of this list, so give it the element.";
        return Some(Fix::new(title, to_own_element));
    }
    rewrite.into_fix(own_loop.as_ref())
}

fn takes_one_value(site: &Site<'_>, schema: Option<&BlockSchema>) -> bool {
    let name = &site.argument.name;
    if let Some(variable) = site.callee().and_then(|module| module.variables.get(name)) {
        return variable.constraint.ty().is_primitive();
    }
    // The arguments of a `dynamic` block itself are not the schema's.
    if site.blocks.last().is_some_and(|block| block.kind == "dynamic") {
        return false;
    }
    schema.and_then(|schema| argument_type(schema, &site.blocks[1..], name)).is_some_and(Type::is_primitive)
}

/// Goes by types and not by members, since the legacy SDK's lists of objects may be written as blocks too.
fn argument_type<'s>(schema: &'s BlockSchema, blocks: &[&Block], name: &str) -> Option<&'s Type> {
    let mut object = schema.ty();
    for block in without_content(blocks) {
        let ty = object.attribute(block.effective_kind())?;
        object = ty.element().unwrap_or(ty);
    }
    object.attribute(name).or_else(|| Some(&member(schema, blocks, name)?.ty))
}

/// Of the innermost block around the argument that there can be several of. `None` if repeating it would not help.
fn repeatable_depth(site: &Site<'_>, schema: Option<&BlockSchema>) -> Option<usize> {
    let depth = (1..site.blocks.len()).rfind(|depth| can_repeat_nested_block(site, schema, *depth)).unwrap_or(0);
    let can_be_edited = match site.repetition() {
        // An override file may set it.
        Some(Repetition::Count(expr) | Repetition::ForEach(expr)) => site.top_block().span.contains(expr.span),
        Some(Repetition::Single) => true,
        Some(Repetition::Enabled(_)) | None => depth > 0,
    };
    // The list would move out to the block's `for_each`, where the names of the loops further in mean nothing.
    let loops = site.loops();
    let needs_inner_loop = free_traversals(&site.argument.expr)
        .iter()
        .any(|traversal| loops.iter().any(|inner| inner.depth > depth && inner.name == traversal.root));
    if can_be_edited && !needs_inner_loop { Some(depth) } else { None }
}

fn can_repeat_nested_block(site: &Site<'_>, schema: Option<&BlockSchema>, depth: usize) -> bool {
    let is_content = site.blocks[depth - 1].kind == "dynamic";
    let kind = site.blocks[depth].effective_kind();
    let nested = schema.and_then(|schema| member(schema, &site.blocks[1..depth], kind)?.nested.as_ref());
    let allows_only_one = nested
        .is_some_and(|nested| matches!(nested.nesting, Nesting::Single | Nesting::Group) || nested.max_items == 1);
    !is_content && !allows_only_one
}

/// The element, if the argument was given the very list that its block loops over.
fn element_of_own_loop(site: &Site<'_>, own: &Loop<'_>, values: &[Value], evidence: &Evidence<'_>) -> Option<String> {
    let list = &site.argument.expr;
    let text = site.text(list.span, &site.masks(evidence.evaluation));
    let elements = Elements::of(&text, values, Nested::Flatten);
    // The elements are lists themselves, or some instances were given no list.
    if elements.text != text {
        return None;
    }
    let field = elements.field_for(&site.argument.name);
    if own.is_count() && counts_elements_of(list, site, own, evidence) {
        let ordered = if elements.is_set { format!("tolist({text})") } else { text };
        Some(format!("element({ordered}, count.index){field}"))
    } else if !own.is_count() && has_elements_of(list, site, &own.argument.expr) {
        Some(format!("{}.value{field}", own.name))
    } else {
        None
    }
}

/// Whether all instances share `list`, and `count` is its length, by its text or else by its values.
fn counts_elements_of(list: &Expr, site: &Site<'_>, count: &Loop<'_>, evidence: &Evidence<'_>) -> bool {
    if free_traversals(list).iter().any(|traversal| traversal.root == count.name) {
        return false;
    }
    if count.counted().is_some_and(|counted| site.is_same_text(counted, list)) {
        return true;
    }
    let has_length = evidence.collect(site, |scope| {
        let count = evaluate(&count.argument.expr, scope).ok()?.as_number()?.to_usize()?;
        Some(count == evaluate(list, scope).ok()?.elements()?.len())
    });
    !has_length.is_empty() && !has_length.contains(&false)
}

/// Whether `collection` is `list`, or is made of it in ways that leave its elements as they are.
fn has_elements_of(list: &Expr, site: &Site<'_>, mut collection: &Expr) -> bool {
    while !site.is_same_text(collection, list) {
        if let ExprKind::For(comprehension) = &collection.kind
            && comprehension.value.as_keyword().as_ref() == Some(&comprehension.value_variable)
            && !comprehension.group
        {
            collection = &comprehension.collection;
        } else if let Some(inner) = sole_argument(collection, &["toset", "tolist", "sort", "distinct", "compact"]) {
            collection = inner;
        } else {
            return false;
        }
    }
    true
}
