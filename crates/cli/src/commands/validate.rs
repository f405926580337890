use std::process::ExitCode;

use oxisol_backend::Backend;
use oxisol_config::RootModule;

use crate::flags::{TestDirectory, Variables};
use crate::project::{DEFAULT_PARALLELISM, Project, disk};
use crate::ui::Ui;
use crate::{Result, leak};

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
    outcome?;
    let warnings = ui.take_held(Default::default());
    let (gap, caveat) = if warnings.is_empty() { ("", "") } else { ("\n", ", with the warnings above") };
    ui.show(warnings);
    ui.line(format_args!("{gap}{} The configuration is valid{caveat}.\n", ui.bold("Success!")));
    Ok(ExitCode::SUCCESS)
}

fn validate(arguments: &Arguments, ui: &Ui) -> Result<()> {
    let load = if arguments.query { RootModule::load_with_queries } else { RootModule::load };
    let root = ui.require(load(&disk(), ui.sources.clone(), &arguments.folder))?;
    if let Some(block) = &root.module.backend {
        Backend::check_kind_exists(&block.kind).map_err(|error| error.at(block.kind_span))?;
    }
    let loaded = Project::with_root(ui, root, &arguments.variables)?.load_all(ui)?;
    let mut diagnostics = loaded.project.assignments.check_declared(&loaded.project.root.module);
    diagnostics.retain(|diagnostic| diagnostic.is_error());
    ui.check(diagnostics)?;
    let tests =
        if arguments.no_tests { Vec::new() } else { loaded.tests(ui, &arguments.tests.test_directory, |_| true)? };
    let engine = leak(loaded.engine(ui, DEFAULT_PARALLELISM)?);
    let mut diagnostics = engine.validate();
    let mut dormant = engine.dormant_mistakes();
    dormant.retain(|mistake| diagnostics.iter().all(|reported| reported.span != mistake.span));
    diagnostics.extend(dormant);
    diagnostics.extend(loaded.tester(DEFAULT_PARALLELISM).validate(&tests));
    ui.check(diagnostics)
}
