use std::process::ExitCode;

use oxisol_project::{Loaded, Project};
use oxisol_syntax::{Code, Diagnostics};

use crate::flags::{JsonInto, TestDirectory, Variables};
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
    #[command(flatten)]
    json_into: JsonInto,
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
    let document = arguments.json_into.document(ui, arguments.json)?;
    let mut errors = Diagnostics::new();
    let loaded = errors.take(validate(&arguments, ui).map_err(with_own_summaries));
    let diagnostics = ui.take_held(errors);
    document.write(ui, |out| oxisol_render::json::write_validation(out, &diagnostics, &ui.sources))?;
    if document.replaces_text {
        return Ok(if diagnostics.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    }
    let Some(loaded) = loaded else { return Err(diagnostics) };
    let success = ui.bold("Success!");
    if diagnostics.is_empty() {
        ui.line(format_args!("{success} The configuration is valid.\n"));
    } else {
        ui.show(diagnostics);
        ui.line(format_args!("\n{success} The configuration is valid, with the warnings above.\n"));
    }
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}

/// Terraform's `validate` has its own summaries for providers that `init` has not installed. Hooks such as
/// pre-commit-terraform's run `init` and try again when they see them.
fn with_own_summaries(mut diagnostics: Diagnostics) -> Diagnostics {
    for diagnostic in diagnostics.iter_mut() {
        match diagnostic.code {
            Some(Code::ProviderNotLocked) => diagnostic.summary = "Missing required provider".into(),
            Some(Code::ProviderNotInstalled) => diagnostic.summary = "missing or corrupted provider plugins".into(),
            _ => {}
        }
    }
    diagnostics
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
