//! What `.terraform` remembers: the initialised backend and the selected workspace, in the peers' formats.

use std::path::{Path, PathBuf};
use std::{env, fs};

use oxisol_model::{Dialect, TERRAFORM_VERSION};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Type, Value, json};
use serde::Deserialize;

use crate::files::{self, Durability, failure, optional};
use crate::{Backend, BackendSettings, DEFAULT_WORKSPACE, Result, check_workspace_name};

const RECORD_FILE: &str = "terraform.tfstate";
const WORKSPACE_FILE: &str = "environment";
const RECORD_VERSION: u64 = 3;
/// Terraform stores a `cloud` block's tags with their type, and OpenTofu without.
const TAGS: &str = "/workspaces/tags";

#[derive(Clone, Debug)]
pub struct DataFolder(PathBuf);

/// The backend that `init` set up.
#[derive(Clone)]
pub struct BackendRecord {
    /// With `-backend-config` applied.
    pub settings: BackendSettings,
    /// Of the `backend` block alone.
    hash: u64,
    /// The arguments as they were stored. A peer lists every one that its release has, and hashes those.
    shape: Value,
    /// The peer whose form a new record takes, where they differ.
    dialect: Dialect,
}

impl PartialEq for BackendRecord {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings && self.hash == other.hash
    }
}

impl BackendRecord {
    /// `block` is the `backend` block as written; `settings` is the same after `-backend-config`.
    pub fn new(block: &BackendSettings, settings: BackendSettings, dialect: Dialect) -> Self {
        let shape = block.shape(dialect);
        Self {
            settings: settings.as_read_by(dialect),
            hash: block.as_read_by(dialect).hash(&shape).into(),
            shape,
            dialect,
        }
    }

    /// Whether this record still stands for the `backend` block, so that no `init` is needed.
    pub fn matches(&self, block: &BackendSettings) -> bool {
        let shapes = [self.shape.clone(), block.shape(Dialect::Terraform), block.shape(Dialect::OpenTofu)];
        let fits = |block: &BackendSettings| {
            self.settings == *block || shapes.iter().any(|shape| self.hash == u64::from(block.hash(shape)))
        };
        // The hash leaves out the names in an object, which for tags are the user's.
        let tag_names = |it: &BackendSettings| it.tags().and_then(Value::entries).map(|tags| tags.names().to_vec());
        self.settings.kind == block.kind
            && tag_names(&self.settings) == tag_names(block)
            && (fits(block) || fits(&block.as_read_by(Dialect::OpenTofu)))
    }
}

#[derive(Deserialize)]
struct StoredRecord {
    version: u64,
    backend: Option<StoredBackend>,
}

#[derive(Deserialize)]
struct StoredBackend {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    config: serde_json::Value,
    #[serde(default)]
    hash: u64,
}

