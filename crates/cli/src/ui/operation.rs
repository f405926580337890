//! The report of a plan or an apply: text for people, a stream of JSON messages, or both.

use std::io::{self, IsTerminal};

use oxisol_engine::{PlanOptions, Refresh};
use oxisol_model::{Event, Mode, Plan, PlanMode, Progress, ProviderCatalog, Secrets, Shortfall, State, Timing};
use oxisol_project::Observer;
use oxisol_render::{
    JsonStream, PlainProgress, Summary, Timings, Totals, Work, shortfall_text, write_markdown, write_outputs,
    write_overview, write_plan,
};
use oxisol_syntax::Diagnostic;

use super::Ui;

/// How a plan is shown to people.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PlanForm {
    Diff,
    Summary,
    Markdown,
}

/// With `-json-into` there is both a text and a stream.
#[derive(Default)]
pub(super) struct Reporter {
    text: Option<PlainProgress>,
    stream: Option<JsonStream>,
    pub(super) timings: Option<Timings>,
    /// The stream goes to the standard output, in place of all text.
    is_json: bool,
}

impl Reporter {
    /// Sends out what is on its way to the standard output.
    pub(super) fn flush_output(&self) -> io::Result<()> {
        match (&self.text, &self.stream) {
            (Some(text), _) => text.flush(),
            (_, Some(stream)) if self.is_json => stream.flush(),
            _ => Ok(()),
        }
    }

    pub(super) fn flush(&self) -> io::Result<()> {
        let stream_outcome = self.stream.as_ref().map_or(Ok(()), JsonStream::flush);
        self.flush_output().and(stream_outcome)
    }

    fn views(&self) -> impl Iterator<Item = &dyn Progress> {
        let text = self.text.iter().map(|text| text as &dyn Progress);
        let stream = self.stream.iter().map(|stream| stream as &dyn Progress);
        let timings = self.timings.iter().map(|timings| timings as &dyn Progress);
        text.chain(stream).chain(timings)
    }
}

impl Progress for Reporter {
    fn report(&self, event: Event<'_>) {
        for view in self.views() {
            view.report(event);
        }
    }

    fn hide(&self, secrets: &Secrets) {
        for view in self.views() {
            view.hide(secrets);
        }
    }

    fn wants_timings(&self) -> bool {
        self.timings.is_some()
    }

    fn timed(&self, timing: Timing) {
        if let Some(timings) = &self.timings {
            timings.timed(timing);
        }
    }
}

impl Ui {
    /// The command will end by saying where its time went.
    pub(crate) fn collect_timings(&mut self) {
        self.reporter.timings = Some(Timings::start(self.style));
    }

    /// From here on, the engine's progress is shown, unless the output is JSON.
    pub(crate) fn report_as_text(&mut self, is_concise: bool) {
        if self.shows_text() {
            self.warns_in_output = true;
            self.reporter.text = Some(PlainProgress::new(self.screen.output(), self.style, is_concise));
        }
    }

    /// From here on, progress and diagnostics are messages of a stream, and no text is printed.
    pub(crate) fn report_as_json(&mut self) {
        self.reporter.text = None;
        self.reporter.stream = Some(match &self.root {
            Some(name) => JsonStream::of_root(self.screen.output(), name),
            None => JsonStream::new(self.screen.output()),
        });
        self.reporter.is_json = true;
    }

    /// From here on, progress and diagnostics also go to `file`, as messages of a stream.
    pub(crate) fn report_into(&mut self, file: impl io::Write + Send + 'static) {
        self.reporter.stream = Some(JsonStream::new(file));
    }

    /// On a terminal, shows how far the work has come until anything else is printed.
    fn watch(&self, work: impl FnOnce() -> Work) {
        if let Some(progress) = self.watched_progress() {
            progress.watch(work(), self.style);
        }
    }

    /// None unless a person watches it on a terminal.
    pub(crate) fn watched_progress(&self) -> Option<&PlainProgress> {
        // A log shares the terminal, and automation keeps all that was ever on it.
        let is_watched = self.root.is_none()
            && io::stdout().is_terminal()
            && self.context.variable("TERM") != Some("dumb")
            && !self.is_automated()
            && log::max_level() == log::LevelFilter::Off;
        if is_watched { self.reporter.text.as_ref() } else { None }
    }

