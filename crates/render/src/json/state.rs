//! `show -json` for a state, and `state show -json`.

use std::io::{self, Write};

use oxisol_model::{InstanceAddress, InstanceKey, ProviderCatalog, ProviderSource, State, TERRAFORM_VERSION};
use oxisol_syntax::{Diagnostic, Sources};
use oxisol_value::Value;

use super::Json;
use crate::Error;
use crate::modules::ModuleTree;
use crate::schemas::{Schemas, decode, unreadable};
use crate::state::{Entry, current_entry, entries};

pub fn write_state(out: &mut dyn Write, state: &State, catalog: &dyn ProviderCatalog) -> Result<(), Error> {
    let mut json = Json::default();
    json.state(out, state, true, &mut Schemas::new(catalog))?;
    Ok(json.finish(out)?)
}

/// The current object of one instance, as JSON. It is made before its document, which has to report a failure.
pub struct Instance(Vec<u8>);

impl Instance {
    pub fn new(state: &State, address: &InstanceAddress, catalog: &dyn ProviderCatalog) -> Result<Self, Error> {
        let entry = current_entry(state, address)?;
        let mut json = Json::default();
        json.object(|json| json.stored_object(&entry, &mut Schemas::new(catalog)))?;
        let mut bytes = Vec::new();
        json.finish(&mut bytes)?;
        Ok(Self(bytes))
    }
}

/// `state show -json`. There is no instance beside an error.
pub fn write_instance(
    out: &mut dyn Write,
    instance: Option<Instance>,
    diagnostics: &[Diagnostic],
    sources: &Sources,
) -> io::Result<()> {
    let mut json = Json::default();
    json.object(|json| {
        json.key("format_version").string("1.0");
        match instance {
            Some(Instance(bytes)) => json.key("resource").raw(bytes.trim_ascii_end()),
            None => json.key("resource").raw(br#"{"provider_name":"","schema_version":0}"#),
        }
        json.diagnostics(diagnostics, sources);
    });
    json.indented().finish(out)
}

impl Json {
    /// A plan's prior state shows no checks: the plan has its own.
    pub(super) fn state(
        &mut self,
        out: &mut dyn Write,
        state: &State,
        shows_checks: bool,
        schemas: &mut Schemas<'_>,
    ) -> Result<(), Error> {
        self.object(|json| {
            json.key("format_version").string("1.0");
            if state.is_empty() {
                return Ok(());
            }
            let version = if state.terraform_version.is_empty() { TERRAFORM_VERSION } else { &state.terraform_version };
            json.key("terraform_version").string(version);
            json.key("values").object(|json| {
                json.map("outputs", &state.outputs, |json, output| {
                    json.object(|json| {
                        json.key("sensitive").bool(output.sensitive);
                        json.key("value").value(&output.value);
                        json.key("type").ty(output.value.ty());
                    });
                });
                json.key("root_module").module("", &entries(state), &mut |json, entry| {
                    json.stored_object(entry, schemas)?;
                    Ok(json.spill(out)?)
                })
            })?;
            if shows_checks {
                json.checks(&state.checks);
            }
            Ok(())
        })
    }

    /// `fields` writes those of one resource.
    pub(super) fn module<T>(
        &mut self,
        address: &str,
        module: &ModuleTree<'_, T>,
        fields: &mut impl FnMut(&mut Self, &T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.object(|json| {
            json.list("resources", &module.items, |json, item| json.object(|json| fields(json, item)))?;
            json.text("address", address);
            json.list("child_modules", module.children(), |json, (address, child)| json.module(&address, child, fields))
        })
    }

    /// The fields that follow an instance's address.
    pub(super) fn instance_name(&mut self, address: &InstanceAddress, provider: &ProviderSource) {
        self.key("mode").string(address.mode().as_str());
        self.key("type").string(address.type_name());
        self.key("name").string(&address.resource.name.name);
        if address.key != InstanceKey::None {
            self.key("index").instance_key(&address.key);
        }
        self.key("provider_name").display(provider);
    }

    fn stored_object(&mut self, entry: &Entry<'_>, schemas: &mut Schemas<'_>) -> Result<(), Error> {
        let name = &entry.address.resource.name;
        let object = entry.object;
        let schema = schemas.get(entry.provider, name)?;
        let value = decode(object, &schema, name)?;
        self.key("address").display(&entry.address);
        self.instance_name(&entry.address, entry.provider);
        self.key("schema_version").number(object.schema_version);
        if !value.is_empty() {
            self.key("values").value(&value);
        }
        self.key("sensitive_values").sensitive_mask(&value);
        if !object.dependencies.is_empty() {
            self.key("depends_on").array(object.dependencies.iter(), Self::display);
        }
        self.flag("tainted", object.is_tainted);
        self.text("deposed_key", entry.deposed.map_or("", |key| key));
        if let Some((identity, schema)) = object.identity.as_ref().zip(schema.identity.as_ref()) {
            let identity = identity.decode(schema.block.ty()).map_err(|reason| unreadable(name, &reason))?;
            self.identity(object.identity_schema_version, &identity);
        }
        Ok(())
    }

    pub(super) fn identity(&mut self, version: u64, identity: &Value) {
        if !identity.is_null() {
            self.key("identity_schema_version").number(version);
            self.key("identity").value(identity);
        }
    }
}
