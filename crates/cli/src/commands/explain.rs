use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_advice::{Address, Explained, Knowledge, Question, RootSources};
use oxisol_backend::StateFlags;
use oxisol_model::{Plan, State};
use oxisol_project::{Loaded, Project};
use oxisol_render::{write_explanations, write_explanations_json};
use oxisol_syntax::Diagnostic;

use crate::flags::Variables;
use crate::ui::Ui;
use crate::{Result, cloud, exit};

#[derive(clap::Args)]
#[command(after_help = "It changes nothing and configures no provider. \
                        What only a provider knows comes from the saved plan, or else from the state.")]
pub(crate) struct Arguments {
    /// Such as var.size, local.names, output.url, aws_subnet.a[0] or module.net.var.cidr. With a plan and no address, each
    /// of the plan's changes.
    #[arg(value_name = "ADDRESS", required_unless_present = "plan")]
    address: Option<String>,
    /// The same as -plan.
    #[arg(value_name = "PLAN", conflicts_with = "plan")]
    path: Option<PathBuf>,
    /// A plan from `oxisol plan -out=FILE`: also show why it changes the address.
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Print JSON, in which sensitive values are hidden too.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(Arguments { address, path, plan, json, variables }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let address = address.as_deref().map(Address::parse).transpose()?;
    let Subject { loaded, root_sources, plan, state } = match plan.or(path) {
        Some(path) => load_plan(ui, &path, &variables)?,
        None => load_with_state(ui, address.as_ref(), &variables)?,
    };
    let knowledge = match (&plan, &state) {
        (Some(plan), _) => Knowledge::Plan(plan),
        (None, Some(state)) => Knowledge::State(state),
        (None, None) => Knowledge::Nothing,
    };
    let inputs = loaded.project.inputs.values.clone();
    let engine = loaded.outline_engine()?;
    let root_sources = &root_sources;
    let Explained { explanations, gaps, diagnostics } = match (&address, &plan) {
        (Some(address), _) => oxisol_advice::explain(&engine, Question { address, inputs, root_sources, knowledge }),
        (None, Some(plan)) => oxisol_advice::explain_plan(&engine, inputs, root_sources, plan),
        // The flags cannot be parsed without one of the two.
        (None, None) => Explained::default(),
    };
    if !explanations.is_empty() {
        ui.write(|out| match json {
            true => write_explanations_json(out, &explanations, &gaps, &ui.sources),
            false => write_explanations(out, &explanations, &gaps, &ui.sources, ui.style),
        })?;
    }
    ui.check(diagnostics)?;
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}

/// The configuration that is explained, and what is known of its objects.
struct Subject {
    loaded: Loaded,
    root_sources: RootSources,
    plan: Option<Plan>,
    state: Option<State>,
}

fn load_plan(ui: &Ui, path: &Path, variables: &Variables) -> Result<Subject> {
    // A server's plan comes without its configuration, so the folder's stands in.
    if let Some(plan) = cloud::read_saved(ui, path, variables)? {
        return Ok(Subject { plan: Some(plan), ..load_folder(ui, variables)? });
    }
    let saved = ui.context.read_plan(path, variables)?;
    let loaded = Loaded::from_saved(&ui.context, &saved, variables)?;
    let root_sources = loaded.project.planned_source_facts();
    Ok(Subject { loaded, root_sources, plan: Some(saved.plan), state: None })
}

fn load_with_state(ui: &Ui, address: Option<&Address>, variables: &Variables) -> Result<Subject> {
    let mut subject = load_folder(ui, variables)?;
    // No object has a say in the value of a root variable.
    if !address.is_some_and(Address::is_root_variable) {
        let opened = subject.loaded.project.open_state(StateFlags::default(), None);
        subject.state = do_without(ui, opened, "The state was not read").map(|opened| opened.state);
    }
    Ok(subject)
}

fn load_folder(ui: &Ui, variables: &Variables) -> Result<Subject> {
    let mut project = Project::load(&ui.context, variables)?;
    let mut root_sources = project.source_facts();
    let ranked = cloud::rank_sources(ui, &mut project, variables, &mut root_sources);
    do_without(ui, ranked, "The workspace's variables were not read");
    Ok(Subject { loaded: project.load_outline()?, root_sources, plan: None, state: None })
}

/// Much can be explained without a backend, so one that fails is only a warning.
fn do_without<T>(ui: &Ui, result: Result<T>, summary: &str) -> Option<T> {
    let cause = result.as_ref().err().and_then(|errors| errors.iter().find(|it| it.is_error()));
    if let Some(cause) = cause {
        let mut warning = Diagnostic::warning(summary, format!("{}. {}", cause.summary, cause.detail));
        warning.hint.clone_from(&cause.hint);
        ui.warn(warning);
    }
    result.ok()
}
