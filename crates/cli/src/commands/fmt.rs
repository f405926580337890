use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use oxisol_context::Context;
use oxisol_project::{ProjectContext, STACK_SIZE};
use oxisol_syntax::{Diagnostic, Diagnostics, Sources};

use crate::Result;
use crate::ui::Ui;

const EXTENSIONS: &[&str] = &[".tf", ".tfvars", ".tftest.hcl", ".tfmock.hcl", ".tfquery.hcl", ".tofu", ".tofutest.hcl"];
const NOT_FORMATTED: u8 = 3;
const FAILED: u8 = 2;
/// Fewer files than this do not pay for another thread.
const FILES_FOR_A_THREAD: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Files or folders; by default the current folder. `-` formats the standard input.
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Change nothing, and exit with status 3 if a file would change.
    #[arg(long)]
    check: bool,
    /// Show each change as a diff.
    #[arg(long)]
    diff: bool,
    /// Do not name the files that differ.
    #[arg(long, default_value = "true")]
    list: bool,
    /// Also format the folders within a folder.
    #[arg(long)]
    recursive: bool,
    /// Do not change the files.
    #[arg(long, default_value = "true")]
    write: bool,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let mut errors = Diagnostics::new();
    let context = &ui.context;
    let outcomes = if arguments.paths.first().is_some_and(|path| path == "-") {
        vec![arguments.format_input(context.sources())]
    } else {
        let mut files = Vec::new();
        let paths = if arguments.paths.is_empty() { &[".".to_owned()][..] } else { &arguments.paths };
        for path in paths {
            errors.take(arguments.gather(context, &shortest(context, Path::new(path)), &mut files));
        }
        arguments.format_files(context, &files)
    };
    let mut text = Vec::new();
    let mut differs = false;
    for outcome in outcomes {
        if let Some(report) = errors.take(outcome) {
            text.extend(report.text);
            differs |= report.differs;
        }
    }
    ui.print(text);
    if errors.has_errors() {
        ui.show(errors);
        return Ok(FAILED.into());
    }
    Ok(if arguments.check && differs { NOT_FORMATTED.into() } else { ExitCode::SUCCESS })
}

#[derive(Default)]
struct Report {
    differs: bool,
    /// Bytes, since a comment need not be UTF-8.
    text: Vec<u8>,
    /// What to write over the file.
    replacement: Option<Vec<u8>>,
}

impl Arguments {
    /// Adds the file at `path`, or the files in the folder there, in the order of their names.
    fn gather(&self, context: &Context, path: &Path, files: &mut Vec<PathBuf>) -> Result<(), Diagnostic> {
        let is_formattable = |path: &Path| EXTENSIONS.iter().any(|end| path.to_string_lossy().ends_with(end));
        let folder = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        if !fs::metadata(context.resolve(folder)).map_err(failure("read", path))?.is_dir() {
            if !is_formattable(path) {
                let detail = format!("{} ends in none of {}.", path.display(), EXTENSIONS.join(", "));
                return Err(Diagnostic::error("Cannot format this kind of file", detail));
            }
            files.push(path.into());
            return Ok(());
        }
        let describe = |entry: io::Result<fs::DirEntry>| entry.and_then(|it| Ok((it.file_name(), it.file_type()?)));
        let entries = fs::read_dir(context.resolve(folder))
            .and_then(|entries| entries.map(describe).collect::<io::Result<Vec<_>>>());
        let mut entries = entries.map_err(failure("read", folder))?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, kind) in entries {
            let child = path.join(&name);
            if name.as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if kind.is_dir() && self.recursive {
                self.gather(context, &child, files)?;
            } else if !kind.is_dir() && is_formattable(&child) {
                files.push(child);
            }
        }
        Ok(())
    }

    /// The reports are in the order of `files`.
    fn format_files(&self, context: &ProjectContext, files: &[PathBuf]) -> Vec<Result<Report>> {
        let reports: Vec<OnceLock<Result<Report>>> = files.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let work = || {
            loop {
                let position = next.fetch_add(1, Ordering::Relaxed);
                let Some(path) = files.get(position) else { break };
                reports[position].get_or_init(|| self.format_file(context, path));
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread_count(files.len()) {
                // Without the thread, the others do its share.
                let _ = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
            }
            work();
        });
        // Writing comes last, so that a file which two links lead to is not read while it is half written.
        let mut outcomes = Vec::new();
        for (path, outcome) in files.iter().zip(reports.into_iter().filter_map(OnceLock::into_inner)) {
            outcomes.push(outcome.and_then(|report| store(context, path, report)));
        }
        outcomes
    }

    fn format_file(&self, context: &ProjectContext, path: &Path) -> Result<Report> {
        let bytes = fs::read(context.resolve(path)).map_err(failure("read", path))?;
        let name = path.to_string_lossy();
        let formatted = format(&name, &bytes, context.sources())?;
        let mut report = Report { differs: formatted != bytes, ..Report::default() };
        if report.differs && self.list {
            report.text = format!("{name}\n").into_bytes();
        }
        if report.differs && self.diff {
            report.text.extend(diff(&name, &bytes, &formatted));
        }
        if self.write && !self.check {
            report.replacement = report.differs.then_some(formatted);
        } else if !(self.list || self.diff || self.check) {
            report.text = formatted;
        }
        Ok(report)
    }

    fn format_input(&self, sources: &Sources) -> Result<Report> {
        const NAME: &str = "<stdin>";
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map_err(failure("read", Path::new(NAME)))?;
        let formatted = format(NAME, &bytes, sources)?;
        let differs = formatted != bytes;
        let text = match (self.diff, self.check) {
            (true, _) => diff(NAME, &bytes, &formatted),
            (false, true) => Vec::new(),
            (false, false) => formatted,
        };
        Ok(Report { differs, text, replacement: None })
    }
}

fn thread_count(file_count: usize) -> usize {
    // Even asking for the number of processors takes time.
    if file_count <= FILES_FOR_A_THREAD {
        return 1;
    }
    thread::available_parallelism().map_or(1, usize::from).min(file_count / FILES_FOR_A_THREAD)
}

fn store(context: &Context, path: &Path, report: Report) -> Result<Report> {
    if let Some(formatted) = &report.replacement {
        fs::write(context.resolve(path), formatted).map_err(failure("write", path))?;
    }
    Ok(report)
}

fn format(name: &str, bytes: &[u8], sources: &Sources) -> Result<Vec<u8>> {
    oxisol_syntax::format(&*sources.load(name, bytes)?)
}

pub(super) fn diff(name: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
    // Each byte passes through as the character of its number, so that those which are not UTF-8 come out unchanged.
    let as_text = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let [name, old, new] = [name.as_bytes(), old, new].map(as_text);
    let diff = similar::TextDiff::from_lines(&old, &new);
    let text = diff.unified_diff().header(&format!("old/{name}"), &format!("new/{name}")).to_string();
    text.chars().filter_map(|character| u8::try_from(character).ok()).collect()
}

/// Relative to the current folder where it lies within; empty for that folder itself.
fn shortest(context: &Context, path: &Path) -> PathBuf {
    let path = path.strip_prefix(context.folder()).unwrap_or(path);
    path.components().filter(|part| *part != Component::CurDir).collect()
}

fn failure(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Diagnostic {
    move |error| Diagnostic::error(format!("Cannot {verb} {}", path.display()), format!("{error}."))
}
