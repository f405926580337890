//! Messages that describe a provider.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use super::Diagnostic;

/// Each [`Schema`], [`Function`] and [`ActionSchema`] is left encoded, since a run needs few of them.
#[derive(Clone, Message)]
pub struct SchemaResponse {
    #[prost(bytes = "bytes", optional, tag = "1")]
    pub provider: Option<Bytes>,
    #[prost(btree_map = "string, bytes", tag = "2")]
    pub resources: BTreeMap<String, Bytes>,
    #[prost(btree_map = "string, bytes", tag = "3")]
    pub data_sources: BTreeMap<String, Bytes>,
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub provider_meta: Option<Bytes>,
    #[prost(message, optional, tag = "6")]
    pub capabilities: Option<ServerCapabilities>,
    #[prost(btree_map = "string, bytes", tag = "7")]
    pub functions: BTreeMap<String, Bytes>,
    #[prost(btree_map = "string, bytes", tag = "8")]
    pub ephemeral_resources: BTreeMap<String, Bytes>,
    #[prost(btree_map = "string, bytes", tag = "9")]
    pub list_resources: BTreeMap<String, Bytes>,
    #[prost(btree_map = "string, bytes", tag = "11")]
    pub actions: BTreeMap<String, Bytes>,
}

#[derive(Clone, Copy, Message)]
pub struct ServerCapabilities {
    #[prost(bool, tag = "1")]
    pub plan_destroy: bool,
    #[prost(bool, tag = "2")]
    pub get_provider_schema_optional: bool,
    #[prost(bool, tag = "3")]
    pub move_resource_state: bool,
    #[prost(bool, tag = "4")]
    pub generate_resource_config: bool,
}

/// Each [`IdentitySchema`] is left encoded.
#[derive(Clone, Message)]
pub struct IdentitySchemasResponse {
    #[prost(btree_map = "string, bytes", tag = "1")]
    pub schemas: BTreeMap<String, Bytes>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Message)]
pub struct IdentitySchema {
    #[prost(int64, tag = "1")]
    pub version: i64,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<IdentityAttribute>,
}

#[derive(Clone, Message)]
pub struct IdentityAttribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub ty: Bytes,
    #[prost(bool, tag = "3")]
    pub required_for_import: bool,
    #[prost(bool, tag = "4")]
    pub optional_for_import: bool,
    #[prost(string, tag = "5")]
    pub description: String,
}

#[derive(Clone, Message)]
pub struct ActionSchema {
    #[prost(bytes = "bytes", tag = "1")]
    pub schema: Bytes,
}

#[derive(Clone, Message)]
pub struct Schema {
    #[prost(int64, tag = "1")]
    pub version: i64,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
}

/// Each attribute's bytes are both an [`Attribute`] and its protocol's [`AttributeRest5`] or [`AttributeRest6`].
#[derive(Clone, Message)]
pub struct Block {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub attributes: Vec<Bytes>,
    #[prost(message, repeated, tag = "3")]
    pub blocks: Vec<NestedBlock>,
    #[prost(string, tag = "4")]
    pub description: String,
    #[prost(int32, tag = "5")]
    pub description_kind: i32,
    #[prost(bool, tag = "6")]
    pub deprecated: bool,
    #[prost(string, tag = "7")]
    pub deprecation_message: String,
    /// Only in protocol 6: the provider may supply blocks of this type where the configuration has none.
    #[prost(bool, tag = "8")]
    pub computed: bool,
}

#[derive(Clone, Message)]
pub struct NestedBlock {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
    #[prost(int64, tag = "4")]
    pub min_items: i64,
    #[prost(int64, tag = "5")]
    pub max_items: i64,
}

/// The fields on which the protocols agree.
#[derive(Clone, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub ty: Bytes,
    #[prost(string, tag = "3")]
    pub description: String,
    #[prost(bool, tag = "4")]
    pub required: bool,
    #[prost(bool, tag = "5")]
    pub optional: bool,
    #[prost(bool, tag = "6")]
    pub computed: bool,
    #[prost(bool, tag = "7")]
    pub sensitive: bool,
    #[prost(int32, tag = "8")]
    pub description_kind: i32,
    #[prost(bool, tag = "9")]
    pub deprecated: bool,
}

#[derive(Clone, Message)]
pub struct AttributeRest5 {
    #[prost(bool, tag = "10")]
    pub write_only: bool,
    #[prost(string, tag = "11")]
    pub deprecation_message: String,
}

#[derive(Clone, Message)]
pub struct AttributeRest6 {
    #[prost(message, optional, tag = "10")]
    pub nested_type: Option<NestedType>,
    #[prost(bool, tag = "11")]
    pub write_only: bool,
    #[prost(string, tag = "12")]
    pub deprecation_message: String,
}

#[derive(Clone, Message)]
pub struct NestedType {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub attributes: Vec<Bytes>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
}

#[derive(Clone, Message)]
pub struct Function {
    #[prost(message, repeated, tag = "1")]
    pub parameters: Vec<Parameter>,
    #[prost(message, optional, tag = "2")]
    pub variadic_parameter: Option<Parameter>,
    #[prost(message, optional, tag = "3")]
    pub returns: Option<Return>,
    #[prost(string, tag = "4")]
    pub summary: String,
    #[prost(string, tag = "5")]
    pub description: String,
    #[prost(int32, tag = "6")]
    pub description_kind: i32,
    #[prost(string, tag = "7")]
    pub deprecation_message: String,
}

#[derive(Clone, Message)]
pub struct Parameter {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub ty: Bytes,
    #[prost(bool, tag = "3")]
    pub allow_null: bool,
    #[prost(bool, tag = "4")]
    pub allow_unknown: bool,
    #[prost(string, tag = "5")]
    pub description: String,
    #[prost(int32, tag = "6")]
    pub description_kind: i32,
}

#[derive(Clone, Message)]
pub struct Return {
    #[prost(bytes = "bytes", tag = "1")]
    pub ty: Bytes,
}
