//! The outputs that a plan gives a root module, for the plans that read them. They pass from one run to another.

use std::collections::BTreeMap;

use bytes::Bytes;
use oxisol_model::OutputState;
use oxisol_value::Str;

use super::wire::{Reader, Wire, Writer, wire_struct};
use super::{checked_body, with_checksum};

const HEADER: &str = "oxisol planned outputs 1\n";

#[derive(Clone)]
pub struct PlannedOutputs {
    /// What the state will hold once the plan is applied.
    pub values: BTreeMap<Str, OutputState>,
    /// Whether the state has these very outputs already.
    pub is_stored: bool,
}

wire_struct!(OutputState { value, sensitive });
wire_struct!(PlannedOutputs { values, is_stored });

impl PlannedOutputs {
    pub fn has_unknowns(&self) -> bool {
        self.values.values().any(|output| !output.value.is_wholly_known())
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::new(HEADER.into());
        self.write(&mut writer);
        with_checksum(writer.bytes)
    }

    /// None if the bytes are damaged, or of another version.
    pub fn decode(bytes: &Bytes) -> Option<Self> {
        if !bytes.starts_with(HEADER.as_bytes()) {
            return None;
        }
        Self::read(&mut Reader::new(checked_body(bytes, HEADER)?))
    }
}
