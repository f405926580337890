//! What a command says and asks.

mod deprecations;
mod operation;
mod prompt;
mod screen;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use oxisol_context::Context;
use oxisol_project::ProjectContext;
use oxisol_render::{Product, Style, write_compact_warnings, write_diagnostics};
use oxisol_syntax::{Diagnostic, Diagnostics, Sources};

pub(crate) use self::deprecations::Deprecations;
pub(crate) use self::operation::PlanForm;
use self::operation::Reporter;
pub(crate) use self::screen::{Screen, Transcript};
use crate::Result;
use crate::signals::{self, LastActs, OnHangUp};

pub(crate) struct Ui {
    /// Its warnings wait to be shown, so that similar ones are shown as one, and after the result.
    pub(crate) context: ProjectContext,
    /// The context's sources: every text that a diagnostic may point into.
    pub(crate) sources: Arc<Sources>,
    pub(crate) style: Style,
    pub(crate) plan_form: PlanForm,
    pub(crate) compact_warnings: bool,
    /// Whether those that differ only in their instance are shown as one.
    pub(crate) consolidate_warnings: bool,
    pub(crate) consolidate_errors: bool,
    pub(crate) deprecations: Deprecations,
    /// Set where the output is a report for people. Elsewhere it is data, which a warning would spoil.
    pub(crate) warns_in_output: bool,
    pub(crate) screen: Screen,
    /// The name of the root that it reports on, in a command that has several.
    root: Option<String>,
    reporter: Reporter,
    /// They do not stop the command, but make it fail in the end.
    write_failures: RefCell<Diagnostics>,
    /// What a failed apply says after its errors.
    closing_words: RefCell<String>,
    watches_signals: Cell<bool>,
    last_acts: LastActs,
}

/// What a root's [`Ui`] takes over from the command's. Unlike a `Ui`, threads can share it.
pub(crate) struct Template {
    style: Style,
    plan_form: PlanForm,
    compact_warnings: bool,
    consolidate_warnings: bool,
    consolidate_errors: bool,
    deprecations: Deprecations,
    is_json: bool,
    last_acts: LastActs,
}

impl Template {
    pub(crate) fn for_root(&self, name: &str, context: ProjectContext, screen: Screen) -> Ui {
        let mut ui = Ui {
            style: self.style,
            plan_form: self.plan_form,
            compact_warnings: self.compact_warnings,
            consolidate_warnings: self.consolidate_warnings,
            consolidate_errors: self.consolidate_errors,
            deprecations: self.deprecations,
            screen,
            root: Some(name.into()),
            last_acts: self.last_acts.clone(),
            ..Ui::of_project(context)
        };
        if self.is_json {
            ui.report_as_json();
        }
        ui
    }

    pub(crate) fn is_json(&self) -> bool {
        self.is_json
    }

    pub(crate) fn bold(&self, text: &str) -> String {
        bold(self.style, text)
    }
}

fn bold(style: Style, text: &str) -> String {
    if style.color { format!("\x1b[1m{text}\x1b[0m") } else { text.to_owned() }
}

fn is_set(context: &Context, variable: &str) -> bool {
    context.variable_os(variable).is_some_and(|text| !text.is_empty())
}

/// Through a link named after Terraform or OpenTofu, the program goes by that name, which tools look for.
fn product() -> Product {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let is_called = |product: &Product| program.file_name().is_some_and(|name| name == product.command);
    [Product::TERRAFORM, Product::OPENTOFU].into_iter().find(is_called).unwrap_or_default()
}

impl Ui {
    pub(crate) fn new(context: Context) -> Self {
        Self::of_project(ProjectContext::new(context))
    }

    fn of_project(context: ProjectContext) -> Self {
        let wants_color = is_set(&context, "CLICOLOR_FORCE") || io::stdout().is_terminal();
        let color = wants_color && !is_set(&context, "NO_COLOR");
        Self {
            sources: context.sources().clone(),
            context,
            style: Style { color, show_sensitive: false, product: product() },
            plan_form: PlanForm::Diff,
            compact_warnings: false,
            consolidate_warnings: true,
            consolidate_errors: true,
            deprecations: Deprecations::All,
            warns_in_output: false,
            screen: Screen::Standard,
            root: None,
            reporter: Reporter::default(),
            write_failures: RefCell::default(),
            closing_words: RefCell::default(),
            watches_signals: Cell::new(false),
            last_acts: LastActs::default(),
        }
    }

    pub(crate) fn template(&self) -> Template {
        Template {
            style: self.style,
            plan_form: self.plan_form,
            compact_warnings: self.compact_warnings,
            consolidate_warnings: self.consolidate_warnings,
            consolidate_errors: self.consolidate_errors,
            deprecations: self.deprecations,
            is_json: !self.shows_text(),
            last_acts: self.last_acts.clone(),
        }
    }

    /// Whether a program runs the command, and keeps its output for people to read later.
    pub(crate) fn is_automated(&self) -> bool {
        is_set(&self.context, "TF_IN_AUTOMATION")
    }

    /// From here on a signal raises the context's interrupt. Until then it simply ends the process.
    pub(crate) fn watch_signals(&self) -> Result<(), Diagnostic> {
        self.watch_signals_with(OnHangUp::Interrupt, || "The next command here recovers what was finished.".into())
    }

