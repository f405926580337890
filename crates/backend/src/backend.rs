//! A configured backend.

use oxisol_model::{BlockSchema, Dialect, State};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::backend_type::{PEER_TYPES, find_type};
use crate::force_unlock::force_unlock;
use crate::journal;
use crate::local::Local;
use crate::store::Workspaces;
use crate::{BackendSettings, DataFolder, Encryption, FindHost, Locking, Result, Session, StateFlags, StateStore};

pub const DEFAULT_WORKSPACE: &str = "default";

pub struct Backend {
    settings: BackendSettings,
    workspaces: Box<dyn Workspaces>,
    data_folder: DataFolder,
    encryption: Encryption,
}

impl Backend {
    /// The arguments of a kind of backend. None is required, since `-backend-config` or the environment may give it.
    pub fn schema(kind: &str) -> Result<BlockSchema> {
        Ok((find_type(kind)?.schema)())
    }

    /// Accepts the name of any backend that a peer has, even one that this build lacks.
    pub fn check_kind_exists(kind: &str) -> Result<()> {
        if PEER_TYPES.contains(&kind) { Ok(()) } else { find_type(kind).map(drop) }
    }

    pub(crate) fn arguments_unknown_to(kind: &str, dialect: Dialect) -> &'static str {
        find_type(kind).map_or("", |kind| match dialect {
            Dialect::Terraform => kind.only_opentofu,
            Dialect::OpenTofu => kind.only_terraform,
        })
    }

    /// Checks the arguments. Nothing is reached until it is used. Relative paths, credentials and proxies come from
    /// the context of `data_folder`.
    pub fn new(settings: BackendSettings, data_folder: &DataFolder, encryption: &Encryption) -> Result<Self> {
        let settings = BackendSettings::new(&settings.kind, &settings.config)?;
        if !settings.config.is_wholly_known() {
            return Err(Diagnostic::error("Invalid backend argument", "A backend's arguments must all be known."));
        }
        let workspaces = (find_type(&settings.kind)?.configure)(data_folder.context(), &settings.config)?;
        Ok(Self::of(settings, workspaces, data_folder, encryption))
    }

    /// The local backend, for the files that `flags` name, whatever backend is configured.
    pub fn local(flags: StateFlags, data_folder: &DataFolder, encryption: &Encryption) -> Self {
        let settings = BackendSettings::default();
        let workspaces = Box::new(Local::new(data_folder.context(), &settings.config, flags));
        Self::of(settings, workspaces, data_folder, encryption)
    }

    pub(crate) fn of(
        settings: BackendSettings,
        workspaces: Box<dyn Workspaces>,
        data_folder: &DataFolder,
        encryption: &Encryption,
    ) -> Self {
        Self { settings, workspaces, data_folder: data_folder.clone(), encryption: encryption.clone() }
    }

    /// Applies `-state`, `-state-out` and `-backup`. As in Terraform, only the local backend heeds them.
    #[must_use]
    pub fn with_state_flags(mut self, flags: StateFlags) -> Self {
        if self.is_local() {
            self.workspaces = Box::new(Local::new(self.data_folder.context(), &self.settings.config, flags));
        }
        self
    }

    /// Lets `cloud` and `remote` find their server.
    #[must_use]
    pub fn with_hosts(mut self, find_host: FindHost) -> Self {
        self.workspaces.use_hosts(find_host);
        self
    }

    /// The workspace server, for `cloud` and `remote`.
    #[cfg(feature = "remote")]
    pub fn cloud(&self) -> Option<&crate::cloud::Cloud> {
        self.workspaces.cloud()
    }

    /// Whether a server plans and applies in the workspace. It asks that server.
    pub fn runs_remotely(&self, workspace: &str) -> Result<bool> {
        #[cfg(feature = "remote")]
        if let Some(cloud) = self.cloud() {
            return cloud.workspace(workspace)?.runs_remotely();
        }
        check_workspace_name(workspace).map(|()| false)
    }

    /// Whether the workspaces are a server's: none is the default, and each must be created before it is used.
    pub fn is_on_server(&self) -> bool {
        !self.workspaces.has_default()
    }

    /// Its name, where there can be no other.
    pub fn only_workspace(&self) -> Option<&str> {
        self.workspaces.only_workspace()
    }

    pub(crate) fn name_on_server(&self, workspace: &str) -> Option<String> {
        self.workspaces.name_on_server(workspace)
    }

    /// A state with at least the outputs, which a workspace server may give to those who cannot read the rest.
    pub fn read_outputs(&self, workspace: &str, warnings: &mut Diagnostics) -> Result<Option<State>> {
        if let Some(text) = self.workspaces.outputs_alone(workspace)? {
            return oxisol_formats::state_file::decode(&text, "The list of outputs").map(Some);
        }
        let mut session = self.open(workspace, None)?;
        let state = session.read(warnings)?;
        Ok(if session.has_state() { Some(state) } else { None })
    }

    pub fn settings(&self) -> &BackendSettings {
        &self.settings
    }

    pub fn is_local(&self) -> bool {
        self.settings.kind == "local"
    }

    /// The default workspace, if there is one, then the others in order.
    pub fn workspaces(&self) -> Result<Vec<String>> {
        let mut names = self.workspaces.list()?;
        if self.workspaces.has_default() {
            names.push(DEFAULT_WORKSPACE.into());
        }
        names.sort_by(|one, other| (one != DEFAULT_WORKSPACE, one).cmp(&(other != DEFAULT_WORKSPACE, other)));
        names.dedup();
        Ok(names)
    }

    /// Leaves a workspace that exists as it is.
    pub fn create_workspace(&self, name: &str, locking: Option<Locking<'_>>) -> Result<()> {
        check_workspace_name(name)?;
        if self.workspaces.create_without_state(name)? {
            return Ok(());
        }
        let mut session = self.open(name, locking)?;
        session.read(&mut Diagnostics::new())?;
        if !session.has_state() {
            session.write(&State::default())?;
        }
        session.close()
    }

    /// Deletes a workspace with whatever its state holds. The caller first looks, and closes its session.
    pub fn delete_workspace(&self, name: &str) -> Result<()> {
        check_workspace_name(name)?;
        if name == DEFAULT_WORKSPACE {
            return Err(Diagnostic::error(
                "Cannot delete the default workspace",
                "The default workspace always exists.",
            ));
        }
        self.workspaces.delete(name)
    }

    /// Opens a workspace's state: locked, or without the lock for `-lock=false` and commands that only read.
    pub fn open(&self, workspace: &str, locking: Option<Locking<'_>>) -> Result<Session> {
        let store = self.store(workspace)?;
        let anchor = journal::anchor(&*store, &self.data_folder);
        Session::open(store, anchor, self.encryption.state.clone(), locking)
    }

    /// Releases the lock that has this id. If an apply died in this folder, what it finished is stored first.
    pub fn force_unlock(&self, workspace: &str, id: &str, warnings: &mut Diagnostics) -> Result<()> {
        let anchor = journal::anchor(&*self.store(workspace)?, &self.data_folder);
        force_unlock(|| self.store(workspace), &anchor, &self.encryption.state, id, warnings)
    }

    pub(crate) fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        check_workspace_name(workspace)?;
        self.workspaces.store(workspace)
    }
}

/// A name must be usable as it stands in a path and in a URL.
pub(crate) fn check_workspace_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c);
    if matches!(name, "" | "." | "..") || !name.chars().all(is_allowed) {
        return Err(Diagnostic::error("Invalid workspace name", format!("{name:?} cannot name a workspace."))
            .hint("use letters, digits, dashes, underscores and dots"));
    }
    Ok(())
}
