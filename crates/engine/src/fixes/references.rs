//! Slips in a reference: the wrong name for a loop's element, and a missing instance key.

use oxisol_config::fix::{Edit, Fix, is_within};
use oxisol_config::{Module, Reference, Repetition, Subject};
use oxisol_lang::{Binding, Scope, evaluate};
use oxisol_model::InstanceKey;
use oxisol_syntax::{Expr, ExprKind, Span, Traversal, quote};
use oxisol_value::Value;

use super::Evidence;
use super::site::{Loop, Site, head, sole_argument, step_name};

fn replace(site: &Site<'_>, advice: String, span: Span, text: String) -> Option<Fix> {
    Some(Fix::new(advice).editing(&site.file.source, [Edit::new(span, text)]))
}

/// A reference to nothing, such as `each_key`, or `each.value` where only a `dynamic` block loops.
pub(super) fn misnamed(site: &Site<'_>, span: Span) -> Option<Fix> {
    let (traversal, loops, module) = (site.traversal_at(span)?, site.loops(), site.file.module());
    let (root, part, span) = match (traversal.root.rsplit_once(['_', '-']), traversal.root.split_once(['_', '-'])) {
        (_, Some((root, name)))
            if root == "var" && module.variables.contains_key(name)
                || root == "local" && module.locals.contains_key(name) =>
        {
            return replace(
                site,
                format!("write {root}.{name}, with a dot."),
                traversal.root_span,
                format!("{root}.{name}"),
            );
        }
        (Some((root, part @ ("key" | "value" | "index"))), _)
            if matches!(root, "each" | "count") || loops.iter().any(|it| it.name == root) =>
        {
            (root, part, traversal.root_span)
        }
        _ => (
            traversal.root.as_str(),
            step_name(traversal, 0).filter(|it| matches!(*it, "key" | "value"))?,
            head(traversal, 1),
        ),
    };
    if loops.iter().any(|it| it.name == root && it.is_count() == (part == "index")) {
        return replace(site, format!("write {root}.{part}, with a dot."), span, format!("{root}.{part}"));
    }
    let is_labelled = |it: &&Loop<'_>| site.blocks[it.depth].effective_kind() == root;
    let meant = loops.iter().rfind(is_labelled).or(loops.last())?;
    let (advice, text) = match (meant.is_count(), part) {
        (false, "index") => return None,
        (false, _) => (element_advice(site, meant), format!("{}.{part}", meant.name)),
        (true, "value") => {
            let list = site.text(meant.counted()?.span, []);
            ("a block with count has an index, and no element.".to_owned(), format!("element({list}, count.index)"))
        }
        (true, _) => ("a block with count has an index, and no key.".to_owned(), "count.index".to_owned()),
    };
    replace(site, advice, span, text)
}

fn element_advice(site: &Site<'_>, of: &Loop<'_>) -> String {
    let (name, kind) = (&of.name, site.blocks[of.depth].effective_kind());
    let owner = if of.depth == 0 { "this block".to_owned() } else { format!("dynamic \"{kind}\"") };
    format!("the element of {owner} is {name}.value, and its key is {name}.key.")
}

/// In a `dynamic` block, a part that is asked of the wrong loop's element, or of the iterator itself.
pub(super) fn wrong_element(site: &Site<'_>, span: Span, evidence: &Evidence<'_>) -> Option<Fix> {
    let (traversal, loops) = (site.traversal_at(span)?, site.loops());
    let written = loops.iter().rfind(|it| it.name == traversal.root && !it.is_count())?;
    let has_value = step_name(traversal, 0) == Some("value");
    // The whole argument has the wrong type, so only a plain value is a sign of the right element.
    let is_whole = traversal.span() == span;
    let fits = |it: &&Loop<'_>| {
        let alias = Traversal { root: it.name.clone(), root_span: traversal.root_span, steps: Vec::new() };
        let expr = Expr::new(ExprKind::Traversal(traversal.clone().into()), traversal.span());
        let outcomes = evidence.collect(site, |scope: &dyn Scope| {
            let (round, _) = scope.resolve(&alias).ok()?;
            let value = if has_value { round } else { round.get("value")?.clone() };
            let found = evaluate(&expr, &Binding { parent: scope, name: &traversal.root, value });
            Some(found.is_ok_and(|found| !is_whole || found.ty().is_primitive() || !found.is_known()))
        });
        !outcomes.is_empty() && !outcomes.contains(&false)
    };
    let is_candidate = |it: &&Loop<'_>| if has_value { it.depth > written.depth } else { it.depth == written.depth };
    let meant = loops.iter().rev().filter(is_candidate).find(fits)?;
    let text = if has_value { meant.name.to_string() } else { format!("{}.value", meant.name) };
    replace(site, element_advice(site, meant), traversal.root_span, text)
}