    /// `last_act` runs on a second signal, and says what that leaves behind. Only the first call has an effect.
    pub(crate) fn watch_signals_with(
        &self,
        on_hang_up: OnHangUp,
        last_act: impl FnOnce() -> String + Send + 'static,
    ) -> Result<(), Diagnostic> {
        if self.watches_signals.replace(true) {
            return Ok(());
        }
        self.last_acts.add(last_act);
        // The command's own watcher serves all its roots.
        if self.root.is_some() {
            return Ok(());
        }
        signals::watch(self.context.interrupt(), on_hang_up, self.last_acts.clone())
    }

    pub(crate) fn disable_color(&mut self) {
        self.style.color = false;
    }

    pub(crate) fn bold(&self, text: &str) -> String {
        bold(self.style, text)
    }

    /// Lets a renderer write to the output, after any progress that is still on its way.
    pub(crate) fn write<E: Into<oxisol_render::Error>>(
        &self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<(), Diagnostic> {
        self.reporter.flush_output().map_err(oxisol_render::Error::from)?;
        write(&mut self.screen.output()).map_err(|error| error.into().into())
    }

    /// A failure to write does not stop the command, but makes it fail in the end.
    pub(crate) fn print(&self, text: impl AsRef<[u8]>) {
        self.fail_later(self.write(|out| out.write_all(text.as_ref())).err());
    }

    pub(crate) fn fail_later(&self, failure: Option<Diagnostic>) {
        self.write_failures.borrow_mut().extend(failure);
    }

    pub(crate) fn line(&self, text: impl Display) {
        self.print(format!("{text}\n"));
    }

    /// Fails if there is an error. Otherwise keeps the warnings, to be shown when the command ends.
    pub(crate) fn check(&self, diagnostics: Diagnostics) -> Result<()> {
        self.context.check(diagnostics)
    }

    pub(crate) fn warn(&self, warning: Diagnostic) {
        self.context.warn(warning);
    }

    /// The warnings so far, then `more`. Phases that evaluate the same thing find the same warning, which is kept once.
    pub(crate) fn take_held(&self, more: Diagnostics) -> Diagnostics {
        let mut seen = HashSet::new();
        let mut all = Diagnostics::new();
        for diagnostic in self.context.take_warnings().into_iter().chain(more) {
            if self.is_shown(&diagnostic) && seen.insert(diagnostic.clone()) {
                all.push(diagnostic);
            }
        }
        all
    }

    /// For warnings that another step shows, or that do not apply.
    #[cfg(feature = "remote")]
    pub(crate) fn discard_held(&self) {
        self.context.take_warnings();
    }

    /// Shows the warnings so far, before a question or a last word.
    pub(crate) fn show_warnings(&self) {
        self.show(self.take_held(Diagnostics::new()));
    }

    /// Shows the diagnostics now.
    pub(crate) fn show(&self, mut diagnostics: Diagnostics) {
        diagnostics.retain(|diagnostic| self.is_shown(diagnostic));
        if let Some(stream) = self.stream() {
            stream.diagnostics(&diagnostics, &self.sources, &[]);
        }
        if !self.shows_text() {
            return;
        }
        let is_compact = self.compact_warnings && !diagnostics.has_errors();
        let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics.into_iter().partition(Diagnostic::is_error);
        if !warnings.is_empty() {
            let text = self.render(&warnings, self.consolidate_warnings, is_compact);
            if self.warns_in_output {
                self.print(text);
            } else {
                self.print_error(&text);
            }
        }
        if !errors.is_empty() {
            self.print_error(&self.render(&errors, self.consolidate_errors, false));
        }
    }

    /// The renderer merges similar diagnostics among those that it is given together.
    fn render(&self, diagnostics: &[Diagnostic], consolidates: bool, is_compact: bool) -> Vec<u8> {
        let write = if is_compact { write_compact_warnings } else { write_diagnostics };
        let group_size = if consolidates || is_compact { diagnostics.len() } else { 1 };
        let mut text = Vec::new();
        for group in diagnostics.chunks(group_size) {
            let _ = write(&mut text, group, &self.sources, self.style);
        }
        text
    }

    fn print_error(&self, text: &[u8]) {
        // Progress that is still on its way to the same terminal comes first.
        self.print("");
        let _ = self.screen.errors().write_all(text);
    }

    /// Shows what is left to show. Gives the command's status, unless the command or its output has failed.
    pub(crate) fn finish<T>(&self, outcome: Result<T>) -> Option<T> {
        let mut diagnostics = self.write_failures.take();
        let status = diagnostics.take(outcome);
        let diagnostics = self.take_held(diagnostics);
        let has_failed = diagnostics.has_errors();
        // The errors come last, where they are seen.
        if let Some(timings) = &self.reporter.timings {
            self.print_error(timings.render().as_bytes());
        }
        self.show(diagnostics);
        let closing_words = self.closing_words.take();
        if !closing_words.is_empty() {
            self.print_error(closing_words.as_bytes());
        }
        if let Err(error) = self.reporter.flush() {
            let error = Diagnostic::from(oxisol_render::Error::from(error));
            self.print_error(&self.render(&[error], false, false));
            return None;
        }
        if has_failed { None } else { status }
    }
}
