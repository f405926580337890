//! Schemas from their protocol messages.

use bytes::Bytes;
use oxisol_model::{
    BlockSchema, Documentation, FunctionSchema, IdentitySchema, Member, Nested, Nesting, ParameterSchema, Schema,
};
use oxisol_value::Type;
use prost::Message;

use crate::wire::{self, Protocol};

/// Of nested attributes. The protobuf decoder limits that of blocks.
const MAX_DEPTH: usize = 100;

pub(super) fn message<M: Message + Default>(bytes: Bytes) -> Result<M, String> {
    M::decode(bytes).map_err(|error| error.to_string())
}

pub(super) fn schema(bytes: Bytes, protocol: Protocol) -> Result<Schema, String> {
    let schema: wire::Schema = message(bytes)?;
    Ok(Schema { version: version(schema.version)?, block: block(schema.block, protocol)?, identity: None })
}

pub(super) fn identity(bytes: Bytes) -> Result<IdentitySchema, String> {
    let schema: wire::IdentitySchema = message(bytes)?;
    let members = schema.attributes.into_iter().map(|attribute| {
        Ok(Member {
            required: attribute.required_for_import,
            optional: attribute.optional_for_import,
            documentation: documentation(attribute.description, 0, false, String::new()),
            ..Member::attribute(attribute.name, ty(&attribute.ty)?)
        })
    });
    let block = BlockSchema::new(members.collect::<Result<_, String>>()?);
    Ok(IdentitySchema { version: version(schema.version)?, block })
}

pub(super) fn function(bytes: Bytes) -> Result<FunctionSchema, String> {
    let function: wire::Function = message(bytes)?;
    let deprecation = function.deprecation_message;
    let deprecated = !deprecation.is_empty();
    Ok(FunctionSchema {
        parameters: function.parameters.into_iter().map(parameter).collect::<Result<_, _>>()?,
        variadic: function.variadic_parameter.map(parameter).transpose()?,
        returns: ty(&function.returns.unwrap_or_default().ty)?,
        summary: function.summary.into(),
        documentation: documentation(function.description, function.description_kind, deprecated, deprecation),
    })
}

fn parameter(parameter: wire::Parameter) -> Result<ParameterSchema, String> {
    Ok(ParameterSchema {
        name: parameter.name.into(),
        ty: ty(&parameter.ty)?,
        allow_null: parameter.allow_null,
        allow_unknown: parameter.allow_unknown,
        documentation: documentation(parameter.description, parameter.description_kind, false, String::new()),
    })
}

fn block(source: Option<wire::Block>, protocol: Protocol) -> Result<BlockSchema, String> {
    let source = source.unwrap_or_default();
    let mut members = attributes(source.attributes, protocol, 0)?;
    for inner in source.blocks {
        let computed = protocol == Protocol::V6 && inner.block.as_ref().is_some_and(|block| block.computed);
        let nested = Nested {
            nesting: nesting(inner.nesting)?,
            block: block(inner.block, protocol)?,
            min_items: usize::try_from(inner.min_items).unwrap_or(0),
            max_items: usize::try_from(inner.max_items).unwrap_or(0),
        };
        let documentation = nested.block.documentation.clone();
        members.push(Member { computed, optional: computed, documentation, ..Member::block(inner.name, nested) });
    }
    let mut block = BlockSchema::new(members);
    block.documentation =
        documentation(source.description, source.description_kind, source.deprecated, source.deprecation_message);
    Ok(block)
}

fn attributes(encoded: Vec<Bytes>, protocol: Protocol, depth: usize) -> Result<Vec<Member>, String> {
    if depth > MAX_DEPTH {
        return Err(format!("attributes are nested more than {MAX_DEPTH} deep"));
    }
    encoded.into_iter().map(|bytes| attribute(bytes, protocol, depth)).collect()
}

fn attribute(bytes: Bytes, protocol: Protocol, depth: usize) -> Result<Member, String> {
    let common: wire::Attribute = message(bytes.clone())?;
    let rest = match protocol {
        Protocol::V6 => message(bytes)?,
        Protocol::V5 => {
            let wire::AttributeRest5 { write_only, deprecation_message } = message(bytes)?;
            wire::AttributeRest6 { nested_type: None, write_only, deprecation_message }
        }
    };
    let member = match rest.nested_type {
        None => Member::attribute(common.name, ty(&common.ty)?.without_optional()),
        Some(object) => {
            let block = BlockSchema::new(attributes(object.attributes, protocol, depth + 1)?);
            let nested = Nested { nesting: nesting(object.nesting)?, block, min_items: 0, max_items: 0 };
            Member::nested_attribute(common.name, nested)
        }
    };
    let wire::Attribute { required, optional, computed, sensitive, description, description_kind, deprecated, .. } =
        common;
    let documentation = documentation(description, description_kind, deprecated, rest.deprecation_message);
    Ok(Member { required, optional, computed, sensitive, write_only: rest.write_only, documentation, ..member })
}

fn nesting(number: i32) -> Result<Nesting, String> {
    match number {
        1 => Ok(Nesting::Single),
        2 => Ok(Nesting::List),
        3 => Ok(Nesting::Set),
        4 => Ok(Nesting::Map),
        5 => Ok(Nesting::Group),
        _ => Err(format!("{number} is not a nesting mode")),
    }
}

fn documentation(description: String, kind: i32, deprecated: bool, deprecation_message: String) -> Documentation {
    Documentation {
        description: description.into(),
        is_markdown: kind == 1,
        deprecated,
        deprecation_message: deprecation_message.into(),
    }
}

fn version(number: i64) -> Result<u64, String> {
    u64::try_from(number).map_err(|_| format!("the version {number} is negative"))
}

fn ty(json: &[u8]) -> Result<Type, String> {
    oxisol_value::json::decode_type(json).map_err(|error| error.to_string())
}
