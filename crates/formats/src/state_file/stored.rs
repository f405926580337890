//! The objects of a state file, borrowed from its text.
//!
//! Nearly all of that text is attributes, which are only checked here. `serde_json` would scan each of them twice, so
//! it reads only the small and rare parts.

use std::borrow::Cow;
use std::collections::BTreeMap;

use oxisol_model::InstanceKey;
use oxisol_value::ConvertError;
use oxisol_value::json::{Reader, Token};
use serde::Deserialize;
use serde_json::value::RawValue;

type Result<T> = std::result::Result<T, ConvertError>;

pub(super) trait Read<'a>: Sized {
    fn read(reader: &mut Reader<'a>) -> Result<Self>;
}

/// A string that is borrowed unless it has escapes.
pub(super) struct Text<'a>(pub(super) Cow<'a, str>);

/// Any value, as it is written.
pub(super) struct Raw<'a>(pub(super) &'a str);

/// A value that `serde_json` reads.
pub(super) struct Serde<T>(pub(super) T);

/// The fields that this release does not know.
pub(super) type Unknown = serde_json::Map<String, serde_json::Value>;

impl<'a> Read<'a> for Text<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        reader.string().map(Self)
    }
}

impl<'a> Read<'a> for Raw<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        reader.skip_value().map(Self)
    }
}

impl<'a, T: Deserialize<'a>> Read<'a> for Serde<T> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        serde_json::from_str(reader.skip_value()?).map(Self).map_err(|_| reader.expected("another type"))
    }
}

impl Read<'_> for u64 {
    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        reader.skip_value()?.parse().map_err(|_| reader.expected("a count"))
    }
}

impl Read<'_> for bool {
    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        reader.skip_value()?.parse().map_err(|_| reader.expected("true or false"))
    }
}

impl Read<'_> for InstanceKey {
    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        match reader.token()? {
            Token::Null => Ok(Self::None),
            Token::String(name) => Ok(Self::Name((*name).into())),
            Token::Number(index) if let Ok(index) = index.parse() => Ok(Self::Index(index)),
            _ => Err(reader.expected("a string or a whole number")),
        }
    }
}

impl<'a, T: Read<'a>> Read<'a> for Box<T> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        T::read(reader).map(Box::new)
    }
}

impl<'a, T: Read<'a>> Read<'a> for Vec<T> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        reader.require(b'[')?;
        reader.elements(|reader, _| T::read(reader))
    }
}

/// What `write_update` writes.
impl<'a> Read<'a> for (InstanceKey, Resource<'a>) {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        reader.require(b'[')?;
        let key = InstanceKey::read(reader)?;
        reader.require(b',')?;
        let resource = Resource::read(reader)?;
        reader.require(b']').map(|()| (key, resource))
    }
}

/// Declares an object whose fields may all be absent or null, and which keeps the others in `unknown`.
macro_rules! open_object {
    ($name:ident { $($field:ident: $ty:ty,)* }) => {
        #[derive(Default)]
        pub(super) struct $name<'a> {
            $(pub(super) $field: Option<$ty>,)*
            pub(super) unknown: Unknown,
        }

        impl<'a> Read<'a> for $name<'a> {
            fn read(reader: &mut Reader<'a>) -> Result<Self> {
                let mut object = Self::default();
                reader.require(b'{')?;
                reader.members(|reader, key| {
                    match key {
                        $(key if key == stringify!($field).strip_prefix("r#").unwrap_or(stringify!($field)) => {
                            object.$field = if reader.accept_null() { None } else { Some(Read::read(reader)?) };
                        })*
                        _ => {
                            object.unknown.insert(key.to_owned(), Serde::read(reader)?.0);
                        }
                    }
                    Ok(())
                })?;
                Ok(object)
            }
        }
    };
}

open_object!(File {
    version: u64,
    terraform_version: Text<'a>,
    serial: u64,
    lineage: Text<'a>,
    outputs: Serde<BTreeMap<String, Output<'a>>>,
    resources: Vec<Resource<'a>>,
    check_results: Serde<Vec<Check>>,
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
    index_key: InstanceKey,
    status: Text<'a>,
    deposed: Text<'a>,
    provider: Text<'a>,
    schema_version: u64,
    attributes: Raw<'a>,
    attributes_flat: Serde<BTreeMap<String, String>>,
    sensitive_attributes: Raw<'a>,
    identity_schema_version: u64,
    identity: Raw<'a>,
    private: Text<'a>,
    dependencies: Raw<'a>,
    instance_dependencies: Vec<Text<'a>>,
    create_before_destroy: bool,
    skip_destroy: bool,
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
