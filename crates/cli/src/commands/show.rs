use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_backend::{PlanFile, StateFlags};
use oxisol_formats::SavedPlan;
use oxisol_project::{Loaded, Project};
use oxisol_render::{json, write_state, write_state_file};
use oxisol_syntax::Diagnostic;

use crate::flags::{JsonDocument, JsonInto, Variables, refuse_together};
use crate::ui::{PlanForm, Ui};
use crate::{Result, cloud, exit, recursive};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A saved plan or a state file; by default the workspace's state.
    #[arg(value_name = "FILE", conflicts_with = "plan")]
    path: Option<PathBuf>,
    /// Print JSON, in which sensitive values are not hidden.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    json_into: JsonInto,
    /// Print a saved plan as Markdown, short enough for a comment on a pull request.
    #[arg(long)]
    markdown: bool,
    /// Show a saved plan as a tree of modules and blocks with counts.
    #[arg(long)]
    summary: bool,
    /// Show this saved plan.
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Show the workspace's state.
    #[arg(long)]
    state: bool,
    /// Show sensitive values.
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.style.show_sensitive = arguments.show_sensitive;
    refuse_together(
        "Conflicting flags",
        &[("-json", arguments.json), ("-markdown", arguments.markdown), ("-summary", arguments.summary)],
    )?;
    ui.plan_form = match arguments {
        Arguments { markdown: true, .. } => PlanForm::Markdown,
        Arguments { summary: true, .. } => PlanForm::Summary,
        _ => PlanForm::Diff,
    };
    let document = arguments.json_into.document(ui, arguments.json)?;
    let Some(path) = arguments.plan.as_ref().or(arguments.path.as_ref()) else {
        return show_state(ui, None, &arguments, &document);
    };
    if arguments.state {
        return Err(Diagnostic::error("Conflicting flags", "-state takes no file.").into());
    }
    if let Some(saved) = PlanFile::new(&ui.context, path).read_if_set()? {
        return recursive::show::run(ui, &saved, &arguments.variables, &document);
    }
    if let Some(status) = cloud::show_saved(ui, path, &arguments.variables, &document)? {
        return Ok(status);
    }
    if arguments.plan.is_some() {
        return show_plan(ui, &ui.context.read_plan(path, &arguments.variables)?, &arguments.variables, &document);
    }
    match ui.context.read_if_plan(path, &arguments.variables)? {
        Some(saved) => show_plan(ui, &saved, &arguments.variables, &document),
        None => show_state(ui, Some(path), &arguments, &document),
    }
}

fn show_plan(ui: &Ui, saved: &SavedPlan, variables: &Variables, document: &JsonDocument) -> Result<ExitCode> {
    let loaded = Loaded::from_saved(&ui.context, saved, variables)?;
    let catalog = &loaded.providers.catalog;
    if document.is_wanted() {
        let configuration = oxisol_config::json::configuration(&loaded.config, catalog)?;
        document.write(ui, |out| json::write_plan(out, &saved.plan, configuration.as_bytes(), catalog))?;
    }
    if !document.replaces_text {
        ui.show_plan(&saved.plan, catalog)?;
        if let Some(warning) = saved.plan.drift_warning() {
            ui.warn(warning);
        }
    }
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}

/// Shows the state file at `path`, or else the workspace's state.
fn show_state(ui: &Ui, path: Option<&Path>, arguments: &Arguments, document: &JsonDocument) -> Result<ExitCode> {
    if ui.plan_form != PlanForm::Diff {
        let error = Diagnostic::error("A saved plan is needed", "-markdown and -summary do not show a state.");
        return Err(error.hint("run `oxisol plan -out=FILE`, and name FILE here").into());
    }
    let project = Project::load_for_state(&ui.context, &arguments.variables)?;
    let opened = match path {
        Some(path) => project.open_state_file(path)?,
        None => project.open_state(StateFlags::default(), None)?,
    };
    let providers = project.providers_for(&opened.state)?;
    document.write(ui, |out| json::write_state(out, &opened.state, &providers.catalog))?;
    if document.replaces_text {
        exit::without_freeing(ui, Some(&providers), exit::SUCCESS);
    }
    if path.is_some() {
        ui.write(|out| write_state_file(out, &opened.state, &providers.catalog, ui.style))?;
    } else if opened.session.has_state() {
        ui.write(|out| write_state(out, &opened.state, &providers.catalog, ui.style))?;
    } else {
        ui.line("No state.");
    }
    exit::without_freeing(ui, Some(&providers), exit::SUCCESS)
}
