//! `-recursive`: one command on many root modules. Each root has a [`Ui`] of its own, on its own thread.

pub(crate) mod apply;
pub(crate) mod plan;
pub(crate) mod show;

use std::collections::BTreeMap;
use std::io::Write;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use oxisol_config::inputs::VariableFlag;
use oxisol_project::catch_panic;
use oxisol_render::Level;
use oxisol_roots::{Found, Order, Outcome, RootSet, Skipped, discover};
use oxisol_syntax::{Diagnostic, Diagnostics};
use serde_json::json;

use crate::Result;
use crate::flags::Recursion;
use crate::ui::{Screen, Transcript, Ui};

/// How the text of roots that work at once is kept apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// Each root's text is printed whole, under its name, in the order of the set.
    Sections,
    /// Each line is printed at once, after its root's name.
    Labelled,
    /// Only errors are printed. The caller makes one document of the roots' results.
    Silent,
}

pub(crate) struct Roots<'a> {
    pub(crate) ui: &'a Ui,
    pub(crate) set: RootSet,
    limit: NonZeroUsize,
}

impl<'a> Roots<'a> {
    /// Unless `needs_order`, as for a plan, what is wrong between the roots does not matter.
    pub(crate) fn find(ui: &'a Ui, flags: &Recursion, variables: &[VariableFlag], needs_order: bool) -> Result<Self> {
        let Found { set, skipped, total, problems } = discover(&ui.context, variables, flags.changed.as_deref())?;
        if total == 0 {
            let error = Diagnostic::error("No root modules", "No folder under this one is a root module.");
            return Err(error.hint("`oxisol roots` says why each folder was left out").into());
        }
        if needs_order {
            ui.check(problems)?;
        }
        // This is the one rule that depends on flags, and so can differ from one command to the next.
        for (folder, why) in skipped.iter().filter(|(_, why)| matches!(why, Skipped::NeedsVariable(_))) {
            let warning =
                Diagnostic::warning("A folder was left out", format!("{folder} is taken for a module: {why}."));
            ui.warn(warning.hint("set the variable, or list the folder in oxisol.hcl as a root or under exclude"));
        }
        ui.show_warnings();
        if set.roots().is_empty() {
            ui.log("No root module is affected by the changes.");
        }
        Self::of(ui, set, flags.parallel_roots)
    }

    pub(crate) fn of(ui: &'a Ui, set: RootSet, limit: NonZeroUsize) -> Result<Self> {
        ui.watch_signals()?;
        Ok(Self { ui, set, limit })
    }

    pub(crate) fn name(&self, position: usize) -> &str {
        &self.set.roots()[position].name
    }

    /// Calls `work` for each root, and shows its errors. `None` from it is a failure that has been shown already.
    pub(crate) fn each<T: Send>(
        &self,
        order: Order,
        layout: Layout,
        work: impl Fn(usize, &mut Ui) -> Result<Option<T>> + Sync,
    ) -> Vec<Outcome<T>> {
        self.ui.print("");
        let template = self.ui.template();
        let names: Vec<_> = self.set.roots().iter().map(|root| root.name.as_str()).collect();
        let printer = Mutex::new(Printer::default());
        let set = &self.set;
        let outcomes = set.run(order, self.limit, |position| {
            let name = names[position];
            let heading = |text: &str| template.bold(&format!("{text}{}", name.escape_debug()));
            let screen = match layout {
                _ if template.is_json() => Screen::Standard,
                Layout::Labelled => Screen::labelled(&format!("{}] ", heading("["))),
                Layout::Sections | Layout::Silent => Screen::held(),
            };
            let mut ui = template.for_root(name, set.context_of(position), screen.clone());
            let outcome = catch_panic(|| work(position, &mut ui)).unwrap_or_else(|crash| Err(crash.into()));
            let result = ui.finish(outcome).flatten();
            drop(ui);

            let Transcript { mut output, mut errors } = screen.take();
            if layout == Layout::Sections && !template.is_json() {
                output.splice(..0, format!("\n{}\n", heading("── ")).into_bytes());
            }
            if !errors.is_empty() {
                errors.splice(..0, format!("\n{}:\n", heading("In the root ")).into_bytes());
            }
            printer.lock().unwrap_or_else(PoisonError::into_inner).add(position, Transcript { output, errors });
            result
        });
        let mut printer = printer.into_inner().unwrap_or_else(PoisonError::into_inner);
        for transcript in std::mem::take(&mut printer.waiting).into_values() {
            printer.print(&transcript);
        }
        self.ui.fail_later(printer.failure);
        outcomes
    }

