use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_engine::Parallelism;
use oxisol_model::Listing;
use oxisol_project::{GeneratedFile, Observer, Project};
use oxisol_render::write_listings;
use oxisol_syntax::Diagnostic;

use crate::flags::{Input, Messages, Variables};
use crate::ui::Ui;
use crate::{Result, cloud};

#[derive(clap::Args)]
#[command(
    after_help = "It runs the `list` blocks of the .tfquery.hcl files, and changes neither objects nor the state."
)]
pub(crate) struct Arguments {
    /// Write a `resource` and an `import` block for each result to this new file.
    #[arg(long, value_name = "FILE")]
    generate_config_out: Option<PathBuf>,
    #[command(flatten)]
    messages: Messages,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.messages.start(ui)?;
    ui.report_as_text(false);
    let generated = arguments.generate_config_out.map(|path| GeneratedFile::new(&ui.context, path)).transpose()?;
    let mut project = Project::load_with_queries(&ui.context, ".", &arguments.variables)?;
    let backend = project.backend(StateFlags::default())?;
    cloud::use_stored_variables(ui, &mut project, &backend, &arguments.variables)?;
    ui.watch_signals()?;
    if arguments.input.is_allowed(&ui.context) && ui.shows_text() {
        project.ask_for_variables(ui)?;
    }
    let (loaded, opened) = project.load_to_inspect()?;
    let engine = loaded.validated_engine(ui.progress(), Parallelism::default())?;
    let inputs = loaded.project.inputs.values.clone();
    let (listings, diagnostics) = engine.query(&opened.state, inputs, generated.is_some());
    show(ui, &listings)?;
    ui.check(diagnostics)?;
    if let Some(file) = generated
        && let Some(note) = file.write_listings(&listings)?
    {
        ui.note(&note);
    }
    Ok(ExitCode::SUCCESS)
}

fn show(ui: &Ui, listings: &[Listing]) -> Result<(), Diagnostic> {
    if let Some(stream) = ui.stream() {
        for listing in listings {
            stream.listing(listing);
        }
    }
    if !ui.shows_text() {
        return Ok(());
    }
    ui.write(|out| write_listings(out, listings, ui.style))?;
    let empty = listings.iter().filter(|listing| listing.results.is_empty());
    let empty: Vec<_> = empty.map(|listing| listing.address.to_string()).collect();
    if !empty.is_empty() {
        ui.warn(Diagnostic::warning("Nothing found", format!("No object matches {}.", empty.join(", "))));
    }
    Ok(())
}
