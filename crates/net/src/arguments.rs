//! The arguments of a backend or the like, and the environment variables that stand in for those left out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use oxisol_context::Context;
use oxisol_model::Member;
use oxisol_syntax::Diagnostic;
use oxisol_value::{Str, Type, Value};

use crate::{Result, Roots, urls};

/// Methods that take `variables` fall back on the first of those environment variables that is set and not empty.
#[derive(Clone)]
pub struct Arguments {
    /// What takes them, such as `s3 backend`.
    pub owner: String,
    pub context: Context,
    values: Value,
}

/// The schema of optional arguments of one type, from names that are separated by spaces.
pub fn optional_arguments(ty: Type, names: &str) -> Vec<Member> {
    names.split_whitespace().map(|name| Member::attribute(name, ty.clone()).optional()).collect()
}

/// The first of these environment variables that is set and not empty.
pub(crate) fn first_variable(context: &Context, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| context.non_empty_variable(name)).map(str::to_owned)
}

/// Resolves a path that may start with `~/`.
pub(crate) fn resolve_with_home(context: &Context, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), context.home()) {
        (Some(rest), Some(home)) => context.resolve(home.join(rest.trim_start_matches('/'))),
        _ => context.resolve(path),
    }
}

impl Arguments {
    /// `values` is an object.
    pub fn new(context: &Context, owner: impl Into<String>, values: Value) -> Self {
        Self { owner: owner.into(), context: context.clone(), values }
    }

    /// Where a name is given twice, the last counts.
    pub fn from_texts<N: AsRef<str>, V: AsRef<str>>(
        context: &Context,
        owner: &str,
        texts: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        let values = texts.into_iter().map(|(name, text)| (Str::from(name.as_ref()), Value::from(text.as_ref())));
        Self::new(context, owner, Value::object(values))
    }

    /// `name` may go into a nested object, as in `endpoints.s3`. A null counts as none.
    pub fn get(&self, name: &str) -> Option<&Value> {
        name.split('.').try_fold(&self.values, |value, step| value.get(step)).filter(|value| !value.is_null())
    }

    pub fn variable(&self, variables: &[&str]) -> Option<String> {
        first_variable(&self.context, variables)
    }

    /// An empty string counts as none.
    pub fn text(&self, name: &str, variables: &[&str]) -> Option<String> {
        match self.get(name).and_then(as_text) {
            Some(text) if !text.is_empty() => Some(text),
            _ => self.variable(variables),
        }
    }

    pub fn required(&self, name: &str, variables: &[&str]) -> Result<String> {
        self.text(name, variables).ok_or_else(|| {
            let or_variable = variables.first().map(|variable| format!(", or set {variable}")).unwrap_or_default();
            Diagnostic::error("Missing argument", format!("The {} needs {name:?}.", self.owner))
                .hint(format!("give it a value{or_variable}"))
        })
    }

    pub fn flag_or(&self, name: &str, variables: &[&str], default: bool) -> Result<bool> {
        match self.text(name, variables).map(|text| text.to_lowercase()).as_deref() {
            None => Ok(default),
            Some("true" | "t" | "1") => Ok(true),
            Some("false" | "f" | "0") => Ok(false),
            Some(_) => Err(self.invalid(name, "must be true or false")),
        }
    }

    pub fn flag(&self, name: &str, variables: &[&str]) -> Result<bool> {
        self.flag_or(name, variables, false)
    }

    pub fn number(&self, name: &str, variables: &[&str], default: u32) -> Result<u32> {
        let Some(text) = self.text(name, variables) else { return Ok(default) };
        text.parse().map_err(|_| self.invalid(name, "must be a whole number, 0 or more"))
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let elements = self.get(name).map_or(&[][..], Value::children);
        elements.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub fn map(&self, name: &str) -> BTreeMap<String, String> {
        let entries = self.get(name).and_then(Value::entries).unwrap_or_default();
        entries.iter().filter_map(|(key, value)| Some((key.to_string(), value.as_str()?.to_owned()))).collect()
    }

    /// Refuses two arguments that are both set.
    pub fn exclusive(&self, one: &str, other: &str) -> Result<()> {
        let is_set = |name| self.get(name).is_some_and(|value| value.as_str() != Some(""));
        if is_set(one) && is_set(other) {
            return Err(self.invalid(one, &format!("cannot be set with {other:?}")));
        }
        Ok(())
    }

    /// Never shows the value, which may be a credential.
    pub fn invalid(&self, name: &str, why: &str) -> Diagnostic {
        Diagnostic::error("Invalid argument", format!("The argument {name:?} of the {} {why}.", self.owner))
    }

    /// Reads the file at `path`, which the argument `name` gave.
    pub(crate) fn read_file(&self, name: &str, path: &str) -> Result<String> {
        std::fs::read_to_string(resolve_with_home(&self.context, path))
            .map_err(|error| self.invalid(name, &format!("names a file that cannot be read: {error}")))
    }

    /// For an argument that takes either a file's path or its contents.
    pub(crate) fn file_or_text(&self, name: &str, given: String) -> Result<String> {
        if resolve_with_home(&self.context, &given).is_file() { self.read_file(name, &given) } else { Ok(given) }
    }

    /// Checks the endpoint that the argument `name` gave, and drops its last slash. With no scheme, HTTPS is meant.
    pub(crate) fn endpoint(&self, name: &str, text: &str) -> Result<String> {
        let scheme = if text.contains("://") { "" } else { "https://" };
        match urls::parse_web_url(&format!("{scheme}{text}")) {
            Some(url) => Ok(url.as_str().trim_end_matches('/').to_owned()),
            None => Err(self.invalid(name, "must be an http or https URL")),
        }
    }

    /// Decodes the certificates that the argument `name` gave.
    pub fn roots(&self, name: &str, pem: &str) -> Result<Roots> {
        Roots::from_pem(pem).ok_or_else(|| self.invalid(name, "must give certificates in PEM"))
    }

    /// Decodes the key for a store's own encryption that the argument `name` gave.
    pub(crate) fn customer_key(&self, name: &str, text: &str) -> Result<[u8; 32]> {
        let key = BASE64_STANDARD.decode(text.trim()).ok().and_then(|key| key.try_into().ok());
        key.ok_or_else(|| self.invalid(name, "must be 32 bytes in base64"))
    }
}

fn as_text(value: &Value) -> Option<String> {
    if let Some(number) = value.as_number() {
        return Some(number.to_string());
    }
    if let Some(flag) = value.as_bool() {
        return Some(flag.to_string());
    }
    value.as_str().map(str::to_owned)
}
