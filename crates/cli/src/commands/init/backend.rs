//! Sets up the backend.

use std::collections::BTreeMap;
use std::fs;

use oxisol_backend::{Backend, BackendRecord, BackendSettings};
use oxisol_model::{Dialect, State};
use oxisol_syntax::{Diagnostic, Diagnostics, parse_expression, parse_file, parse_json_file};
use oxisol_value::{Type, Value};

use super::workspaces;
use crate::Result;
use crate::flags::{Input, Lock};
use crate::project::{CLOUD, Project, backend_arguments};
use crate::ui::Ui;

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
    pub(super) force_copy: bool,
    #[command(flatten)]
    pub(super) input: Input,
    #[command(flatten)]
    pub(super) lock: Lock,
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
    project.open_backend(record.map(|record| record.settings.clone()).unwrap_or_default())
}

fn configure(ui: &Ui, project: &Project, flags: &Flags, dialect: Dialect) -> Result<Backend> {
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
    let is_cloud = |record: &Option<BackendRecord>| record.as_ref().is_some_and(|record| record.settings.kind == CLOUD);
    // As in Terraform, a changed `cloud` block only selects other workspaces, and a new one needs no flag.
    if old.as_ref().map(|old| &old.settings) != new.as_ref().map(|new| &new.settings)
        && (flags.migrate_state || !(is_cloud(&old) && is_cloud(&new)))
    {
        if old.is_some() && !is_cloud(&new) && !flags.migrate_state && !flags.force_copy {
            let error = Diagnostic::error("The backend has changed", "The states are still in the previous backend.");
            let hint = "add -migrate-state to copy them, or -reconfigure to use the new backend as it is";
            return Err(error.at(project.backend_span()).hint(hint).into());
        }
        let previous = open(project, old.as_ref())?;
        if old.is_some() || workspaces::has_states(&previous)? {
            workspaces::migrate(ui, project, flags, [&previous, &backend], old.is_none())?;
        }
    }
    if let Some(only) = backend.only_workspace().filter(|_| backend.is_on_server()) {
        workspaces::set_up_only(project, &backend, only)?;
    }
    // Listing shows that the backend can be reached, before it is recorded.
    let workspaces = new.as_ref().map(|_| backend.workspaces()).transpose()?;
    if old != new || flags.reconfigure && project.data_folder.backend_record() != Ok(None) {
        project.data_folder.set_backend_record(new.as_ref())?;
    }
    if let Some(names) = workspaces {
        workspaces::select(ui, project, flags, &backend, &names)?;
    }
    Ok(backend)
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
