//! The objects of a state file, borrowed from its text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

pub(super) type Unknown = serde_json::Map<String, serde_json::Value>;

/// Declares an object whose fields may all be absent or null, and which keeps the others in `unknown`. Serde's
/// `flatten` would first copy the whole object.
macro_rules! open_object {
    ($name:ident { $($field:ident: $ty:ty,)* }) => {
        #[derive(Default)]
        pub(super) struct $name<'a> {
            $(pub(super) $field: Option<$ty>,)*
            pub(super) unknown: Unknown,
        }

        impl<'a> Deserialize<'a> for $name<'a> {
            fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
                struct Fields;
                impl<'a> Visitor<'a> for Fields {
                    type Value = $name<'a>;

                    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                        f.write_str("an object")
                    }

                    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                        let mut object = $name::default();
                        while let Some(Text(key)) = map.next_key()? {
                            match &*key {
                                $(key if key == stringify!($field).strip_prefix("r#").unwrap_or(stringify!($field)) => {
                                    object.$field = map.next_value()?;
                                })*
                                _ => drop(object.unknown.insert(key.into_owned(), map.next_value()?)),
                            }
                        }
                        Ok(object)
                    }
                }
                deserializer.deserialize_map(Fields)
            }
        }
    };
}

open_object!(File {
    version: u64,
    terraform_version: Text<'a>,
    serial: u64,
    lineage: Text<'a>,
    outputs: BTreeMap<String, Output<'a>>,
    resources: Vec<Resource<'a>>,
    check_results: Vec<Check>,
});

// An object is large, and a growing list of them would be copied again and again.
open_object!(Resource {
    module: Text<'a>,
    mode: Text<'a>,
    r#type: Text<'a>,
    name: Text<'a>,
    provider: Text<'a>,
    instances: Vec<Box<Object<'a>>>,
});

open_object!(Object {
    index_key: serde_json::Value,
    status: Text<'a>,
    deposed: Text<'a>,
    provider: Text<'a>,
    schema_version: u64,
    attributes: &'a RawValue,
    attributes_flat: BTreeMap<String, String>,
    sensitive_attributes: &'a RawValue,
    identity_schema_version: u64,
    identity: &'a RawValue,
    private: Text<'a>,
    dependencies: &'a RawValue,
    instance_dependencies: Vec<Text<'a>>,
    create_before_destroy: bool,
});

#[derive(Deserialize)]
pub(super) struct Output<'a> {
    #[serde(borrow)]
    pub(super) value: &'a RawValue,
    #[serde(borrow)]
    pub(super) r#type: &'a RawValue,
    #[serde(default)]
    pub(super) sensitive: bool,
}

#[derive(Deserialize)]
pub(super) struct PathStep<'a> {
    pub(super) r#type: &'a str,
    #[serde(borrow)]
    pub(super) value: &'a RawValue,
}

#[derive(Deserialize)]
pub(super) struct Check {
    pub(super) object_kind: String,
    pub(super) config_addr: String,
    pub(super) status: String,
    pub(super) objects: Option<Vec<CheckedObject>>,
}

#[derive(Deserialize)]
pub(super) struct CheckedObject {
    pub(super) object_addr: String,
    pub(super) status: String,
    pub(super) failure_messages: Option<Vec<String>>,
}
