//! A backend's type and arguments.

use std::collections::BTreeSet;
use std::fmt;

use oxisol_formats::SavedBackend;
use oxisol_model::{BlockSchema, Dialect};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Str, Type, Value, View};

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
        let config = conform(&Backend::schema(kind)?, &arguments.unmarked_deep(), &format!("{kind} backend"))?;
        Ok(Self { kind: kind.into(), config })
    }

    pub fn from_saved(saved: &SavedBackend) -> Self {
        Self { kind: saved.kind.clone(), config: saved.config.clone() }
    }

    pub fn to_saved(&self) -> SavedBackend {
        SavedBackend { kind: self.kind.clone(), config: self.config.clone() }
    }

    /// The number by which the peers tell that a `backend` block changed: a checksum of its type and of every argument
    /// that the peer has, set or not. `shape` has a member for each of those.
    pub(crate) fn hash(&self, shape: &Value) -> u32 {
        let mut text = format!("<{};", oxisol_value::go_quote(&self.kind));
        write_for_hash(&self.config, shape, &mut text);
        crc32fast::hash((text + ";>").as_bytes())
    }

    /// Those by which a `cloud` block selects its workspaces.
    pub(crate) fn tags(&self) -> Option<&Value> {
        self.config.get("workspaces")?.get("tags")
    }

    /// A `cloud` block's list of tags is a set in OpenTofu.
    pub(crate) fn as_read_by(&self, dialect: Dialect) -> Self {
        if dialect != Dialect::OpenTofu {
            return self.clone();
        }
        let Some(View::Tuple(tags)) = self.tags().map(Value::view) else { return self.clone() };
        let tags = Value::set(Type::String, tags.iter().filter_map(Value::as_str).map(Value::from).collect());
        let with = |object: &Value, name: &str, value: Value| {
            let entries = object.entries().unwrap_or_default().iter().map(|(name, it)| (name.clone(), it.clone()));
            Value::object(entries.chain([(name.into(), value)]))
        };
        let workspaces = with(self.config.get("workspaces").unwrap_or(&Value::NULL), "tags", tags);
        Self { kind: self.kind.clone(), config: with(&self.config, "workspaces", workspaces) }
    }

    /// The arguments without the unset ones that the peer does not have. One that is set stays, so that a change to it
    /// changes the hash; the peer would refuse the block anyway.
    pub(crate) fn shape(&self, dialect: Dialect) -> Value {
        fn without(value: &Value, prefix: &str, absent: &str) -> Value {
            let View::Object(entries) = value.view() else { return Value::NULL };
            let named = entries.iter().map(|(name, value)| (format!("{prefix}{name}"), name, value));
            let kept = named
                .filter(|(path, _, value)| !value.is_null() || !absent.split_whitespace().any(|name| name == path));
            Value::object(kept.map(|(path, name, value)| (name.clone(), without(value, &(path + "."), absent))))
        }
        without(&self.config, "", Backend::arguments_unknown_to(&self.kind, dialect))
    }
}

fn with_all_members(schema: &BlockSchema, given: &Value) -> Value {
    Value::object(schema.members().iter().map(|member| {
        (member.name.clone(), given.get(&member.name).cloned().unwrap_or_else(|| Value::null(member.ty.clone())))
    }))
}

/// `owner` is what takes the arguments, such as `s3 backend`.
pub(crate) fn conform(schema: &BlockSchema, given: &Value, owner: &str) -> Result<Value> {
    let invalid = |detail: String| Diagnostic::error("Invalid argument", detail);
    if !given.is_known() {
        return Ok(Value::unknown(schema.ty().clone()));
    }
    if !given.is_null() && given.entries().is_none() {
        return Err(invalid(format!("The {owner} takes an object here, not {}.", given.ty().friendly_name())));
    }
    let mut converted = Vec::new();
    for (name, value) in given.entries().unwrap_or_default().iter().filter(|(_, value)| !value.is_null()) {
        let Some(member) = schema.member(name) else {
            let names = schema.members().iter().map(|member| member.name.as_str());
            let error = invalid(format!("The {owner} has no argument {name:?}.")).titled("Unsupported argument");
            return Err(error.suggest(name, names));
        };
        let value = match &member.nested {
            Some(nested) => conform(&nested.block, value, owner)?,
            None => oxisol_value::convert(value, &member.ty).map_err(|_| {
                invalid(format!("The argument {name:?} of the {owner} must be {}.", member.ty.friendly_name()))
                    .titled("Incorrect attribute value type")
            })?,
        };
        converted.push((name.clone(), value));
    }
    Ok(with_all_members(schema, &Value::object(converted)))
}

