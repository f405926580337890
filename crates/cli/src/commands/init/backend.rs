//! Sets up the backend, and moves the states when it has changed.

use std::collections::BTreeMap;
use std::fs;

use oxisol_backend::{
    Backend, BackendRecord, BackendSettings, DEFAULT_WORKSPACE, DataFolder, MigrationQuestion, migrate,
};
use oxisol_model::{Dialect, State};
use oxisol_syntax::{Diagnostic, Diagnostics, parse_expression, parse_file, parse_json_file};
use oxisol_value::{Type, Value};

use crate::commands::get::log;
use crate::flags::{Input, Lock};
use crate::project::{Project, backend_arguments};
use crate::ui::Ui;
use crate::{Result, signals};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Leave the backend as it is.
    #[arg(long, default_value = "true")]
    backend: bool,
    #[arg(long, default_value = "true", hide = true)]
    cloud: bool,
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
    /// Add to the `backend` block: NAME=VALUE, or a file of arguments. May be repeated.
    #[arg(long, value_name = "SETTING")]
    backend_config: Vec<String>,
    /// Use the changed backend as it is, and copy no state to it.
    #[arg(long)]
    reconfigure: bool,
    /// Copy the states to the changed backend.
    #[arg(long)]
    migrate_state: bool,
    /// As -migrate-state, with no questions.
    #[arg(long)]
    force_copy: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    lock: Lock,
}

impl Flags {
    pub(super) fn check(&self) -> Result<(), Diagnostic> {
        if self.reconfigure && self.migrate_state {
            return Err(Diagnostic::error("Invalid flag", "-reconfigure cannot be used with -migrate-state."));
        }
        Ok(())
    }
}

/// Gives the current workspace's state.
pub(super) fn initialise(ui: &Ui, project: &Project, flags: &Flags, dialect: Dialect) -> Result<State> {
    let backend = match flags.backend && flags.cloud {
        true => configure(ui, project, flags, dialect)?,
        false => open(project, project.data_folder.backend_record()?.as_ref())?,
    };
    let mut warnings = Diagnostics::new();
    let state = backend.open(&project.data_folder.workspace()?, None)?.read(&mut warnings)?;
    ui.check(warnings).map(|()| state)
}

fn open(project: &Project, record: Option<&BackendRecord>) -> Result<Backend> {
    let settings = record.map(|record| record.settings.clone()).unwrap_or_default();
    Ok(Backend::new(settings, &project.data_folder, &project.encryption()?)?)
}

fn configure(ui: &Ui, project: &Project, flags: &Flags, dialect: Dialect) -> Result<Backend> {
    let span = project.root.module.backend.as_ref().map(|block| block.span);
    let old = if flags.reconfigure { None } else { project.data_folder.backend_record()? };
    let new = match project.backend_block()? {
        Some(block) if flags.backend_config.is_empty() && old.as_ref().is_some_and(|old| old.matches(&block)) => {
            old.clone()
        }
        Some(block) => {
            let dialect = if project.root.dialect == Dialect::OpenTofu { Dialect::OpenTofu } else { dialect };
            Some(BackendRecord::new(&block, with_overrides(ui, project, &block, &flags.backend_config)?, dialect))
        }
        None if flags.backend_config.is_empty() => None,
        None => {
            let warning =
                Diagnostic::warning("-backend-config is ignored", "The configuration has no `backend` block.");
            ui.check(warning.hint("add one, such as terraform { backend \"s3\" {} }").into()).map(|()| None)?
        }
    };
    let backend = open(project, new.as_ref())?;
    if old.as_ref().map(|old| &old.settings) != new.as_ref().map(|new| &new.settings) {
        if old.is_some() && !flags.migrate_state && !flags.force_copy {
            let error = Diagnostic::error("The backend has changed", "The states are still in the previous backend.");
            let hint = "add -migrate-state to copy them, or -reconfigure to use the new backend as it is";
            return Err(error.at(span).hint(hint).into());
        }
        let previous = open(project, old.as_ref())?;
        if (old.is_some() || has_states(&previous)?)
            && copy_states(ui, project, flags, &previous, &backend)?
            && old.is_none()
        {
            previous.retire_states(&backend)?;
        }
    }
    // Listing shows that the backend can be reached, before it is recorded.
    let workspaces = new.as_ref().map(|_| backend.workspaces()).transpose()?;
    if old != new || flags.reconfigure && project.data_folder.backend_record() != Ok(None) {
        project.data_folder.set_backend_record(new.as_ref())?;
    }
    if let Some(workspaces) = workspaces.filter(|names| !names.contains(&project.workspace)) {
        choose_workspace(ui, project, flags, &workspaces)?;
    }
    Ok(backend)
}

