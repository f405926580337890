//! A backend's arguments, and the environment variables that stand in for those left out.

use std::collections::{BTreeMap, HashMap};

use oxisol_syntax::Diagnostic;
use oxisol_value::Value;

use crate::Result;

/// The variables that a backend sees.
#[derive(Clone, Default)]
pub(crate) struct Environment(pub(crate) HashMap<String, String>);

#[derive(Clone)]
pub(crate) struct Arguments {
    /// What takes them, such as `s3 backend`.
    pub(crate) owner: String,
    pub(crate) values: Value,
    pub(crate) environment: Environment,
}

impl Environment {
    pub(crate) fn of_process() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self(std::env::vars_os().filter_map(text).collect())
    }

    /// The first that is set and not empty.
    pub(crate) fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().filter_map(|name| self.0.get(*name)).find(|value| !value.is_empty()).cloned()
    }

    pub(crate) fn expand_home(&self, path: &str) -> String {
        path.strip_prefix("~/").zip(self.0.get("HOME")).map_or(path.into(), |(rest, home)| format!("{home}/{rest}"))
    }
}

impl Arguments {
    /// `name` may go into a nested object, as in `endpoints.s3`.
    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        name.split('.').try_fold(&self.values, |value, step| value.get(step)).filter(|value| !value.is_null())
    }

    /// An empty text counts as none.
    pub(crate) fn text(&self, name: &str, variables: &[&str]) -> Option<String> {
        let text = self.get(name).and_then(|value| match value.as_number() {
            Some(number) => Some(number.to_string()),
            None => value.as_bool().map(|flag| flag.to_string()).or(value.as_str().map(str::to_owned)),
        });
        text.filter(|text| !text.is_empty()).or_else(|| self.environment.first(variables))
    }

    pub(crate) fn required(&self, name: &str, variables: &[&str]) -> Result<String> {
        self.text(name, variables).ok_or_else(|| {
            let or_variable = variables.first().map(|variable| format!(", or set {variable}")).unwrap_or_default();
            Diagnostic::error("Missing argument", format!("The {} needs {name:?}.", self.owner))
                .hint(format!("give it a value{or_variable}"))
        })
    }

    pub(crate) fn flag_or(&self, name: &str, variables: &[&str], default: bool) -> Result<bool> {
        match self.text(name, variables).map(|text| text.to_lowercase()).as_deref() {
            None => Ok(default),
            Some("true" | "t" | "1") => Ok(true),
            Some("false" | "f" | "0") => Ok(false),
            Some(_) => Err(self.invalid(name, "must be true or false")),
        }
    }

    pub(crate) fn flag(&self, name: &str, variables: &[&str]) -> Result<bool> {
        self.flag_or(name, variables, false)
    }

    pub(crate) fn number(&self, name: &str, variables: &[&str], default: u32) -> Result<u32> {
        let parse = |text: String| text.parse().map_err(|_| self.invalid(name, "must be a whole number, 0 or more"));
        self.text(name, variables).map_or(Ok(default), parse)
    }

    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        self.get(name).map_or(&[][..], Value::children).iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub(crate) fn map(&self, name: &str) -> BTreeMap<String, String> {
        let entries = self.get(name).and_then(Value::entries).unwrap_or_default();
        entries.iter().filter_map(|(key, value)| Some((key.to_string(), value.as_str()?.to_owned()))).collect()
    }

    pub(crate) fn exclusive(&self, one: &str, other: &str) -> Result<()> {
        let is_set = |name| self.get(name).is_some_and(|value| value.as_str() != Some(""));
        if is_set(one) && is_set(other) {
            Err(self.invalid(one, &format!("cannot be set with {other:?}")))
        } else {
            Ok(())
        }
    }

    /// Never shows the value, which may be a credential.
    pub(crate) fn invalid(&self, name: &str, why: &str) -> Diagnostic {
        Diagnostic::error("Invalid argument", format!("The argument {name:?} of the {} {why}.", self.owner))
    }

    pub(crate) fn read_file(&self, name: &str, path: &str) -> Result<String> {
        std::fs::read_to_string(self.environment.expand_home(path))
            .map_err(|error| self.invalid(name, &format!("names a file that cannot be read: {error}")))
    }
}
