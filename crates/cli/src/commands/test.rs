use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_backend::{Backend, DEFAULT_WORKSPACE, DataFolder, Encryption, StateFlags};
use oxisol_config::test_file::TestFile;
use oxisol_engine::Undestroyed;
use oxisol_model::{FileResult, State, TestEvent};
use oxisol_render::{TestSummary, TestView, write_junit};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::flags::{TestDirectory, Variables};
use crate::project::{DEFAULT_PARALLELISM, Project};
use crate::ui::Ui;
use crate::{Result, signals};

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
    /// Print a stream of JSON messages.
    #[arg(long)]
    json: bool,
    /// Also write the results to this file, as a JUnit report.
    #[arg(long, value_name = "FILE")]
    junit_xml: Option<PathBuf>,
    /// How many instances providers may work on at once, and how many parallel runs go at once.
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PARALLELISM)]
    parallelism: usize,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    if arguments.json {
        ui.report_as_json()
    } else {
        ui.report_as_text(true)
    }
    let loaded = Project::load(ui, &arguments.variables)?.load_all(ui)?;
    let is_named =
        |filter: &Path, file: &TestFile| filter.strip_prefix(".").unwrap_or(filter) == Path::new(&*file.path);
    let is_chosen =
        |file: &TestFile| arguments.filter.is_empty() || arguments.filter.iter().any(|it| is_named(it, file));
    let directory = &arguments.tests.test_directory;
    let tests = loaded.tests(ui, directory, is_chosen)?;
    for filter in arguments.filter.iter().filter(|filter| !tests.iter().any(|test| is_named(filter, test.file))) {
        let warning = Diagnostic::warning("Unknown test file", format!("-filter={} matches none.", filter.display()));
        ui.warn(warning.hint("give the file's path from the root module's folder"));
    }
    if directory != "tests" && !Path::new(directory).is_dir() {
        ui.warn(Diagnostic::warning("No such test folder", format!("{directory} does not exist.")));
    }
    ui.show_warnings();
    if let Some(stream) = ui.stream() {
        let files = tests.iter().map(|test| test.file);
        stream.test_abstract(files.map(|file| (&*file.path, file.runs.iter().map(|run| &*run.name).collect())));
    }

    let tester = loaded.tester(arguments.parallelism);
    let leftovers =
        Leftovers { data_folder: loaded.project.data_folder.clone(), encryption: loaded.project.encryption() };
    let (abandoned, undestroyed) = (leftovers.clone(), tester.undestroyed.clone());
    signals::watch_with(move || abandoned.abandon(&undestroyed))?;
    let catalog = &loaded.providers.catalog;
    let view = TestView { sources: &ui.sources, catalog, style: ui.style, is_verbose: arguments.verbose };
    // Nothing may stop the tests before their clean-up.
    let mut errors = Diagnostics::new();
    let results = tester.run(&tests, &mut |event| {
        errors.take(match ui.stream() {
            Some(stream) => view.stream(stream, event).map_err(Diagnostic::from),
            None => ui.write(|out| view.write(out, &mut io::stderr(), event)),
        });
        if let TestEvent::DestroyFinished { left, .. } = event
            && left.managed_instances().next().is_some()
        {
            ui.show(leftovers.keep(left).into());
        }
    });
    errors.extend(arguments.junit_xml.and_then(|path| write_report(&path, &results, ui).err()));
    let summary = TestSummary::new(&results, signals::INTERRUPT.is_raised());
    match ui.stream() {
        Some(stream) => stream.test_summary(&summary),
        None => ui.write(|out| view.write_summary(out, &summary))?,
    }
    ui.check(errors)?;
    Ok(if summary.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Stores the states of objects that were not destroyed.
#[derive(Clone)]
struct Leftovers {
    data_folder: DataFolder,
    /// Tests run even without the variables that the keys need.
    encryption: Result<Encryption>,
}

impl Leftovers {
    /// Gives a warning that says where the state is, or why it is not stored.
    fn keep(&self, left: &State) -> Diagnostic {
        let path =
            self.data_folder.path().join(format!("test-leftovers-{}.tfstate", jiff::Timestamp::now().as_nanosecond()));
        let warning = |detail: String| Diagnostic::warning("A test left objects behind", detail);
        match self.store(left, &path) {
            // Any other backend ignores -state, and would have its own objects destroyed.
            Ok(()) => warning(format!("Their state is in {}.", path.display())).hint(format!(
                "to try again, with the run's module and variables and no `backend` block: oxisol destroy -state={}",
                path.display()
            )),
            Err(errors) => {
                warning(errors.iter().fold("Their state cannot be stored.".into(), |text, it| format!("{text}\n{it}")))
            }
        }
    }

    fn store(&self, left: &State, path: &Path) -> Result<()> {
        let flags = StateFlags { state: Some(path.into()), ..StateFlags::default() };
        let backend = Backend::local(flags, &self.data_folder, &self.encryption.clone()?);
        Ok(backend.open(DEFAULT_WORKSPACE, None)?.write(left)?)
    }

    /// For a second interrupt, which leaves no time for a clean-up.
    fn abandon(&self, undestroyed: &Undestroyed) -> String {
        let mut text = "What the tests have made is not destroyed, and what was under way may exist too.".to_owned();
        for warning in undestroyed.states().iter().map(|state| self.keep(state)) {
            text += &format!("\n{warning}\n{}", warning.hint.as_deref().unwrap_or_default());
        }
        text
    }
}

fn write_report(path: &Path, results: &[FileResult], ui: &Ui) -> Result<(), Diagnostic> {
    let written = File::create(path).map(BufWriter::new).and_then(|mut file| {
        write_junit(&mut file, results, &ui.sources)?;
        file.flush()
    });
    written.map_err(|error| Diagnostic::error("Cannot write a file", format!("{}: {error}.", path.display())))
}
