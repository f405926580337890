//! The locks of all roots, which an apply holds from its plan to each root's end.

use oxisol_backend::{Backend, Session, StateFlags};
use oxisol_formats::SavedPlan;
use oxisol_project::{Loaded, LockRequest, OpenState};
use oxisol_syntax::{Diagnostic, Diagnostics};
use parking_lot::Mutex;

use crate::address::StateAddress;
use crate::{Result, RootSet};

/// Dropping it releases those that were not taken out.
pub struct Locks {
    /// By root: its open state, or why it could not be locked.
    sessions: Vec<Mutex<Option<Result<Session>>>>,
    pub(crate) states: Vec<Option<StateAddress>>,
}

impl RootSet {
    /// A root that cannot be locked fails when its turn comes. Without `request`, the states are only opened.
    pub fn lock(&self, request: Option<LockRequest<'_>>) -> Locks {
        self.lock_in_order(request, |position| {
            let (project, backend) = self.locate(position, &self.context_of(position))?;
            Ok((backend, project.workspace))
        })
    }

    /// Locks the states that `plans` were made from, by root. Fails unless each is still as it was then.
    pub fn lock_for_saved(&self, plans: &[SavedPlan], request: Option<LockRequest<'_>>) -> Result<Locks> {
        let locks = self.lock_in_order(request, |position| {
            let saved = &plans[position];
            let variables = self.variables_of(position);
            let loaded = Loaded::from_saved(&self.context_of(position), saved, &variables)?;
            loaded.check_applicable(saved, "The file".as_ref())?;
            loaded.apply_time_inputs(&saved.plan, &variables)?;
            Ok((loaded.saved_backend(saved, StateFlags::default())?, saved.workspace.clone()))
        });
        let mut errors = Diagnostics::new();
        for (position, saved) in plans.iter().enumerate() {
            let checked = locks.take(position).and_then(|session| {
                let opened = OpenState::resume(&self.context_of(position), session)?;
                saved.check_fresh(&opened.state)?;
                locks.keep(position, opened.session);
                Ok(())
            });
            for mut error in checked.err().unwrap_or_default() {
                error.detail = format!("In the root {}: {}", self.roots()[position].name, error.detail);
                errors.push(error);
            }
        }
        if errors.has_errors() { Err(errors) } else { Ok(locks) }
    }

    /// `find` gives a root's backend and workspace. Every command takes its locks in the order of the states' addresses,
    /// wherever it was started, so none waits for a lock while it holds one that the other waits for.
    fn lock_in_order(
        &self,
        request: Option<LockRequest<'_>>,
        find: impl Fn(usize) -> Result<(Backend, String)>,
    ) -> Locks {
        let mut found = Vec::new();
        for position in 0..self.roots().len() {
            let located = find(position);
            let state = located.as_ref().ok().and_then(|(backend, workspace)| {
                let settings = backend.settings();
                StateAddress::of(&self.context_of(position), &settings.kind, &settings.config, workspace)
            });
            found.push((state, position, located));
        }
        let locks = Locks {
            sessions: found.iter().map(|_| Mutex::default()).collect(),
            states: found.iter().map(|(state, ..)| state.clone()).collect(),
        };
        found.sort_by(|(one, ..), (other, ..)| one.cmp(other));
        for (_, position, located) in found {
            let context = self.context_of(position);
            let opened = located.and_then(|(backend, workspace)| {
                context.check_interrupt()?;
                Ok(context.with_locking(request, |locking| backend.open(&workspace, locking))?)
            });
            *locks.sessions[position].lock() = Some(opened.map_err(without_places));
        }
        locks
    }
}

/// The sources that they point into are gone.
fn without_places(errors: Diagnostics) -> Diagnostics {
    let without_place = |mut error: Diagnostic| {
        error.span = None;
        error.related.clear();
        error.fixes.clear();
        error
    };
    errors.into_iter().map(without_place).collect()
}

impl Locks {
    pub(crate) fn take(&self, position: usize) -> Result<Session> {
        self.sessions[position].lock().take().expect("a root's lock is put back before its next step")
    }

    pub(crate) fn keep(&self, position: usize, session: Session) {
        *self.sessions[position].lock() = Some(Ok(session));
    }
}
