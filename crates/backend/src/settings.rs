//! A backend's type and arguments.

use std::fmt;

use oxisol_model::{BlockSchema, Dialect};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Str, Value, View};

use crate::{Backend, Result};

#[derive(Clone, PartialEq)]
pub struct BackendSettings {
    /// The label of the `backend` block.
    pub kind: Str,
    /// A known object of the type of [`Backend::schema`].
    pub config: Value,
}

/// The arguments may hold credentials.
impl fmt::Debug for BackendSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "backend {:?}", self.kind)
    }
}

/// What a configuration with no `backend` block means.
impl Default for BackendSettings {
    fn default() -> Self {
        Self { kind: "local".into(), config: with_all_members(&crate::local::schema(), &Value::NULL) }
    }
}

impl BackendSettings {
    /// Converts an object or a map that holds some of a backend's arguments. Marks are dropped, and unknowns kept.
    pub fn new(kind: &str, arguments: &Value) -> Result<Self> {
        let config = conform(&Backend::schema(kind)?, &arguments.unmarked_deep(), kind)?;
        Ok(Self { kind: kind.into(), config })
    }

    /// The number by which the peers tell that a `backend` block changed: a checksum of its type and arguments.
    pub(crate) fn hash(&self, dialect: Dialect) -> u32 {
        let mut text = String::new();
        let value = Value::tuple(vec![self.kind.clone().into(), self.config.clone()]);
        let absent = Backend::arguments_unknown_to(&self.kind, dialect);
        write_for_hash(&value, absent, &mut text);
        crc32fast::hash(text.as_bytes())
    }
}

fn with_all_members(schema: &BlockSchema, given: &Value) -> Value {
    Value::object(schema.members().iter().map(|member| {
        (member.name.clone(), given.get(&member.name).cloned().unwrap_or_else(|| Value::null(member.ty.clone())))
    }))
}

fn conform(schema: &BlockSchema, given: &Value, kind: &str) -> Result<Value> {
    let invalid = |detail: String| Diagnostic::error("Invalid backend argument", detail);
    if !given.is_known() {
        return Ok(Value::unknown(schema.ty().clone()));
    }
    if !given.is_null() && given.entries().is_none() {
        return Err(invalid(format!("The {kind} backend takes an object here, not {}.", given.ty().friendly_name())));
    }
    let mut converted = Vec::new();
    for (name, value) in given.entries().unwrap_or_default().iter().filter(|(_, value)| !value.is_null()) {
        let Some(member) = schema.member(name) else {
            let names = schema.members().iter().map(|member| member.name.as_str());
            return Err(invalid(format!("The {kind} backend has no argument {name:?}.")).suggest(name, names));
        };
        let value = match &member.nested {
            Some(nested) => conform(&nested.block, value, kind)?,
            None => oxisol_value::convert(value, &member.ty).map_err(|_| {
                invalid(format!("The argument {name:?} of the {kind} backend must be {}.", member.ty.friendly_name()))
            })?,
        };
        converted.push((name.clone(), value));
    }
    Ok(with_all_members(schema, &Value::object(converted)))
}

fn write_for_hash(value: &Value, absent: &[&str], text: &mut String) {
    let (open, close) = match value.view() {
        View::Null => return text.push('~'),
        View::Unknown => return text.push('?'),
        View::Bool(flag) => return text.push(if flag { 'T' } else { 'F' }),
        View::Number(number) => return text.push_str(&number.to_string()),
        View::String(string) => return text.push_str(&oxisol_value::go_quote(string)),
        View::List(_) | View::Set(_) => ('[', ']'),
        View::Map(_) => ('{', '}'),
        View::Tuple(_) | View::Object(_) => ('<', '>'),
    };
    text.push(open);
    for (position, child) in value.children().iter().enumerate() {
        match value.view() {
            View::Map(entries) => *text += &format!("{}:", oxisol_value::go_quote(&entries.names()[position])),
            View::Object(entries) if child.is_null() && absent.contains(&entries.names()[position].as_str()) => {
                continue;
            }
            _ => {}
        }
        write_for_hash(child, if value.entries().is_some() { &[] } else { absent }, text);
        text.push(';');
    }
    text.push(close);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_one_that_the_peers_compute() {
        assert_eq!(BackendSettings::default().hash(Dialect::Terraform), 666019178);
        let settings = BackendSettings::new("local", &Value::object([("path", "x/s.tfstate".into())])).unwrap();
        assert_eq!(settings.hash(Dialect::OpenTofu), 3114535407);
    }

    #[test]
    fn mistaken_arguments_are_named() {
        let error = |name, value| BackendSettings::new("local", &Value::object([(name, value)])).unwrap_err();
        assert!(error("paht", "x".into()).detail.contains("Did you mean \"path\""));
        assert!(error("path", Value::empty_object()).detail.contains("must be string"));
    }
}
