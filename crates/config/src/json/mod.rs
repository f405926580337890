//! The `configuration` part of a plan in JSON. Fields are declared in the order in which Terraform writes them.

mod expression;
mod providers;

use std::collections::BTreeMap;
use std::sync::Arc;

use oxisol_model::{Mode, ProviderCatalog};
use oxisol_syntax::{Diagnostic, Traversal};
use oxisol_value::Str;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{Config, ModuleCall, ModuleId, ModuleNode, ROOT, Reference, Repetition, Resource};
use expression::{Expression, Expressions};
use providers::{ProviderJson, ProviderTable};

/// The JSON text of one object.
pub fn configuration(config: &Config, catalog: &dyn ProviderCatalog) -> Result<String, Diagnostic> {
    let providers = ProviderTable::new(config, catalog)?;
    let root_module = Writer { config, catalog, providers: &providers }.module(ROOT)?;
    let text = serde_json::to_string(&ConfigJson { provider_config: providers.listed(), root_module })
        .map_err(|error| Diagnostic::error("Cannot write the configuration as JSON", error.to_string()))?;
    // Go escapes these, and they occur only inside strings.
    Ok(text.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"))
}

#[derive(Serialize)]
struct ConfigJson<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    provider_config: BTreeMap<&'a str, &'a ProviderJson>,
    root_module: ModuleJson<'a>,
}

#[derive(Serialize)]
struct ModuleJson<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    outputs: BTreeMap<&'a Str, OutputJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<ResourceJson<'a>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    module_calls: BTreeMap<&'a Str, CallJson<'a>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    variables: BTreeMap<&'a Str, VariableJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    actions: Vec<ActionJson<'a>>,
}

#[derive(Serialize)]
struct OutputJson<'a> {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    sensitive: bool,
    expression: Expression,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
}

#[derive(Serialize)]
struct VariableJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    sensitive: bool,
}

#[derive(Serialize)]
struct ResourceJson<'a> {
    address: String,
    mode: &'static str,
    r#type: &'a str,
    name: &'a str,
    provider_config_key: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    provisioners: Vec<ProvisionerJson<'a>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    expressions: Expressions,
    schema_version: u64,
    #[serde(flatten)]
    repetition: Option<RepetitionJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
}

#[derive(Serialize)]
struct ProvisionerJson<'a> {
    r#type: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    expressions: Expressions,
}

#[derive(Serialize)]
struct ActionJson<'a> {
    address: String,
    r#type: &'a str,
    name: &'a str,
    provider_config_key: String,
    #[serde(flatten)]
    repetition: Option<RepetitionJson>,
}

#[derive(Serialize)]
struct CallJson<'a> {
    source: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    expressions: Expressions,
    #[serde(flatten)]
    repetition: Option<RepetitionJson>,
    module: ModuleJson<'a>,
    #[serde(skip_serializing_if = "str::is_empty")]
    version_constraint: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
}

#[derive(Serialize)]
enum RepetitionJson {
    #[serde(rename = "count_expression")]
    Count(Expression),
    #[serde(rename = "for_each_expression")]
    ForEach(Expression),
}

fn repetition(repetition: &Repetition) -> Option<RepetitionJson> {
    let expression = Expression::new(repetition.expr()?);
    match repetition {
        _ if expression.is_empty() => None,
        Repetition::Count(_) => Some(RepetitionJson::Count(expression)),
        Repetition::ForEach(_) => Some(RepetitionJson::ForEach(expression)),
        Repetition::Single | Repetition::Enabled(_) => None,
    }
}

fn depends_on(traversals: &[Arc<Traversal>]) -> Vec<String> {
    traversals
        .iter()
        .flat_map(|traversal| Reference::parse(traversal))
        .map(|reference| reference.subject.to_string())
        .collect()
}

struct Writer<'a> {
    config: &'a Config,
    catalog: &'a dyn ProviderCatalog,
    providers: &'a ProviderTable,
}

impl<'a> Writer<'a> {
    fn module(&self, id: ModuleId) -> Result<ModuleJson<'a>, Diagnostic> {
        let node = &self.config.modules[id];
        let module = &node.module;
        let of_mode = |mode: Mode| {
            let mut resources: Vec<_> =
                module.resources.values().filter(|resource| resource.name.mode == mode).collect();
            resources.sort_by_cached_key(|resource| resource.name.to_string());
            resources.into_iter()
        };
        let outputs = module.outputs.iter().map(|(name, output)| {
            let json = OutputJson {
                sensitive: output.sensitive,
                expression: Expression::new(&output.expr),
                depends_on: depends_on(&output.depends_on),
                description: output.description.as_deref().unwrap_or_default(),
            };
            (name, json)
        });
        let variables = module.variables.iter().map(|(name, variable)| {
            let json = VariableJson {
                default: variable.default.as_ref().and_then(expression::raw),
                description: variable.description.as_deref().unwrap_or_default(),
                sensitive: variable.sensitive,
            };
            (name, json)
        });
        let actions = of_mode(Mode::Action).map(|action| ActionJson {
            address: action.name.to_string(),
            r#type: &action.name.type_name,
            name: &action.name.name,
            // Terraform does not follow this key to the module that has the configuration.
            provider_config_key: providers::key(node, &action.provider.name),
            repetition: repetition(&action.repetition),
        });
        let resources = of_mode(Mode::Managed).chain(of_mode(Mode::Data)).map(|resource| self.resource(node, resource));
        let calls = module.calls.iter().map(|(name, call)| Ok((name, self.call(call, node.children[name])?)));
        Ok(ModuleJson {
            outputs: outputs.collect(),
            resources: resources.collect::<Result<_, _>>()?,
            module_calls: calls.collect::<Result<_, Diagnostic>>()?,
            variables: variables.collect(),
            actions: actions.collect(),
        })
    }

    fn call(&self, call: &ModuleCall, child: ModuleId) -> Result<CallJson<'a>, Diagnostic> {
        let node = &self.config.modules[child];
        Ok(CallJson {
            source: &node.source,
            expressions: expression::of_attributes(call.arguments.values()),
            repetition: repetition(&call.repetition),
            module: self.module(child)?,
            version_constraint: node.version_constraint.as_deref().unwrap_or_default(),
            depends_on: depends_on(&call.depends_on),
        })
    }

    fn resource(&self, node: &ModuleNode, resource: &'a Resource) -> Result<ResourceJson<'a>, Diagnostic> {
        let name = &resource.name;
        let source = &node.provider(&resource.provider).address.source;
        let schema = self.catalog.schema(source)?.resource(name.mode, &name.type_name).ok_or_else(|| {
            let detail = format!("The provider {} has no type {}.", source.short(), name.type_name);
            Diagnostic::error("Unknown resource type", detail).at(resource.type_span)
        })?;
        let provisioners = resource.provisioners.iter().map(|provisioner| ProvisionerJson {
            r#type: &provisioner.kind,
            expressions: expression::of_attributes(&provisioner.body.attributes().0),
        });
        Ok(ResourceJson {
            address: name.to_string(),
            mode: name.mode.as_str(),
            r#type: &name.type_name,
            name: &name.name,
            provider_config_key: self.providers.origin(providers::key(node, &resource.provider.name)),
            provisioners: provisioners.collect(),
            expressions: expression::of_body(&resource.body, &schema.block),
            schema_version: schema.version,
            repetition: repetition(&resource.repetition),
            depends_on: depends_on(&resource.depends_on),
        })
    }
}
