//! From a [`State`] to text, with Terraform's order of fields and entries.

use std::fmt::{Display, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use oxisol_model::*;
use oxisol_syntax::Diagnostic;
use oxisol_value::{ConvertError, Marks, Path, Step, Type, Value, json};

use super::FORMAT_VERSION;
use super::layout::Layout;
use crate::Result;

pub(super) fn encode(state: &State, is_indented: bool) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(estimated_length(state));
    Encoder::new(&mut out, is_indented).state(state)?;
    out.push(b'\n');
    Ok(out)
}

/// A buffer that outgrows its place is copied, which for a moment takes twice the memory. Pages that are reserved and
/// never written take none, so this errs upward.
fn estimated_length(state: &State) -> usize {
    const FOR_OBJECT: usize = 1024;
    const FOR_DEPENDENCY: usize = 64;
    let mut length = 0;
    for resource in state.resources.values() {
        for (_, instance) in resource.instances.iter() {
            for (_, object) in instance.objects() {
                length += FOR_OBJECT + FOR_DEPENDENCY * object.dependencies.entries().len();
                if let Attributes::Json { text, .. } = &object.attributes {
                    length += text.len();
                }
            }
        }
    }
    length
}

pub(crate) fn encode_compact(state: &State) -> Result<Vec<u8>> {
    encode(state, false)
}

/// Appends an array of the instance's key and of its resource with that instance alone.
pub fn write_update(out: &mut Vec<u8>, update: &InstanceUpdate) -> Result<()> {
    let InstanceUpdate { address, provider, instance } = update;
    let mut encoder = Encoder::new(out, false);
    encoder.to.open(b'[');
    encoder.to.item();
    encoder.instance_key(&address.key);
    encoder.to.item();
    let instances = [(&address.key, instance)].into_iter();
    encoder.resource(&address.resource.module.to_string(), &address.resource, provider, instances, &None)?;
    encoder.to.close(b']');
    Ok(())
}

struct Encoder<'a> {
    to: Layout<'a>,
    /// Two buffers that are used again and again, to spare allocations.
    scratch: Vec<u8>,
    text: String,
    /// The last list of dependencies, and where it was written. The instances of a resource share theirs.
    dependencies: Option<(Dependencies, std::ops::Range<usize>)>,
}

impl<'a> Encoder<'a> {
    fn new(out: &'a mut Vec<u8>, is_indented: bool) -> Self {
        Self { to: Layout::new(out, is_indented), scratch: Vec::new(), text: String::new(), dependencies: None }
    }

    fn state(&mut self, state: &State) -> Result<()> {
        self.to.open(b'{');
        self.to.field("version").number(FORMAT_VERSION);
        let release = if state.terraform_version.is_empty() { TERRAFORM_VERSION } else { &state.terraform_version };
        self.to.field("terraform_version").string(release);
        self.to.field("serial").number(state.serial);
        self.to.field("lineage").string(&state.lineage);
        self.to.field("outputs").open(b'{');
        for (name, OutputState { value, sensitive }) in &state.outputs {
            self.to.key(name).open(b'{');
            self.to.field("value");
            self.value(value, value.ty()).map_err(|error| unstorable(format_args!("output.{name}"), error))?;
            self.to.field("type").json(json::encode_type(value.ty()).as_bytes());
            if *sensitive {
                self.to.field("sensitive").literal("true");
            }
            self.to.close(b'}');
        }
        self.to.close(b'}');

        let mut resources: Vec<_> = state.resources.iter().map(|entry| (entry.0.module.to_string(), entry)).collect();
        // Terraform orders modules by their addresses as text. The sort is stable, and each one's resources are in order.
        resources.sort_by(|a, b| a.0.cmp(&b.0));
        self.to.field("resources").open(b'[');
        for (module, (address, resource)) in &resources {
            self.to.item();
            self.resource(module, address, &resource.provider, resource.instances.iter(), &resource.unknown_fields)?;
        }
        self.to.close(b']');
        self.checks(&state.checks);
        self.unknown(&state.unknown_fields);
        self.to.close(b'}');
        Ok(())
    }

