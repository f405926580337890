use std::process::ExitCode;

use oxisol_project::{Loaded, Project};

use crate::flags::{TestDirectory, Variables};
use crate::ui::Ui;
use crate::{Result, exit};

#[derive(clap::Args)]
#[command(
    after_help = "It reads no state and configures no provider, so `oxisol init -backend=false` is enough for it."
)]
pub(crate) struct Arguments {
    /// The root module; by default the current folder.
    #[arg(value_name = "FOLDER", default_value = ".")]
    folder: String,
    /// Print JSON.
    #[arg(long)]
    json: bool,
    /// Do not check the test files.
    #[arg(long)]
    no_tests: bool,
    #[command(flatten)]
    tests: TestDirectory,
    /// Also check the .tfquery.hcl files.
    #[arg(long)]
    query: bool,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.warns_in_output = true;
    let outcome = validate(&arguments, ui);
    if arguments.json {
        let all = ui.take_held(outcome.err().unwrap_or_default());
        ui.write(|out| oxisol_render::json::write_validation(out, &all, &ui.sources))?;
        return Ok(if all.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    }
    let loaded = outcome?;
    let warnings = ui.take_held(Default::default());
    let success = ui.bold("Success!");
    if warnings.is_empty() {
        ui.line(format_args!("{success} The configuration is valid.\n"));
    } else {
        ui.show(warnings);
        ui.line(format_args!("\n{success} The configuration is valid, with the warnings above.\n"));
    }
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}

fn validate(arguments: &Arguments, ui: &Ui) -> Result<Loaded> {
    let load = if arguments.query { Project::load_with_queries } else { Project::load_folder };
    let project = load(&ui.context, &arguments.folder, &arguments.variables)?;
    project.check_backend_kind()?;
    let loaded = project.load_all()?;
    let test_folder = if arguments.no_tests { None } else { Some(arguments.tests.test_directory.as_str()) };
    loaded.validate(test_folder)?;
    Ok(loaded)
}
