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

/// Copies each workspace's state that holds anything, where `confirm` agrees, and says how many it copied. The source
/// is left as it is. To a backend without workspaces, only `current` is copied, as its one state.
pub fn migrate(
    from: &Backend,
    to: &Backend,
    current: &str,
    locking: Option<Locking<'_>>,
    confirm: &mut dyn FnMut(&MigrationQuestion<'_>) -> Result<bool>,
    warnings: &mut Diagnostics,
) -> Result<usize> {
    let mut names = from.workspaces()?;
    let has_workspaces = to.store("other").is_ok();
    if !has_workspaces && names.len() > 1 {
        let detail = format!("The {} backend holds one state, so only {current:?} is copied.", to.settings().kind);
        warnings.push(Diagnostic::warning("The other workspaces stay behind", detail));
        names = vec![current.to_owned()];
    }
    let mut copied = 0;
    for workspace in &names {
        let target = if has_workspaces { workspace } else { DEFAULT_WORKSPACE };
        let (origin, location) = (from.store(workspace)?.location(), to.store(target)?.location());
        // Only credentials or the like changed, and locking one state twice would fail.
        if origin == location {
            continue;
        }
        let mut source = from.open(workspace, locking)?;
        let state = source.read(warnings)?;
        if state.is_empty() {
            if target != DEFAULT_WORKSPACE {
                to.create_workspace(target, locking)?;
            }
            source.close()?;
            continue;
        }
        let mut destination = to.open(target, locking)?;
        let present = destination.read(warnings)?;
        let is_there = present.lineage == state.lineage && crate::state_file::same_content(&present, &state);
        let question = MigrationQuestion { workspace, from: &origin, to: &location, overwrites: !present.is_empty() };
        if !is_there && confirm(&question)? {
            destination.push(state, true)?;
            copied += 1;
        }
        destination.close()?;
        source.close()?;
    }
    Ok(copied)
}

impl Backend {
    /// After the states of a folder that had no backend were migrated: moves each that `new` now holds to its backup and
    /// leaves the file empty, as Terraform does, so that it cannot be taken for the live state.
    pub fn retire_states(&self, new: &Backend) -> Result<()> {
        let place = |store: &dyn StateStore| store.local_path().and_then(|path| path.canonicalize().ok());
        let lineage = |backend: &Backend, name| {
            backend.open(name, None)?.read(&mut Diagnostics::new()).map(|state| state.lineage)
        };
        for name in &self.workspaces()? {
            let target = if new.store(name).is_ok() { name } else { DEFAULT_WORKSPACE };
            let mut store = self.store(name)?;
            let is_elsewhere = place(&*store).is_some() && place(&*store) != place(&*new.store(target)?);
            // The default state also goes where its copy was declined.
            if is_elsewhere && (name == DEFAULT_WORKSPACE || lineage(self, name)? == lineage(new, target)?) {
                store.write(bytes::Bytes::new())?;
            }
        }
        Ok(())
    }
}
