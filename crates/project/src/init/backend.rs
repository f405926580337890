//! Sets up the backend, and records it for later commands.

use oxisol_backend::{Backend, BackendRecord};
use oxisol_model::{Dialect, State};
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::workspaces::has_states;
use super::{InitObserver, InitOptions};
use crate::backend::CLOUD;
use crate::{Project, Result};

pub(super) struct BackendSetup<'a> {
    pub(super) project: &'a Project,
    pub(super) options: &'a InitOptions<'a>,
    pub(super) observer: InitObserver<'a>,
    /// The engine that the lock file points to, which must be able to read the record too.
    pub(super) dialect: Dialect,
}

impl BackendSetup<'_> {
    /// Gives the current workspace's state.
    pub(super) fn run(&self) -> Result<State> {
        let data_folder = &self.project.data_folder;
        let backend = if self.options.sets_up_backend {
            self.configure()?
        } else {
            self.open(data_folder.backend_record()?.as_ref())?
        };
        let mut warnings = Diagnostics::new();
        let state = backend.open(&data_folder.workspace()?, None)?.read(&mut warnings)?;
        self.project.context.check(warnings)?;
        Ok(state)
    }

    /// No record means the local backend.
    fn open(&self, record: Option<&BackendRecord>) -> Result<Backend> {
        self.project.open_backend(record.map(|record| record.settings.clone()).unwrap_or_default())
    }

    fn configure(&self) -> Result<Backend> {
        let data_folder = &self.project.data_folder;
        let old = if self.options.reconfigure { None } else { data_folder.backend_record()? };
        let new = self.wanted_record(old.as_ref())?;
        let backend = self.open(new.as_ref())?;
        self.migrate_if_changed(old.as_ref(), new.as_ref(), &backend)?;
        if backend.is_on_server()
            && let Some(only) = backend.only_workspace()
        {
            self.set_up_only_workspace(&backend, only)?;
        }

        // Listing shows that the backend can be reached, before it is recorded.
        let workspaces = if new.is_some() { Some(backend.workspaces()?) } else { None };
        let has_ignored_record = self.options.reconfigure && data_folder.backend_record() != Ok(None);
        if old != new || has_ignored_record {
            data_folder.set_backend_record(new.as_ref())?;
        }
        if let Some(names) = workspaces {
            self.select_workspace(&backend, &names)?;
        }
        Ok(backend)
    }

    /// The record that the configuration and `-backend-config` ask for.
    fn wanted_record(&self, old: Option<&BackendRecord>) -> Result<Option<BackendRecord>> {
        let has_overrides = !self.options.backend_config.is_empty();
        let Some(block) = self.project.backend_block()? else {
            if has_overrides {
                let warning =
                    Diagnostic::warning("Missing backend configuration", "The configuration has no `backend` block.");
                self.project.context.warn(warning.hint("add one, such as terraform { backend \"s3\" {} }"));
            }
            return Ok(None);
        };
        // An unchanged block keeps the overrides of an earlier `init`.
        if !has_overrides && old.is_some_and(|old| old.matches(&block)) {
            return Ok(old.cloned());
        }
        let dialect = if self.project.root.dialect == Dialect::OpenTofu { Dialect::OpenTofu } else { self.dialect };
        Ok(Some(BackendRecord::new(&block, self.project.with_overrides(&block, self.options.backend_config)?, dialect)))
    }

    fn migrate_if_changed(
        &self,
        old: Option<&BackendRecord>,
        new: Option<&BackendRecord>,
        backend: &Backend,
    ) -> Result<()> {
        let InitOptions { migrate_state, force_copy, .. } = *self.options;
        if old.map(|old| &old.settings) == new.map(|new| &new.settings) {
            return Ok(());
        }
        // As in Terraform, a changed `cloud` block only selects other workspaces, and a new one needs no flag.
        let is_cloud = |record: Option<&BackendRecord>| record.is_some_and(|record| record.settings.kind == CLOUD);
        if is_cloud(old) && is_cloud(new) && !migrate_state {
            return Ok(());
        }
        if old.is_some() && !is_cloud(new) && !migrate_state && !force_copy {
            let error =
                Diagnostic::error("Backend configuration changed", "The states are still in the previous backend.")
                    .at(self.project.backend_span())
                    .hint("add -migrate-state to copy them, or -reconfigure to use the new backend as it is");
            return Err(error.into());
        }
        let previous = self.open(old)?;
        if old.is_some() || has_states(&previous)? {
            self.migrate(&previous, backend, old.is_none())?;
        }
        Ok(())
    }
}
