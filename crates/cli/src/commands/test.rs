use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_config::inputs::VariableFlag;
use oxisol_config::test_file::TestFile;
use oxisol_engine::{LoadedTest, Parallelism, Tester};
use oxisol_model::{FileResult, TestEvent};
use oxisol_project::{Leftovers, Project, catch_panic};
use oxisol_render::{TestSummary, TestView, write_junit};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::Result;
use crate::flags::{Messages, Recursion, TestDirectory, Variables};
use crate::recursive::{Layout, Roots};
use crate::signals::OnHangUp;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(
    after_help = "Runs that apply make real objects, unless their providers are mocked, and destroy them at the \
                        end of their file. The configuration's own state is never read or written."
)]
pub(crate) struct Arguments {
    /// Only this test file, such as tests/main.tftest.hcl. May be repeated.
    #[arg(long, value_name = "FILE")]
    filter: Vec<PathBuf>,
    #[command(flatten)]
    tests: TestDirectory,
    /// Show the plan or the state that each run ends with.
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    messages: Messages,
    /// Also write the results to this file, as a JUnit report.
    #[arg(long, value_name = "FILE")]
    junit_xml: Option<PathBuf>,
    /// How many instances providers may work on at once, and how many parallel runs go at once.
    #[arg(long, value_name = "N", default_value = "0", hide_default_value = true)]
    parallelism: Parallelism,
    #[command(flatten)]
    variables: Variables,
    #[command(flatten)]
    recursion: Recursion,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.messages.start(ui)?;
    let is_shared_report = arguments.junit_xml.as_ref().is_some_and(|path| path.is_absolute());
    let single = [
        arguments.messages.into.given(),
        ("-filter", !arguments.filter.is_empty()),
        ("An absolute path in -junit-xml", is_shared_report),
    ];
    if !arguments.recursion.is_asked(&single)? {
        return run_tests(ui, &arguments, &arguments.variables);
    }
    let roots = Roots::find(ui, &arguments.recursion, &arguments.variables, false)?;
    let set = &roots.set;
    roots.run_independently(Layout::Labelled, "Passed", |position, ui| {
        run_tests(ui, &arguments, &set.variables_of(position))
    })
}

fn run_tests(ui: &mut Ui, arguments: &Arguments, variables: &[VariableFlag]) -> Result<ExitCode> {
    ui.report_as_text(true);
    let loaded = Project::load(&ui.context, variables)?.load_all()?;
    let filters = &arguments.filter;
    let is_chosen = |file: &TestFile| filters.is_empty() || filters.iter().any(|filter| names(filter, file));
    let suite = loaded.test_suite(&arguments.tests.test_directory, is_chosen)?;
    let tests = suite.tests();
    announce(ui, arguments, &tests);

    let tester = loaded.tester(arguments.parallelism);
    let leftovers = Leftovers::new(&loaded.project);
    watch_signals(ui, &tester, &leftovers)?;
    let catalog = &loaded.providers.catalog;
    let is_shown = &|diagnostic: &Diagnostic| ui.is_shown(diagnostic);
    let view = TestView { sources: &ui.sources, is_shown, catalog, style: ui.style, is_verbose: arguments.verbose };
    // Nothing may stop the tests before their clean-up, so a failure to show an event waits here.
    let mut errors = Diagnostics::new();
    let mut report = |event: TestEvent<'_>| {
        if let Some(stream) = ui.stream() {
            errors.take(view.stream(stream, event).map_err(Diagnostic::from));
        }
        if ui.shows_text() {
            errors.take(ui.write(|out| view.write(out, &mut ui.screen.errors(), event)));
        }
        if let TestEvent::DestroyFinished { left, .. } = event
            && left.managed_instances().next().is_some()
        {
            ui.show(leftovers.keep(left).into());
        }
    };
    let results = match catch_panic(|| tester.run(&tests, &mut report)) {
        Ok(results) => results,
        Err(crash) => {
            ui.show(leftovers.keep_all(&tester.undestroyed));
            return Err(crash.into());
        }
    };

    if let Some(path) = &arguments.junit_xml {
        errors.take(write_report(path, &results, ui));
    }
    let summary = TestSummary::new(&results, ui.context.interrupt().is_raised());
    if let Some(stream) = ui.stream() {
        stream.test_summary(&summary);
    }
    if ui.shows_text() {
        ui.write(|out| view.write_summary(out, &summary))?;
    }
    ui.check(errors)?;
    Ok(if summary.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn names(filter: &Path, file: &TestFile) -> bool {
    filter.strip_prefix(".").unwrap_or(filter) == Path::new(&*file.path)
}

/// Warns of flags that name nothing, and lists the runs for a stream.
fn announce(ui: &Ui, arguments: &Arguments, tests: &[LoadedTest<'_>]) {
    for filter in &arguments.filter {
        if !tests.iter().any(|test| names(filter, test.file)) {
            let detail = format!("-filter={} matches none.", filter.display());
            let warning = Diagnostic::warning("Unknown test file", detail);
            ui.warn(warning.hint("give the file's path from the root module's folder"));
        }
    }
    let folder = &arguments.tests.test_directory;
    if folder != "tests" && !ui.context.resolve(folder).is_dir() {
        ui.warn(Diagnostic::warning("Test directory does not exist", format!("{folder} does not exist.")));
    }
    ui.show_warnings();
    if let Some(stream) = ui.stream() {
        let files = tests.iter().map(|test| test.file);
        stream.test_abstract(files.map(|file| (&*file.path, file.runs.iter().map(|run| &*run.name).collect())));
    }
}

/// A second signal leaves no time for a clean-up, so the tests' states are stored instead.
fn watch_signals(ui: &Ui, tester: &Tester<'_>, leftovers: &Leftovers) -> Result<(), Diagnostic> {
    let undestroyed = tester.undestroyed.clone();
    let leftovers = leftovers.clone();
    ui.watch_signals_with(OnHangUp::Interrupt, move || {
        let mut text = "What the tests have made is not destroyed, and what was under way may exist too.".to_owned();
        for warning in leftovers.keep_all(&undestroyed) {
            text += &format!("\n{warning}\n{}", warning.hint.as_deref().unwrap_or_default());
        }
        text
    })
}

fn write_report(path: &Path, results: &[FileResult], ui: &Ui) -> Result<(), Diagnostic> {
    let written = File::create(ui.context.resolve(path)).map(BufWriter::new).and_then(|mut file| {
        write_junit(&mut file, results, &ui.sources)?;
        file.flush()
    });
    written.map_err(|error| Diagnostic::error("Cannot write a file", format!("{}: {error}.", path.display())))
}
