//! The steps into which a worker divides a plan or an apply of the workspace server. They are not for people.
//!
//! Each starts in the job's folder, and works on a local state, whatever backend the configuration names.

mod apply;
mod bundle;
mod plan;
mod prepare;
mod providers;
mod variables;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io};

use oxisol_backend::{Backend, DataFolder, Encryption, StateFlags};
use oxisol_config::RootModule;
use oxisol_render::Totals;
use oxisol_syntax::Diagnostic;
use oxisol_worker::protocol::Counts;
use oxisol_worker::task::{Folder, Summary, Task};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Body, Command, command};
use crate::Result;
use crate::flags::Variables;
use crate::project::{Project, disk};
use crate::ui::Ui;

pub(super) const STEPS: &[Command] = &[
    command!("supervise", supervise, "Start a step, and end all that it starts"),
    command!("prepare", prepare::run, "Unpack the configuration, install its modules and select its providers"),
    command!("share", providers::share, "Install providers into the shared cache"),
    command!("describe", providers::describe, "Ask a provider for its schema"),
    command!("plan", plan::run, "Plan, and leave what the server keeps of it"),
    command!("apply", apply::run, "Apply the plan"),
    command!("recover", apply::recover, "Add the journal of an apply that died to its state"),
];

#[derive(clap::Args)]
struct NoArguments {}

fn supervise(_: NoArguments, _: &mut Ui) -> Result<ExitCode> {
    Ok(if oxisol_worker::supervise() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Job {
    folder: Folder,
    task: Task,
}

impl Job {
    fn open() -> Result<Self, Diagnostic> {
        let folder = folder()?;
        Ok(Self { task: read_json(&folder.task())?, folder })
    }

    fn enter(&self) -> Result<(), Diagnostic> {
        let directory = &self.task.working_directory;
        env::set_current_dir(self.folder.configuration().join(directory)).map_err(|error| {
            Diagnostic::error("Cannot enter the working directory", format!("{}: {error}.", directory.display()))
                .hint("check the workspace's working directory, and upload the folder above it")
        })
    }

    fn project(&self, ui: &Ui, flags: &Variables) -> Result<Project> {
        let root = ui.require(RootModule::load(&disk(), ui.sources.clone(), "."))?;
        if root.module.encryption.is_some() || env::var_os("TF_ENCRYPTION").is_some_and(|text| !text.is_empty()) {
            let detail = "The server must read a remote run's state and plan. It encrypts them with its own key.";
            let error = Diagnostic::error("State encryption in a remote run", detail);
            return Err(error.hint("remove the `encryption` block, or use the local execution mode").into());
        }
        ui.check(variables::warn_of_undeclared(&self.task, &root.module))?;
        let variables = variables::after(flags, &self.task, |name| root.module.variables.contains_key(name));
        let mut project = Project::with_root(ui, root, &variables)?;
        project.workspace.clone_from(&self.task.workspace);
        Ok(project)
    }

    fn summarise(&self, succeeded: bool, has_changes: bool, totals: Totals) -> Result<(), Diagnostic> {
        let [additions, changes, destructions, imports] =
            [totals.added, totals.changed, totals.destroyed, totals.imported].map(|count| count as u64);
        let counts = Counts { additions, changes, destructions, imports };
        write_json(&self.folder.summary(), &Summary { succeeded, has_changes, counts })
    }
}

fn folder() -> Result<Folder, Diagnostic> {
    env::current_dir().map(Folder).map_err(failure(Path::new(".")))
}

fn backend(folder: &Folder) -> Backend {
    let flags = StateFlags { state: Some(folder.state()), backup: Some("-".into()), ..StateFlags::default() };
    Backend::local(flags, &DataFolder::from_environment(), &Encryption::default())
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Diagnostic {
    move |error| Diagnostic::error("Cannot use the run's folder", format!("{}: {error}.", path.display()))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Diagnostic> {
    fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(failure(path))
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Diagnostic> {
    serde_json::to_vec(value).map_err(io::Error::from).and_then(|bytes| fs::write(path, bytes)).map_err(failure(path))
}
