//! From text to a [`State`].

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use foldhash::HashMap;
use oxisol_model::*;
use oxisol_value::json::{self, Reader};
use oxisol_value::{Path, Step, Str, Type};
use serde_json::value::RawValue;

use super::FORMAT_VERSION;
use super::stored::{self, Raw, Read, Serde, Text};

const RESTORE: &str = "restore it from its backup, or from the store's earlier versions";

/// Every field that releases before this one wrote is known. OpenTofu starts here too.
const FIRST_OPEN_RELEASE: (u64, u64) = (1, 6);

pub(super) struct Unreadable {
    /// Follows the file's name in a sentence. Quotes no value, since any may be a secret.
    pub(super) cause: String,
    pub(super) hint: &'static str,
}

fn refuse<T>(cause: impl Into<String>, hint: &'static str) -> Result<T, Unreadable> {
    Err(Unreadable { cause: cause.into(), hint })
}

pub(super) fn decode(bytes: &Bytes) -> Result<State, Unreadable> {
    if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..]) {
        return refuse("is in UTF-16, as Windows PowerShell's `>` writes it", "save it as UTF-8");
    }
    let Ok(text) = str::from_utf8(bytes) else { return refuse("is not UTF-8 text", RESTORE) };
    let text = text.trim_start_matches('\u{feff}');
    let mut reader = Reader::new(text);
    let Ok(file) = reader.document(stored::File::read) else { return explain(text, &reader.place()) };
    if file.unknown.contains_key("encrypted_data") {
        return refuse("is encrypted", "give its key in the `encryption` block, or in TF_ENCRYPTION");
    }
    check_version(file.version)?;
    Decoder::new(bytes).state(file).or_else(|why| refuse(format!("is damaged: {why}"), RESTORE))
}

/// Why reading stopped at `place`.
fn explain<T>(text: &str, place: &str) -> Result<T, Unreadable> {
    match serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        Err(error) if error.is_eof() => refuse(format!("is cut short: it ends at {}", place_of(&error)), RESTORE),
        Err(error) if error.is_syntax() => refuse(format!("is not valid JSON at {}", place_of(&error)), RESTORE),
        fields => {
            // Another version may give a field another type.
            check_version(fields.unwrap_or_default().get("version").and_then(|version| version.get().parse().ok()))?;
            refuse(format!("has a missing or mistyped field at {place}"), RESTORE)
        }
    }
}

fn place_of(error: &serde_json::Error) -> String {
    format!("line {}, column {}", error.line(), error.column())
}

fn check_version(version: Option<u64>) -> Result<(), Unreadable> {
    match version {
        Some(FORMAT_VERSION) => Ok(()),
        Some(old @ ..FORMAT_VERSION) => refuse(
            format!("has format version {old}, from before Terraform 0.12"),
            "run `terraform apply -refresh-only` once to upgrade it",
        ),
        Some(new) => refuse(
            format!("has format version {new}, and this release reads only version {FORMAT_VERSION}"),
            "use the release that wrote it, or a later one",
        ),
        None => refuse("is not a state: it has no format version", RESTORE),
    }
}

