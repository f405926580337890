//! The provider's types.

use bytes::Bytes;
use oxisol_context::Context;
use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_plugin::wire::{self, Protocol};
use oxisol_value::{Type, json};
use prost::Message;

const MANAGED_TYPES: [&str; 2] = ["test_object", "test_other"];
/// Of both the managed types and their identity.
pub(crate) const VERSION: i64 = 1;

pub(crate) struct Schemas {
    protocol: Protocol,
    pub provider: BlockSchema,
    pub object: BlockSchema,
    pub lookup: BlockSchema,
    pub lease: BlockSchema,
    pub notify: BlockSchema,
    pub list: BlockSchema,
}

fn string(name: &str) -> Member {
    Member::attribute(name, Type::String)
}

fn number(name: &str) -> Member {
    Member::attribute(name, Type::Number)
}

fn sensitive(name: &str) -> Member {
    Member { sensitive: true, ..string(name) }
}

fn with_faults(mut members: Vec<Member>) -> BlockSchema {
    members.push(Member::attribute("faults", Type::list(Type::String)).optional());
    BlockSchema::new(members)
}

fn nested(nesting: Nesting, mut members: Vec<Member>) -> Nested {
    members.extend([string("key").optional(), string("id").optional().computed()]);
    Nested { nesting, block: BlockSchema::new(members), min_items: 0, max_items: 0 }
}

/// As in the older SDK, whether this argument is required depends on the provider's environment.
fn value() -> Member {
    #[allow(clippy::disallowed_methods, reason = "a provider is a process of its own")]
    let is_required = std::env::var_os("TEST_PROVIDER_REQUIRES_VALUE").is_some();
    if is_required { string("value").required() } else { string("value").optional() }
}

fn object(protocol: Protocol) -> BlockSchema {
    let secret = || sensitive("secret").optional();
    let password = || Member { write_only: true, ..string("password").optional() };
    let mut deprecated = string("old_value").optional();
    deprecated.documentation.deprecated = true;
    let inner = Member::block("inner", Nested { max_items: 2, ..nested(Nesting::List, vec![]) });
    let mut members = vec![
        string("name").required(),
        string("id").computed(),
        // Counts the creates and updates, and so is unknown whenever one is planned.
        number("revision").computed(),
        value(),
        string("zone").optional().computed(),
        Member::attribute("tags", Type::map(Type::String)).optional(),
        Member::attribute("anything", Type::Dynamic).optional(),
        secret(),
        sensitive("token").computed(),
        password(),
        number("password_version").optional(),
        deprecated,
        Member::block("single_block", nested(Nesting::Single, vec![secret()])),
        Member::block("group_block", nested(Nesting::Group, vec![])),
        Member::block("list_block", nested(Nesting::List, vec![secret(), password(), inner])),
        Member::block("set_block", nested(Nesting::Set, vec![])),
        Member::block("map_block", nested(Nesting::Map, vec![])),
    ];
    if protocol == Protocol::V6 {
        members.extend([
            Member::nested_attribute("single_object", nested(Nesting::Single, vec![secret(), password()])).optional(),
            Member::nested_attribute("list_objects", nested(Nesting::List, vec![secret()])).optional(),
            Member::nested_attribute("set_objects", nested(Nesting::Set, vec![])).optional(),
            Member::nested_attribute("map_objects", nested(Nesting::Map, vec![])).optional(),
        ]);
    }
    // The schema cache keeps a separate entry for each value of a variable with such a name.
    if protocol == Protocol::V6 && has_computed_block() {
        members.push(Member::block("computed_block", nested(Nesting::List, vec![])).optional().computed());
    }
    with_faults(members)
}

fn has_computed_block() -> bool {
    Context::of_process().is_ok_and(|context| context.variable("OXISOL_TEST_BETA_BLOCK").is_some())
}

pub(crate) fn identity_type() -> Type {
    Type::object([("id", Type::String)])
}

impl Schemas {
    pub(crate) fn new(protocol: Protocol) -> Self {
        let name = || string("name").required();
        Self {
            protocol,
            provider: with_faults(vec![
                string("folder").optional(),
                string("label").optional(),
                sensitive("token").optional(),
            ]),
            object: object(protocol),
            lookup: with_faults(vec![
                name(),
                // These two are null when there is no such object.
                string("id").computed(),
                string("value").computed(),
                string("label").computed(),
                string("terraform_version").computed(),
                number("process_id").computed(),
            ]),
            lease: with_faults(vec![name(), number("renew_after_milliseconds").optional(), string("token").computed()]),
            notify: with_faults(vec![name()]),
            list: with_faults(vec![string("prefix").optional()]),
        }
    }

