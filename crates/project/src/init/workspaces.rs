//! Moves the states when the backend has changed, and sees to it that the selected workspace exists.

use oxisol_backend::{Backend, DEFAULT_WORKSPACE, Migration, MigrationQuestion};
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::InitEvent;
use super::backend::BackendSetup;
use crate::Result;

pub(super) fn has_states(backend: &Backend) -> Result<bool> {
    if backend.workspaces()?.len() > 1 {
        return Ok(true);
    }
    let state = backend.open(DEFAULT_WORKSPACE, None)?.read(&mut Diagnostics::new())?;
    Ok(!state.is_empty())
}

impl BackendSetup<'_> {
    /// `was_implied` says that the folder had no backend before.
    pub(super) fn migrate(&self, from: &Backend, to: &Backend, was_implied: bool) -> Result<()> {
        let context = &self.project.context;
        let workspace = &self.project.workspace;
        (self.observer)(InitEvent::MigratingStates)?;

        let mut warnings = Diagnostics::new();
        let migration = Migration::new(from, to, workspace, || self.name_for_default(), &mut warnings)?;
        let mut has_declined = false;
        let mut confirm = |question: &MigrationQuestion<'_>| {
            let agrees = self.confirm_copy(question)?;
            has_declined |= !agrees;
            Ok(agrees)
        };
        let copied =
            context.with_locking(self.options.lock, |locking| migration.copy(locking, &mut confirm, &mut warnings))?;
        context.check(warnings)?;

        if copied > 0 {
            context.note_stored_state();
            (self.observer)(InitEvent::Detail(&format!("States copied to the new backend: {copied}")))?;
            // Local states that stayed would be offered for copying again.
            if was_implied && !has_declined {
                migration.retire_sources()?;
            }
        }
        if (from.is_on_server() || to.is_on_server())
            && let Some(name) = migration.new_name(workspace)
            && name != workspace
        {
            self.project.data_folder.select_workspace(name)?;
        }
        Ok(())
    }

    fn confirm_copy(&self, question: &MigrationQuestion<'_>) -> Result<bool, Diagnostic> {
        if self.options.force_copy {
            return Ok(true);
        }
        let MigrationQuestion { workspace, from, to, overwrites } = question;
        let mut details = format!("From: {from}\nTo:   {to}");
        if *overwrites {
            details += "\nThe new backend already has another state, which would be overwritten.";
        }
        let title = format!("Copy the state of the workspace {workspace:?} to the new backend?");
        let answer = self.ask(&title, &format!("{details}\nAnswer 'yes' to copy it, or 'no' to leave it behind."))?;
        match answer.as_deref() {
            Some("yes") => Ok(true),
            Some("no") => Ok(false),
            _ => {
                let error = Diagnostic::error(
                    "Can't ask approval for state migration when interactive input is disabled",
                    details,
                );
                Err(error.hint("add -force-copy to copy it"))
            }
        }
    }

    /// The name that the default workspace gets on a server.
    fn name_for_default(&self) -> Result<String, Diagnostic> {
        if let Some(name) = self.workspace_override() {
            return Ok(name);
        }
        self.ask_for_name("What is the default workspace to be called?")?.ok_or_else(|| {
            let detail = "Its state is to be copied to a server, which has no default one.";
            Diagnostic::error("The default workspace needs a name", detail).hint("set TF_WORKSPACE to the name")
        })
    }

    /// Creates and selects the one workspace on a server that the configuration names.
    pub(super) fn set_up_only_workspace(&self, backend: &Backend, name: &str) -> Result<(), Diagnostic> {
        backend.create_workspace(self.workspace_override().as_deref().unwrap_or(name), None)?;
        let data_folder = &self.project.data_folder;
        if data_folder.workspace()? != name {
            data_folder.select_workspace(name)?;
        }
        Ok(())
    }

    /// Selects another workspace if the current one is not among the backend's `workspaces`.
    pub(super) fn select_workspace(&self, backend: &Backend, workspaces: &[String]) -> Result<(), Diagnostic> {
        let data_folder = &self.project.data_folder;
        let current = data_folder.workspace()?;
        if workspaces.contains(&current) {
            return Ok(());
        }
        let listed = if workspaces.is_empty() { "none".into() } else { workspaces.join(", ") };
        let detail = format!("The backend has no workspace {current:?}. It has: {listed}.");

        // No selection has any effect while `TF_WORKSPACE` is set. As in Terraform, a backend that has only its default
        // workspace then passes, and gets the named one with its first state.
        if self.workspace_override().is_some() {
            if workspaces.len() == 1 && !backend.is_on_server() {
                return Ok(());
            }
            return Err(missing_workspace(&current, detail));
        }
        if workspaces.is_empty()
            && let Some(name) = self.ask_for_name("What is the first workspace to be called?")?
        {
            backend.create_workspace(&name, None)?;
            return data_folder.select_workspace(&name);
        }
        if let [only] = workspaces {
            self.project.context.warn(Diagnostic::warning(format!("The workspace {only:?} is now selected"), detail));
            return data_folder.select_workspace(only);
        }
        match self.ask("Which workspace is to be selected?", &detail)? {
            Some(name) if workspaces.contains(&name) => data_folder.select_workspace(&name),
            _ => Err(missing_workspace(&current, detail)),
        }
    }

    fn workspace_override(&self) -> Option<String> {
        oxisol_backend::workspace_override(&self.project.context)
    }

    fn ask_for_name(&self, question: &str) -> Result<Option<String>, Diagnostic> {
        let answer = self.ask(question, "The server has no default workspace.")?;
        Ok(answer.filter(|name| !name.is_empty()))
    }

    /// The answer without the spaces around it, or `None` if nobody can answer.
    fn ask(&self, title: &str, details: &str) -> Result<Option<String>, Diagnostic> {
        let Some(prompter) = self.options.prompter else { return Ok(None) };
        let answer = prompter.ask(title, details, false)?;
        Ok(answer.map(|answer| answer.trim().to_owned()))
    }
}

fn missing_workspace(current: &str, detail: String) -> Diagnostic {
    let name = if current == DEFAULT_WORKSPACE { "NAME" } else { current };
    Diagnostic::error("The selected workspace does not exist", detail)
        .hint(format!("run `oxisol workspace new {name}`, or select another, and then `oxisol init` again"))
}
