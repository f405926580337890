use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_backend::{SavedPlan, StateFlags};
use oxisol_config::Variable;
use oxisol_config::inputs::{Assignment, Origin};
use oxisol_engine::{Address, Explained, Knowledge, Question};
use oxisol_model::Fact;
use oxisol_render::{write_explanations, write_explanations_json};
use oxisol_syntax::Diagnostic;

use crate::flags::Variables;
use crate::project::{Loaded, Project};
use crate::ui::Ui;
use crate::{Result, leak};

#[derive(clap::Args)]
#[command(after_help = "It changes nothing and configures no provider. \
                        What only a provider knows comes from the saved plan, or else from the state.")]
pub(crate) struct Arguments {
    /// Such as var.size, local.names, output.url, aws_subnet.a[0] or module.net.var.cidr.
    #[arg(value_name = "ADDRESS")]
    address: String,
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
    let address = &Address::parse(&address)?;
    let (loaded, knowledge) = match plan.or(path) {
        Some(path) => {
            let saved = leak(SavedPlan::read(&path, &Project::plan_encryption(ui, &path, &variables)?)?);
            (Loaded::from_saved(ui, saved)?, Knowledge::Plan(&saved.plan))
        }
        None => {
            let loaded = Project::load(ui, &variables)?.load_outline(ui)?;
            let knowledge = if address.is_root_variable() { Knowledge::Nothing } else { state(ui, loaded.project) };
            (loaded, knowledge)
        }
    };
    let project = loaded.project;
    let root_sources = &|variable: &Variable| match knowledge {
        Knowledge::Plan(plan) => {
            let value = plan.variables.get(&variable.name).map(|value| value.unmarked_deep());
            // A plan holds a default as it holds any other value.
            let given = value.filter(|value| variable.default.as_ref() != Some(value));
            Vec::from_iter(given.map(|value| Fact::new("plan", "given to the saved plan", None).with_value(value)))
        }
        _ => {
            let assignments = project.assignments.0.get(&variable.name).into_iter().flatten();
            assignments.rev().map(|assignment| source(ui, variable, assignment)).collect()
        }
    };
    let question = Question { address, inputs: project.inputs.values.clone(), root_sources, knowledge };
    let Explained { explanations, gaps, diagnostics } = leak(loaded.outline_engine(ui)?).explain(question);
    if !explanations.is_empty() {
        ui.write(|out| match json {
            true => write_explanations_json(out, &explanations, &gaps, &ui.sources),
            false => write_explanations(out, &explanations, &gaps, &ui.sources, ui.style),
        })?;
    }
    ui.check(diagnostics).map(|()| ExitCode::SUCCESS)
}

/// Most of an explanation needs no state, so one that cannot be read is only a warning.
fn state(ui: &Ui, project: &Project) -> Knowledge<'static> {
    match project.open_state(ui, StateFlags::default(), None) {
        Ok(opened) => Knowledge::State(&leak(opened).state),
        Err(errors) => {
            let why = errors.iter().find(|it| it.is_error()).map(|error| error.summary.clone()).unwrap_or_default();
            let detail = format!("{why}. So what only a provider knows is shown as unknown.");
            ui.warn(Diagnostic::warning("The state was not read", detail));
            Knowledge::Nothing
        }
    }
}

/// An overridden assignment need not even be valid, and then has no value.
fn source(ui: &Ui, variable: &Variable, assignment: &Assignment) -> Fact {
    let (kind, name) = match &assignment.origin {
        Origin::Environment => ("environment", format!("TF_VAR_{}", variable.name)),
        Origin::File(path) => ("file", path.to_string()),
        _ => ("flag", "-var".to_owned()),
    };
    let value = assignment.value(variable, &ui.sources).ok().map(|input| input.value);
    Fact::new(kind, name, assignment.span()).with_value(value)
}
