//! Plans and applies that a workspace server carries out.

mod follow;
mod log;
mod operation;
mod policies;
mod rounds;
mod variables;

use std::path::Path;
use std::process::ExitCode;

use oxisol_backend::cloud::RunPointer;
use oxisol_backend::{Backend, StateFlags};
use oxisol_engine::PlanOptions;
use oxisol_model::Plan;
use oxisol_project::Project;
use oxisol_syntax::Diagnostic;
use oxisol_tfe::{Run, Workspace};

pub(crate) use self::log::say;
pub(crate) use self::variables::{rank_sources, use_stored_variables};
use crate::Result;
use crate::flags::{JsonDocument, Operation, Variables};
use crate::ui::Ui;

/// A workspace whose server plans and applies.
pub(crate) struct Remote<'a> {
    ui: &'a Ui,
    project: &'a Project,
    backend: &'a Backend,
    workspace: Workspace,
}

impl<'a> Remote<'a> {
    /// `None` where operations run on this machine.
    pub(crate) fn find(ui: &'a Ui, project: &'a Project, backend: &'a Backend) -> Result<Option<Self>> {
        let Some(cloud) = backend.cloud() else { return Ok(None) };
        let workspace = cloud.workspace(&project.workspace)?;
        if !workspace.runs_remotely()? {
            return Ok(None);
        }
        Ok(Some(Self { ui, project, backend, workspace }))
    }
}

/// `None` where the file is not the saved plan of a remote run.
pub(crate) fn apply_saved(
    ui: &Ui,
    path: &Path,
    operation: &Operation,
    options: &PlanOptions,
) -> Result<Option<ExitCode>> {
    with_saved_run(ui, path, &operation.variables, |remote, run| remote.apply_saved(run, operation, options))
}

/// As [`apply_saved`].
pub(crate) fn show_saved(
    ui: &Ui,
    path: &Path,
    variables: &Variables,
    document: &JsonDocument,
) -> Result<Option<ExitCode>> {
    with_saved_run(ui, path, variables, |remote, run| remote.show(&run, document))
}

/// As [`apply_saved`].
pub(crate) fn read_saved(ui: &Ui, path: &Path, variables: &Variables) -> Result<Option<Plan>> {
    with_saved_run(ui, path, variables, |_, run| {
        let (mut plan, _) = log::read_plan(&run)?;
        for changes in [&mut plan.changes, &mut plan.drift] {
            changes.sort_by(|a, b| (&a.address, &a.deposed).cmp(&(&b.address, &b.deposed)));
        }
        Ok(plan)
    })
}

fn with_saved_run<T>(
    ui: &Ui,
    path: &Path,
    variables: &Variables,
    act: impl FnOnce(&Remote<'_>, Run) -> Result<T>,
) -> Result<Option<T>> {
    let Some(pointer) = RunPointer::read(&ui.context.path(path)) else { return Ok(None) };
    let project = &Project::load_for_state(&ui.context, variables)?;
    let backend = &project.backend(StateFlags::default())?;
    let cloud = backend.cloud().ok_or_else(|| {
        let detail = format!("{} names a run on a server, and this configuration uses no server.", path.display());
        Diagnostic::error("The saved plan is for another workspace", detail)
    })?;
    let workspace = cloud.workspace(&project.workspace)?;
    let run = workspace.saved_run(&pointer.hostname, &pointer.run_id)?;
    act(&Remote { ui, project, backend, workspace }, run).map(Some)
}
