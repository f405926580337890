//! What a command says and asks.

mod prompt;

use std::cell::RefCell;
use std::env;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use oxisol_syntax::{Diagnostic, Diagnostics, Sources};

use crate::Result;

pub(crate) struct Ui {
    /// Every text that a diagnostic may point into.
    pub(crate) sources: Arc<Sources>,
    /// Where the command was started, if `-chdir` then left it.
    pub(crate) original_folder: Option<String>,
    pub(crate) compact_warnings: bool,
    color: bool,
    /// Warnings wait here, so that similar ones are shown as one, and after the result.
    held: RefCell<Diagnostics>,
}

impl Default for Ui {
    fn default() -> Self {
        Self {
            sources: Arc::default(),
            original_folder: None,
            compact_warnings: false,
            color: io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none_or(|text| text.is_empty()),
            held: RefCell::default(),
        }
    }
}

impl Ui {
    pub(crate) fn disable_color(&mut self) {
        self.color = false;
    }

    pub(crate) fn bold(&self, text: &str) -> String {
        if self.color { format!("\x1b[1m{text}\x1b[0m") } else { text.to_owned() }
    }

    pub(crate) fn print(&self, text: impl AsRef<[u8]>) {
        let mut out = io::stdout().lock();
        if let Err(error) = out.write_all(text.as_ref()).and_then(|()| out.flush())
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.held.borrow_mut().push(Diagnostic::error("Cannot write the output", format!("{error}.")));
        }
    }

    pub(crate) fn line(&self, text: impl std::fmt::Display) {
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

    /// As [`Ui::check`], for what gives no value beside an error.
    pub(crate) fn require<T>(&self, (value, diagnostics): (Option<T>, Diagnostics)) -> Result<T> {
        match value {
            Some(value) => self.check(diagnostics).map(|()| value),
            None => Err(diagnostics),
        }
    }

    /// Shows what is left to show, and gives the exit status.
    pub(crate) fn finish(self, outcome: Result<ExitCode>) -> ExitCode {
        let mut all = self.held.take();
        let status = all.take(outcome).filter(|_| !all.has_errors());
        self.show(all);
        status.unwrap_or(ExitCode::FAILURE)
    }

    /// Shows the diagnostics now.
    pub(crate) fn show(&self, diagnostics: Diagnostics) {
        for diagnostic in &diagnostics {
            let place = diagnostic.span.map(|span| self.sources.location(span)).unwrap_or_default();
            let _ = writeln!(io::stderr(), "{place} {diagnostic} {}", diagnostic.hint.as_deref().unwrap_or_default());
        }
    }
}
