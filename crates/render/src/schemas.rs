//! Finding the schema of an instance, and decoding stored objects by it.

use std::sync::Arc;

use oxisol_model::{ProviderCatalog, ProviderSource, ResourceChange, ResourceName, Schema, StoredObject};
use oxisol_syntax::Diagnostic;
use oxisol_value::Value;

pub(crate) struct Schemas<'a> {
    catalog: &'a dyn ProviderCatalog,
    /// Instances come sorted, so most have the type of the one before.
    last: Option<(ProviderSource, ResourceName, Arc<Schema>)>,
}

impl<'a> Schemas<'a> {
    pub(crate) fn new(catalog: &'a dyn ProviderCatalog) -> Self {
        Self { catalog, last: None }
    }

    pub(crate) fn get(&mut self, source: &ProviderSource, name: &ResourceName) -> Result<Arc<Schema>, Diagnostic> {
        if let Some((last_source, last, schema)) = &self.last
            && (last.mode, &last.type_name, last_source) == (name.mode, &name.type_name, source)
        {
            return Ok(schema.clone());
        }
        let schema = self.catalog.schema(source)?.resource(name.mode, &name.type_name).ok_or_else(|| {
            Diagnostic::error("Unknown resource type", format!("The provider {source} has no schema for {name}."))
                .hint("install the version of the provider that last managed it")
        })?;
        self.last = Some((source.clone(), name.clone(), schema.clone()));
        Ok(schema)
    }
}

/// The object's attributes, sensitive wherever the state or the schema says so.
pub(crate) fn decode(object: &StoredObject, schema: &Schema, name: &ResourceName) -> Result<Value, Diagnostic> {
    let value = object.attributes.decode(schema.block.ty()).map_err(|reason| unreadable(name, &reason))?;
    Ok(schema.block.mark_sensitive(&value))
}

pub(crate) fn unreadable(name: &ResourceName, reason: &str) -> Diagnostic {
    Diagnostic::error("Cannot show a stored object", format!("{name} does not fit its provider's schema: {reason}."))
        .hint("run `oxisol apply -refresh-only` to bring the state up to the installed provider")
}

/// A change's values with the schema's marks too, which the new object of a replacement is planned without.
pub(crate) fn marked_versions(change: &ResourceChange, schema: &Schema) -> [Value; 2] {
    [&change.before, &change.after].map(|version| schema.block.mark_sensitive(version))
}
