use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_backend::{SavedPlan, StateFlags};
use oxisol_render::{json, write_state};
use oxisol_syntax::Diagnostic;

use crate::flags::{Variables, refuse_together};
use crate::project::{Loaded, Project};
use crate::ui::{PlanForm, Ui};
use crate::{Result, cloud, leak};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A saved plan or a state file; by default the workspace's state.
    #[arg(value_name = "FILE", conflicts_with = "plan")]
    path: Option<PathBuf>,
    /// Print JSON, in which sensitive values are not hidden.
    #[arg(long)]
    json: bool,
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
    refuse_together(&[("-json", arguments.json), ("-markdown", arguments.markdown), ("-summary", arguments.summary)])?;
    ui.plan_form = match arguments {
        Arguments { markdown: true, .. } => PlanForm::Markdown,
        Arguments { summary: true, .. } => PlanForm::Summary,
        _ => PlanForm::Diff,
    };
    if let Some(path) = arguments.plan.as_ref().or(arguments.path.as_ref()).filter(|_| !arguments.state)
        && let Some(status) = cloud::show_saved(ui, path, &arguments.variables, arguments.json)?
    {
        return Ok(status);
    }
    let saved = match (&arguments.plan, &arguments.path) {
        (None, None) => None,
        _ if arguments.state => return Err(Diagnostic::error("Conflicting flags", "-state takes no file.").into()),
        (Some(path), _) => Some(Project::read_plan(ui, path, &arguments.variables)?),
        (_, Some(path)) => SavedPlan::read_if_plan(path, &Project::plan_encryption(ui, path, &arguments.variables)?)?,
    };
    match saved {
        Some(saved) => show_plan(ui, leak(saved), arguments.json)?,
        None if ui.plan_form != PlanForm::Diff => {
            let error = Diagnostic::error("A saved plan is needed", "-markdown and -summary do not show a state.");
            return Err(error.hint("run `oxisol plan -out=FILE`, and name FILE here").into());
        }
        None => show_state(ui, arguments.path.as_deref(), &arguments)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn show_plan(ui: &Ui, saved: &SavedPlan, as_json: bool) -> Result<()> {
    let loaded = Loaded::from_saved(ui, saved)?;
    let catalog = &loaded.providers.catalog;
    if as_json {
        let configuration = oxisol_config::json::configuration(loaded.config, catalog)?;
        return Ok(ui.write(|out| json::write_plan(out, &saved.plan, configuration.as_bytes(), catalog))?);
    }
    Ok(ui.show_plan(&saved.plan, catalog)?)
}

fn show_state(ui: &Ui, path: Option<&Path>, arguments: &Arguments) -> Result<()> {
    let project = Project::load_for_state(ui, &arguments.variables)?;
    let (state, exists) = match path {
        Some(path) => (&*leak(project.read_state_file(path)?), true),
        None => {
            let opened = leak(project.open_state(ui, StateFlags::default(), None)?);
            (&opened.state, opened.session.has_state())
        }
    };
    let providers = project.providers(ui)?;
    match (arguments.json, exists) {
        (true, _) => ui.write(|out| json::write_state(out, state, &providers.catalog))?,
        (false, true) => ui.write(|out| write_state(out, state, &providers.catalog, ui.style))?,
        (false, false) => ui.line("No state."),
    }
    Ok(())
}
