//! What a query finds.

use oxisol_value::Value;

use crate::{InstanceAddress, ListedObject};

/// The results of one instance of a `list` block.
#[derive(Debug)]
pub struct Listing {
    pub address: InstanceAddress,
    /// With its marks. Null where the block has no `config`.
    pub config: Value,
    pub identity_version: u64,
    pub results: Vec<(ListedObject, Option<GeneratedBlocks>)>,
}

/// The configuration that brings a listed object under management.
#[derive(Debug)]
pub struct GeneratedBlocks {
    pub resource: String,
    pub import: String,
}