    /// For a command whose roots do not depend on each other. `done` says what became of those that succeeded.
    pub(crate) fn run_independently(
        &self,
        layout: Layout,
        done: &str,
        work: impl Fn(usize, &mut Ui) -> Result<ExitCode> + Sync,
    ) -> Result<ExitCode> {
        let succeed = |position, ui: &mut Ui| Ok((work(position, ui)? == ExitCode::SUCCESS).then_some(()));
        let outcomes = self.each(Order::Any, layout, succeed);
        self.report(done, &outcomes);
        self.require_all(&outcomes)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Why a root was not started. `None` if it was.
    fn hindrance<T>(&self, outcome: &Outcome<T>) -> Option<String> {
        match outcome {
            Outcome::HeldBack(failed) => Some(format!("{} failed", self.name(*failed))),
            Outcome::Interrupted => Some("interrupted".into()),
            Outcome::Done(_) | Outcome::Failed => None,
        }
    }

    /// Says which roots succeeded, under the title `done`, which failed and which were not started.
    fn report<T>(&self, done: &str, outcomes: &[Outcome<T>]) {
        let mut lists = [(done, Vec::new()), ("Failed", Vec::new()), ("Not started", Vec::new())];
        for (position, outcome) in outcomes.iter().enumerate() {
            let name = self.name(position).escape_debug();
            match (outcome, self.hindrance(outcome)) {
                (_, Some(why)) => lists[2].1.push(format!("{name} ({why})")),
                (Outcome::Done(_), _) => lists[0].1.push(name.to_string()),
                _ => lists[1].1.push(name.to_string()),
            }
        }
        let lines = lists.iter().filter(|(_, names)| !names.is_empty());
        let lines: Vec<_> =
            lines.map(|(title, names)| format!("{}: {}", self.ui.bold(title), names.join(", "))).collect();
        if !lines.is_empty() {
            self.ui.note(&lines.join("\n"));
        }
        self.report_to_stream(outcomes);
    }

    fn report_to_stream<T>(&self, outcomes: &[Outcome<T>]) {
        let Some(stream) = self.ui.stream() else { return };
        let mut roots = Vec::new();
        for (root, outcome) in self.set.roots().iter().zip(outcomes) {
            let status = match outcome {
                Outcome::Done(_) => "succeeded",
                Outcome::Failed => "failed",
                Outcome::HeldBack(_) | Outcome::Interrupted => "not_started",
            };
            roots.push(json!({ "name": root.name, "folder": root.folder, "status": status }));
        }
        let done = outcomes.iter().filter_map(Outcome::done).count();
        let text = format!("{done} of {} root modules succeeded", outcomes.len());
        stream.message(Level::Info, "roots_summary", &text, &[("roots", roots.into())]);
    }

    pub(crate) fn require_all<T>(&self, outcomes: &[Outcome<T>]) -> Result<()> {
        let unfinished = outcomes.iter().filter(|outcome| outcome.done().is_none()).count();
        if unfinished == 0 {
            return Ok(());
        }
        let detail = format!("{unfinished} of {} failed or were not started.", outcomes.len());
        Err(Diagnostics::from(Diagnostic::error("Not every root module succeeded", detail)))
    }
}

/// Prints the roots' transcripts in the order of the set, whichever finishes first.
#[derive(Default)]
struct Printer {
    next: usize,
    waiting: BTreeMap<usize, Transcript>,
    failure: Option<Diagnostic>,
}

impl Printer {
    fn add(&mut self, position: usize, transcript: Transcript) {
        self.waiting.insert(position, transcript);
        while let Some(transcript) = self.waiting.remove(&self.next) {
            self.print(&transcript);
            self.next += 1;
        }
    }

    fn print(&mut self, transcript: &Transcript) {
        if let Err(error) = Screen::Standard.output().write_all(&transcript.output) {
            self.failure.get_or_insert(oxisol_render::Error::from(error).into());
        }
        let _ = Screen::Standard.errors().write_all(&transcript.errors);
    }
}
