use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_config::RootModule;
use oxisol_model::Listing;
use oxisol_render::write_listings;
use oxisol_syntax::Diagnostic;

use crate::flags::{Input, Variables};
use crate::generated::GeneratedFile;
use crate::project::{DEFAULT_PARALLELISM, Project, disk};
use crate::ui::Ui;
use crate::{Result, leak, signals};

#[derive(clap::Args)]
#[command(
    after_help = "It runs the `list` blocks of the .tfquery.hcl files, and changes neither objects nor the state."
)]
pub(crate) struct Arguments {
    /// Write a `resource` and an `import` block for each result to this new file.
    #[arg(long, value_name = "FILE")]
    generate_config_out: Option<PathBuf>,
    /// Print a stream of JSON messages, and ask nothing.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    if arguments.json {
        ui.report_as_json()
    } else {
        ui.report_as_text(false)
    }
    let generated = arguments.generate_config_out.map(GeneratedFile::new).transpose()?;
    let root = ui.require(RootModule::load_with_queries(&disk(), ui.sources.clone(), "."))?;
    let mut project = Project::with_root(ui, root, &arguments.variables)?;
    let backend = project.backend(StateFlags::default())?;
    crate::cloud::use_stored_variables(ui, &mut project, &backend, &arguments.variables)?;
    signals::watch()?;
    if arguments.input.is_allowed() && !arguments.json {
        project.ask_for_variables(ui)?;
    }
    let (loaded, state) = project.load_to_inspect(ui, StateFlags::default())?;
    ui.check(loaded.project.check_variables())?;
    let engine = leak(loaded.engine(ui, DEFAULT_PARALLELISM)?);
    ui.check(engine.validate())?;
    let (listings, diagnostics) = engine.query(state, loaded.project.inputs.values.clone(), generated.is_some());
    match ui.stream() {
        Some(stream) => listings.iter().for_each(|listing| stream.listing(listing)),
        None => {
            ui.write(|out| write_listings(out, &listings, ui.style))?;
            let empty = listings.iter().filter(|it| it.results.is_empty()).map(|it| it.address.to_string());
            if let empty @ [_, ..] = &empty.collect::<Vec<_>>()[..] {
                ui.warn(Diagnostic::warning("Nothing found", format!("No object matches {}.", empty.join(", "))));
            }
        }
    }
    ui.check(diagnostics)?;
    if let Some(file) = generated {
        file.write(listings.iter().filter_map(section))?.inspect(|note| ui.note(note));
    }
    Ok(ExitCode::SUCCESS)
}

fn section(listing: &Listing) -> Option<(String, String)> {
    let blocks = listing.results.iter().filter_map(|(_, blocks)| blocks.as_ref());
    let text: String = blocks.map(|blocks| format!("{}\n\n{}\n\n", blocks.resource, blocks.import)).collect();
    (!text.is_empty()).then(|| (format!(" from {}", listing.address), text))
}