/// Writes the text from which go-cty hashes a value. `shape` is as for [`BackendSettings::hash`].
fn write_for_hash(value: &Value, shape: &Value, text: &mut String) {
    match value.view() {
        View::Null | View::Unknown => text.push('~'),
        View::Bool(flag) => text.push(if flag { 'T' } else { 'F' }),
        View::Number(number) => text.push_str(&number.to_string()),
        View::String(string) => text.push_str(&oxisol_value::go_quote(string)),
        View::Tuple(items) => write_items_for_hash('<', items, '>', text),
        View::List(items) | View::Set(items) => write_items_for_hash('[', items, ']', text),
        View::Map(entries) => {
            text.push('{');
            for (key, item) in entries.iter() {
                text.push_str(&oxisol_value::go_quote(key));
                text.push(':');
                write_for_hash(item, &Value::NULL, text);
                text.push(';');
            }
            text.push('}');
        }
        View::Object(entries) => {
            let set = entries.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name);
            let names: BTreeSet<_> = set.chain(shape.entries().unwrap_or_default().names().iter()).collect();
            let null = Value::NULL;
            text.push('<');
            for name in names {
                let member_shape = shape.get(name).unwrap_or(&null);
                // Where the block lacks a member, the shape's own stands in, since both are null.
                write_for_hash(entries.get(name).unwrap_or(member_shape), member_shape, text);
                text.push(';');
            }
            text.push('>');
        }
    }
}

fn write_items_for_hash(open: char, items: &[Value], close: char, text: &mut String) {
    text.push(open);
    for item in items {
        write_for_hash(item, &Value::NULL, text);
        text.push(';');
    }
    text.push(close);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_one_that_the_peers_compute() {
        let hash = |settings: &BackendSettings, dialect| settings.hash(&settings.shape(dialect));
        assert_eq!(hash(&BackendSettings::default(), Dialect::Terraform), 666019178);
        let settings = crate::testing::settings("local", serde_json::json!({ "path": "x/s.tfstate" }));
        assert_eq!(hash(&settings, Dialect::OpenTofu), 3114535407);
    }

    #[test]
    #[cfg(feature = "remote")]
    fn each_peer_hashes_only_its_own_arguments() {
        let url = "http://127.0.0.1:47102";
        let arguments = serde_json::json!({
            "bucket": "bkt", "key": "a/s.tfstate", "dynamodb_table": "locks",
            "use_path_style": true, "use_lockfile": true, "encrypt": true,
            "endpoints": { "s3": url, "dynamodb": url, "sts": url, "iam": url },
            "assume_role": {
                "role_arn": "arn:aws:iam::123456789012:role/x",
                "tags": { "a": "b" },
                "policy_arns": ["arn:aws:iam::123456789012:policy/p"],
            },
        });
        let settings = crate::testing::settings("s3", arguments);
        let hashes = [Dialect::Terraform, Dialect::OpenTofu].map(|dialect| settings.hash(&settings.shape(dialect)));
        assert_eq!(hashes, [1685561872, 148065791]);
    }

    #[test]
    fn mistaken_arguments_are_named() {
        let error = |name, value| BackendSettings::new("local", &Value::object([(name, value)])).unwrap_err();
        assert!(error("paht", "x".into()).detail.contains("Did you mean \"path\""));
        assert!(error("path", Value::empty_object()).detail.contains("must be string"));
    }
}
