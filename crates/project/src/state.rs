//! A state, read and held for one command.

use std::path::Path;
use std::time::Duration;

use oxisol_backend::{Backend, DEFAULT_WORKSPACE, Locking, Session, StateFlags};
use oxisol_model::State;
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::{Project, ProjectContext, Result};

/// How a command asks for a state's lock. An interrupt ends the wait.
#[derive(Clone, Copy)]
pub struct LockRequest<'a> {
    /// What others are told while they wait, such as `state-mv`.
    pub operation: &'a str,
    pub timeout: Duration,
}

impl<'a> LockRequest<'a> {
    /// Terraform's names for its operations, which it shows when it finds our lock.
    pub const PLAN: &'a str = "OperationTypePlan";
    pub const APPLY: &'a str = "OperationTypeApply";
    pub const REFRESH: &'a str = "OperationTypeRefresh";

    pub(crate) fn waiting_while(self, keep_waiting: &'a dyn Fn() -> bool) -> Locking<'a> {
        Locking { operation: self.operation, timeout: self.timeout, keep_waiting }
    }
}

impl ProjectContext {
    /// Lends `work` the request in the form that a backend takes.
    pub fn with_locking<T>(&self, lock: Option<LockRequest<'_>>, work: impl FnOnce(Option<Locking<'_>>) -> T) -> T {
        let keep_waiting = || !self.interrupt().is_raised();
        work(lock.map(|lock| lock.waiting_while(&keep_waiting)))
    }
}

/// Dropping it releases the lock.
pub struct OpenState {
    pub session: Session,
    pub state: State,
}

impl OpenState {
    /// Without `lock` the state is only for reading, unless the user said `-lock=false`.
    pub fn open(
        context: &ProjectContext,
        backend: &Backend,
        workspace: &str,
        lock: Option<LockRequest<'_>>,
    ) -> Result<Self> {
        context.require(context.with_locking(lock, |locking| Self::read(backend, workspace, locking)))
    }

    /// There is no state beside an error.
    pub(crate) fn read(
        backend: &Backend,
        workspace: &str,
        locking: Option<Locking<'_>>,
    ) -> (Option<Self>, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        let Some(mut session) = diagnostics.take(backend.open(workspace, locking)) else {
            return (None, diagnostics);
        };
        let state = session.read(&mut diagnostics);
        let state = diagnostics.take(state);
        (state.map(|state| Self { session, state }), diagnostics)
    }

    /// Reads through a session that the caller has kept open.
    pub fn resume(context: &ProjectContext, mut session: Session) -> Result<Self> {
        let mut warnings = Diagnostics::new();
        let state = session.read(&mut warnings)?;
        context.check(warnings)?;
        Ok(Self { session, state })
    }

    /// Refuses a store that holds no state at all.
    pub fn existing(self) -> Result<Self> {
        if self.session.has_state() {
            return Ok(self);
        }
        let error =
            Diagnostic::error("No state file was found!", format!("There is no state at {}.", self.session.location()));
        Err(error.hint("check the folder and the workspace; `oxisol apply` makes the first state").into())
    }

    /// Stores the edited state, and releases the lock.
    pub fn save(mut self) -> Result<()> {
        self.session.write(&self.state)?;
        Ok(self.session.close()?)
    }
}

impl Project {
    /// The current workspace's state.
    pub fn open_state(&self, flags: StateFlags, lock: Option<LockRequest<'_>>) -> Result<OpenState> {
        OpenState::open(&self.context, &self.backend(flags)?, &self.workspace, lock)
    }

    /// A state with at least the current workspace's outputs. A server may give them to a token that cannot read more.
    pub fn read_outputs(&self, flags: StateFlags) -> Result<State> {
        let mut diagnostics = Diagnostics::new();
        let read = self.backend(flags)?.read_outputs(&self.workspace, &mut diagnostics);
        let state = diagnostics.take(read);
        Ok(self.context.require((state, diagnostics))?.unwrap_or_default())
    }

    /// A state file that the user named, which must exist.
    pub fn open_state_file(&self, path: &Path) -> Result<OpenState> {
        let flags = StateFlags { state: Some(path.into()), ..StateFlags::default() };
        let mut session = self.local_backend(flags)?.open(DEFAULT_WORKSPACE, None)?;
        let state = session.read(&mut Diagnostics::new())?;
        OpenState { session, state }.existing()
    }
}
