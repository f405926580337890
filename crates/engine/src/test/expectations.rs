//! `expect_failures`, and the rule that a failed `check` block fails a test.

use foldhash::HashMap;
use oxisol_config::{Config, Reference, Subject};
use oxisol_model::{Checkable, InstanceKey, Target};
use oxisol_syntax::{Diagnostic, Diagnostics, Severity};

use crate::hooks::FailedCondition;

/// The conditions that failed in one plan or apply, by their diagnostics.
pub(super) struct Failures(HashMap<Diagnostic, FailedCondition>);

impl Failures {
    pub(super) fn new(mut noted: Vec<FailedCondition>, diagnostics: &Diagnostics, config: &Config) -> Self {
        // What goes wrong with the data source inside a `check` block is a warning, and a failure of the block.
        noted.extend(diagnostics.iter().filter(|it| !it.is_error()).filter_map(|diagnostic| {
            let resource = Target::parse(diagnostic.address.as_ref()?).ok()?.into_instance()?.resource;
            let subject = Checkable::Check(config.resource(&resource.block())?.check.clone()?);
            Some(FailedCondition {
                subject,
                module: resource.module,
                key: InstanceKey::None,
                diagnostic: diagnostic.clone(),
            })
        }));
        Self(noted.into_iter().map(|failure| (failure.diagnostic.clone(), failure)).collect())
    }

    pub(super) fn is_of_check(&self, diagnostic: &Diagnostic) -> bool {
        self.0.get(diagnostic).is_some_and(|failure| matches!(failure.subject, Checkable::Check(_)))
    }

    pub(super) fn is_expected(&self, diagnostic: &Diagnostic, expected: &[Reference]) -> bool {
        self.0.get(diagnostic).is_some_and(|failure| expected.iter().any(|reference| refers_to(reference, failure)))
    }

    /// Drops the expected failures, and makes errors of the other checks' warnings.
    pub(super) fn unexpected(&self, mut diagnostics: Diagnostics, expected: &[Reference]) -> Diagnostics {
        diagnostics.retain(|diagnostic| !self.is_expected(diagnostic, expected));
        for diagnostic in diagnostics.iter_mut().filter(|diagnostic| self.is_of_check(diagnostic)) {
            diagnostic.severity = Severity::Error;
        }
        diagnostics
    }

    /// An error for each expected failure that did not happen.
    pub(super) fn missing(&self, expected: &[Reference], config: &Config) -> Diagnostics {
        let missing = expected.iter().filter(|reference| !self.0.values().any(|failure| refers_to(reference, failure)));
        let error = |reference: &Reference| {
            config.root().module.check_reference(reference).err().unwrap_or_else(|| {
                let detail = format!("A condition of {} was expected to fail, and none did.", reference.subject);
                Diagnostic::error("Missing expected failure", detail).at(reference.span)
            })
        };
        missing.map(error).collect()
    }
}

fn refers_to(reference: &Reference, failure: &FailedCondition) -> bool {
    failure.module.is_root()
        && match (&reference.subject, &failure.subject) {
            (Subject::Variable(expected), Checkable::Variable(failed))
            | (Subject::Output(expected), Checkable::Output(failed))
            | (Subject::Check(expected), Checkable::Check(failed)) => expected == failed,
            (Subject::Resource { name, key }, Checkable::Resource(failed)) => {
                name == failed && (*key == InstanceKey::None || *key == failure.key)
            }
            _ => false,
        }
}
