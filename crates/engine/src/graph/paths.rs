//! Paths into an object as they are written, checked against its schema.

use oxisol_model::{BlockSchema, Nesting, ResourceName};
use oxisol_syntax::{Code, Diagnostic, StepKind};
use oxisol_value::{Path, Step, Str, Type};

/// The steps of a traversal, as a path into a value.
pub fn static_path(steps: &[oxisol_syntax::Step]) -> Path {
    let step = |step: &oxisol_syntax::Step| match &step.kind {
        StepKind::Attribute(name) => Step::Attribute(name.clone()),
        StepKind::Index(key) => Step::Index(key.clone()),
    };
    steps.iter().map(step).collect()
}

/// Whether a value of the block could have a part at `path`.
pub(super) fn check_path(schema: &BlockSchema, path: &[Step], owner: &ResourceName) -> Result<(), Diagnostic> {
    let Some((first, rest)) = path.split_first() else { return Ok(()) };
    let names = schema.members().iter().map(|member| member.name.as_str());
    let member = first.name().and_then(|name| schema.member(name)).ok_or_else(|| no_attribute(first, owner, names))?;
    match member.nested_block().map(|nested| (nested.nesting, &nested.block, rest)) {
        Some((Nesting::Single | Nesting::Group, block, rest))
        | Some((Nesting::List, block, [Step::Index(_), rest @ ..]))
        | Some((Nesting::Map, block, [_, rest @ ..])) => check_path(block, rest, owner),
        _ => check_type(&member.ty, &member.name, rest, owner),
    }
}

fn check_type(ty: &Type, name: &str, path: &[Step], owner: &ResourceName) -> Result<(), Diagnostic> {
    let Some((first, rest)) = path.split_first() else { return Ok(()) };
    let refuse = |what: &str| Diagnostic::error("Unsupported attribute", format!("\"{name}\" of {owner} is {what}."));
    match (ty, first) {
        (Type::Dynamic | Type::Tuple(_), _) => Ok(()),
        (Type::Object(object), _) => match first.name().and_then(|name| object.get(name)) {
            Some(inner) => check_type(inner, first.name().unwrap_or(name), rest, owner),
            None => Err(no_attribute(first, owner, object.names().iter().map(Str::as_str))),
        },
        (Type::Map(element), _) | (Type::List(element), Step::Index(_)) => check_type(element, name, rest, owner),
        (Type::List(_), _) => Err(refuse("a list").hint(format!("write {name}[0]{first} or {name}[*]{first}"))),
        (Type::Set(_), _) => Err(refuse("a set, whose elements have no keys")
            .hint(format!("use a for expression, or one(...) if {name} has a single element"))),
        _ => Err(refuse(&format!("a {}, which has no parts", ty.friendly_name()))),
    }
}

fn no_attribute<'a>(step: &Step, owner: &ResourceName, names: impl Iterator<Item = &'a str> + Clone) -> Diagnostic {
    let wanted = step.name().map_or_else(|| step.to_string(), str::to_owned);
    let summary = if wanted == "count" { "Invalid resource count attribute" } else { "Unsupported attribute" };
    let mut error = Diagnostic::error(summary, format!("{owner} has no attribute \"{wanted}\" here."))
        .code(Code::UnsupportedAttribute);
    error.hint = oxisol_syntax::listing("attributes", names.clone());
    error.suggest(&wanted, names)
}
