//! Small mistakes in a reference: the wrong name for a loop's element, and a missing instance key.

use oxisol_config::{Module, Repetition, Subject};
use oxisol_lang::{Binding, evaluate, evaluate_constant};
use oxisol_model::InstanceKey;
use oxisol_syntax::{Edit, Expr, ExprKind, Fix, Span, Traversal, quote};

use super::evidence::Evidence;
use super::site::{File, Loop, Site};
use super::tree::{head, sole_argument, step_name};

fn replacement(title: impl Into<String>, span: Span, text: impl Into<String>) -> Fix {
    Fix::new(title, vec![Edit::new(span, text)])
}

fn with_dot(span: Span, root: &str, name: &str) -> Fix {
    replacement(format!("write {root}.{name}, with a dot."), span, format!("{root}.{name}"))
}

/// A reference to nothing, such as `var_size`, `each_key`, or `each.value` where only a `dynamic` block loops.
pub(super) fn misnamed(site: &Site<'_>, span: Span) -> Option<Fix> {
    let traversal = site.traversal_at(span)?;
    let module = site.file.module();
    match traversal.root.split_once(['_', '-']) {
        Some(("var", name)) if module.variables.contains_key(name) => Some(with_dot(traversal.root_span, "var", name)),
        Some(("local", name)) if module.locals.contains_key(name) => Some(with_dot(traversal.root_span, "local", name)),
        _ => misnamed_loop(site, traversal),
    }
}

fn misnamed_loop(site: &Site<'_>, traversal: &Traversal) -> Option<Fix> {
    let loops = site.loops();
    let is_loop_name = |name: &str| matches!(name, "each" | "count") || loops.iter().any(|around| around.name == name);
    let (root, part, span) = match (traversal.root.rsplit_once(['_', '-']), step_name(traversal, 0)) {
        (Some((root, part @ ("key" | "value" | "index"))), _) if is_loop_name(root) => {
            (root, part, traversal.root_span)
        }
        (_, Some(part @ ("key" | "value"))) => (traversal.root.as_str(), part, head(traversal, 1)),
        _ => return None,
    };
    if loops.iter().any(|around| around.name == root && around.is_count() == (part == "index")) {
        return Some(with_dot(span, root, part));
    }

    // The label of a `dynamic` block that sets `iterator` is a sign that this block was meant.
    let labelled = loops.iter().rfind(|around| site.blocks[around.depth].effective_kind() == root);
    let meant = labelled.or(loops.last())?;
    let is_guess = labelled.is_none() && loops.len() > 1;
    Some(Fix { is_guess, ..part_of_loop(site, meant, part, span)? })
}

/// Writes the `part` of the loop that was `meant` at `span`, or the nearest thing that this kind of loop has.
fn part_of_loop(site: &Site<'_>, meant: &Loop<'_>, part: &str, span: Span) -> Option<Fix> {
    match (meant.is_count(), part) {
        (false, "index") => None,
        (false, _) => Some(replacement(element_advice(site, meant), span, format!("{}.{part}", meant.name))),
        (true, "value") => {
            let element = format!("element({}, count.index)", site.text(meant.counted()?.span, []));
            Some(replacement("a block with count has an index, and no element.", span, element))
        }
        (true, _) => Some(replacement("a block with count has an index, and no key.", span, "count.index")),
    }
}

fn element_advice(site: &Site<'_>, of: &Loop<'_>) -> String {
    let name = &of.name;
    let kind = site.blocks[of.depth].effective_kind();
    let owner = if of.depth == 0 { "this block".to_owned() } else { format!("dynamic \"{kind}\"") };
    format!("the element of {owner} is {name}.value, and its key is {name}.key.")
}

