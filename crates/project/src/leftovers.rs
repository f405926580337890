//! Stores the states of objects that tests made and did not destroy.

use std::path::Path;

use oxisol_backend::{Backend, DEFAULT_WORKSPACE, DataFolder, Encryption, StateFlags};
use oxisol_engine::Undestroyed;
use oxisol_model::State;
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::{Project, Result};

/// It borrows nothing, so the thread that handles signals can hold a clone.
#[derive(Clone)]
pub struct Leftovers {
    data_folder: DataFolder,
    /// Tests run even without the variables that the keys need.
    encryption: Result<Encryption>,
}

impl Leftovers {
    pub fn new(project: &Project) -> Self {
        Self { data_folder: project.data_folder.clone(), encryption: project.encryption() }
    }

    /// Gives a warning that says where the state is, or why it is not stored.
    pub fn keep(&self, left: &State) -> Diagnostic {
        const SUMMARY: &str = "A test left objects behind";
        let name = format!("test-leftovers-{}.tfstate", jiff::Timestamp::now().as_nanosecond());
        let path = self.data_folder.path().join(name);
        if let Err(errors) = self.store(left, &path) {
            let causes: String = errors.iter().map(|error| format!("\n{error}")).collect();
            return Diagnostic::warning(SUMMARY, format!("Their state cannot be stored.{causes}"));
        }
        // Any other backend ignores -state, and would have its own objects destroyed.
        let path = path.display();
        Diagnostic::warning(SUMMARY, format!("Their state is in {path}.")).hint(format!(
            "to try again, with the run's module and variables and no `backend` block: oxisol destroy -state={path}"
        ))
    }

    /// For tests that end with no clean-up, after a second interrupt or a panic.
    pub fn keep_all(&self, undestroyed: &Undestroyed) -> Diagnostics {
        let mut warnings = Diagnostics::new();
        for state in undestroyed.states() {
            warnings.push(self.keep(&state));
        }
        warnings
    }

    fn store(&self, left: &State, path: &Path) -> Result<()> {
        let flags = StateFlags { state: Some(path.into()), ..StateFlags::default() };
        let backend = Backend::local(flags, &self.data_folder, &self.encryption.clone()?);
        Ok(backend.open(DEFAULT_WORKSPACE, None)?.write(left)?)
    }
}