/// An attribute straight after the name of a repeated resource, or an output after that of a repeated module.
pub(super) fn missing_key(site: &Site<'_>, span: Span) -> Option<Fix> {
    let (traversal, file) = (site.traversal_at(span)?, site.file);
    let (reference, module) = (Reference::parse(traversal).ok()?, file.module());
    let (repetition, steps) = match &reference.subject {
        Subject::Resource { name, key: InstanceKey::None } => {
            (&module.resources.get(name)?.repetition, reference.steps)
        }
        Subject::Module { call, key: InstanceKey::None, output: Some(output) } => {
            let child = file.config.modules[file.modules[0]].children.get(call)?;
            file.config.modules[*child].module.outputs.get(output)?;
            (&module.calls.get(call)?.repetition, 1)
        }
        _ => return None,
    };
    let attribute = step_name(traversal, steps).filter(|_| repetition.is_keyed())?;
    let (span, collection) = (head(traversal, steps), repetition.expr()?);
    let (name, is_count) = (site.text(span, []), matches!(repetition, Repetition::Count(_)));
    let (all, first) = match first_key(collection, module) {
        _ if is_count => (name.clone(), format!("{name}[0]")),
        Some(key) => (format!("values({name})"), format!("{name}[{}]", quote(&key))),
        None => (format!("values({name})"), format!("values({name})[0]")),
    };
    let others = format!("For that of each instance, write {all}[*].{attribute}.");
    // Only a loop over the same collection, or over the block itself, surely has the same keys.
    let has_same_keys = |it: &&Loop<'_>| {
        let text = |expr: &Expr| file.config.sources.text(expr.span);
        it.is_count() == is_count
            && [text(collection), name.clone()]
                .contains(&text(it.counted().filter(|it| text(it) == name).unwrap_or(&it.argument.expr)))
    };
    let loops = site.loops();
    let key_of = |it: &Loop<'_>| format!("{name}[{}.{}]", it.name, if is_count { "index" } else { "key" });
    // An instance cannot refer to itself, and which sibling was meant is anyone's guess.
    if is_within(collection.span, site.blocks[0].span) {
        return None;
    }
    if let Some(same) = loops.iter().rfind(has_same_keys) {
        return replace(site, format!("name the instance with the same key. {others}"), span, key_of(same));
    }
    let alike = loops.iter().rfind(|it| it.is_count() == is_count);
    let alike =
        alike.map(|it| format!(" If the keys are the same, write {}.{attribute}.", key_of(it))).unwrap_or_default();
    replace(site, format!("name one instance.{alike} {others}"), span, first)
}

/// Of a `for_each` that is written out, at once or in a local value.
fn first_key<'m>(mut expr: &'m Expr, module: &'m Module) -> Option<String> {
    // Local values may form a cycle.
    for _ in 0..=module.locals.len() + 1 {
        expr = sole_argument(expr, &["toset", "tomap"]).unwrap_or(expr);
        let key = match &expr.kind {
            ExprKind::Tuple(items) => items.first()?,
            ExprKind::Object(items) => &items.first()?.key,
            ExprKind::Traversal(traversal) if traversal.root == "local" && traversal.steps.len() == 1 => {
                expr = &module.locals.get(step_name(traversal, 0)?)?.expr;
                continue;
            }
            _ => return None,
        };
        return oxisol_lang::evaluate_constant(key).ok().as_ref().and_then(Value::as_str).map(str::to_owned);
    }
    None
}
