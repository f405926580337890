//! A list given to an argument that takes one value: the loop that was meant.

use oxisol_config::Repetition;
use oxisol_config::fix::{Edit, Fix, is_within};
use oxisol_lang::{evaluate, free_traversals};
use oxisol_model::{BlockSchema, Nesting};
use oxisol_syntax::{Block, ExprKind};
use oxisol_value::{Type, Value};

use super::Evidence;
use super::elements::{Elements, is_sequence};
use super::rewrite::Rewrite;
use super::site::{Loop, Site, member, sole_argument, without_content};

/// It covers every argument of the block that was given a list, since they must share one loop.
pub(super) fn fix(site: &Site<'_>, evidence: &Evidence<'_>) -> Option<Fix> {
    let schema = site.schema(evidence.walk);
    let schema = schema.as_ref().map(|schema| &schema.block);
    let depth = repeatable_depth(site, schema)?;
    let (block, own) = (site.blocks[depth], Loop::of(site.blocks[depth], depth));
    let mut rewrite = Rewrite::new(site, depth, site.masks(evidence.walk));
    let mut direct = Vec::new();
    for other in site.file.sites_in(site.blocks[0]).filter(|other| is_within(other.argument.span, block.span)) {
        if !takes_one(&other, schema) || repeatable_depth(&other, schema) != Some(depth) {
            continue;
        }
        let (argument, values) = (other.argument, evidence.values(&other, &other.argument.expr));
        if !values.iter().any(is_sequence) {
            continue;
        }
        match own.as_ref().and_then(|own| element_of_own_loop(&other, own, &values, evidence)) {
            Some(element) => direct.push(Edit::new(argument.expr.span, element)),
            None => rewrite.add_list(argument, values),
        }
    }
    // Any other list shows in the next run.
    if direct.iter().any(|edit| edit.span == site.argument.expr.span) {
        let advice = "the block already repeats for each element of this list, so give it the element.";
        return Some(Fix::new(advice).editing(&site.file.source, direct));
    }
    rewrite.into_fix(own)
}

fn takes_one(site: &Site<'_>, schema: Option<&BlockSchema>) -> bool {
    let name = &site.argument.name;
    let variable = site.callee().and_then(|module| module.variables.get(name)).map(|it| it.constraint.ty());
    let is_loop = site.blocks.last().is_some_and(|block| block.kind == "dynamic");
    let argument = schema.filter(|_| !is_loop).and_then(|schema| argument_type(schema, &site.blocks[1..], name));
    variable.or(argument).is_some_and(Type::is_primitive)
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
    let is_repeatable = |depth: &usize| {
        let (outer, kind) = (&site.blocks[1..*depth], site.blocks[*depth].effective_kind());
        let nested = schema.and_then(|schema| member(schema, outer, kind)?.nested.as_ref());
        site.blocks[*depth - 1].kind != "dynamic"
            && nested.is_none_or(|it| !matches!(it.nesting, Nesting::Single | Nesting::Group) && it.max_items != 1)
    };
    let depth = (1..site.blocks.len()).rfind(is_repeatable).unwrap_or(0);
    let repeats = match site.repetition() {
        // An override file may set it.
        Some(Repetition::Count(expr) | Repetition::ForEach(expr)) => is_within(expr.span, site.blocks[0].span),
        Some(Repetition::Single) => true,
        Some(Repetition::Enabled(_)) | None => depth > 0,
    };
    let inner: Vec<_> = site.loops().into_iter().filter(|it| it.depth > depth).collect();
    let needs_inner = free_traversals(&site.argument.expr).iter().any(|it| inner.iter().any(|one| one.name == it.root));
    (repeats && !needs_inner).then_some(depth)
}

/// The element, if the argument was given the very list that its block loops over.
fn element_of_own_loop(site: &Site<'_>, own: &Loop<'_>, values: &[Value], evidence: &Evidence<'_>) -> Option<String> {
    let (list, mut collection) = (&site.argument.expr, &own.argument.expr);
    let text = site.text(list.span, &site.masks(evidence.walk));
    let elements = Elements::of(&text, values, true);
    let field = elements.field_for(&site.argument.name);
    // The elements are lists themselves.
    if elements.text != text {
        return None;
    }
    if own.is_count() {
        let has_length = evidence.collect(site, |scope| {
            let (count, list) = (evaluate(collection, scope).ok()?, evaluate(list, scope).ok()?);
            Some(count.as_number()?.to_usize()? == list.elements()?.len())
        });
        let is_counted = own.counted().is_some_and(|counted| site.is_same_text(counted, list))
            || !has_length.is_empty() && !has_length.contains(&false);
        let is_shared = free_traversals(list).iter().all(|traversal| traversal.root != own.name);
        let text = if elements.is_set { format!("tolist({text})") } else { text };
        return (is_counted && is_shared).then(|| format!("element({text}, count.index){field}"));
    }
    while !site.is_same_text(collection, list) {
        collection = match &collection.kind {
            ExprKind::For(it) if it.value.as_keyword().as_ref() == Some(&it.value_variable) && !it.group => {
                &it.collection
            }
            _ => sole_argument(collection, &["toset", "tolist", "sort", "distinct", "compact"])?,
        };
    }
    Some(format!("{}.value{field}", own.name))
}
