//! `providers schema -json`.

use std::io::Write;

use itertools::Itertools;
use oxisol_model::{
    BlockSchema, Documentation, FunctionSchema, IdentitySchema, Member, Mode, Nested, Nesting, ParameterSchema,
    ProviderCatalog, ProviderSchema, ProviderSource, Schema,
};

use super::Json;
use crate::Error;

pub fn write_provider_schemas<'a>(
    out: &mut dyn Write,
    sources: impl IntoIterator<Item = &'a ProviderSource>,
    catalog: &dyn ProviderCatalog,
) -> Result<(), Error> {
    let sources = sources.into_iter().sorted().dedup();
    let providers: Vec<_> =
        sources.map(|source| catalog.schema(source).map(|all| (source.to_string(), all))).try_collect()?;
    let mut json = Json::default();
    json.object(|json| {
        json.key("format_version").string("1.0");
        json.map("provider_schemas", providers, |json, provider| json.object(|json| json.provider(&*provider)));
    });
    Ok(json.finish(out)?)
}

impl Json {
    fn provider(&mut self, provider: &dyn ProviderSchema) {
        let of_mode = |mode| {
            let names = provider.type_names(mode).into_iter();
            names.filter_map(move |name| provider.resource(mode, &name).map(|schema| (name, schema)))
        };
        self.key("provider").schema(&provider.provider());
        for (field, mode) in [
            ("resource_schemas", Mode::Managed),
            ("data_source_schemas", Mode::Data),
            ("ephemeral_resource_schemas", Mode::Ephemeral),
            ("list_resource_schemas", Mode::List),
        ] {
            self.map(field, of_mode(mode), |json, schema| json.schema(&schema));
        }
        let names = provider.function_names().into_iter();
        let functions = names.filter_map(|name| provider.function(&name).map(|function| (name, function)));
        self.map("functions", functions, |json, function| json.function(&function));
        let identities = of_mode(Mode::Managed).filter_map(|(name, schema)| Some((name, schema.identity.clone()?)));
        self.map("resource_identity_schemas", identities, |json, identity| json.identity_schema(&identity));
        self.map("action_schemas", of_mode(Mode::Action), |json, schema| {
            json.object(|json| json.key("block").block(&schema.block));
        });
    }

    pub(super) fn schema(&mut self, schema: &Schema) {
        self.object(|json| {
            json.key("version").number(schema.version);
            json.key("block").block(&schema.block);
        });
    }

    fn block(&mut self, block: &BlockSchema) {
        self.object(|json| {
            json.attributes(block);
            let blocks = block.members().iter().filter(|member| member.is_block);
            json.map("block_types", blocks.filter_map(|m| Some((&m.name, m.nested.as_ref()?))), |json, nested| {
                json.object(|json| {
                    json.nesting_mode(nested);
                    json.key("block").block(&nested.block);
                    for (field, limit) in [("min_items", nested.min_items), ("max_items", nested.max_items)] {
                        if limit > 0 {
                            json.key(field).number(limit);
                        }
                    }
                });
            });
            json.documentation(&block.documentation);
        });
    }

    fn attributes(&mut self, block: &BlockSchema) {
        let attributes = block.members().iter().filter(|member| !member.is_block);
        self.map("attributes", attributes.map(|member| (&member.name, member)), Self::attribute);
    }

    fn attribute(&mut self, member: &Member) {
        self.object(|json| {
            match &member.nested {
                None => json.key("type").ty(&member.ty),
                Some(nested) => json.key("nested_type").object(|json| {
                    json.attributes(&nested.block);
                    json.nesting_mode(nested);
                }),
            }
            json.documentation(&member.documentation);
            json.flag("required", member.required);
            json.flag("optional", member.optional);
            json.flag("computed", member.computed);
            json.flag("sensitive", member.sensitive);
            json.flag("write_only", member.write_only);
        });
    }

    fn nesting_mode(&mut self, nested: &Nested) {
        self.key("nesting_mode").string(match nested.nesting {
            Nesting::Single => "single",
            Nesting::Group => "group",
            Nesting::List => "list",
            Nesting::Set => "set",
            Nesting::Map => "map",
        });
    }

    fn documentation(&mut self, documentation: &Documentation) {
        self.text("description", &documentation.description);
        self.key("description_kind").string(if documentation.is_markdown { "markdown" } else { "plain" });
        self.flag("deprecated", documentation.deprecated);
        self.text("deprecation_message", &documentation.deprecation_message);
    }

    fn identity_schema(&mut self, identity: &IdentitySchema) {
        self.object(|json| {
            json.key("version").number(identity.version);
            json.map(
                "attributes",
                identity.block.members().iter().map(|member| (&member.name, member)),
                |json, member| {
                    json.object(|json| {
                        json.key("type").ty(&member.ty);
                        json.text("description", &member.documentation.description);
                        json.flag("required_for_import", member.required);
                        json.flag("optional_for_import", member.optional);
                    });
                },
            );
        });
    }

    fn function(&mut self, function: &FunctionSchema) {
        self.object(|json| {
            json.text("description", &function.documentation.description);
            json.text("summary", &function.summary);
            json.text("deprecation_message", &function.documentation.deprecation_message);
            json.key("return_type").ty(&function.returns);
            if !function.parameters.is_empty() {
                json.key("parameters").array(&function.parameters, Self::parameter);
            }
            if let Some(variadic) = &function.variadic {
                json.key("variadic_parameter").parameter(variadic);
            }
        });
    }

    fn parameter(&mut self, parameter: &ParameterSchema) {
        self.object(|json| {
            json.text("name", &parameter.name);
            json.text("description", &parameter.documentation.description);
            json.flag("is_nullable", parameter.allow_null);
            json.key("type").ty(&parameter.ty);
        });
    }
}
