//! The report of a plan or an apply: text for people, or the stream that `-json` asks for.

use std::io::{self, IsTerminal};

use oxisol_engine::PlanOptions;
use oxisol_model::{Mode, Plan, PlanMode, Progress, ProviderCatalog, Silent, State};
use oxisol_project::Observer;
use oxisol_render::{
    JsonStream, PlainProgress, Summary, Totals, Work, write_markdown, write_outputs, write_overview, write_plan,
};
use oxisol_syntax::Diagnostic;

use super::{Output, Ui};

/// How a plan is shown to people.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PlanForm {
    Diff,
    Summary,
    Markdown,
}

pub(super) enum Reporter {
    None,
    Plain(PlainProgress),
    Json(JsonStream),
}

impl Reporter {
    pub(super) fn flush(&self) -> io::Result<()> {
        match self {
            Self::None => Ok(()),
            Self::Plain(progress) => progress.flush(),
            Self::Json(stream) => stream.flush(),
        }
    }
}

impl Ui {
    /// From here on, the engine's progress is shown.
    pub(crate) fn report_as_text(&mut self, is_concise: bool) {
        self.warns_in_output = true;
        self.reporter = Reporter::Plain(PlainProgress::new(Output, self.style, is_concise));
    }

    /// From here on, progress and diagnostics are messages of a stream.
    pub(crate) fn report_as_json(&mut self) {
        self.reporter = Reporter::Json(JsonStream::new(Output));
    }

    /// On a terminal, shows how far the work has come until anything else is printed.
    fn watch(&self, work: impl FnOnce() -> Work) {
        let Reporter::Plain(progress) = &self.reporter else { return };
        // A log shares the terminal, and automation keeps all that was ever on it.
        let is_watched = io::stdout().is_terminal()
            && self.context.variable("TERM") != Some("dumb")
            && !self.is_automated()
            && log::max_level() == log::LevelFilter::Off;
        if is_watched {
            progress.watch(work(), self.style);
        }
    }

    pub(crate) fn stream(&self) -> Option<&JsonStream> {
        match &self.reporter {
            Reporter::Json(stream) => Some(stream),
            _ => None,
        }
    }

    /// A line for people, or a `log` message of the stream.
    pub(crate) fn log(&self, text: &str) {
        match self.stream() {
            Some(stream) => stream.log(text),
            None => self.line(text),
        }
    }

    /// A paragraph for people, which a stream leaves out.
    pub(crate) fn note(&self, text: &str) {
        if self.stream().is_none() {
            self.line(format_args!("\n{text}"));
        }
    }

    pub(crate) fn show_plan(&self, plan: &Plan, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        match self.stream() {
            Some(stream) => stream.plan(plan),
            None => self.write(|out| match self.plan_form {
                PlanForm::Diff => write_plan(out, plan, catalog, self.style),
                PlanForm::Summary => Ok(write_overview(out, plan, catalog, self.style)?),
                PlanForm::Markdown => write_markdown(out, plan, catalog, self.style),
            })?,
        }
        Ok(())
    }

    /// What has been done so far.
    #[cfg(feature = "remote")]
    pub(crate) fn totals(&self) -> Totals {
        match &self.reporter {
            Reporter::None => Totals::default(),
            Reporter::Plain(progress) => progress.totals(),
            Reporter::Json(stream) => stream.totals(),
        }
    }

    /// What an apply ends with: its warnings, its totals and the outputs.
    pub(crate) fn show_applied(
        &self,
        plan: &Plan,
        state: &State,
        catalog: &dyn ProviderCatalog,
        summary: fn(Totals) -> Summary,
    ) -> Result<(), Diagnostic> {
        self.show_warnings();
        self.show_summary(summary);
        if plan.mode != PlanMode::Destroy || !state.outputs.is_empty() {
            self.show_outputs(state, catalog)?;
        }
        Ok(())
    }

    fn show_summary(&self, summary: fn(Totals) -> Summary) {
        match &self.reporter {
            Reporter::None => {}
            Reporter::Plain(progress) => self.note(&self.bold(&summary(progress.totals()).to_string())),
            Reporter::Json(stream) => stream.summary(summary(stream.totals())),
        }
    }

    pub(crate) fn show_outputs(&self, state: &State, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        match self.stream() {
            Some(stream) => stream.outputs(state),
            None if state.outputs.is_empty() => {}
            None => {
                self.note(&format!("{}\n", self.bold("Outputs:")));
                self.write(|out| write_outputs(out, state, catalog, self.style))?;
            }
        }
        Ok(())
    }
}

impl Observer for Ui {
    fn progress(&self) -> &dyn Progress {
        match &self.reporter {
            Reporter::None => &Silent,
            Reporter::Plain(progress) => progress,
            Reporter::Json(stream) => stream,
        }
    }

    fn planning(&self, state: &State, options: &PlanOptions) {
        if options.skip_refresh || state.resources.is_empty() {
            return;
        }
        // How many objects a partial plan refreshes is not known in advance.
        let is_whole = options.targets.is_empty() && options.excludes.is_empty() && options.invoke.is_empty();
        self.watch(|| Work::Refresh(if is_whole { Some(count_managed_objects(state)) } else { None }));
    }

    fn planned(&self, plan: &Plan, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        self.show_plan(plan, catalog)
    }

    fn applying(&self, plan: &Plan) {
        self.watch(|| Work::of_plan(plan));
    }

    fn next_round(&self, number: usize) {
        self.show_warnings();
        let text = format!("Round {number}: planning what was deferred.");
        match self.stream() {
            Some(stream) => stream.log(&text),
            None => self.note(&self.bold(&text)),
        }
    }
}

fn count_managed_objects(state: &State) -> usize {
    let managed = state.resources.iter().filter(|(address, _)| address.name.mode == Mode::Managed);
    let instances = managed.flat_map(|(_, resource)| resource.instances.values());
    instances.flat_map(|instance| instance.objects()).count()
}
