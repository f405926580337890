//! `for_each` given a list, or something sensitive.

use itertools::Itertools;
use oxisol_syntax::{Edit, Expr, ExprKind, Fix};
use oxisol_value::{Type, Value};

use super::elements::{Elements, Nested, is_sequence};
use super::evidence::Evidence;
use super::names::Names;
use super::site::{Loop, Site};
use super::tree::step_name;

pub(super) fn fix(site: &Site<'_>, evidence: &Evidence<'_>) -> Option<Fix> {
    // An `import` block takes any collection, so keys would not help.
    if site.top_block().kind == "import" {
        return None;
    }
    let expr = &site.argument.expr;
    let values = evidence.values(site, expr);
    let refused = values.iter().find(|value| can_be_mended(value))?;
    let text = if site.file.is_json() {
        from_json(site, expr)?
    } else {
        site.text(expr.span, &site.masks(evidence.evaluation))
    };
    let mut names = Names::beside(site.top_block());
    let item = names.element_of(expr, "item");
    let (title, fixed) = match refused.ty() {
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
    let is_guess = !values.iter().all(is_its_own_keys);
    Some(Fix { title, edits: vec![Edit::new(expr.span, fixed)], is_guess })
}

/// For any other value, a person must say which field is the key, or whether a secret may be revealed.
fn is_its_own_keys(value: &Value) -> bool {
    let has_only_strings = value.children().iter().all(|element| element.ty().is_primitive());
    let element = value.ty().element().unwrap_or(&Type::String);
    value.deep_marks().is_empty() && has_only_strings && element.is_primitive()
}

/// Whether `for_each` refuses the value, and would take another expression made of it.
fn can_be_mended(value: &Value) -> bool {
    if value.is_null() || value.marks().is_ephemeral() {
        return false;
    }
    match value.ty() {
        Type::Set(element) if !value.marks().is_sensitive() => {
            value.is_wholly_known() && (**element != Type::String || value.children().iter().any(Value::is_null))
        }
        Type::Map(_) | Type::Object(_) => value.marks().is_sensitive(),
        Type::String => value.marks().is_empty(),
        _ => is_sequence(value),
    }
}

/// The advice and the expression for a list. A loop inside a loop gives lists or maps inside it, which must be joined.
fn keyed(site: &Site<'_>, text: &str, values: &[Value], item: &str, names: &mut Names) -> (String, String) {
    // How the block uses `each.value` tells what it takes an element to be.
    let uses = Loop::of(site.top_block(), 0).map(|each| site.uses(&each)).unwrap_or_default();
    let attribute = uses.iter().find_map(|each| step_name(each.traversal, 1));
    let is_indexed = uses.iter().any(|each| each.traversal.steps.len() > 1);
    // Lists of one length are pairs, as from `setproduct`, unless the block takes each element for an object.
    let differ_in_length = !values.iter().flat_map(Value::children).map(Value::len).all_equal();
    let nested = if attribute.is_some() || differ_in_length && !is_indexed { Nested::Flatten } else { Nested::Keep };

    let elements = Elements::of(text, values, nested);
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
    // The writer escapes `>` as Go does, which would make `=>` hard to read.
    String::from_utf8_lossy(&quoted).replace("\\u003e", ">")
}
