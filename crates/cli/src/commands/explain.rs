use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_engine::{Address, Explained, Knowledge, Question, RootSources};
use oxisol_model::Fact;
use oxisol_render::{write_explanations, write_explanations_json};
use oxisol_syntax::Diagnostic;

use crate::flags::Variables;
use crate::project::{Loaded, Project};
use crate::ui::Ui;
use crate::{Result, cloud, leak};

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
    let (loaded, sources, knowledge) = match plan.or(path) {
        // A server's plan comes without its configuration, so the folder's stands in.
        Some(path) if let Some(plan) = cloud::read_saved(ui, &path, &variables)? => {
            let (loaded, sources) = load_folder(ui, &variables)?;
            (loaded, sources, Knowledge::Plan(leak(plan)))
        }
        Some(path) => {
            let saved = leak(Project::read_plan(ui, &path, &variables)?);
            let loaded = Loaded::from_saved(ui, saved)?;
            let sources = planned_sources(loaded.project);
            (loaded, sources, Knowledge::Plan(&saved.plan))
        }
        None => {
            let (loaded, sources) = load_folder(ui, &variables)?;
            let read = || loaded.project.open_state(ui, StateFlags::default(), None);
            let read = (!address.is_root_variable()).then(read);
            let opened = read.and_then(|read| do_without(ui, read, "The state was not read"));
            (loaded, sources, opened.map_or(Knowledge::Nothing, |opened| Knowledge::State(&leak(opened).state)))
        }
    };
    let question =
        Question { address, inputs: loaded.project.inputs.values.clone(), root_sources: &sources, knowledge };
    let Explained { explanations, gaps, diagnostics } = leak(loaded.outline_engine(ui)?).explain(question);
    if !explanations.is_empty() {
        ui.write(|out| match json {
            true => write_explanations_json(out, &explanations, &gaps, &ui.sources),
            false => write_explanations(out, &explanations, &gaps, &ui.sources, ui.style),
        })?;
    }
    ui.check(diagnostics).map(|()| ExitCode::SUCCESS)
}

fn load_folder(ui: &Ui, variables: &Variables) -> Result<(Loaded, RootSources)> {
    let mut project = Project::load(ui, variables)?;
    let mut sources = project.source_facts();
    let ranked = cloud::rank_sources(ui, &mut project, variables, &mut sources);
    do_without(ui, ranked, "The workspace's variables were not read");
    Ok((project.load_outline(ui)?, sources))
}

/// A plan does not say where a value came from, and holds a default as it holds any other.
fn planned_sources(project: &Project) -> RootSources {
    let given = project.root.module.variables.iter().filter_map(|(name, variable)| {
        let value = Some(&project.inputs.values.get(name)?.value).filter(|it| variable.default.as_ref() != Some(it))?;
        Some((name.clone(), vec![Fact::new("plan", "given to the saved plan", None).with_value(value.clone())]))
    });
    given.collect()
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
