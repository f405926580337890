//! The little that the server reads in a state. It stores the bytes as they came.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{Error, Result, ensure};

#[derive(Deserialize)]
pub(crate) struct Contents<'a> {
    #[serde(borrow)]
    serial: &'a RawValue,
    pub(crate) lineage: String,
    #[serde(default)]
    pub(crate) terraform_version: String,
    pub(crate) outputs: Option<BTreeMap<String, Output>>,
    resources: Option<Vec<Resource>>,
    /// OpenTofu's encryption leaves only the serial and the lineage readable.
    encrypted_data: Option<IgnoredAny>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Output {
    /// As text, so that no number is rounded.
    pub(crate) value: Box<RawValue>,
    #[serde(rename = "type", default)]
    pub(crate) detailed_type: Value,
    #[serde(default)]
    pub(crate) sensitive: bool,
}

#[derive(Deserialize)]
pub(crate) struct Resource {
    pub(crate) module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    pub(crate) type_name: String,
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) provider: String,
    instances: Option<Vec<Instance>>,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Value>,
}

impl Resource {
    fn address_of(&self, instance: &Instance) -> String {
        let module = self.module.as_ref().map(|module| format!("{module}.")).unwrap_or_default();
        let key = instance.index_key.as_ref().map(|key| format!("[{key}]")).unwrap_or_default();
        format!("{module}{}.{}{key}", self.type_name, self.name)
    }
}

impl<'a> Contents<'a> {
    pub(crate) fn read(state: &'a [u8]) -> Result<Self> {
        // The parser's own message could quote a secret.
        let refusal =
            |error: serde_json::Error| Error::invalid(format!("That is no state: see its line {}.", error.line()));
        serde_json::from_slice(state.strip_prefix("\u{feff}".as_bytes()).unwrap_or(state)).map_err(refusal)
    }

    pub(crate) fn serial(&self) -> Result<i64> {
        self.serial.get().parse().map_err(|_| Error::invalid("The state's serial is not a whole number."))
    }

    /// Where in `state`, from which this was read, the serial stands.
    pub(super) fn place_of_serial(&self, state: &[u8]) -> Result<Range<usize>> {
        ensure(
            self.encrypted_data.is_none(),
            "Its client encrypted that state, so only `state push` can bring it back.",
        )?;
        // The serial borrows its text from `state`, so the two addresses give its place.
        let start = self.serial.get().as_ptr().addr() - state.as_ptr().addr();
        Ok(start..start + self.serial.get().len())
    }

    /// Each managed instance's resource and address.
    pub(crate) fn instances(&self) -> impl Iterator<Item = (&Resource, String)> {
        let resources = self.resources.as_deref().unwrap_or_default();
        let managed = resources.iter().filter(|resource| resource.mode == "managed");
        managed.flat_map(|resource| {
            let instances = resource.instances.as_deref().unwrap_or_default();
            instances.iter().map(move |instance| (resource, resource.address_of(instance)))
        })
    }

    /// An encrypted state counts as one, so that its workspace is never taken for empty.
    pub(super) fn resource_count(&self) -> i64 {
        self.instances().count() as i64 + i64::from(self.encrypted_data.is_some())
    }
}