/// In a `dynamic` block, a part that is asked of an outer loop's element, or of the iterator itself.
pub(super) fn wrong_element(site: &Site<'_>, span: Span, evidence: &Evidence<'_>) -> Option<Fix> {
    let traversal = site.traversal_at(span)?;
    let loops = site.loops();
    let written = loops.iter().rfind(|around| around.name == traversal.root && !around.is_count())?;
    let has_value_step = step_name(traversal, 0) == Some("value");
    // If the error is about the whole argument's type, only a plain value is a sign of the right element.
    let needs_plain_value = traversal.span() == span;
    let expr = Expr::new(ExprKind::Traversal(traversal.clone().into()), traversal.span());

    // Whether the traversal would work in every round if its root stood for this loop, or for this loop's element.
    let fits = |candidate: &Loop<'_>| {
        let name = Traversal { root: candidate.name.clone(), root_span: traversal.root_span, steps: Vec::new() };
        let outcomes = evidence.collect(site, |scope| {
            let (round, _) = scope.resolve(&name).ok()?;
            let value = if has_value_step { round } else { round.get("value")?.clone() };
            let found = evaluate(&expr, &Binding { parent: scope, name: &traversal.root, value });
            Some(found.is_ok_and(|found| !needs_plain_value || found.ty().is_primitive() || !found.is_known()))
        });
        !outcomes.is_empty() && !outcomes.contains(&false)
    };
    if has_value_step {
        let meant = loops.iter().rfind(|inner| inner.depth > written.depth && fits(inner))?;
        Some(replacement(element_advice(site, meant), traversal.root_span, meant.name.as_str()))
    } else if fits(written) {
        Some(replacement(element_advice(site, written), traversal.root_span, format!("{}.value", written.name)))
    } else {
        None
    }
}

/// An attribute straight after the name of a repeated resource, or an output after that of a repeated module.
pub(super) fn missing_key(site: &Site<'_>, span: Span) -> Option<Fix> {
    let traversal = site.traversal_at(span)?;
    let (repetition, steps) = repeated_block_without_key(site.file, traversal)?;
    let attribute = step_name(traversal, steps)?;
    let collection = repetition.expr()?;
    // An instance cannot refer to itself, and which sibling was meant is anyone's guess.
    if site.top_block().span.contains(collection.span) {
        return None;
    }

    let span = head(traversal, steps);
    let name = site.text(span, []);
    let is_count = matches!(repetition, Repetition::Count(_));
    let all = if is_count { name.clone() } else { format!("values({name})") };
    let for_all = format!("For that of each instance, write {all}[*].{attribute}.");
    let keyed_by = |around: &Loop<'_>| format!("{name}[{}.{}]", around.name, if is_count { "index" } else { "key" });
    let mut alike_loops = site.loops();
    alike_loops.retain(|around| around.is_count() == is_count);

    // Only a loop over the same collection, or over the block itself, surely has the same keys.
    let text = |expr: &Expr| site.file.config().sources.text(expr.span);
    let has_same_keys = |around: &&Loop<'_>| {
        let looped = text(&around.argument.expr);
        looped == text(collection) || looped == name || around.counted().is_some_and(|counted| text(counted) == name)
    };
    if let Some(same) = alike_loops.iter().rfind(has_same_keys) {
        return Some(replacement(format!("name the instance with the same key. {for_all}"), span, keyed_by(same)));
    }
    let for_same_keys = match alike_loops.last() {
        Some(alike) => format!(" If the keys are the same, write {}.{attribute}.", keyed_by(alike)),
        None => String::new(),
    };
    let first = match first_key(collection, site.file.module()) {
        Some(key) if !is_count => format!("{name}[{}]", quote(&key)),
        _ => format!("{all}[0]"),
    };
    Some(Fix::guess(format!("name one instance.{for_same_keys} {for_all}"), vec![Edit::new(span, first)]))
}

/// The `count` or `for_each` of the resource or module call that `traversal` names, and how many steps name it.
fn repeated_block_without_key<'f>(file: &File<'f>, traversal: &Traversal) -> Option<(&'f Repetition, usize)> {
    let reference = file.resolved(traversal)?;
    let (repetition, steps) = match &reference.subject {
        Subject::Resource { name, key: InstanceKey::None } => {
            (&file.module().resources.get(name)?.repetition, reference.steps)
        }
        Subject::Module { key: InstanceKey::None, output: Some(output), .. } => {
            let child = file.graph.module_of(reference.target?);
            // If there is no such output, the word was more likely meant as a key.
            file.graph.output(child, output)?;
            (&file.config().call(child)?.repetition, 1)
        }
        _ => return None,
    };
    if repetition.is_keyed() { Some((repetition, steps)) } else { None }
}

/// Of a `for_each` that is written out, at once or in a local value.
fn first_key<'m>(mut expr: &'m Expr, module: &'m Module) -> Option<String> {
    // The bound is for local values that form a cycle.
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
        return evaluate_constant(key).ok()?.as_str().map(str::to_owned);
    }
    None
}
