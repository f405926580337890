//! The steps into which a worker divides a plan or an apply of the workspace server.
//!
//! Each step is a process of its own, whose context starts in the job's folder. It works on a local state, whatever
//! backend the configuration names.

mod apply;
mod bundle;
mod plan;
mod policies;
mod prepare;
mod providers;
mod survey;
mod tally;
mod upload;
mod variables;

use std::fs::File;
use std::path::Path;
use std::{fs, io};

use oxisol_backend::{Backend, Encryption, StateFlags};
use oxisol_config::inputs::VariableFlag;
use oxisol_formats::PlannedOutputs;
use oxisol_render::Totals;
use oxisol_syntax::Diagnostic;
use oxisol_worker::protocol::Counts;
use oxisol_worker::task::{Folder, Summary, Task};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::apply::recover;
pub use self::policies::evaluate_policies;
pub use self::providers::{describe_provider, share_providers};
pub use self::survey::survey;
pub use self::variables::flag_of;
use crate::root::read_root;
use crate::{Project, ProjectContext, Result};

/// A job whose configuration is unpacked.
pub struct Job {
    /// In the workspace's working directory.
    pub context: ProjectContext,
    folder: Folder,
    task: Task,
}

impl Job {
    /// For the first step, which fills the configuration's folder.
    pub fn unpack(context: &ProjectContext) -> Result<Self, Diagnostic> {
        let folder = job_folder(context);
        bundle::unpack(&folder, read_json::<Task>(&folder.task())?.phase)?;
        Self::open(context)
    }

    pub fn open(context: &ProjectContext) -> Result<Self, Diagnostic> {
        let folder = job_folder(context);
        let task: Task = read_json(&folder.task())?;
        let directory = &task.working_directory;
        let context = context.started_in(folder.configuration().join(directory)).map_err(|error| {
            Diagnostic::error("Cannot enter the working directory", format!("{}: {error}.", directory.display()))
                .hint("check the workspace's working directory, and upload the folder above it")
        })?;
        Ok(Self { context, folder, task })
    }

    /// Tells the worker how the plan or the apply ended. It is the last thing that a step writes.
    pub fn summarise(&self, succeeded: bool, has_changes: bool, totals: Totals) -> Result<(), Diagnostic> {
        write_json(&self.folder.summary(), &Summary { succeeded, has_changes, counts: counts(totals) })
    }

    /// The server's host, and the organization of a plan that has upstream outputs.
    pub fn server(&self) -> (&str, &str) {
        (&self.task.hostname, self.task.chain.as_ref().map_or("", |chain| &chain.organization))
    }

    /// What the same pull request plans in the workspaces that this one reads, each with its name.
    pub fn upstream_outputs(&self) -> Result<Vec<(String, PlannedOutputs)>, Diagnostic> {
        let mut all = Vec::new();
        for (position, name) in self.task.chain.iter().flat_map(|chain| &chain.upstream).enumerate() {
            let path = self.folder.upstream_outputs(position);
            let Some(outputs) = PlannedOutputs::decode(&fs::read(&path).map_err(failure(&path))?.into()) else {
                let detail = format!("Another release of Oxisol planned {name}, or its outputs are damaged.");
                return Err(Diagnostic::error("Cannot read the planned outputs", detail));
            };
            all.push((name.clone(), outputs));
        }
        Ok(all)
    }

    /// The root module, with the server's variables and workspace name.
    fn project(&self, flags: &[VariableFlag]) -> Result<Project> {
        let context = &self.context;
        let root = context.require(read_root(context, "."))?;
        let has_encryption_variable = context.variable_os("TF_ENCRYPTION").is_some_and(|text| !text.is_empty());
        if root.module.encryption.is_some() || has_encryption_variable {
            let detail = "The server must read a remote run's state and plan. It encrypts them with its own key.";
            let error = Diagnostic::error("State encryption in a remote run", detail);
            return Err(error.hint("remove the `encryption` block, or use the local execution mode").into());
        }
        if let Some(warning) = variables::undeclared_warning(&self.task, &root.module) {
            context.warn(warning);
        }
        let flags = variables::with_stored(flags, &self.task, |name| root.module.variables.contains_key(name));
        let mut project = Project::with_root(context, root, &flags)?;
        project.workspace.clone_from(&self.task.workspace);
        context.check(variables::warnings_for_env_variables(&self.task, &project))?;
        Ok(project)
    }

    fn backend(&self) -> Backend {
        state_backend(&self.context, &self.folder)
    }
}

fn counts(totals: Totals) -> Counts {
    Counts {
        additions: totals.added as u64,
        changes: totals.changed as u64,
        destructions: totals.destroyed as u64,
        imports: totals.imported as u64,
    }
}

/// The file to which each step adds its `-json` stream.
pub fn open_messages(context: &ProjectContext) -> Result<File, Diagnostic> {
    let path = job_folder(context).messages();
    File::options().create(true).append(true).open(&path).map_err(failure(&path))
}

fn job_folder(context: &ProjectContext) -> Folder {
    Folder(context.folder().into())
}

fn state_backend(context: &ProjectContext, folder: &Folder) -> Backend {
    let flags = StateFlags {
        state: Some(folder.state()),
        backup: Some("-".into()),
        waits_for_room: true,
        ..StateFlags::default()
    };
    Backend::local(flags, &context.data_folder(), &Encryption::default())
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Diagnostic {
    move |error| Diagnostic::error("Cannot use the run's folder", format!("{}: {error}.", path.display()))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Diagnostic> {
    let bytes = fs::read(path).map_err(failure(path))?;
    serde_json::from_slice(&bytes).map_err(io::Error::from).map_err(failure(path))
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Diagnostic> {
    let bytes = serde_json::to_vec(value).map_err(io::Error::from).map_err(failure(path))?;
    fs::write(path, bytes).map_err(failure(path))
}
