//! What `.terraform` remembers: the initialised backend and the selected workspace, in the peers' formats.

use std::fs;
use std::path::{Path, PathBuf};

use oxisol_context::{Context, UserPath};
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

/// A root module's `.terraform`. It also carries the context to the backends that are opened for that root module.
#[derive(Clone)]
pub struct DataFolder {
    context: Context,
    path: UserPath,
}

/// `TF_WORKSPACE`, where it is set. It wins over the selected workspace.
pub fn workspace_override(context: &Context) -> Option<String> {
    let name = context.variable_os("TF_WORKSPACE").filter(|name| !name.is_empty())?;
    Some(name.to_string_lossy().into_owned())
}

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
    /// `TF_DATA_DIR`, or `.terraform`.
    pub fn of(context: &Context) -> Self {
        match context.variable_os("TF_DATA_DIR") {
            Some(path) if !path.is_empty() => Self::at(context, path),
            _ => Self::at(context, ".terraform"),
        }
    }

    pub fn at(context: &Context, path: impl Into<PathBuf>) -> Self {
        Self { context: context.clone(), path: context.path(path) }
    }

    /// As it was written, so it may be relative to the context's folder.
    pub fn path(&self) -> &Path {
        self.path.written()
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn join(&self, name: &str) -> UserPath {
        self.path.join(name)
    }

    /// The workspace that commands use.
    pub fn workspace(&self) -> Result<String> {
        let name = match workspace_override(&self.context) {
            Some(name) => name,
            None => self.selected_workspace()?,
        };
        check_workspace_name(&name)?;
        Ok(name)
    }

    fn selected_workspace(&self) -> Result<String> {
        let path = self.join(WORKSPACE_FILE);
        let text = optional(fs::read_to_string(&path)).map_err(failure("Cannot read the selected workspace", &path))?;
        match text.as_deref().map(str::trim) {
            None | Some("") => Ok(DEFAULT_WORKSPACE.into()),
            Some(name) => Ok(name.into()),
        }
    }

    pub fn select_workspace(&self, name: &str) -> Result<()> {
        check_workspace_name(name)?;
        self.write(WORKSPACE_FILE, name.as_bytes(), "Cannot select the workspace")
    }

    /// `None` where no backend was initialised.
    pub fn backend_record(&self) -> Result<Option<BackendRecord>> {
        const SUMMARY: &str = "Failed to load the backend state file";
        let path = self.join(RECORD_FILE);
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
            if *dialect == Dialect::Terraform
                && let Some(tags) = settings.tags()
                && let Some(stored_tags) = config.pointer_mut(TAGS)
            {
                let with_type = json::encode(tags, &Type::Dynamic).map_err(invalid)?;
                *stored_tags = serde_json::from_str(&with_type).unwrap_or_default();
            }
            stored["backend"] = serde_json::json!({ "type": settings.kind, "config": config, "hash": hash });
        }
        self.write(RECORD_FILE, format!("{stored:#}\n").as_bytes(), SUMMARY)
    }

    fn write(&self, name: &str, bytes: &[u8], summary: &str) -> Result<()> {
        let path = self.join(name);
        let written = fs::create_dir_all(&self.path).and_then(|()| files::replace(&path, bytes, Durability::Synced));
        written.map_err(failure(summary, &path))
    }
}

/// Each peer refuses an argument that only the other has, even a null one, and takes a missing one for null.
fn drop_nulls(json: &mut serde_json::Value) {
    if let Some(object) = json.as_object_mut() {
        object.retain(|_, value| !value.is_null());
        for value in object.values_mut() {
            drop_nulls(value);
        }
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
        let data = DataFolder::of(&Context::new(folder.path()));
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
        assert!(
            DataFolder::at(&Context::new(folder.path()), ".")
                .backend_record()
                .err()
                .unwrap()
                .detail
                .contains("damaged")
        );
    }
}