/// Decodes the parts of one text, sharing what they repeat.
pub struct Decoder<'a> {
    bytes: &'a Bytes,
    keeps_unknown: bool,
    // Each of these is what a piece of the text was decoded to, by that text.
    names: HashMap<String, Str>,
    modules: HashMap<String, ModuleInstance>,
    providers: HashMap<String, (Arc<ProviderAddress>, InstanceKey)>,
    blocks: HashMap<String, Dependency>,
    dependencies: HashMap<&'a str, Dependencies>,
    paths: HashMap<&'a str, Vec<Path>>,
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a Bytes) -> Self {
        Self {
            bytes,
            keeps_unknown: true,
            names: HashMap::default(),
            modules: HashMap::default(),
            providers: HashMap::default(),
            blocks: HashMap::default(),
            dependencies: HashMap::default(),
            paths: HashMap::default(),
        }
    }

    /// Reads what `write_update` wrote.
    pub fn update(&mut self, text: &'a str) -> Option<InstanceUpdate> {
        let (key, resource) = Reader::new(text).document(Read::read).ok()?;
        let (address, ResourceState { provider, mut instances, .. }) = self.resource(resource).ok()??;
        let instance = instances.remove(&key).unwrap_or_default();
        Some(InstanceUpdate { address: address.instance(key), provider, instance })
    }

    fn state(&mut self, file: stored::File<'a>) -> Result<State, String> {
        let terraform_version = Str::from(text(&file.terraform_version));
        let mut numbers = terraform_version.split('.').map(|part| part.parse().unwrap_or(0));
        self.keeps_unknown = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) >= FIRST_OPEN_RELEASE;
        let mut state = State {
            lineage: text(&file.lineage).into(),
            serial: file.serial.unwrap_or(0),
            terraform_version,
            checks: file.check_results.into_iter().flat_map(|Serde(all)| all).filter_map(check).collect(),
            unknown_fields: self.unknown(file.unknown),
            ..State::default()
        };
        for (name, output) in file.outputs.into_iter().flat_map(|Serde(all)| all) {
            let value = json::decode_type(output.r#type.get()).and_then(|ty| json::decode(output.value.get(), &ty));
            let value = value.map_err(|_| format!("the output {name:?} does not fit its type"))?;
            let value = Storable::sensitive_at(&value, &[]);
            state.outputs.insert(name.into(), OutputState { value, sensitive: output.sensitive });
        }
        for resource in file.resources.into_iter().flatten() {
            let Some((address, resource)) = self.resource(resource)? else { continue };
            if resource.instances.is_empty() {
                continue;
            }
            // A hand-merged file may list a resource twice, with different instances.
            let Some(earlier) = state.resources.get_mut(&address) else {
                state.resources.insert(address, resource);
                continue;
            };
            for (key, instance) in resource.instances.iter() {
                if earlier.instances.insert(key.clone(), instance.clone()).is_some() {
                    return Err(format!("it lists {} twice", address.instance(key.clone())));
                }
            }
        }
        Ok(state)
    }

    /// `None` for a resource with no provider and no instances.
    fn resource(
        &mut self,
        mut stored: stored::Resource<'a>,
    ) -> Result<Option<(ResourceAddress, ResourceState)>, String> {
        let type_name = self.name(text(&stored.r#type));
        let name = self.name(text(&stored.name));
        let mode = match text(&stored.mode) {
            "managed" => Mode::Managed,
            "data" => Mode::Data,
            other => return Err(format!("{type_name}.{name} has the mode {other:?}")),
        };
        let module = self.module(text(&stored.module))?;
        let address = ResourceAddress { module, name: ResourceName { mode, type_name, name } };
        let mut provider = self.provider(text(&stored.provider))?.map(|(provider, _)| provider);
        let mut objects = stored.instances.unwrap_or_default();
        // An instance is its current object and its deposed ones, which the file need not list together.
        objects.sort_by(|one, other| one.index_key.cmp(&other.index_key));
        let mut instances: Vec<(InstanceKey, InstanceState)> = Vec::with_capacity(objects.len());
        for mut object in objects {
            let key = object.index_key.take().unwrap_or_default();
            let explain = |why: String| format!("{} {why}", address.instance(key.clone()));
            let (_, mut instance) = instances.pop_if(|(last, _)| *last == key).unwrap_or_default();
            // OpenTofu names a repeated provider on each object, and not on the resource.
            if let Some((own, provider_key)) = self.provider(text(&object.provider))? {
                instance.provider_key = provider_key;
                provider = Some(own);
            }
            let deposed = Some(text(&object.deposed)).filter(|key| !key.is_empty()).map(Str::from);
            if instance.object(deposed.as_ref()).is_some() {
                return Err(explain("is listed twice".into()));
            }
            instance.set_object(deposed.as_ref(), Some(Arc::new(self.object(*object).map_err(explain)?)));
            instances.push((key, instance));
        }
        let instances = Instances::from_iter(instances);
        // Terraform 0.12 wrote this field, so it is obsolete even in a file that a later release passed it on to.
        stored.unknown.remove("each");
        let unknown_fields = self.unknown(stored.unknown);
        match provider {
            Some(provider) => Ok(Some((address, ResourceState { provider, instances, unknown_fields }))),
            None if instances.is_empty() => Ok(None),
            None => Err(format!("{address} has no provider")),
        }
    }

    fn object(&mut self, stored: stored::Object<'a>) -> Result<StoredObject, String> {
        let is_tainted = match text(&stored.status) {
            "" => false,
            "tainted" => true,
            other => return Err(format!("has the status {other:?}")),
        };
        let attributes = match (stored.attributes, stored.attributes_flat) {
            (Some(json), _) => self.json(json, stored.sensitive_attributes)?,
            (None, Some(Serde(flat))) => Attributes::Flat(Arc::new(flat)),
            (None, None) => Attributes::Json { text: Bytes::from_static(b"{}"), sensitive_paths: Vec::new() },
        };
        Ok(StoredObject {
            schema_version: stored.schema_version.unwrap_or(0),
            attributes,
            identity_schema_version: stored.identity_schema_version.unwrap_or(0),
            identity: stored.identity.map(|json| self.json(json, None)).transpose()?,
            private: BASE64.decode(text(&stored.private)).map_err(|_| "has private data that is not base64")?.into(),
            is_tainted,
            dependencies: self.dependency_list(stored.dependencies.map_or("[]", |Raw(list)| list))?,
            instance_dependencies: stored.instance_dependencies.as_deref().map_or(Ok(Arc::default()), instance_list)?,
            create_before_destroy: stored.create_before_destroy.unwrap_or(false),
            skip_destroy: stored.skip_destroy.unwrap_or(false),
            unknown_fields: self.unknown(stored.unknown),
        })
    }

    fn json(&mut self, Raw(json): Raw<'a>, sensitive: Option<Raw<'a>>) -> Result<Attributes, String> {
        let sensitive_paths = match sensitive.map(|Raw(list)| list) {
            None | Some("[]") => Vec::new(),
            Some(list) if let Some(known) = self.paths.get(list) => known.clone(),
            Some(list) => {
                let decoded = paths(list).ok_or("has malformed sensitive_attributes")?;
                self.paths.entry(list).or_insert(decoded).clone()
            }
        };
        Ok(Attributes::Json { text: self.bytes.slice_ref(json.as_bytes()), sensitive_paths })
    }

    fn dependency_list(&mut self, list: &'a str) -> Result<Dependencies, String> {
        if let Some(known) = self.dependencies.get(list) {
            return Ok(known.clone());
        }
        let names: Vec<Text<'_>> = Read::read(&mut Reader::new(list)).map_err(|_| "has malformed dependencies")?;
        let mut blocks = Vec::with_capacity(names.len());
        for Text(name) in &names {
            // Older releases recorded keys, which are dropped.
            let parse = |name: &str| Some(Dependency::new(Target::parse(name).ok()?.resource()?.block()));
            let block = cached(&mut self.blocks, name, parse);
            blocks.push(block.ok_or_else(|| format!("depends on {name:?}, which is not a resource"))?);
        }
        Ok(self.dependencies.entry(list).or_insert(Dependencies::from_iter(blocks)).clone())
    }

    fn name(&mut self, name: &str) -> Str {
        cached(&mut self.names, name, |name| Some(name.into())).unwrap_or_default()
    }

    fn module(&mut self, address: &str) -> Result<ModuleInstance, String> {
        cached(&mut self.modules, address, module_instance).ok_or_else(|| format!("{address:?} is not a module"))
    }

    fn provider(&mut self, address: &str) -> Result<Option<(Arc<ProviderAddress>, InstanceKey)>, String> {
        if address.is_empty() {
            return Ok(None);
        }
        let provider = cached(&mut self.providers, address, provider_address);
        provider.map(Some).ok_or_else(|| format!("{address:?} is not the address of a provider"))
    }

    fn unknown(&self, fields: stored::Unknown) -> UnknownFields {
        if self.keeps_unknown && !fields.is_empty() { Some(Arc::new(fields)) } else { None }
    }
}

fn text<'t>(field: &'t Option<Text<'_>>) -> &'t str {
    field.as_ref().map_or("", |text| &text.0)
}

fn cached<T: Clone>(cache: &mut HashMap<String, T>, text: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    if let Some(known) = cache.get(text) {
        return Some(known.clone());
    }
    let parsed = parse(text)?;
    cache.insert(text.to_owned(), parsed.clone());
    Some(parsed)
}

fn instance_list(names: &[Text<'_>]) -> Result<Arc<[InstanceAddress]>, String> {
    let parse = |Text(name): &Text<'_>| {
        let address = Target::parse(name).ok().and_then(Target::into_instance);
        address.ok_or_else(|| format!("depends on {name:?}, which is not an instance"))
    };
    names.iter().map(parse).collect()
}

fn module_instance(address: &str) -> Option<ModuleInstance> {
    if address.is_empty() {
        return Some(ModuleInstance::default());
    }
    match Target::parse(address).ok()? {
        Target::Module(module) => Some(module),
        _ => None,
    }
}

/// Reads `[module.NAME.]*provider["SOURCE"][.ALIAS[KEY]]`, and the `provider.NAME[.ALIAS]` of Terraform 0.12.
fn provider_address(mut rest: &str) -> Option<(Arc<ProviderAddress>, InstanceKey)> {
    let mut module = ModulePath::default();
    while let Some((name, tail)) = rest.strip_prefix("module.").and_then(|rest| rest.split_once('.')) {
        module = module.child(name.into());
        rest = tail;
    }
    let (source, rest) = provider_source(rest)?;
    let (alias, key) = match rest {
        "" => (None, InstanceKey::None),
        // An alias and its key are written like a resource's name and key.
        _ => {
            let InstanceAddress { resource, key } = Target::parse(&format!("provider{rest}")).ok()?.into_instance()?;
            (Some(resource.name.name), key)
        }
    };
    Some((Arc::new(ProviderAddress { module, source, alias }), key))
}

/// Reads `provider["SOURCE"]` or `provider.NAME`, and gives what follows it too.
fn provider_source(text: &str) -> Option<(ProviderSource, &str)> {
    if let Some(quoted) = text.strip_prefix("provider[\"") {
        let (source, rest) = quoted.split_once("\"]")?;
        return Some((ProviderSource::parse(source).ok()?, rest));
    }
    let named = text.strip_prefix("provider.")?;
    let (name, rest) = named.split_at(named.find('.').unwrap_or(named.len()));
    if name == "terraform" {
        return Some((ProviderSource::BUILT_IN, rest));
    }
    // A dash is Terraform's namespace for a provider from before there were namespaces.
    Some((ProviderSource::parse(&format!("-/{name}")).ok()?, rest))
}

fn paths(list: &str) -> Option<Vec<Path>> {
    let step = |step: &stored::PathStep<'_>| match step.r#type {
        "get_attr" => serde_json::from_str::<String>(step.value.get()).ok().map(|name| Step::Attribute(name.into())),
        "index" => json::decode(step.value.get(), &Type::Dynamic).ok().map(Step::Index),
        _ => None,
    };
    let stored: Vec<Vec<stored::PathStep<'_>>> = serde_json::from_str(list).ok()?;
    stored.iter().map(|steps| steps.iter().map(step).collect()).collect()
}

