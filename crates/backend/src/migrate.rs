//! Copies states from one backend to another, for `init`.

use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::{Backend, DEFAULT_WORKSPACE, Locking, Result, StateStore};

/// A copy that needs the user's consent.
#[derive(Debug)]
pub struct MigrationQuestion<'a> {
    pub workspace: &'a str,
    /// Locations, for people.
    pub from: &'a str,
    pub to: &'a str,
    /// The destination holds another state, which would be lost.
    pub overwrites: bool,
}

/// The states to copy. The source is left as it is.
pub struct Migration<'a> {
    from: &'a Backend,
    to: &'a Backend,
    /// Each workspace, and its name in the new backend.
    names: Vec<(String, String)>,
}

impl<'a> Migration<'a> {
    /// To a backend with one workspace, only `current` is copied. `name_default` names the default workspace for a
    /// backend that has none.
    pub fn new(
        from: &'a Backend,
        to: &'a Backend,
        current: &str,
        name_default: impl FnOnce() -> Result<String>,
        warnings: &mut Diagnostics,
    ) -> Result<Self> {
        let mut sources = from.workspaces()?;
        if let Some(only) = to.only_workspace() {
            // A server's workspace stays where it is, if it is the one that the configuration now names.
            let named = to.name_on_server(only);
            let same = sources.iter().find(|name| named.is_some() && from.name_on_server(name) == named);
            let Some(chosen) = same.or(sources.iter().find(|name| *name == current)).or(sources.first()) else {
                return Ok(Self { from, to, names: Vec::new() });
            };
            if sources.len() > 1 {
                let kind = &to.settings().kind;
                let detail = format!("The {kind} backend holds one state, so only {chosen:?} is copied.");
                warnings.push(Diagnostic::warning("The other workspaces stay behind", detail));
            }
            return Ok(Self { from, to, names: vec![(chosen.clone(), only.into())] });
        }
        let mut names = Vec::new();
        if to.is_on_server() && !from.is_on_server() {
            sources.retain(|name| name != DEFAULT_WORKSPACE);
            if !from.open(DEFAULT_WORKSPACE, None)?.read(&mut Diagnostics::new())?.is_empty() {
                let name = name_default()?;
                if sources.contains(&name) {
                    return Err(Diagnostic::error(
                        "The workspace exists",
                        format!("{name:?} has a state of its own to copy."),
                    ));
                }
                names.push((DEFAULT_WORKSPACE.into(), name));
            }
        }
        for name in sources {
            let target = if to.is_on_server() {
                from.name_on_server(&name).unwrap_or(name.clone())
            } else if from.only_workspace().is_some() {
                DEFAULT_WORKSPACE.into()
            } else {
                name.clone()
            };
            names.push((name, target));
        }
        Ok(Self { from, to, names })
    }

    /// What the new backend calls a workspace of the old one.
    pub fn new_name(&self, workspace: &str) -> Option<&str> {
        self.names.iter().find(|(name, _)| name == workspace).map(|(_, target)| target.as_str())
    }

    /// Copies each state that holds anything, where `confirm` agrees, and says how many it copied.
    pub fn copy(
        &self,
        locking: Option<Locking<'_>>,
        confirm: &mut dyn FnMut(&MigrationQuestion<'_>) -> Result<bool>,
        warnings: &mut Diagnostics,
    ) -> Result<usize> {
        let Self { from, to, names } = self;
        let mut copied = 0;
        for (workspace, target) in names {
            let old_store = from.store(workspace)?;
            let new_store = to.store(target)?;
            let origin = old_store.location();
            let location = new_store.location();
            // Only credentials or the like changed, and locking one state twice would fail.
            if origin == location && old_store.local_path() == new_store.local_path() {
                if to.is_on_server() {
                    to.create_workspace(target, locking)?;
                }
                continue;
            }
            let mut source = from.open(workspace, locking)?;
            let state = source.read(warnings)?;
            if to.is_on_server() || (state.is_empty() && target != DEFAULT_WORKSPACE) {
                to.create_workspace(target, locking)?;
            }
            if state.is_empty() {
                source.close()?;
                continue;
            }
            let mut destination = to.open(target, locking)?;
            let present = destination.read(warnings)?;
            let is_there =
                present.lineage == state.lineage && oxisol_formats::state_file::same_content(&present, &state);
            let question =
                MigrationQuestion { workspace, from: &origin, to: &location, overwrites: !present.is_empty() };
            if !is_there && confirm(&question)? {
                destination.push(state, true)?;
                copied += 1;
            }
            destination.close()?;
            source.close()?;
        }
        Ok(copied)
    }

    /// After the states of a folder that had no backend were copied: moves each to its backup and leaves the file
    /// empty, as Terraform does, so that it cannot be taken for the live state.
    pub fn retire_sources(&self) -> Result<()> {
        let place = |store: &dyn StateStore| store.local_path().and_then(|path| path.canonicalize().ok());
        let lineage = |backend: &Backend, name| {
            backend.open(name, None)?.read(&mut Diagnostics::new()).map(|state| state.lineage)
        };
        for (name, target) in &self.names {
            let mut store = self.from.store(name)?;
            let is_elsewhere = place(&*store).is_some() && place(&*store) != place(&*self.to.store(target)?);
            if is_elsewhere && (name == DEFAULT_WORKSPACE || lineage(self.from, name)? == lineage(self.to, target)?) {
                store.write(bytes::Bytes::new())?;
            }
        }
        Ok(())
    }
}
