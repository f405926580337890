//! The text of generated blocks. It equals Terraform's.

use oxisol_model::{BlockSchema, Member, Nested, ResourceName};
use oxisol_syntax::{format_generated, is_identifier, quote, write_value};
use oxisol_value::{Type, Value, json};

use crate::objects::is_single;

/// The configuration behind an object, for a provider that cannot say it itself.
pub(super) fn guess_config(schema: &BlockSchema, object: &Value, is_top: bool) -> Value {
    let guess = |(member, value): (&Member, &Value)| match member.nested.as_deref() {
        // The legacy SDK calls every `id` optional, and stores an unset string as an empty one.
        _ if is_top && member.name == "id" && member.computed => Value::null(member.ty.clone()),
        _ if member.optional && member.ty == Type::String && value.as_str() == Some("") => Value::null(Type::String),
        Some(nested) if is_single(nested) => guess_config(&nested.block, value, false),
        Some(nested) if !value.is_empty() => {
            value.with_children(value.children().iter().map(|it| guess_config(&nested.block, it, false)).collect())
        }
        _ => value.clone(),
    };
    match object.entries() {
        Some(_) => object.with_children(schema.members().iter().zip(object.children()).map(guess).collect()),
        None => object.clone(),
    }
}

/// Sensitive values are left out. The text has no last line ending.
pub(super) fn resource(name: &ResourceName, provider: Option<&str>, schema: &BlockSchema, config: &Value) -> String {
    let mut text = format!("resource {} {} {{\n", quote(&name.type_name), quote(&name.name));
    if let Some(provider) = provider {
        text.push_str(&format!("provider = {provider}\n"));
    }
    write_body(&mut text, schema, config);
    laid_out(text + "}")
}

pub(super) fn import(name: &ResourceName, provider: &str, identity: &Value) -> String {
    laid_out(format!("import {{\nto = {name}\nprovider = {provider}\nidentity = {}\n}}", write_value(identity)))
}

/// Text too large to lay out is still correct.
fn laid_out(text: String) -> String {
    format_generated(&text).unwrap_or(text)
}

fn write_body(text: &mut String, schema: &BlockSchema, object: &Value) {
    let members = schema.members().iter().zip(object.children());
    let (blocks, attributes): (Vec<_>, Vec<_>) = members.partition(|(member, _)| member.is_block);
    for (member, value) in attributes {
        let is_left_to_provider = member.computed && (value.is_null() || !member.optional);
        if !is_left_to_provider && !member.documentation.deprecated {
            text.push_str(&format!("{} = ", member.name));
            write_attribute(text, member, value);
            text.push('\n');
        }
    }
    for (member, value) in blocks.into_iter().filter(|(_, value)| !value.is_null()) {
        let Some(nested) = member.nested.as_deref().filter(|it| !it.block.documentation.deprecated) else { continue };
        let labels = if is_single(nested) { None } else { value.entries().map(|entries| entries.names()) };
        let objects = if is_single(nested) { std::slice::from_ref(value) } else { value.children() };
        for (position, object) in objects.iter().enumerate() {
            let label = labels.map(|labels| format!(" {}", quote(&labels[position]))).unwrap_or_default();
            text.push_str(&format!("{}{label} {{\n", member.name));
            write_body(text, &nested.block, object);
            text.push_str("}\n");
        }
    }
}

fn write_attribute(text: &mut String, member: &Member, value: &Value) {
    let marks = if member.nested.is_some() { value.marks() } else { value.deep_marks() };
    if member.sensitive || marks.is_sensitive() {
        return text.push_str("null # sensitive");
    }
    match member.nested.as_deref() {
        Some(nested) if !value.is_null() => write_nested_attribute(text, nested, value),
        _ => text.push_str(&plain_value(value)),
    }
}

/// A string that holds a JSON document is easier to read as a call of `jsonencode`.
fn plain_value(value: &Value) -> String {
    match value.as_str().map(json::decode_plain) {
        Some(Ok(document)) if !document.ty().is_primitive() => format!("jsonencode({})", write_value(&document)),
        _ => write_value(value),
    }
}

fn write_nested_attribute(text: &mut String, nested: &Nested, value: &Value) {
    let write_object = |text: &mut String, object: &Value| {
        if object.is_null() {
            return text.push_str("null");
        }
        text.push_str("{\n");
        write_body(text, &nested.block, object);
        text.push('}');
    };
    match value.entries() {
        _ if is_single(nested) => write_object(text, value),
        Some(entries) => {
            text.push_str("{\n");
            for (key, object) in entries.iter() {
                let key = if is_identifier(key) && key != "for" { key.to_string() } else { quote(key) };
                text.push_str(&format!("{key} = "));
                write_object(text, object);
                text.push('\n');
            }
            text.push('}');
        }
        None => {
            text.push_str("[\n");
            for object in value.children() {
                write_object(text, object);
                text.push_str(",\n");
            }
            text.push(']');
        }
    }
}
