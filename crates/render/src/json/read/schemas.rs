//! Schemas, from the `provider_schemas` of a document.

use std::collections::HashMap;
use std::sync::Arc;

use oxisol_model::{
    BlockSchema, Capabilities, Documentation, FunctionSchema, IdentitySchema, Member, Mode, Nested, Nesting,
    ParameterSchema, Provider, ProviderCatalog, ProviderSchema, ProviderSource, Schema,
};
use oxisol_syntax::Diagnostic;
use oxisol_value::Str;
use serde_json::Value as Json;

use super::{entries, items, number, text, ty};

/// Describes providers, and cannot start one.
pub struct Catalog(HashMap<Str, Arc<Schemas>>);

impl Catalog {
    pub fn new(document: &Json) -> Self {
        Self(
            entries(&document["provider_schemas"])
                .map(|(source, one)| (source, Arc::new(Schemas(one.clone()))))
                .collect(),
        )
    }
}

fn missing(source: &ProviderSource) -> Diagnostic {
    Diagnostic::error("Missing provider", format!("The plan does not come with {source}."))
}

impl ProviderCatalog for Catalog {
    fn schema(&self, source: &ProviderSource) -> Result<Arc<dyn ProviderSchema>, Diagnostic> {
        Ok(self.0.get(source.to_string().as_str()).ok_or_else(|| missing(source))?.clone())
    }

    fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        Err(missing(source))
    }
}

struct Schemas(Json);

fn section(mode: Mode) -> &'static str {
    match mode {
        Mode::Managed => "resource_schemas",
        Mode::Data => "data_source_schemas",
        Mode::Ephemeral => "ephemeral_resource_schemas",
        Mode::List => "list_resource_schemas",
        Mode::Action => "action_schemas",
    }
}

impl ProviderSchema for Schemas {
    fn provider(&self) -> Arc<Schema> {
        Arc::new(Schema { block: block(&self.0["provider"]["block"]), ..Schema::default() })
    }

    fn provider_meta(&self) -> Option<Arc<Schema>> {
        None
    }

    fn resource(&self, mode: Mode, name: &str) -> Option<Arc<Schema>> {
        let schema = self.0[section(mode)].get(name)?;
        let identity = if mode == Mode::Managed { self.0["resource_identity_schemas"].get(name) } else { None };
        let identity = identity.map(|one| IdentitySchema { version: number(&one["version"]), block: block(one) });
        Some(Arc::new(Schema { version: number(&schema["version"]), block: block(&schema["block"]), identity }))
    }

    fn type_names(&self, mode: Mode) -> Vec<Str> {
        entries(&self.0[section(mode)]).map(|(name, _)| name).collect()
    }

    fn function(&self, name: &str) -> Option<Arc<FunctionSchema>> {
        let function = self.0["functions"].get(name)?;
        let parameter = |one: &Json| ParameterSchema {
            name: text(&one["name"]),
            ty: ty(&one["type"]),
            allow_null: one["is_nullable"] == true,
            allow_unknown: false,
            documentation: documentation(one),
        };
        Some(Arc::new(FunctionSchema {
            parameters: items(&function["parameters"]).map(parameter).collect(),
            variadic: function.get("variadic_parameter").map(parameter),
            returns: ty(&function["return_type"]),
            summary: text(&function["summary"]),
            documentation: documentation(function),
        }))
    }

    fn function_names(&self) -> Vec<Str> {
        entries(&self.0["functions"]).map(|(name, _)| name).collect()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }
}

fn documentation(json: &Json) -> Documentation {
    Documentation {
        description: text(&json["description"]),
        is_markdown: json["description_kind"] == "markdown",
        deprecated: json["deprecated"] == true,
        deprecation_message: text(&json["deprecation_message"]),
    }
}

fn nested(json: &Json, body: &Json) -> Nested {
    let nesting = match json["nesting_mode"].as_str().unwrap_or_default() {
        "single" => Nesting::Single,
        "group" => Nesting::Group,
        "list" => Nesting::List,
        "set" => Nesting::Set,
        _ => Nesting::Map,
    };
    let [min_items, max_items] = ["min_items", "max_items"].map(|field| number(&json[field]) as usize);
    Nested { nesting, block: block(body), min_items, max_items }
}

fn block(json: &Json) -> BlockSchema {
    let attributes = entries(&json["attributes"]).map(|(name, one)| Member {
        required: one["required"] == true || one["required_for_import"] == true,
        optional: one["optional"] == true || one["optional_for_import"] == true,
        computed: one["computed"] == true,
        sensitive: one["sensitive"] == true,
        write_only: one["write_only"] == true,
        documentation: documentation(one),
        ..match one.get("nested_type") {
            Some(inner) => Member::nested_attribute(name, nested(inner, inner)),
            None => Member::attribute(name, ty(&one["type"])),
        }
    });
    let blocks = entries(&json["block_types"]).map(|(name, one)| Member::block(name, nested(one, &one["block"])));
    let mut block = BlockSchema::new(attributes.chain(blocks).collect());
    block.documentation = documentation(json);
    block
}
