use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use oxisol_value::{Marks, Path, Type};

use crate::{Dependencies, InstanceAddress, Storable, UnknownFields};

/// One remote object, or one result of a data source.
#[derive(Clone, Debug)]
pub struct StoredObject {
    pub schema_version: u64,
    pub attributes: Attributes,
    pub identity_schema_version: u64,
    pub identity: Option<Attributes>,
    pub private: Bytes,
    pub is_tainted: bool,
    /// Direct and indirect ones.
    pub dependencies: Dependencies,
    /// The nearest instances that it needs, sorted, where its block is among some that refer to each other. As
    /// `dependencies` these would form a cycle, and so they are left out of those.
    pub instance_dependencies: Arc<[InstanceAddress]>,
    pub create_before_destroy: bool,
    /// The object was last applied with `lifecycle { destroy = false }`, so it is forgotten and not destroyed.
    pub skip_destroy: bool,
    pub unknown_fields: UnknownFields,
}

/// An object's attributes, left in the form that they came in: decoding needs a schema, and encoding takes time.
#[derive(Clone)]
pub enum Attributes {
    /// As a file holds them.
    Json { text: Bytes, sensitive_paths: Vec<Path> },
    /// As Terraform 0.11 stored them. Only the provider can read these.
    Flat(Arc<BTreeMap<String, String>>),
    /// Wholly known, and to be encoded as a value of the schema's type `ty`.
    Decoded { value: Storable, ty: Type },
}

impl Attributes {
    /// The value, with its sensitive marks, for the type of the schema version that stored it.
    ///
    /// A newer provider may have added attributes without a new schema version. Those are left out.
    pub fn decode(&self, ty: &Type) -> Result<Storable, String> {
        match self {
            Self::Decoded { value, .. } => Ok(value.clone()),
            Self::Json { text, sensitive_paths } => {
                let value = oxisol_value::json::decode_ignoring_extra(text, ty).map_err(|error| error.to_string())?;
                Ok(Storable::sensitive_at(&value, sensitive_paths))
            }
            Self::Flat(_) => Err("its attributes are in the format of Terraform 0.11; a refresh upgrades them".into()),
        }
    }

    /// The JSON that the state file and a provider's upgrade take. Empty for flat attributes.
    pub fn to_json(&self) -> Result<Bytes, String> {
        match self {
            Self::Json { text, .. } => Ok(text.clone()),
            Self::Decoded { value, ty } => {
                oxisol_value::json::encode(value, ty).map(Bytes::from).map_err(|error| error.to_string())
            }
            Self::Flat(_) => Ok(Bytes::new()),
        }
    }

    /// The size of the attributes in the state file. Zero if they were not read from one as JSON.
    pub fn stored_size(&self) -> usize {
        match self {
            Self::Json { text, .. } => text.len(),
            Self::Flat(_) | Self::Decoded { .. } => 0,
        }
    }

    pub fn sensitive_paths(&self) -> Vec<Path> {
        match self {
            Self::Json { sensitive_paths, .. } => sensitive_paths.clone(),
            Self::Decoded { value, .. } => value.marked_paths(Marks::SENSITIVE),
            Self::Flat(_) => Vec::new(),
        }
    }
}

/// Encoded attributes hold secrets in the clear.
impl fmt::Debug for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decoded { value, .. } => value.fmt(f),
            Self::Json { .. } | Self::Flat(_) => f.write_str("(encoded)"),
        }
    }
}
