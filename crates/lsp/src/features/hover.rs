//! Says what a name or an expression is, and shows its real value in each instance.

use itertools::Itertools;
use lsp_types::{Hover, HoverContents, HoverParams, MarkupContent, MarkupKind};
use oxisol_config::{ROOT, Variable};
use oxisol_lang::{evaluate, free_traversals};
use oxisol_syntax::{Attribute, Block, Expr, ExprKind, Sources, Span, parse_expression};
use oxisol_value::{Marks, Value};

use super::signature::Signature;
use crate::analysis::{Declared, File, Form, Instances, Member, Place};
use crate::paths::FileKind;
use crate::shown;

const MOST_VALUES: usize = 10;

/// The paragraphs of Markdown about one span.
struct Card {
    span: Span,
    paragraphs: Vec<String>,
}

pub(crate) fn describe(file: &File<'_>, params: HoverParams) -> Option<Hover> {
    let place = file.place(file.offset(params.text_document_position_params.position))?;
    let mut card = match (place.attribute, place.header) {
        (Some(attribute), _) if place.offset < attribute.name_span.end => of_argument(file, &place, attribute),
        (Some(attribute), _) => of_expression(file, &place, attribute)?,
        (None, Some(block)) => of_header(file, &place, block),
        (None, None) => return None,
    };
    card.paragraphs.retain(|paragraph| !paragraph.is_empty());
    if card.paragraphs.is_empty() {
        return None;
    }
    if file.analysis.is_alone {
        card.paragraphs.push("No instance of this module is known, so its variables have their defaults here.".into());
    }
    let content = MarkupContent { kind: MarkupKind::Markdown, value: card.paragraphs.join("\n\n") };
    Some(Hover { contents: HoverContents::Markup(content), range: Some(file.lines.range(card.span)) })
}

fn of_expression(file: &File<'_>, place: &Place<'_>, attribute: &Attribute) -> Option<Card> {
    let start = place.expressions().last()?.span.start;
    let instances = file.instances(place, &file.cursor(attribute, start)?.loops);
    let target = place.target(|name| instances.binds(name))?;
    let mut card = Card { span: target.span, paragraphs: Vec::new() };
    match &target.kind {
        // The text already shows these, and the words of a type are no values.
        ExprKind::Literal(_) | ExprKind::BareKey(_) | ExprKind::Tuple(_) | ExprKind::Object(_) => return None,
        _ if attribute.name == "type" && matches!(place.blocks[..], [block] if block.kind == "variable") => {
            return None;
        }
        ExprKind::Call(call) => {
            let signature = Signature::find(file, &call.name)?;
            card.paragraphs = vec![shown::code_block(&signature.label()), signature.summary];
        }
        _ => {}
    }

    let is_in_loop = free_traversals(&target).first().is_some_and(|first| instances.binds(&first.root));
    let declared = if is_in_loop { None } else { file.referred_to(&target) };
    card.paragraphs.push(values(file, place, &instances, &target, declared));
    card.paragraphs.extend(declared.map(|declared| about(file, declared)).unwrap_or_default());
    Some(card)
}

fn of_argument(file: &File<'_>, place: &Place<'_>, attribute: &Attribute) -> Card {
    let mut paragraphs = Vec::new();
    match file.declared_by_argument(place) {
        // The line itself shows one value. What the reader cannot see is whether that one wins.
        Some(declared @ Declared::Variable(variable)) if file.kind == FileKind::Variables => {
            paragraphs = of_name(file, place, &format!("var.{}", variable.name), declared);
        }
        _ => {
            paragraphs.extend(member_named(file, place, &attribute.name).iter().flat_map(about_member));
            if !matches!(attribute.expr.kind, ExprKind::Literal(_)) {
                paragraphs.push(values(file, place, &file.instances(place, &[]), &attribute.expr, None));
            }
        }
    }
    Card { span: attribute.name_span, paragraphs }
}

fn of_header(file: &File<'_>, place: &Place<'_>, block: &Block) -> Card {
    let declared = if place.blocks.is_empty() { file.declared_by(block) } else { None };
    let paragraphs = match declared {
        Some(it @ Declared::Variable(variable)) => of_name(file, place, &format!("var.{}", variable.name), it),
        Some(it @ Declared::Call(call)) => of_name(file, place, &format!("module.{}", call.name), it),
        Some(it @ Declared::Resource(resource)) => of_name(file, place, &resource.name.to_string(), it),
        Some(it @ Declared::Output(output)) => of_declaration(file, place, &output.expr, it),
        Some(Declared::Local(_)) | None => {
            member_named(file, place, block.effective_kind()).iter().flat_map(about_member).collect()
        }
    };
    Card { span: block.header_span, paragraphs }
}

/// For a declaration, what a `reference` to it would show.
fn of_name(file: &File<'_>, place: &Place<'_>, reference: &str, declared: Declared<'_>) -> Vec<String> {
    let Ok(expr) = parse_expression(&Sources::new().insert("", reference)) else { return Vec::new() };
    of_declaration(file, place, &expr, declared)
}

fn of_declaration(file: &File<'_>, place: &Place<'_>, expr: &Expr, declared: Declared<'_>) -> Vec<String> {
    let mut paragraphs = vec![values(file, place, &file.module_instances(), expr, Some(declared))];
    paragraphs.extend(about(file, declared));
    paragraphs
}

fn member_named(file: &File<'_>, place: &Place<'_>, name: &str) -> Option<Member> {
    file.members(&place.blocks).into_iter().find(|member| member.name == name)
}

