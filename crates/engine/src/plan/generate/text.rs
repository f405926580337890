//! The text of generated blocks.

use oxisol_model::{BlockSchema, Member, Nested, ResourceName};
use oxisol_syntax::{format_generated, is_identifier, quote, write_value};
use oxisol_value::{Value, json};

use super::draft::objects_of;
use crate::objects::is_single;

/// Given the name of an argument and a string in it, the reference to write in place of the string.
pub(super) type Link<'l> = &'l dyn Fn(&str, &str) -> Option<String>;

/// Sensitive values are left out. The text has no last line ending.
pub(super) fn resource(
    name: &ResourceName,
    provider: Option<&str>,
    schema: &BlockSchema,
    config: &Value,
    link: Link<'_>,
) -> String {
    let mut text = format!("resource {} {} {{\n", quote(&name.type_name), quote(&name.name));
    if let Some(provider) = provider {
        text.push_str(&format!("provider = {provider}\n"));
    }
    let mut writer = Writer { text, link };
    writer.body(schema, config);
    laid_out(writer.text + "}")
}

pub(in crate::plan) fn import(name: &ResourceName, provider: &str, identity: &Value) -> String {
    laid_out(format!("import {{\nto = {name}\nprovider = {provider}\nidentity = {}\n}}", write_value(identity)))
}

/// Text too large to lay out is still correct.
fn laid_out(text: String) -> String {
    format_generated(&text).unwrap_or(text)
}

struct Writer<'l> {
    text: String,
    link: Link<'l>,
}

impl Writer<'_> {
    fn body(&mut self, schema: &BlockSchema, object: &Value) {
        let members = schema.members().iter().zip(object.children());
        let set = members.filter(|(member, value)| member.required || !value.eq_unmarked(&member.empty_value()));
        let (blocks, attributes): (Vec<_>, Vec<_>) = set.partition(|(member, _)| member.is_block);
        for (member, value) in attributes {
            self.text.push_str(&format!("{} = ", member.name));
            self.attribute(member, value);
            self.text.push('\n');
        }
        for (member, value) in blocks {
            let Some(nested) = member.nested.as_deref() else { continue };
            let labels = if is_single(nested) { None } else { value.entries().map(|entries| entries.names()) };
            for (position, object) in objects_of(member, value).iter().enumerate() {
                let label = labels.map(|labels| format!(" {}", quote(&labels[position]))).unwrap_or_default();
                self.text.push_str(&format!("{}{label} {{\n", member.name));
                self.body(&nested.block, object);
                self.text.push_str("}\n");
            }
        }
    }

    fn attribute(&mut self, member: &Member, value: &Value) {
        if member.sensitive {
            return self.text.push_str("null # sensitive");
        }
        if let Some(nested) = member.nested.as_deref()
            && !value.is_null()
        {
            return self.nested_attribute(nested, value);
        }
        // A string that holds a JSON document is easier to read as a call of `jsonencode`.
        match value.as_str().map(json::decode_plain) {
            Some(Ok(document)) if !document.ty().is_primitive() => {
                self.text.push_str("jsonencode(");
                self.value(&member.name, &document);
                self.text.push(')');
            }
            _ => self.value(&member.name, value),
        }
    }

    /// `name` is that of the nearest argument or key.
    fn value(&mut self, name: &str, value: &Value) {
        if let Some(reference) = value.as_str().and_then(|text| (self.link)(name, text)) {
            self.text.push_str(&reference);
        } else if value.is_empty() {
            self.text.push_str(&write_value(value));
        } else if value.entries().is_some() {
            self.entries(value, Self::value);
        } else {
            self.text.push('[');
            for (position, element) in value.children().iter().enumerate() {
                self.text.push_str(if position == 0 { "" } else { ", " });
                self.value(name, element);
            }
            self.text.push(']');
        }
    }

    fn entries(&mut self, value: &Value, write: impl Fn(&mut Self, &str, &Value)) {
        self.text.push_str("{\n");
        for (key, element) in value.entries().unwrap_or_default() {
            let is_plain = is_identifier(key) && !matches!(key.as_str(), "for" | "null");
            self.text.push_str(&if is_plain { format!("{key} = ") } else { format!("{} = ", quote(key)) });
            write(self, key, element);
            self.text.push('\n');
        }
        self.text.push('}');
    }

    fn nested_attribute(&mut self, nested: &Nested, value: &Value) {
        if is_single(nested) {
            self.object(nested, value);
        } else if value.entries().is_some() {
            self.entries(value, |writer, _, object| writer.object(nested, object));
        } else {
            self.text.push_str("[\n");
            for object in value.children() {
                self.object(nested, object);
                self.text.push_str(",\n");
            }
            self.text.push(']');
        }
    }

    fn object(&mut self, nested: &Nested, object: &Value) {
        if object.is_null() {
            return self.text.push_str("null");
        }
        self.text.push_str("{\n");
        self.body(&nested.block, object);
        self.text.push('}');
    }
}
