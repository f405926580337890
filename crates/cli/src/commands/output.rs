use std::process::ExitCode;

use oxisol_model::{OutputState, State};
use oxisol_project::Project;
use oxisol_render::{json, output_raw, output_text, write_outputs};
use oxisol_syntax::Diagnostic;

use crate::flags::{JsonDocument, JsonInto, StateFile, Variables};
use crate::ui::Ui;
use crate::{Result, exit};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// One output, which is shown even if it is sensitive.
    #[arg(value_name = "NAME")]
    name: Option<String>,
    /// Print JSON, in which sensitive values are not hidden.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    json_into: JsonInto,
    /// Print one string, number or bool as it is, with no quotes and no line ending.
    #[arg(long)]
    raw: bool,
    /// Show sensitive values.
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    state: StateFile,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.style.show_sensitive = arguments.show_sensitive;
    if arguments.raw && (arguments.json || arguments.name.is_none()) {
        let summary = if arguments.json { "Invalid output format" } else { "Output name required" };
        let error = Diagnostic::error(summary, "-raw needs the name of an output, and cannot go with -json.");
        return Err(error.into());
    }
    let document = arguments.json_into.document(ui, arguments.json)?;
    let project = Project::load_for_state(&ui.context, &arguments.variables)?;
    let state = project.read_outputs(arguments.state.flags())?;
    if document.is_wanted() {
        write_json(ui, &document, arguments.name.as_deref(), &state)?;
    }
    if !document.replaces_text {
        show(ui, &arguments, &project, &state)?;
    }
    exit::without_freeing(ui, None, exit::SUCCESS)
}

fn write_json(ui: &Ui, document: &JsonDocument, name: Option<&str>, state: &State) -> Result<(), Diagnostic> {
    let Some(name) = name else { return document.write(ui, |out| json::write_outputs(out, state)) };
    let output = find(state, name)?;
    document.write(ui, |out| json::write_output(out, output))
}

fn show(ui: &Ui, arguments: &Arguments, project: &Project, state: &State) -> Result<()> {
    if state.outputs.is_empty() {
        let warning = Diagnostic::warning("No outputs found", "The state holds none.");
        ui.warn(warning.hint("an `output` block gets its value from the next `oxisol apply`"));
        return Ok(());
    }
    let Some(name) = &arguments.name else {
        let providers = project.providers_for(state)?;
        ui.write(|out| write_outputs(out, state, &providers.catalog, ui.style))?;
        return Ok(());
    };
    let output = find(state, name)?;
    if arguments.raw {
        ui.print(output_raw(name, output)?);
    } else {
        ui.print(output_text(output));
    }
    Ok(())
}

fn find<'a>(state: &'a State, name: &str) -> Result<&'a OutputState, Diagnostic> {
    state.outputs.get(name).ok_or_else(|| {
        Diagnostic::error(format!("Output {name:?} not found"), format!("The state has no output {name:?}."))
            .suggest(name, state.outputs.keys().map(|name| name.as_str()))
            .hint("only the root module's outputs are stored, by an apply, and only if they are not null")
    })
}
