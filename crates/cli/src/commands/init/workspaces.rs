//! Moves the states when the backend has changed, and sees to it that the selected workspace exists.

use oxisol_backend::{Backend, DEFAULT_WORKSPACE, DataFolder, Migration, MigrationQuestion};
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::backend::Flags;
use crate::project::Project;
use crate::ui::Ui;
use crate::{Result, signals};

fn can_ask(ui: &Ui, flags: &Flags) -> bool {
    flags.input.is_allowed() && ui.stream().is_none()
}

pub(super) fn has_states(backend: &Backend) -> Result<bool> {
    Ok(backend.workspaces()?.len() > 1
        || !backend.open(DEFAULT_WORKSPACE, None)?.read(&mut Diagnostics::new())?.is_empty())
}

fn ask_for_name(ui: &Ui, flags: &Flags, question: &str) -> Result<Option<String>, Diagnostic> {
    let answer =
        if can_ask(ui, flags) { ui.ask(question, "The server has no default workspace.", false)? } else { None };
    Ok(answer.map(|answer| answer.trim().to_owned()).filter(|name| !name.is_empty()))
}

/// `was_implied` says that the folder had no backend before.
pub(super) fn migrate(
    ui: &Ui,
    project: &Project,
    flags: &Flags,
    [from, to]: [&Backend; 2],
    was_implied: bool,
) -> Result<()> {
    let name_default = || {
        let given = DataFolder::workspace_override();
        let name = if given.is_some() {
            given
        } else {
            ask_for_name(ui, flags, "What is the default workspace to be called?")?
        };
        name.ok_or_else(|| {
            Diagnostic::error(
                "The default workspace needs a name",
                "Its state is to be copied to a server, which has no default one.",
            )
            .hint("set TF_WORKSPACE to the name")
        })
    };
    let mut has_declined = false;
    let mut confirm = |question: &MigrationQuestion<'_>| {
        let MigrationQuestion { workspace, from, to, overwrites } = question;
        let loss =
            if *overwrites { "\nThe new backend already has another state, which would be overwritten." } else { "" };
        let details = format!("From: {from}\nTo:   {to}{loss}");
        let answer = match flags.force_copy {
            true => Some("yes".to_owned()),
            false if !can_ask(ui, flags) => None,
            false => {
                let title = format!("Copy the state of the workspace {workspace:?} to the new backend?");
                ui.ask(&title, &format!("{details}\nAnswer 'yes' to copy it, or 'no' to leave it behind."), false)?
            }
        };
        has_declined |= answer.as_deref().map(str::trim) == Some("no");
        match answer.as_deref().map(str::trim) {
            Some(answer @ ("yes" | "no")) => Ok(answer == "yes"),
            _ => {
                Err(Diagnostic::error("Copying the state needs a yes or a no", details)
                    .hint("add -force-copy to copy it"))
            }
        }
    };
    signals::watch()?;
    let mut warnings = Diagnostics::new();
    let locking = flags.lock.locking("migration");
    let migration = Migration::new(from, to, &project.workspace, name_default, &mut warnings)?;
    let copied = migration.copy(locking, &mut confirm, &mut warnings)?;
    ui.check(warnings)?;
    if copied > 0 {
        signals::note_stored_state();
        ui.log(&format!("States copied to the new backend: {copied}"));
    }
    if was_implied && copied > 0 && !has_declined {
        migration.retire_sources()?;
    }
    let renamed = migration.new_name(&project.workspace).filter(|name| *name != project.workspace);
    if let Some(name) = renamed.filter(|_| from.is_on_server() || to.is_on_server()) {
        project.data_folder.select_workspace(name)?;
    }
    Ok(())
}

/// Creates and selects the one workspace on a server that the configuration names.
pub(super) fn set_up_only(project: &Project, backend: &Backend, name: &str) -> Result<(), Diagnostic> {
    backend.create_workspace(&DataFolder::workspace_override().unwrap_or(name.into()), None)?;
    if project.data_folder.workspace()? == name { Ok(()) } else { project.data_folder.select_workspace(name) }
}

pub(super) fn select(
    ui: &Ui,
    project: &Project,
    flags: &Flags,
    backend: &Backend,
    workspaces: &[String],
) -> Result<()> {
    let current = project.data_folder.workspace()?;
    if workspaces.contains(&current) {
        return Ok(());
    }
    let listed = if workspaces.is_empty() { "none".into() } else { workspaces.join(", ") };
    let detail = format!("The backend has no workspace {:?}. It has: {}.", current, listed);
    let is_overridden = DataFolder::workspace_override().is_some();
    if workspaces.is_empty()
        && !is_overridden
        && let Some(name) = ask_for_name(ui, flags, "What is the first workspace to be called?")?
    {
        backend.create_workspace(&name, None)?;
        return Ok(project.data_folder.select_workspace(&name)?);
    }
    // As in Terraform, a backend that has only its default workspace leaves nothing to choose.
    if let [only] = workspaces
        && !(is_overridden && backend.is_on_server())
    {
        if !is_overridden {
            ui.warn(Diagnostic::warning(format!("The workspace {only:?} is now selected"), detail));
            project.data_folder.select_workspace(only)?;
        }
        return Ok(());
    }
    let can_ask = can_ask(ui, flags) && !is_overridden;
    let answer = if can_ask { ui.ask("Which workspace is to be selected?", &detail, false)? } else { None };
    let Some(name) = answer.and_then(|answer| workspaces.iter().find(|name| *name == answer.trim())) else {
        let name = if current == DEFAULT_WORKSPACE { "NAME" } else { &current };
        let hint = format!("run `oxisol workspace new {name}`, or select another, and then `oxisol init` again");
        return Err(Diagnostic::error("The selected workspace does not exist", detail).hint(hint).into());
    };
    Ok(project.data_folder.select_workspace(name)?)
}