    fn resource<'s>(
        &mut self,
        module: &str,
        address: &ResourceAddress,
        provider: &ProviderAddress,
        instances: impl Iterator<Item = (&'s InstanceKey, &'s InstanceState)> + Clone,
        unknown: &UnknownFields,
    ) -> Result<()> {
        self.to.open(b'{');
        if !module.is_empty() {
            self.to.field("module").string(module);
        }
        self.to.field("mode").string(address.name.mode.as_str());
        self.to.field("type").string(&address.name.type_name);
        self.to.field("name").string(&address.name.name);
        // OpenTofu names a repeated provider on each instance, and not on the resource.
        let is_keyed = instances.clone().any(|(_, it)| it.provider_key != InstanceKey::None && !it.is_empty());
        if !is_keyed {
            self.to.field("provider");
            self.display(provider);
        }
        self.to.field("instances").open(b'[');
        for (key, instance) in instances {
            for (deposed, object) in instance.objects() {
                self.to.item().open(b'{');
                if *key != InstanceKey::None {
                    self.to.field("index_key");
                    self.instance_key(key);
                }
                if object.is_tainted {
                    self.to.field("status").literal("\"tainted\"");
                }
                if let Some(deposed) = deposed {
                    self.to.field("deposed").string(deposed);
                }
                if is_keyed {
                    self.to.field("provider");
                    self.display(format_args!("{provider}{}", instance.provider_key));
                }
                self.object(object).map_err(|error| unstorable(address.instance(key.clone()), error))?;
                self.to.close(b'}');
            }
        }
        self.to.close(b']');
        self.unknown(unknown);
        self.to.close(b'}');
        Ok(())
    }

    fn object(&mut self, object: &StoredObject) -> Result<(), ConvertError> {
        self.to.field("schema_version").number(object.schema_version);
        self.to.field(if matches!(object.attributes, Attributes::Flat(_)) { "attributes_flat" } else { "attributes" });
        self.attributes(&object.attributes)?;
        self.to.field("sensitive_attributes");
        self.paths(&object.attributes.sensitive_paths())?;
        self.to.field("identity_schema_version").number(object.identity_schema_version);
        if let Some(identity) = &object.identity {
            self.to.field("identity");
            self.attributes(identity)?;
        }
        if !object.private.is_empty() {
            self.to.field("private").string(&BASE64.encode(&object.private));
        }
        if !object.dependencies.is_empty() {
            self.to.field("dependencies");
            self.dependency_list(&object.dependencies);
        }
        if !object.instance_dependencies.is_empty() {
            self.to.field("instance_dependencies").open(b'[');
            for address in object.instance_dependencies.iter() {
                self.to.item();
                self.display(address);
            }
            self.to.close(b']');
        }
        if object.create_before_destroy {
            self.to.field("create_before_destroy").literal("true");
        }
        if object.skip_destroy {
            self.to.field("skip_destroy").literal("true");
        }
        self.unknown(&object.unknown_fields);
        Ok(())
    }

    fn attributes(&mut self, attributes: &Attributes) -> Result<(), ConvertError> {
        match attributes {
            Attributes::Json { text, .. } => self.to.json(text),
            Attributes::Decoded { value, ty } => self.value(value, ty)?,
            Attributes::Flat(flat) => {
                self.to.open(b'{');
                for (name, value) in flat.iter() {
                    self.to.key(name).string(value);
                }
                self.to.close(b'}');
            }
        }
        Ok(())
    }

    fn value(&mut self, value: &Value, ty: &Type) -> Result<(), ConvertError> {
        self.scratch.clear();
        json::write(&mut self.scratch, &value.without_marks_deep(Marks::ALL), ty)?;
        self.to.json(&self.scratch);
        Ok(())
    }

    fn paths(&mut self, paths: &[Path]) -> Result<(), ConvertError> {
        self.to.open(b'[');
        for path in paths {
            self.to.item().open(b'[');
            for step in path.steps() {
                self.to.item().open(b'{');
                match step {
                    Step::Attribute(name) => {
                        self.to.field("type").literal("\"get_attr\"");
                        self.to.field("value").string(name);
                    }
                    Step::Index(key) => {
                        self.to.field("type").literal("\"index\"");
                        self.to.field("value");
                        self.value(key, &Type::Dynamic)?;
                    }
                }
                self.to.close(b'}');
            }
            self.to.close(b']');
        }
        self.to.close(b']');
        Ok(())
    }

    fn dependency_list(&mut self, list: &Dependencies) {
        if let Some((last, place)) = &self.dependencies
            && last == list
        {
            return self.to.out.extend_from_within(place.clone());
        }
        let start = self.to.out.len();
        self.to.open(b'[');
        for dependency in list.entries() {
            self.to.item().string(dependency.as_str());
        }
        self.to.close(b']');
        self.dependencies = Some((list.clone(), start..self.to.out.len()));
    }

    fn checks(&mut self, checks: &CheckResults) {
        if checks.is_empty() {
            return self.to.field("check_results").literal("null");
        }
        let dot = |is_root: bool| if is_root { "" } else { "." };
        self.to.field("check_results").open(b'[');
        for ((module, checkable), result) in checks {
            self.to.item().open(b'{');
            self.to.field("object_kind").string(match checkable {
                Checkable::Resource(_) => "resource",
                Checkable::Output(_) => "output",
                Checkable::Check(_) => "check",
                Checkable::Variable(_) => "var",
            });
            self.to.field("config_addr");
            self.display(format_args!("{module}{}{checkable}", dot(module.is_root())));
            self.to.field("status").string(result.status.as_str());
            if result.instances.is_empty() {
                self.to.field("objects").literal("null");
            } else {
                self.to.field("objects").open(b'[');
                for ((module, key), instance) in &result.instances {
                    self.checked_object(format_args!("{module}{}{checkable}{key}", dot(module.is_root())), instance);
                }
                self.to.close(b']');
            }
            self.to.close(b'}');
        }
        self.to.close(b']');
    }

    fn checked_object(&mut self, address: impl Display, result: &InstanceResult) {
        self.to.item().open(b'{');
        self.to.field("object_addr");
        self.display(address);
        self.to.field("status").string(result.status.as_str());
        if !result.failure_messages.is_empty() {
            self.to.field("failure_messages").open(b'[');
            for message in &result.failure_messages {
                self.to.item().string(message);
            }
            self.to.close(b']');
        }
        self.to.close(b'}');
    }

    fn unknown(&mut self, fields: &UnknownFields) {
        let Some(fields) = fields else { return };
        for (name, value) in fields.iter() {
            self.to.key(name).json(value.to_string().as_bytes());
        }
    }

    fn instance_key(&mut self, key: &InstanceKey) {
        match key {
            InstanceKey::None => self.to.literal("null"),
            InstanceKey::Index(index) => self.to.number(*index),
            InstanceKey::Name(name) => self.to.string(name),
        }
    }

    fn display(&mut self, item: impl Display) {
        self.text.clear();
        let _ = write!(self.text, "{item}");
        self.to.string(&self.text);
    }
}

fn unstorable(subject: impl Display, error: ConvertError) -> Diagnostic {
    Diagnostic::error("Cannot encode the state", format!("The value of {subject} cannot be stored: {error}."))
}
