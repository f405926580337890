//! `for_each` given a list, or something sensitive.

use itertools::Itertools;
use oxisol_config::fix::{Edit, Fix};
use oxisol_syntax::{Expr, ExprKind};
use oxisol_value::{Type, Value};

use super::Evidence;
use super::elements::{Elements, is_sequence};
use super::names::Names;
use super::site::{Loop, Site, step_name};

pub(super) fn fix(site: &Site<'_>, evidence: &Evidence<'_>) -> Option<Fix> {
    // It takes any collection, so keys would not help.
    if site.blocks[0].kind == "import" {
        return None;
    }
    let expr = &site.argument.expr;
    let values = evidence.values(site, expr);
    let is_refused = |value: &&Value| match value.ty() {
        _ if value.is_null() || value.marks().is_ephemeral() => false,
        Type::Set(element) if !value.marks().is_sensitive() => {
            value.is_wholly_known() && (**element != Type::String || value.children().iter().any(Value::is_null))
        }
        Type::Map(_) | Type::Object(_) => value.marks().is_sensitive(),
        Type::String => value.marks().is_empty(),
        _ => is_sequence(value),
    };
    let refused = values.iter().find(is_refused)?;
    let text =
        if site.file.is_json() { from_json(site, expr)? } else { site.text(expr.span, &site.masks(evidence.walk)) };
    let mut names = Names::beside(site.blocks[0]);
    let item = names.element_of(expr, "item");
    let (advice, fixed) = match refused.ty() {
        Type::Map(_) | Type::Object(_) => {
            let key = names.take("key");
            let fixed = format!("{{ for {key}, {item} in nonsensitive({text}) : {key} => sensitive({item}) }}");
            ("if the keys are no secret, reveal them and nothing else.".to_owned(), fixed)
        }
        Type::Set(element) if refused.marks().is_sensitive() && **element == Type::String => {
            ("if the strings are no secret, say so.".to_owned(), format!("nonsensitive({text})"))
        }
        Type::String => ("for one instance with this key, put it in a set.".to_owned(), format!("toset([{text}])")),
        _ => keyed(site, &text, &values, &item, &mut names),
    };
    let fixed = if site.file.is_json() { to_json(&fixed) } else { fixed };
    Some(Fix::new(advice).editing(&site.file.source, [Edit::new(expr.span, fixed)]))
}

/// The advice and the expression for a list. A loop inside a loop gives lists or maps inside it, which must be joined.
fn keyed(site: &Site<'_>, text: &str, values: &[Value], item: &str, names: &mut Names) -> (String, String) {
    let uses = Loop::of(site.blocks[0], 0).map(|each| site.uses(&each)).unwrap_or_default();
    let attribute = uses.iter().find_map(|it| step_name(it.traversal, 1));
    let is_indexed = attribute.is_none() && uses.iter().any(|it| it.traversal.steps.len() > 1);
    // Lists of one length are pairs, as from `setproduct`, unless the block takes each element for an object.
    let is_ragged = !values.iter().flat_map(Value::children).map(Value::len).all_equal();
    let elements = Elements::of(text, values, attribute.is_some() || is_ragged && !is_indexed);
    if attribute.is_some_and(|name| elements.are_tables_of(name)) {
        let advice = "merge the maps into one. Of two entries with one key, the later wins.";
        return (advice.to_owned(), format!("merge({}...)", elements.text));
    }
    let (fixed, reason) = elements.keyed(item, names);
    (format!("give each element a key. {reason}"), fixed)
}

/// An array in JSON reads the same in the native syntax.
fn from_json(site: &Site<'_>, expr: &Expr) -> Option<String> {
    match &expr.kind {
        ExprKind::JsonString(string) => Some(string.text.strip_prefix("${")?.strip_suffix('}')?.to_owned()),
        _ => Some(site.text(expr.span, [])),
    }
}

fn to_json(expression: &str) -> String {
    let mut quoted = Vec::new();
    oxisol_value::json::write_string(&mut quoted, &format!("${{{expression}}}"));
    String::from_utf8_lossy(&quoted).replace("\\u003e", ">")
}
