//! What comes before a plan or an apply, and runs no provider. After it the worker knows which secrets to mask, and
//! which providers to put in the shared cache.

use std::path::Path;

use oxisol_backend::DEFAULT_WORKSPACE;
use oxisol_config::inputs::VariableFlag;
use oxisol_install::{LockFile, ModuleInstaller, Requirements};
use oxisol_worker::protocol::RunPhase;
use oxisol_worker::task::Prepared;

use super::bundle::DATA_FOLDER;
use super::providers::with_installer;
use super::upload::Uploaded;
use super::{Job, variables, write_json};
use crate::modules::host_as_written;
use crate::{OpenState, Project, Result};

/// Providers there take the place of those that the shared cache has.
const OWN_PROVIDERS: &str = "terraform.d/plugins";

impl Job {
    pub fn prepare(&self, flags: &[VariableFlag]) -> Result<()> {
        let project = self.project(flags)?;
        let prepared =
            Prepared { declared: variables::declared(&project), secrets: variables::secrets(&project, &self.task) };
        write_json(&self.folder.prepared(), &prepared)?;

        // An apply has the modules and the lock file from its plan.
        let mut lock = self.context.lock_file()?;
        if self.task.phase == RunPhase::Plan {
            let requirements = self.install_modules(&project)?;
            lock = self.select_providers(&requirements, &lock)?;
        }
        if !lock.is_empty() && !self.context.resolve(OWN_PROVIDERS).exists() {
            lock.save(&self.context, self.folder.selection())?;
        }
        // The next step finds the same warnings.
        self.context.take_warnings();
        Ok(())
    }

    /// Gives the providers that the modules and the state need. Test files play no part in a run.
    fn install_modules(&self, project: &Project) -> Result<Requirements> {
        let settings = self.context.cli_config()?;
        let mut installer = ModuleInstaller::new(&settings, project.data_folder.path(), false);
        installer.use_server(&self.task.hostname);
        let files = Uploaded { files: self.context.files(), working_directory: &self.task.working_directory };
        let config = installer.complete(&|_| {}, |finder| project.load_tree(&files, finder, &host_as_written))?;
        installer.add_tree("", "", &config)?;

        let mut requirements = Requirements::default();
        requirements.add_config(&config);
        requirements.add_state(&OpenState::open(&self.context, &self.backend(), DEFAULT_WORKSPACE, None)?.state);
        Ok(requirements)
    }

    /// Locks a version of each provider, and downloads none.
    fn select_providers(&self, requirements: &Requirements, lock: &LockFile) -> Result<LockFile> {
        let selected = with_installer(&self.context, requirements, lock, Path::new(DATA_FOLDER), |it| it.select())?;
        let selected = self.context.require(selected)?;
        if !selected.has_same_selections(lock) {
            self.context.save_lock_file(&selected)?;
        }
        Ok(selected)
    }
}
