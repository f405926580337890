//! The `local` backend: states in files.

mod file_lock;
mod store;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::PathBuf;

use oxisol_context::{Context, UserPath};
use oxisol_model::{BlockSchema, Member};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Type, Value};

use self::store::LocalStore;
use crate::backend_type::BackendType;
use crate::files::{self, failure, optional};
use crate::store::Workspaces;
use crate::{DEFAULT_WORKSPACE, Result, StateStore};

const STATE_FILE: &str = "terraform.tfstate";
const WORKSPACES_FOLDER: &str = "terraform.tfstate.d";

pub(crate) const TYPE: BackendType =
    BackendType { name: "local", schema, only_terraform: "", only_opentofu: "", configure };

/// The flags that place a local state.
#[derive(Clone, Debug, Default)]
pub struct StateFlags {
    pub state: Option<PathBuf>,
    pub state_out: Option<PathBuf>,
    /// `-` for no backup.
    pub backup: Option<PathBuf>,
    /// Names the backup `STATE.SECONDS.backup`, as the `state` commands do, unless `backup` is set.
    pub timestamped_backup: bool,
    /// A write waits while the disk is full. For a run that nobody watches, whose result would end with its process.
    pub waits_for_room: bool,
}

pub(crate) struct Local {
    context: Context,
    /// Of the default workspace's state.
    path: UserPath,
    workspaces_folder: UserPath,
    flags: StateFlags,
}

pub(crate) fn schema() -> BlockSchema {
    BlockSchema::new(["path", "workspace_dir"].map(|name| Member::attribute(name, Type::String).optional()).into())
}

fn configure(context: &Context, config: &Value) -> Result<Box<dyn Workspaces>> {
    if config.children().iter().any(|value| value.as_str() == Some("")) {
        return Err(Diagnostic::error(
            "Invalid local state file path",
            "The paths of the local backend cannot be empty.",
        )
        .hint("leave the argument out to use its default"));
    }
    Ok(Box::new(Local::new(context, config, StateFlags::default())))
}

impl Local {
    pub(crate) fn new(context: &Context, config: &Value, flags: StateFlags) -> Self {
        let path = |name, default| context.path(config.get(name).and_then(Value::as_str).unwrap_or(default));
        Self {
            context: context.clone(),
            path: path("path", STATE_FILE),
            workspaces_folder: path("workspace_dir", WORKSPACES_FOLDER),
            flags,
        }
    }
}

impl Workspaces for Local {
    fn list(&self) -> Result<Vec<String>> {
        let folder = &self.workspaces_folder;
        let entries = files::entries(folder).map_err(failure("Cannot list the workspaces", folder))?;
        let folders = entries.iter().filter(|entry| entry.path().is_dir());
        Ok(folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        let StateFlags { state, state_out, backup, timestamped_backup, waits_for_room } = self.flags.clone();
        let input = match state {
            Some(path) => self.context.path(path),
            None if workspace == DEFAULT_WORKSPACE => self.path.clone(),
            None => self.workspaces_folder.join(workspace).join(STATE_FILE),
        };
        let output = state_out.map_or_else(|| input.clone(), |path| self.context.path(path));
        let beside_output = |extension: &str| self.context.path(output.written().with_added_extension(extension));
        let backup = match backup {
            Some(path) if path.as_os_str() == "-" => None,
            Some(path) => Some(self.context.path(path)),
            None if timestamped_backup => {
                Some(beside_output(&format!("{}.backup", jiff::Timestamp::now().as_second())))
            }
            None => Some(beside_output("backup")),
        };
        Ok(Box::new(LocalStore::new(input, output, backup, waits_for_room)))
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        let folder = self.workspaces_folder.join(workspace);
        optional(fs::remove_dir_all(&folder)).map(drop).map_err(failure("Cannot delete the workspace", &folder))
    }

    fn create_without_state(&self, workspace: &str) -> Result<bool> {
        if workspace != DEFAULT_WORKSPACE {
            let folder = self.workspaces_folder.join(workspace);
            fs::create_dir_all(&folder).map_err(failure("Cannot create the workspace", &folder))?;
        }
        Ok(true)
    }
}
