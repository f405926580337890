//! The tables of the module registry.

use jiff::Timestamp;

use super::sql::record;
use super::{Json, TagSource};

record!(
    /// Its name and its provider are in lower case.
    Module in modules {
        id: String,
        organization_id: String,
        name: String,
        provider: String,
        created_at: Timestamp,
        /// These two are set for one whose versions are tags.
        repository_id: Option<String>,
        tag_source: Option<Json<TagSource>>,
    }
);

record!(ModuleVersion in module_versions {
    id: String,
    module_id: String,
    version: String,
    is_uploaded: bool,
    created_by: String,
    created_at: Timestamp,
});

record!(
    /// It has the id of its version.
    ModuleArchive in module_archives { id: String, sealed: Vec<u8> }
);
