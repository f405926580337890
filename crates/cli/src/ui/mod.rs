//! What a command says and asks.

mod operation;
mod prompt;

use std::cell::RefCell;
use std::collections::HashSet;
use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use oxisol_render::{Style, write_compact_warnings, write_diagnostics};
use oxisol_syntax::{Diagnostic, Diagnostics, Sources};

pub(crate) use self::operation::PlanForm;
use self::operation::Reporter;
use crate::Result;

pub(crate) struct Ui {
    /// Every text that a diagnostic may point into.
    pub(crate) sources: Arc<Sources>,
    /// Where the command was started, if `-chdir` then left it.
    pub(crate) original_folder: Option<String>,
    pub(crate) style: Style,
    pub(crate) plan_form: PlanForm,
    pub(crate) compact_warnings: bool,
    /// Whether those that differ only in their instance are shown as one.
    pub(crate) consolidate_warnings: bool,
    pub(crate) consolidate_errors: bool,
    /// Set where the output is a report for people. Elsewhere it is data, which a warning would spoil.
    pub(crate) warns_in_output: bool,
    reporter: Reporter,
    /// Warnings wait here, so that similar ones are shown as one, and after the result.
    held: RefCell<Diagnostics>,
}

/// The standard output, on which a reader that has gone is no error.
pub(crate) struct Output;

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout().lock();
        match out.write_all(bytes).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|text| !text.is_empty())
}

/// Whether a program runs the command, and keeps its output for people to read later.
pub(crate) fn is_automated() -> bool {
    is_set("TF_IN_AUTOMATION")
}

impl Default for Ui {
    fn default() -> Self {
        let color = !is_set("NO_COLOR") && (is_set("CLICOLOR_FORCE") || io::stdout().is_terminal());
        Self {
            sources: Arc::default(),
            original_folder: None,
            style: Style { color, show_sensitive: false },
            plan_form: PlanForm::Diff,
            compact_warnings: false,
            consolidate_warnings: true,
            consolidate_errors: true,
            warns_in_output: false,
            reporter: Reporter::None,
            held: RefCell::default(),
        }
    }
}

impl Ui {
    pub(crate) fn disable_color(&mut self) {
        self.style.color = false;
    }

    pub(crate) fn bold(&self, text: &str) -> String {
        if self.style.color { format!("\x1b[1m{text}\x1b[0m") } else { text.to_owned() }
    }

    /// Lets a renderer write to the output, after any progress that is still on its way.
    pub(crate) fn write<E: Into<oxisol_render::Error>>(
        &self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<(), Diagnostic> {
        self.reporter.flush().map_err(oxisol_render::Error::from)?;
        write(&mut Output).map_err(|error| error.into().into())
    }

    /// A failure to write does not stop the command, but makes it fail in the end.
    pub(crate) fn print(&self, text: impl AsRef<[u8]>) {
        let failure = self.write(|out| out.write_all(text.as_ref())).err();
        self.held.borrow_mut().extend(failure);
    }

    pub(crate) fn line(&self, text: impl Display) {
        self.print(format!("{text}\n"));
    }

    /// Fails if there is an error. Otherwise keeps the warnings, to be shown when the command ends.
    pub(crate) fn check(&self, diagnostics: Diagnostics) -> Result<()> {
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.held.borrow_mut().extend(diagnostics);
        Ok(())
    }

    pub(crate) fn warn(&self, warning: Diagnostic) {
        self.held.borrow_mut().push(warning);
    }

    /// As [`Ui::check`], for what gives no value beside an error.
    pub(crate) fn require<T>(&self, (value, diagnostics): (Option<T>, Diagnostics)) -> Result<T> {
        match value {
            Some(value) => self.check(diagnostics).map(|()| value),
            None => Err(diagnostics),
        }
    }

    /// What was held, then `more`. Phases that evaluate the same thing find the same warning, which is kept once.
    pub(crate) fn take_held(&self, more: Diagnostics) -> Diagnostics {
        let mut seen = HashSet::new();
        self.held.take().into_iter().chain(more).filter(|diagnostic| seen.insert(diagnostic.clone())).collect()
    }

    /// For warnings that another step shows, or that do not apply.
    pub(crate) fn discard_held(&self) {
        self.held.take();
    }

    /// Shows the warnings so far, before a question or a last word.
    pub(crate) fn show_warnings(&self) {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            self.take_held(Diagnostics::new()).into_iter().partition(Diagnostic::is_error);
        self.held.replace(errors.into());
        self.show(warnings.into());
    }

    /// Shows the diagnostics now.
    pub(crate) fn show(&self, diagnostics: Diagnostics) {
        if let Reporter::Json(stream) = &self.reporter {
            return stream.diagnostics(&diagnostics, &self.sources, &[]);
        }
        let is_compact = self.compact_warnings && !diagnostics.has_errors();
        let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics.into_iter().partition(Diagnostic::is_error);
        let write = if is_compact { write_compact_warnings } else { write_diagnostics };
        let groups =
            [(warnings, self.warns_in_output, self.consolidate_warnings), (errors, false, self.consolidate_errors)];
        for (group, is_in_output, consolidates) in groups.into_iter().filter(|(group, ..)| !group.is_empty()) {
            let mut text = Vec::new();
            for together in group.chunks(if consolidates || is_compact { group.len() } else { 1 }) {
                let _ = write(&mut text, together, &self.sources, self.style);
            }
            if is_in_output {
                self.print(text);
            } else {
                self.print("");
                let _ = io::stderr().write_all(&text);
            }
        }
    }

    /// Shows what is left to show, and gives the exit status.
    pub(crate) fn finish(mut self, outcome: Result<ExitCode>) -> ExitCode {
        let mut errors = Diagnostics::new();
        let status = errors.take(outcome);
        let all = self.take_held(errors);
        let status = status.filter(|_| !all.has_errors());
        self.show(all);
        if let Err(error) = std::mem::replace(&mut self.reporter, Reporter::None).flush() {
            self.show(Diagnostic::from(oxisol_render::Error::from(error)).into());
            return ExitCode::FAILURE;
        }
        status.unwrap_or(ExitCode::FAILURE)
    }
}