    pub(crate) fn response(&self) -> wire::SchemaResponse {
        let schema = |block, version| encoded(wire::Schema { version, block: Some(self.block(block)) });
        let is_recent = self.protocol == Protocol::V6;
        wire::SchemaResponse {
            provider: Some(schema(&self.provider, 0)),
            provider_meta: Some(schema(&BlockSchema::new(vec![string("note").optional()]), 0)),
            resources: MANAGED_TYPES.map(|name| (name.into(), schema(&self.object, VERSION))).into(),
            data_sources: [("test_lookup".into(), schema(&self.lookup, 0))].into(),
            ephemeral_resources: [("test_lease".into(), schema(&self.lease, 0))].into(),
            list_resources: [("test_object".into(), schema(&self.list, 0))].into(),
            actions: [("test_notify".into(), encoded(wire::ActionSchema { schema: schema(&self.notify, 0) }))].into(),
            functions: [
                ("join".into(), function(vec![parameter("separator", Type::String)], Some("parts"))),
                (
                    "repeat".into(),
                    function(vec![parameter("text", Type::String), parameter("count", Type::Number)], None),
                ),
            ]
            .into(),
            capabilities: Some(wire::ServerCapabilities {
                plan_destroy: is_recent,
                get_provider_schema_optional: is_recent,
                move_resource_state: true,
                generate_resource_config: is_recent,
            }),
            diagnostics: Vec::new(),
        }
    }

    fn block(&self, block: &BlockSchema) -> wire::Block {
        let mut result = wire::Block::default();
        for member in block.members() {
            match &member.nested {
                Some(nested) if member.is_block => result.blocks.push(wire::NestedBlock {
                    name: member.name.to_string(),
                    block: Some(wire::Block { computed: member.computed, ..self.block(&nested.block) }),
                    nesting: nesting(nested.nesting),
                    min_items: nested.min_items as i64,
                    max_items: nested.max_items as i64,
                }),
                _ => result.attributes.push(self.attribute(member)),
            }
        }
        result
    }

    fn attribute(&self, member: &Member) -> Bytes {
        let Member { required, optional, computed, sensitive, write_only, .. } = *member;
        let nested_type = member.nested.as_ref().map(|nested| wire::NestedType {
            attributes: self.block(&nested.block).attributes,
            nesting: nesting(nested.nesting),
        });
        let common = wire::Attribute {
            name: member.name.to_string(),
            ty: if nested_type.is_some() { Bytes::new() } else { json::encode_type(&member.ty).into() },
            required,
            optional,
            computed,
            sensitive,
            deprecated: member.documentation.deprecated,
            ..Default::default()
        };
        let rest = match self.protocol {
            Protocol::V5 => encoded(wire::AttributeRest5 { write_only, ..Default::default() }),
            Protocol::V6 => encoded(wire::AttributeRest6 { nested_type, write_only, ..Default::default() }),
        };
        [encoded(common), rest].concat().into()
    }
}

pub(crate) fn identities() -> wire::IdentitySchemasResponse {
    let ty = json::encode_type(&Type::String).into();
    let id = wire::IdentityAttribute { name: "id".into(), ty, required_for_import: true, ..Default::default() };
    let schema = encoded(wire::IdentitySchema { version: VERSION, attributes: vec![id] });
    let schemas = MANAGED_TYPES.map(|name| (name.into(), schema.clone())).into();
    wire::IdentitySchemasResponse { schemas, diagnostics: Vec::new() }
}

/// Returns a string, and takes any number of strings as `variadic`.
fn function(parameters: Vec<wire::Parameter>, variadic: Option<&str>) -> Bytes {
    encoded(wire::Function {
        parameters,
        variadic_parameter: variadic.map(|name| parameter(name, Type::String)),
        returns: Some(wire::Return { ty: json::encode_type(&Type::String).into() }),
        ..Default::default()
    })
}

fn parameter(name: &str, ty: Type) -> wire::Parameter {
    wire::Parameter { name: name.into(), ty: json::encode_type(&ty).into(), ..Default::default() }
}

fn nesting(nesting: Nesting) -> i32 {
    match nesting {
        Nesting::Single => 1,
        Nesting::List => 2,
        Nesting::Set => 3,
        Nesting::Map => 4,
        Nesting::Group => 5,
    }
}

fn encoded(message: impl Message) -> Bytes {
    message.encode_to_vec().into()
}
