//! The progress and the results of `test`, as text, as JSON and as a JUnit report.

mod json;
mod junit;

use std::fmt;
use std::io::Write;

pub use junit::write_junit;
use oxisol_model::{FileResult, ProviderCatalog, RunProduct, TestEvent, TestStatus, UnreadStates};
use oxisol_syntax::{Diagnostic, Sources};

use crate::redactor::Redactor;
use crate::state::write_whole_state;
use crate::text::{Color, Text};
use crate::{Error, Style, write_diagnostics, write_plan};

#[derive(Clone, Copy)]
pub struct TestView<'a> {
    pub sources: &'a Sources,
    pub catalog: &'a dyn ProviderCatalog,
    pub style: Style,
    /// Also shows the plan or the state that each run ends with.
    pub is_verbose: bool,
    /// False for a warning that the user has turned off.
    pub is_shown: &'a dyn Fn(&Diagnostic) -> bool,
}

/// How many runs ended in each way.
pub struct TestSummary {
    status: TestStatus,
    passed: usize,
    failed: usize,
    errored: usize,
    skipped: usize,
}

impl TestSummary {
    pub fn new(files: &[FileResult], is_interrupted: bool) -> Self {
        let count = |status| files.iter().flat_map(|file| &file.runs).filter(|run| run.status == status).count();
        let floor = if is_interrupted { TestStatus::Error } else { TestStatus::Pass };
        Self {
            status: files.iter().map(|file| file.status).fold(floor, TestStatus::max),
            passed: count(TestStatus::Pass),
            failed: count(TestStatus::Fail),
            errored: count(TestStatus::Error),
            skipped: count(TestStatus::Skip),
        }
    }

    pub fn is_success(&self) -> bool {
        self.status == TestStatus::Pass
    }
}

impl fmt::Display for TestSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.is_success() { "Success!" } else { "Failure!" };
        write!(formatter, "{verdict} {} passed, {} failed", self.passed, self.failed + self.errored)?;
        if self.skipped > 0 {
            write!(formatter, ", {} skipped", self.skipped)?;
        }
        formatter.write_str(".")
    }
}

/// People are not told a failure from an error; the diagnostics do that.
fn word(status: TestStatus) -> &'static str {
    status.min(TestStatus::Fail).as_str()
}

fn color(status: TestStatus) -> Color {
    match status {
        TestStatus::Skip => Color::Dim,
        TestStatus::Pass => Color::Green,
        TestStatus::Fail | TestStatus::Error => Color::Red,
    }
}

fn left_behind(file: &str, run: &str) -> String {
    format!("These objects of run \"{run}\" in {file} could not be destroyed, and must be removed by hand")
}

impl TestView<'_> {
    /// Progress goes to `out`, diagnostics to `errors`.
    pub fn write(&self, out: &mut dyn Write, errors: &mut dyn Write, event: TestEvent<'_>) -> Result<(), Error> {
        match event {
            TestEvent::FileStarted { file } => self.line(out, file, Color::Dim, "in progress"),
            TestEvent::RunFinished { result, product, .. } => {
                self.line(out, &format!("  run \"{}\"", result.name), color(result.status), word(result.status))?;
                if self.is_verbose
                    && let Some(product) = product
                {
                    match product {
                        RunProduct::Plan(plan) => write_plan(out, plan, self.catalog, self.style)?,
                        RunProduct::State(state) => {
                            writeln!(out)?;
                            write_whole_state(out, state, self.catalog, UnreadStates::Trust, self.style)?;
                        }
                    }
                    writeln!(out)?;
                }
                self.diagnostics(errors, &result.diagnostics)
            }
            TestEvent::CleanupStarted { file } => self.line(out, file, Color::Dim, "tearing down"),
            TestEvent::DestroyFinished { file, run, diagnostics, left } => {
                self.diagnostics(errors, diagnostics)?;
                let mut text = Text::new(&Redactor::of_state(left, self.catalog, UnreadStates::Trust, self.style));
                for (position, address) in left.managed_instances().enumerate() {
                    if position == 0 {
                        text.untrusted_line(&format!("{}:", left_behind(file, run)));
                    }
                    text.untrusted_line(&format!("  - {address}"));
                }
                Ok(text.flush(errors)?)
            }
            TestEvent::FileFinished(result) => {
                self.line(out, &result.path, color(result.status), word(result.status))?;
                self.diagnostics(errors, &result.diagnostics)
            }
            TestEvent::RunStarted { .. } | TestEvent::DestroyStarted { .. } => Ok(()),
        }
    }

    pub fn write_summary(&self, out: &mut dyn Write, summary: &TestSummary) -> Result<(), Error> {
        let mut text = Text::new(&Redactor::of_text_without_secrets(self.style));
        text.push("\n");
        text.paint(if summary.is_success() { Color::BoldGreen } else { Color::BoldRed }, &summary.to_string());
        text.push("\n");
        Ok(text.flush(out)?)
    }

    fn line(&self, out: &mut dyn Write, subject: &str, color: Color, progress: &str) -> Result<(), Error> {
        let mut text = Text::new(&Redactor::of_text_without_secrets(self.style));
        text.untrusted(subject);
        text.push("... ");
        text.paint(color, progress);
        text.push("\n");
        Ok(text.flush(out)?)
    }

    fn shown(&self, diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
        diagnostics.iter().filter(|diagnostic| (self.is_shown)(diagnostic)).cloned().collect()
    }

    fn diagnostics(&self, out: &mut dyn Write, diagnostics: &[Diagnostic]) -> Result<(), Error> {
        let diagnostics = self.shown(diagnostics);
        if !diagnostics.is_empty() {
            write_diagnostics(out, &diagnostics, self.sources, self.style)?;
            writeln!(out)?;
        }
        Ok(())
    }
}