impl DataFolder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// `TF_DATA_DIR`, or `.terraform`.
    pub fn from_environment() -> Self {
        Self::new(env::var_os("TF_DATA_DIR").filter(|path| !path.is_empty()).unwrap_or_else(|| ".terraform".into()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// `TF_WORKSPACE`, where it is set. It wins over the selected workspace.
    pub fn workspace_override() -> Option<String> {
        env::var_os("TF_WORKSPACE").filter(|name| !name.is_empty()).map(|name| name.to_string_lossy().into_owned())
    }

    /// The workspace that commands use.
    pub fn workspace(&self) -> Result<String> {
        let name = match Self::workspace_override() {
            Some(name) => name,
            None => {
                let path = self.0.join(WORKSPACE_FILE);
                let text = optional(fs::read_to_string(&path));
                let text = text.map_err(failure("Cannot read the selected workspace", &path))?.unwrap_or_default();
                Some(text.trim()).filter(|name| !name.is_empty()).unwrap_or(DEFAULT_WORKSPACE).to_owned()
            }
        };
        check_workspace_name(&name).map(|()| name)
    }

    pub fn select_workspace(&self, name: &str) -> Result<()> {
        check_workspace_name(name)?;
        self.write(WORKSPACE_FILE, name.as_bytes(), "Cannot select the workspace")
    }

    /// `None` where no backend was initialised.
    pub fn backend_record(&self) -> Result<Option<BackendRecord>> {
        const SUMMARY: &str = "Cannot read the record of the initialised backend";
        let path = self.0.join(RECORD_FILE);
        let text = optional(fs::read(&path)).map_err(failure(SUMMARY, &path))?.unwrap_or_default();
        if text.is_empty() {
            return Ok(None);
        }
        let invalid = |why: &str| {
            Diagnostic::error(SUMMARY, format!("{}: {why}", path.display())).hint("run `oxisol init -reconfigure`")
        };
        let record: StoredRecord = serde_json::from_slice(&text).map_err(|_| invalid("it is damaged."))?;
        if record.version != RECORD_VERSION {
            return Err(invalid(&format!("it has version {}, not {RECORD_VERSION}.", record.version)));
        }
        let Some(StoredBackend { kind, mut config, hash }) = record.backend.filter(|backend| !backend.kind.is_empty())
        else {
            return Ok(None);
        };
        Backend::schema(&kind)?;
        if let Some(tags) = config.pointer_mut(TAGS).filter(|tags| tags["type"].is_array()) {
            *tags = tags["value"].take();
        }
        let config = json::decode_plain(config.to_string()).map_err(|_| invalid("it is damaged."))?;
        let settings = BackendSettings::new(&kind, &config).map_err(|error| invalid(&error.detail))?;
        Ok(Some(BackendRecord { settings, hash, shape: config, dialect: Dialect::Terraform }))
    }

    /// `None` records that the `backend` block is gone.
    pub fn set_backend_record(&self, record: Option<&BackendRecord>) -> Result<()> {
        const SUMMARY: &str = "Cannot record the initialised backend";
        let mut stored = serde_json::json!({ "version": RECORD_VERSION, "terraform_version": TERRAFORM_VERSION });
        if let Some(BackendRecord { settings, hash, dialect, .. }) = record {
            let invalid = |_| Diagnostic::error(SUMMARY, "Its arguments must all be known.");
            let text = json::encode(&settings.config, settings.config.ty()).map_err(invalid)?;
            let mut config = serde_json::from_str(&text).unwrap_or_default();
            drop_nulls(&mut config);
            let tags = settings.tags().filter(|_| *dialect == Dialect::Terraform);
            if let Some((tags, stored)) = tags.zip(config.pointer_mut(TAGS)) {
                *stored =
                    serde_json::from_str(&json::encode(tags, &Type::Dynamic).map_err(invalid)?).unwrap_or_default();
            }
            stored["backend"] = serde_json::json!({ "type": settings.kind, "config": config, "hash": hash });
        }
        self.write(RECORD_FILE, format!("{stored:#}\n").as_bytes(), SUMMARY)
    }

    fn write(&self, name: &str, bytes: &[u8], summary: &str) -> Result<()> {
        let path = self.0.join(name);
        let written = fs::create_dir_all(&self.0).and_then(|()| files::replace(&path, bytes, Durability::Synced));
        written.map_err(failure(summary, &path))
    }
}

/// Each peer refuses an argument that only the other has, even a null one, and takes a missing one for null.
fn drop_nulls(json: &mut serde_json::Value) {
    if let Some(object) = json.as_object_mut() {
        object.retain(|_, value| !value.is_null());
        object.values_mut().for_each(drop_nulls);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(path: &str) -> BackendSettings {
        BackendSettings::new("local", &Value::object([("path", path.into())])).unwrap()
    }

    #[test]
    fn a_record_remembers_overrides_and_notices_a_changed_block() {
        let folder = tempfile::tempdir().unwrap();
        let data = DataFolder::new(folder.path().join("data"));
        assert!(data.backend_record().unwrap().is_none());
        let block = BackendSettings::default();
        data.set_backend_record(Some(&BackendRecord::new(&block, at("one"), Dialect::Terraform))).unwrap();
        let record = data.backend_record().unwrap().unwrap();
        assert_eq!(record.settings, at("one"));
        assert!(record.matches(&block) && record.matches(&at("one")) && !record.matches(&at("two")));
        data.set_backend_record(None).unwrap();
        assert!(data.backend_record().unwrap().is_none());
    }

    #[test]
    fn a_damaged_record_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(RECORD_FILE), "{\"version\": 3, \"back").unwrap();
        assert!(DataFolder::new(folder.path()).backend_record().err().unwrap().detail.contains("damaged"));
    }
}
