//! What comes before a plan or an apply, and runs no provider. After it the worker knows which secrets to mask, and
//! which providers to put in the shared cache.

use std::path::Path;
use std::process::ExitCode;

use oxisol_backend::DEFAULT_WORKSPACE;
use oxisol_install::{CliConfig, LOCK_FILE, LockFile, ModuleInstaller, Requirements};
use oxisol_worker::protocol::Phase;
use oxisol_worker::task::Prepared;

use super::{Job, backend, bundle, plan, providers, variables, write_json};
use crate::project::{OpenState, Project, disk};
use crate::ui::Ui;
use crate::{Result, leak};

/// Providers there take the place of those that the shared cache has.
const OWN_PROVIDERS: &str = "terraform.d/plugins";

pub(super) fn run(arguments: plan::Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let job = Job::open()?;
    bundle::unpack(&job)?;
    job.enter()?;
    let project = job.project(ui, &arguments.operation.variables)?;
    let (declared, secrets) = (variables::declared(&project, &ui.sources), variables::secrets(&project, &job.task));
    write_json(&job.folder.prepared(), &Prepared { declared, secrets })?;

    let mut lock = LockFile::read(Path::new(LOCK_FILE), &ui.sources)?;
    if job.task.phase == Phase::Plan {
        lock = install(ui, &job, &project, &lock)?;
    }
    if !lock.is_empty() && !Path::new(OWN_PROVIDERS).exists() {
        lock.write(&job.folder.selection())?;
    }
    // The next step finds the same warnings.
    ui.discard_held();
    leak(project);
    Ok(ExitCode::SUCCESS)
}

/// Installs the modules, and locks a version of each provider.
fn install(ui: &Ui, job: &Job, project: &Project, lock: &LockFile) -> Result<LockFile> {
    let settings = ui.require(CliConfig::load())?;
    let mut modules = ModuleInstaller::new(&settings, project.data_folder.path(), false);
    let load = |finder: &mut ModuleInstaller<'_>| project.load_tree(ui, &disk(), finder, &|source| source.host.clone());
    let config = leak(modules.complete(&|_| {}, load)?);
    modules.add_tree("", "", config)?;
    let mut requirements = Requirements::default();
    requirements.add_config(config);
    requirements.add_state(&leak(OpenState::open(ui, &backend(&job.folder), DEFAULT_WORKSPACE, None)?).state);
    let selected = providers::with_installer(ui, &requirements, lock, Path::new(".terraform"), |it| it.select())?;
    let selected = ui.require(selected)?;
    if !selected.has_same_selections(lock) {
        selected.write(Path::new(LOCK_FILE))?;
    }
    Ok(selected)
}