/// A value may be a secret only because of where it goes, as in `password = file("password.txt")`.
fn marks_at(file: &File<'_>, place: &Place<'_>) -> Marks {
    let is_hiding_call = |expr: &&Expr| matches!(&expr.kind, ExprKind::Call(call) if call.name.ends_with("sensitive"));
    let is_in_call = place.expressions().iter().rev().skip(1).any(is_hiding_call);
    let member = place.attribute.and_then(|attribute| member_named(file, place, &attribute.name));
    let is_in_secret_block =
        match place.blocks.first().copied().or(place.header).and_then(|block| file.declared_by(block)) {
            Some(Declared::Variable(variable)) => variable.is_secret(),
            Some(Declared::Output(output)) => output.sensitive || output.ephemeral,
            _ => false,
        };
    Marks::declared(is_in_call || is_in_secret_block || member.is_some_and(|member| member.is_secret), false)
}

/// One value if all instances agree, and otherwise each under its label. Empty if the expression fails everywhere.
fn values<'a>(
    file: &File<'a>,
    place: &Place<'_>,
    in_loops: &Instances<'a>,
    expr: &Expr,
    declared: Option<Declared<'_>>,
) -> String {
    let marks = marks_at(file, place);
    let is_resource = matches!(declared, Some(Declared::Resource(_)));
    let depends_on_loop = free_traversals(expr).iter().any(|traversal| in_loops.binds(&traversal.root));
    let instances = if depends_on_loop { in_loops } else { &file.module_instances() };
    let mut found = Vec::new();
    for instance in &instances.list {
        if instance.is_sample {
            found.push((&instance.label, shown::unknown(&instance.shape(expr).with_marks(marks))));
        } else if let Ok(value) = evaluate(expr, instance) {
            let value = if is_resource { without_unknown_attributes(&value) } else { value };
            found.push((&instance.label, shown::value(&value.with_marks(marks))));
        }
    }

    let text = match found.iter().map(|(_, value)| value).all_equal_value() {
        Err(None) => return String::new(),
        Ok(value) if !instances.is_cut => value.clone(),
        _ => {
            let listed = found.iter().take(MOST_VALUES).map(|(label, value)| format!("{label}: {value}")).join("\n");
            let has_more = instances.is_cut || found.len() > MOST_VALUES;
            shown::cut_lines(&format!("{listed}{}", if has_more { "\n…" } else { "" }))
        }
    };
    shown::code_block(&text)
}

/// Most attributes of a resource are left to its provider, and would bury those that the configuration sets.
fn without_unknown_attributes(value: &Value) -> Value {
    match (value.entries(), value.elements()) {
        _ if !value.marks().is_empty() || value.is_wholly_known() => value.clone(),
        (Some(entries), _) => {
            let known = entries.iter().filter(|(_, part)| part.is_known() && !part.is_null());
            Value::object(known.map(|(name, part)| (name.clone(), without_unknown_attributes(part))))
        }
        (_, Some(elements)) => Value::tuple(elements.iter().map(without_unknown_attributes).collect()),
        (None, None) => value.clone(),
    }
}

fn about_member(member: &Member) -> [String; 2] {
    let mut facts = Vec::new();
    match &member.form {
        Form::Argument(ty) if !ty.is_dynamic() => facts.push(format!("`{}`", shown::declared_type(ty))),
        Form::Argument(_) => {}
        Form::Block(_) => facts.push("block".into()),
    }
    let flags =
        [(member.is_required, "required"), (member.is_secret, "sensitive"), (member.is_deprecated, "deprecated")];
    facts.extend(flags.iter().filter(|(holds, _)| *holds).map(|(_, word)| (*word).to_owned()));
    [format!("**{}** {}", member.name, facts.join(", ")).trim_end().to_owned(), member.description.to_string()]
}

fn about(file: &File<'_>, declared: Declared<'_>) -> Vec<String> {
    let description = match declared {
        Declared::Variable(variable) => {
            return vec![origin(file, variable), variable.description.as_deref().unwrap_or_default().to_owned()];
        }
        Declared::Output(output) => output.description.clone(),
        Declared::Resource(resource) => file.schema_of(resource).map(|it| it.block.documentation.description.clone()),
        Declared::Local(_) | Declared::Call(_) => None,
    };
    description.iter().map(ToString::to_string).collect()
}

/// Which source gives a variable its value, and which ones it overrides.
fn origin(file: &File<'_>, variable: &Variable) -> String {
    let config = file.analysis.config();
    let location = |span| format!("`{}`", config.sources.location(span));
    if file.modules != [ROOT] {
        let calls = file.modules.iter().filter_map(|module| config.call(*module));
        let arguments = calls.filter_map(|call| call.arguments.get(&variable.name));
        let places = arguments.map(|argument| location(argument.span)).unique().take(MOST_VALUES).join(", ");
        let root = file.analysis.context().folder();
        let source = if places.is_empty() { "Its default".into() } else { format!("Set at {places}") };
        return format!("{source}, with `{}` as the root module.", root.file_name().unwrap_or_default().display());
    }

    let facts = file.analysis.draft.project.source_facts().remove(&variable.name).unwrap_or_default();
    let mut sources: Vec<String> = facts.iter().map(|it| it.span.map_or(format!("`{}`", it.name), location)).collect();
    if variable.default.is_some() {
        sources.push("its default".into());
    }
    match &sources[..] {
        [] => "Nothing sets it, and it has no default.".into(),
        [only] => format!("Set by {only}."),
        [winner, others @ ..] => format!("Set by {winner}, which overrides {}.", others.join(", ")),
    }
}
