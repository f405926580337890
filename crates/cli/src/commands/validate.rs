use std::process::ExitCode;

use oxisol_config::inputs::VariableFlag;
use oxisol_project::{Loaded, Project};
use oxisol_render::json::{write_root_validations, write_validation};
use oxisol_roots::Order;
use oxisol_syntax::{Code, Diagnostic, Diagnostics};

use crate::flags::{JsonInto, Recursion, TestDirectory, Variables};
use crate::recursive::{Layout, Roots};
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
    #[command(flatten)]
    recursion: Recursion,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    if arguments.recursion.is_asked(&[arguments.json_into.given(), ("A folder", arguments.folder != ".")])? {
        let roots = Roots::find(ui, &arguments.recursion, &arguments.variables, false)?;
        return if arguments.json {
            validate_all_as_json(&roots, &arguments)
        } else {
            validate_all(&roots, &arguments)
        };
    }
    let document = arguments.json_into.document(ui, arguments.json)?;
    let (loaded, diagnostics) = check(&arguments, &arguments.variables, ui);
    document.write(ui, |out| write_validation(out, &diagnostics, &ui.sources))?;
    if document.replaces_text {
        return Ok(if diagnostics.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    }
    let loaded = conclude(ui, loaded, diagnostics)?;
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}

fn validate_all(roots: &Roots<'_>, arguments: &Arguments) -> Result<ExitCode> {
    let set = &roots.set;
    roots.run_independently(Layout::Sections, "Valid", |position, ui| {
        let (loaded, diagnostics) = check(arguments, &set.variables_of(position), ui);
        conclude(ui, loaded, diagnostics).map(|_| ExitCode::SUCCESS)
    })
}

fn validate_all_as_json(roots: &Roots<'_>, arguments: &Arguments) -> Result<ExitCode> {
    let set = &roots.set;
    let outcomes = roots.each(Order::Any, Layout::Silent, |position, ui| {
        let (loaded, diagnostics) = check(arguments, &set.variables_of(position), ui);
        let mut document = Vec::new();
        let written = write_validation(&mut document, &diagnostics, &ui.sources);
        written.map_err(|error| Diagnostic::from(oxisol_render::Error::from(error)))?;
        Ok(Some((loaded.is_some(), document)))
    });
    let is_valid = outcomes.iter().all(|outcome| outcome.done().is_some_and(|(is_valid, _)| *is_valid));
    let documents = outcomes.iter().map(|outcome| outcome.done().map(|(_, document)| &document[..]));
    let listed: Vec<_> = set.roots().iter().map(super::roots::listed).zip(documents).collect();
    roots.ui.write(|out| write_root_validations(out, is_valid, &listed))?;
    Ok(if is_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives the project if it is valid, and all its warnings and errors.
fn check(arguments: &Arguments, variables: &[VariableFlag], ui: &Ui) -> (Option<Loaded>, Diagnostics) {
    let mut errors = Diagnostics::new();
    let loaded = errors.take(validate(arguments, variables, ui).map_err(with_own_summaries));
    (loaded, ui.take_held(errors))
}

fn conclude(ui: &mut Ui, loaded: Option<Loaded>, diagnostics: Diagnostics) -> Result<Loaded> {
    ui.warns_in_output = true;
    let Some(loaded) = loaded else { return Err(diagnostics) };
    let success = ui.bold("Success!");
    if diagnostics.is_empty() {
        ui.line(format_args!("{success} The configuration is valid.\n"));
    } else {
        ui.show(diagnostics);
        ui.line(format_args!("\n{success} The configuration is valid, with the warnings above.\n"));
    }
    Ok(loaded)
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

fn validate(arguments: &Arguments, variables: &[VariableFlag], ui: &Ui) -> Result<Loaded> {
    let load = if arguments.query { Project::load_with_queries } else { Project::load_folder };
    let project = load(&ui.context, &arguments.folder, variables)?;
    project.check_backend_kind()?;
    let loaded = project.load_all()?;
    let test_folder = if arguments.no_tests { None } else { Some(arguments.tests.test_directory.as_str()) };
    loaded.validate(test_folder)?;
    Ok(loaded)
}
