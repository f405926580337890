//! What a walk tells the user: its diagnostics, and its progress.

use std::cell::RefCell;

use oxisol_model::{Event, InstanceKey, ModuleInstance, Progress};
use oxisol_syntax::Diagnostics;

use crate::schedule::{Failed, Outcome};
use crate::secrets::KnownSecrets;

pub(crate) struct Reporter<'e> {
    progress: &'e dyn Progress,
    secrets: &'e KnownSecrets,
    diagnostics: RefCell<Diagnostics>,
}

impl<'e> Reporter<'e> {
    pub(super) fn new(progress: &'e dyn Progress, secrets: &'e KnownSecrets) -> Self {
        Self { progress, secrets, diagnostics: RefCell::default() }
    }

    /// A reporter whose diagnostics count only if they are passed on to this one.
    pub(crate) fn aside(&self) -> Self {
        Self::new(self.progress, self.secrets)
    }

    /// Keeps diagnostics, with the copies of secrets in them hidden.
    pub(crate) fn report(&self, diagnostics: impl Into<Diagnostics>) {
        let mut diagnostics = diagnostics.into();
        for diagnostic in diagnostics.iter_mut() {
            self.secrets.copied.hide_in(diagnostic);
        }
        self.report_as_is(diagnostics);
    }

    /// For a caller that has hidden the secrets itself, and needs the diagnostics to stay exactly as they are.
    pub(super) fn report_as_is(&self, diagnostics: impl Into<Diagnostics>) {
        self.diagnostics.borrow_mut().extend(diagnostics.into());
    }

    pub(crate) fn fail<T>(&self, diagnostics: impl Into<Diagnostics>) -> Outcome<T> {
        self.report(diagnostics);
        Err(Failed)
    }

    /// Passes a success on, and reports the diagnostics of a failure.
    pub(crate) fn accept<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> Outcome<T> {
        result.or_else(|diagnostics| self.fail(diagnostics))
    }

    /// If `work` fails in a repeated module, its errors name the instance, so that those of many can be counted.
    pub(crate) fn in_module_instance<T>(
        &self,
        module: &ModuleInstance,
        work: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<T> {
        let earlier = self.diagnostics.borrow().len();
        let outcome = work();
        if outcome.is_err() && module.0.iter().any(|step| step.key != InstanceKey::None) {
            for error in self.diagnostics.borrow_mut().iter_mut().skip(earlier) {
                error.address.get_or_insert_with(|| module.to_string());
            }
        }
        outcome
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.diagnostics.borrow().has_errors()
    }

    pub(crate) fn take(&self) -> Diagnostics {
        self.diagnostics.take()
    }

    pub(crate) fn announce(&self, event: Event<'_>) {
        self.progress.report(event);
    }
}