/// `None` for a kind that a later release added. Results only inform, and the next run makes them again.
fn check(stored: stored::Check) -> Option<((ModulePath, Checkable), CheckResult)> {
    let (module, checkable, _) = checked_address(&stored.object_kind, &stored.config_addr)?;
    let mut result = CheckResult { status: check_status(&stored.status), instances: BTreeMap::new() };
    for object in stored.objects.unwrap_or_default() {
        let Some((module, _, key)) = checked_address(&stored.object_kind, &object.object_addr) else { continue };
        let status = check_status(&object.status);
        let failure_messages = object.failure_messages.unwrap_or_default();
        result.instances.insert((module, key), InstanceResult { status, failure_messages });
    }
    Some(((module.path(), checkable), result))
}

fn checked_address(kind: &str, address: &str) -> Option<(ModuleInstance, Checkable, InstanceKey)> {
    if kind == "resource" {
        let InstanceAddress { resource, key } = Target::parse(address).ok()?.into_instance()?;
        return Some((resource.module, Checkable::Resource(resource.name), key));
    }
    // The others are written as `[MODULE.]KIND.NAME`.
    let (rest, name) = address.rsplit_once('.')?;
    let checkable = match kind {
        "output" => Checkable::Output(name.into()),
        "check" => Checkable::Check(name.into()),
        "var" => Checkable::Variable(name.into()),
        _ => return None,
    };
    let module = rest.rsplit_once('.').map_or("", |(module, _)| module);
    Some((module_instance(module)?, checkable, InstanceKey::None))
}

fn check_status(name: &str) -> CheckStatus {
    let known = [CheckStatus::Pass, CheckStatus::Fail, CheckStatus::Error];
    known.into_iter().find(|status| status.as_str() == name).unwrap_or(CheckStatus::Unknown)
}