fn can_ask(ui: &Ui, flags: &Flags) -> bool {
    flags.input.is_allowed() && ui.stream().is_none()
}

fn has_states(backend: &Backend) -> Result<bool> {
    Ok(backend.workspaces()?.len() > 1
        || !backend.open(DEFAULT_WORKSPACE, None)?.read(&mut Diagnostics::new())?.is_empty())
}

/// Whether there were states to copy, and all were copied.
fn copy_states(ui: &Ui, project: &Project, flags: &Flags, from: &Backend, to: &Backend) -> Result<bool> {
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
    let copied = migrate(from, to, &project.workspace, locking, &mut confirm, &mut warnings)?;
    ui.check(warnings)?;
    if copied > 0 {
        log(ui, &format!("States copied to the new backend: {copied}"));
    }
    Ok(copied > 0 && !has_declined)
}

fn choose_workspace(ui: &Ui, project: &Project, flags: &Flags, workspaces: &[String]) -> Result<()> {
    let detail = format!("The backend has no workspace {:?}. It has: {}.", project.workspace, workspaces.join(", "));
    let is_overridden = DataFolder::workspace_override().is_some();
    // As in Terraform, a backend that has only its default workspace leaves nothing to choose.
    if let [only] = workspaces {
        if !is_overridden {
            ui.warn(Diagnostic::warning(format!("The workspace {only:?} is now selected"), detail));
            project.data_folder.select_workspace(only)?;
        }
        return Ok(());
    }
    let can_ask = can_ask(ui, flags) && !is_overridden;
    let answer = if can_ask { ui.ask("Which workspace is to be selected?", &detail, false)? } else { None };
    let Some(name) = answer.and_then(|answer| workspaces.iter().find(|name| *name == answer.trim())) else {
        let hint = format!(
            "run `oxisol workspace new {}`, or select another, and then `oxisol init` again",
            project.workspace
        );
        return Err(Diagnostic::error("The selected workspace does not exist", detail).hint(hint).into());
    };
    Ok(project.data_folder.select_workspace(name)?)
}

/// Applies each `-backend-config`, in order. An empty one cancels those before it.
fn with_overrides(
    ui: &Ui,
    project: &Project,
    block: &BackendSettings,
    overrides: &[String],
) -> Result<BackendSettings> {
    let schema = Backend::schema(&block.kind)?;
    let scope = project.root.scope(project.context());
    let mut settings = block.clone();
    for given in overrides.rsplit(String::is_empty).next().unwrap_or_default() {
        let arguments = match given.split_once('=') {
            Some((name, text)) => {
                let is_text = |ty: &Type| matches!(ty, Type::String | Type::Number | Type::Bool);
                let value = match schema.member(name).is_none_or(|member| is_text(&member.ty)) {
                    true => Value::from(text),
                    false => {
                        let source = ui.sources.insert(format!("<-backend-config={name}>"), text);
                        let value = parse_expression(&source).and_then(|expr| oxisol_lang::evaluate_constant(&expr));
                        value.map_err(|error| {
                            Diagnostic::error(format!("Invalid -backend-config={name}"), error.detail.clone())
                        })?
                    }
                };
                Value::object([(name, value)])
            }
            None => {
                let unreadable = |error| Diagnostic::error("Cannot read -backend-config", format!("{given}: {error}."));
                let source = ui.sources.load(given.as_str(), &fs::read(given).map_err(unreadable)?)?;
                let (body, diagnostics) =
                    if given.ends_with(".json") { parse_json_file(&source) } else { parse_file(&source) };
                ui.check(diagnostics)?;
                backend_arguments(&body, &schema, &scope)?
            }
        };
        let entries =
            settings.config.entries().unwrap_or_default().iter().chain(arguments.entries().unwrap_or_default().iter());
        let merged: BTreeMap<_, _> = entries.map(|(name, value)| (name.clone(), value.clone())).collect();
        settings = BackendSettings::new(&block.kind, &Value::object(merged))?;
    }
    Ok(settings)
}
