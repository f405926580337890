//! The arguments that `-backend-config` adds to a `backend` block.

use std::collections::BTreeMap;
use std::fs;

use oxisol_backend::{Backend, BackendSettings};
use oxisol_model::BlockSchema;
use oxisol_syntax::{Diagnostic, parse_expression, parse_file, parse_json_file};
use oxisol_value::{Type, Value};

use crate::backend::backend_arguments;
use crate::{Project, Result};

impl Project {
    /// The backend that the project has, or would have after an `init` with these `-backend-config` values.
    pub fn expected_backend(&self, overrides: &[String]) -> Result<BackendSettings> {
        let Some(block) = self.backend_block()? else { return Ok(BackendSettings::default()) };
        match self.data_folder.backend_record()? {
            Some(record) if record.matches(&block) => Ok(record.settings),
            _ => self.with_overrides(&block, overrides),
        }
    }

    /// Applies each `-backend-config`, in order. An empty one cancels those before it.
    pub(crate) fn with_overrides(&self, block: &BackendSettings, overrides: &[String]) -> Result<BackendSettings> {
        let schema = Backend::schema(&block.kind)?;
        let in_force = overrides.rsplit(String::is_empty).next().unwrap_or_default();
        let mut settings = block.clone();
        for given in in_force {
            let arguments = match given.split_once('=') {
                Some((name, text)) => Value::object([(name, self.override_value(&schema, name, text)?)]),
                None => self.override_file(&schema, given)?,
            };
            let mut merged = BTreeMap::new();
            for object in [&settings.config, &arguments] {
                for (name, value) in object.entries().unwrap_or_default().iter() {
                    merged.insert(name.clone(), value.clone());
                }
            }
            settings = BackendSettings::new(&block.kind, &Value::object(merged))
                .map_err(|error| error.titled("Invalid backend configuration argument"))?;
        }
        Ok(settings)
    }

    /// As with `-var`, the text is the value itself for a primitive type, and otherwise an expression.
    fn override_value(&self, schema: &BlockSchema, name: &str, text: &str) -> Result<Value, Diagnostic> {
        if schema.member(name).is_none_or(|member| matches!(member.ty, Type::String | Type::Number | Type::Bool)) {
            return Ok(Value::from(text));
        }
        let source = self.context.sources().insert(format!("<-backend-config={name}>"), text);
        parse_expression(&source)
            .and_then(|expression| oxisol_lang::evaluate_constant(&expression))
            .map_err(|error| Diagnostic::error(format!("Invalid -backend-config={name}"), error.detail.clone()))
    }

    fn override_file(&self, schema: &BlockSchema, path: &str) -> Result<Value> {
        let context = &self.context;
        let bytes = fs::read(context.resolve(path))
            .map_err(|error| Diagnostic::error("Failed to read file", format!("{path}: {error}.")))?;
        let source = context.sources().load(path, &bytes)?;
        let (body, diagnostics) = if path.ends_with(".json") { parse_json_file(&source) } else { parse_file(&source) };
        context.check(diagnostics)?;
        backend_arguments(&body, schema, &self.root.scope(self.static_context()))
    }
}
