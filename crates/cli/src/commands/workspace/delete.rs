use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_project::{OpenState, Project};
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::flags::{Lock, Messages, Variables};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The workspace to delete, with its state.
    #[arg(value_name = "NAME")]
    name: String,
    /// Delete it even if it manages objects, which then stay and are forgotten.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    lock: Lock,
    #[command(flatten)]
    messages: Messages,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(Arguments { name, force, lock, messages, variables }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    messages.start(ui)?;
    let project = Project::load_for_state(&ui.context, &variables)?;
    let backend = project.backend(StateFlags::default())?;
    let workspaces = backend.workspaces()?;
    let refuse = |summary: &str, why: &str| Diagnostic::error(summary, format!("{name:?} {why}."));
    if !workspaces.contains(&name) {
        return Err(super::not_found(&name, &workspaces).into());
    }
    if name == project.workspace {
        let summary = format!("Workspace {name:?} is your active workspace");
        return Err(refuse(&summary, "cannot be deleted while it is selected").hint("select another one first").into());
    }
    let opened = OpenState::open(&ui.context, &backend, &name, lock.request(ui, "workspace-delete")?)?;
    let managed: Vec<_> = opened.state.managed_instances().collect();
    let managed = managed.first().map(|first| format!("{} object(s), such as {first}", managed.len()));
    if !force && let Some(managed) = &managed {
        let hint = "select it and run `oxisol destroy`; -force forgets the objects instead";
        return Err(refuse("Workspace is not empty", &format!("still manages {managed}")).hint(hint).into());
    }
    opened.session.close()?;
    backend.delete_workspace(&name)?;
    ui.log(&format!("Deleted workspace {name:?}!"));
    if let Some(managed) = managed {
        ui.warn(Diagnostic::warning("Objects were left behind", format!("Nothing now manages {managed}.")));
    }
    Ok(ExitCode::SUCCESS)
}