    /// There may be a stream and text at once, so ask [`Ui::shows_text`] too.
    pub(crate) fn stream(&self) -> Option<&JsonStream> {
        self.reporter.stream.as_ref()
    }

    /// False with `-json`, which also allows no questions.
    pub(crate) fn shows_text(&self) -> bool {
        !self.reporter.is_json
    }

    /// A line for people, and a `log` message of the stream.
    pub(crate) fn log(&self, text: &str) {
        self.log_as(text, text);
    }

    /// As [`Ui::log`], where people get the message with colours or with space around it.
    pub(crate) fn log_as(&self, message: &str, text: &str) {
        if let Some(stream) = self.stream() {
            stream.log(message);
        }
        if self.shows_text() {
            self.line(text);
        }
    }

    /// A paragraph for people, which a stream leaves out.
    pub(crate) fn note(&self, text: &str) {
        if self.shows_text() {
            self.line(format_args!("\n{text}"));
        }
    }

    pub(crate) fn show_plan(&self, plan: &Plan, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        if let Some(stream) = self.stream() {
            stream.plan(plan);
        }
        self.show_plan_as_text(plan, catalog)
    }

    pub(crate) fn show_plan_as_text(&self, plan: &Plan, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        if !self.shows_text() {
            return Ok(());
        }
        self.write(|out| match self.plan_form {
            PlanForm::Diff => write_plan(out, plan, catalog, self.style),
            PlanForm::Summary => Ok(write_overview(out, plan, catalog, self.style)?),
            PlanForm::Markdown => write_markdown(out, plan, catalog, self.style),
        })
    }

    /// What has been done so far.
    pub(crate) fn totals(&self) -> Totals {
        match (&self.reporter.text, self.stream()) {
            (Some(progress), _) => progress.totals(),
            (_, Some(stream)) => stream.totals(),
            _ => Totals::default(),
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
        self.show_summary(summary(self.totals()));
        if plan.mode != PlanMode::Destroy || !state.outputs.is_empty() {
            self.show_outputs(state, catalog)?;
        }
        Ok(())
    }

    pub(crate) fn show_summary(&self, summary: Summary) {
        if let Some(stream) = self.stream() {
            stream.summary(summary);
        }
        self.note(&self.bold(&summary.to_string()));
    }

    pub(crate) fn show_outputs(&self, state: &State, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        if let Some(stream) = self.stream() {
            stream.outputs(state);
        }
        if self.shows_text() && !state.outputs.is_empty() {
            self.note(&format!("{}\n", self.bold("Outputs:")));
            self.write(|out| write_outputs(out, state, catalog, self.style))?;
        }
        Ok(())
    }
}

impl Observer for Ui {
    fn progress(&self) -> &dyn Progress {
        &self.reporter
    }

    fn planning(&self, state: &State, options: &PlanOptions) {
        if options.refresh == Refresh::Skip || state.resources.is_empty() {
            return;
        }
        // How many objects a partial plan refreshes is not known in advance.
        let is_whole = options.refresh == Refresh::All
            && options.targets.is_empty()
            && options.excludes.is_empty()
            && options.invoke.is_empty();
        self.watch(|| Work::Refresh(if is_whole { Some(count_managed_objects(state)) } else { None }));
    }

    fn planned(&self, plan: &Plan, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        self.show_plan(plan, catalog)
    }

    fn applying(&self, plan: &Plan) {
        self.watch(|| Work::of_plan(plan));
    }

    fn fell_short(&self, shortfall: &Shortfall) {
        if self.shows_text() {
            self.closing_words.replace(shortfall_text(shortfall, self.style));
        }
    }

    fn next_round(&self, number: usize) {
        self.show_warnings();
        let text = format!("Round {number}: planning what was deferred.");
        self.log_as(&text, &format!("\n{}", self.bold(&text)));
    }
}

fn count_managed_objects(state: &State) -> usize {
    let managed = state.resources.iter().filter(|(address, _)| address.name.mode == Mode::Managed);
    let instances = managed.flat_map(|(_, resource)| resource.instances.values());
    instances.flat_map(|instance| instance.objects()).count()
}
