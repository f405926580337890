//! A state, read and held for one command.

use std::path::Path;

use oxisol_backend::{Backend, DEFAULT_WORKSPACE, Locking, Session, StateFlags};
use oxisol_model::State;
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::Project;
use crate::ui::Ui;
use crate::{Result, signals};

pub(crate) struct OpenState {
    pub(crate) session: Session,
    pub(crate) state: State,
}

impl OpenState {
    pub(crate) fn open(ui: &Ui, backend: &Backend, workspace: &str, locking: Option<Locking<'_>>) -> Result<Self> {
        ui.require(Self::read(backend, workspace, locking))
    }

    /// `None` beside an error.
    pub(super) fn read(
        backend: &Backend,
        workspace: &str,
        locking: Option<Locking<'_>>,
    ) -> (Option<Self>, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        let mut read = || {
            locking.map(|_| signals::watch()).transpose()?;
            let mut session = backend.open(workspace, locking)?;
            session.read(&mut diagnostics).map(|state| Self { session, state })
        };
        let opened = read();
        (diagnostics.take(opened), diagnostics)
    }

    /// Refuses a store that holds no state at all.
    pub(crate) fn existing(self) -> Result<Self> {
        if self.session.has_state() {
            return Ok(self);
        }
        let error = Diagnostic::error("No state", format!("There is no state at {}.", self.session.location()));
        Err(error.hint("check the folder and the workspace; `oxisol apply` makes the first state").into())
    }

    /// Stores the edited state, and releases the lock.
    pub(crate) fn save(mut self) -> Result<()> {
        self.session.write(&self.state)?;
        Ok(self.session.close()?)
    }
}

impl Project {
    /// The current workspace's state. Without `locking` it is only for reading, unless the user said `-lock=false`.
    pub(crate) fn open_state(&self, ui: &Ui, flags: StateFlags, locking: Option<Locking<'_>>) -> Result<OpenState> {
        OpenState::open(ui, &self.backend(flags)?, &self.workspace, locking)
    }

    /// A state file that the user named, which must exist.
    pub(crate) fn read_state_file(&self, path: &Path) -> Result<State> {
        let flags = StateFlags { state: Some(path.into()), ..StateFlags::default() };
        let mut session = self.local_backend(flags)?.open(DEFAULT_WORKSPACE, None)?;
        let state = session.read(&mut Diagnostics::new())?;
        Ok(OpenState { session, state }.existing()?.state)
    }

    /// For the files that flags name, whatever the configured backend.
    pub(crate) fn local_backend(&self, flags: StateFlags) -> Result<Backend> {
        Ok(Backend::local(flags, &self.data_folder, &self.encryption()?))
    }
}
