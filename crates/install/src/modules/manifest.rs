//! `.terraform/modules/modules.json`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use oxisol_config::{FoundModule, ModuleFinder, ModuleRequest};
use oxisol_context::{Context, UserPath};
use oxisol_model::Version;
use oxisol_syntax::{Code, Diagnostic};
use oxisol_value::Str;
use serde::{Deserialize, Serialize};

use super::source::ModuleSource;
use crate::Result;
use crate::files::{self, failure, optional};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Record {
    pub(super) key: Str,
    pub(super) source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) version: Option<Str>,
    #[serde(rename = "Dir")]
    pub(super) directory: Str,
}

impl Record {
    pub(super) fn found(&self) -> FoundModule {
        FoundModule { directory: self.directory.clone(), version: self.version.clone() }
    }
}

#[derive(Deserialize, Serialize)]
struct Manifest {
    #[serde(rename = "Modules")]
    modules: Option<Vec<Record>>,
}

/// Finds what `init` installed. The manifest is read only if a module is asked for.
pub struct InstalledModules {
    pub(super) folder: UserPath,
    records: Option<BTreeMap<Str, Record>>,
}

impl InstalledModules {
    /// `data_folder` is `.terraform`.
    pub fn of(context: &Context, data_folder: &Path) -> Self {
        Self { folder: context.path(data_folder).join("modules"), records: None }
    }

    pub(super) fn records(&mut self) -> Result<&mut BTreeMap<Str, Record>> {
        const SUMMARY: &str = "failed to read module manifest";
        if self.records.is_none() {
            let path = self.folder.join("modules.json");
            let bytes = optional(fs::read(&path)).map_err(failure(SUMMARY, &path))?.filter(|it| !it.is_empty());
            let manifest = bytes.map(|bytes| serde_json::from_slice::<Manifest>(&bytes)).transpose();
            let manifest = manifest.map_err(|error| failure(SUMMARY, &path)(error.into()).hint("run `oxisol init`"))?;
            let records = manifest.and_then(|manifest| manifest.modules).unwrap_or_default();
            self.records = Some(records.into_iter().map(|record| (record.key.clone(), record)).collect());
        }
        Ok(self.records.get_or_insert_default())
    }

    /// As [`Self::of`], but a damaged manifest counts as none.
    pub(super) fn for_repair(context: &Context, data_folder: &Path) -> Self {
        let mut installed = Self::of(context, data_folder);
        if installed.records().is_err() {
            installed.records = Some(BTreeMap::new());
        }
        installed
    }

    pub(super) fn write(&mut self) -> Result<()> {
        let path = self.folder.join("modules.json");
        let bytes = serde_json::to_vec(&Manifest { modules: Some(self.records()?.values().cloned().collect()) });
        let written = bytes.map_err(Into::into).and_then(|bytes| files::write(&path, &bytes));
        written.map_err(failure("Cannot write the list of installed modules", &path))
    }

    /// The record of the module, if it still fits the call.
    pub(super) fn record(&mut self, source: &ModuleSource, request: &ModuleRequest<'_>) -> Result<&Record> {
        let needs_init = |summary: &str, why: &str| {
            Err(Diagnostic::error(summary, format!("{} {why}.", request.path))
                .code(Code::ModuleNotInstalled)
                .hint("run `oxisol init`"))
        };
        const OTHER_VERSION: &str = "Module version requirements have changed";
        let folder = self.folder.clone();
        let is_present = |record: &&Record| folder.with_written(&*record.directory).is_dir();
        let record = self.records()?.get(&request.key()).filter(is_present);
        let Some(record) = record else { return needs_init("Module not installed", "has not been downloaded") };
        if !source.is_recorded_as(&record.source) {
            return needs_init("Module source has changed", "was installed from another source");
        }
        let version = record.version.as_ref().and_then(|version| Version::parse(version).ok());
        match (&request.version, version) {
            (Some(wanted), Some(version)) if !wanted.allows(&version) => {
                needs_init(OTHER_VERSION, &format!("is installed at {version}, but the call needs {wanted}"))
            }
            (Some(wanted), None) if !wanted.is_empty() => needs_init(OTHER_VERSION, "was installed with no version"),
            _ => Ok(record),
        }
    }
}

impl ModuleFinder for InstalledModules {
    fn find(&mut self, request: &ModuleRequest<'_>) -> Result<FoundModule> {
        self.record(&ModuleSource::parse(request.source)?, request).map(Record::found)
    }
}
