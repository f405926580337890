//! Shows a run's log, which is text or JSON as the server likes, in the form that the user asked for.
//!
//! Oxisol's own server has both: a log in text, and the run's messages beside it.

use oxisol_model::Plan;
use oxisol_render::json::read::{self, Catalog};
use oxisol_render::{Style, Work, write_log_lines, write_log_message};
use oxisol_syntax::Diagnostic;
use oxisol_tfe::wire::{RunPhase, RunStatus};
use oxisol_tfe::{Run, RunStage};
use serde_json::Value as Json;

use crate::ui::{PlanForm, Ui};

/// An apply's log starts with lines that only repeat the plan's.
const BANNER_LINES: usize = 3;
/// Of a log that is not shown, where only it says why the run failed.
const LAST_LINES: usize = 20;
/// What the diff says better.
const PLAN_MESSAGES: [&str; 4] = ["planned_change", "planned_action_invocation", "resource_drift", "change_summary"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Text,
    Messages,
}

pub(super) struct Printer<'a> {
    ui: &'a Ui,
    phase: RunPhase,
    form: Form,
    lines_seen: usize,
    /// The plan's changes, which are shown only if its diff cannot be had.
    changes: Vec<Json>,
    /// They follow the diff.
    diagnostics: Vec<Json>,
    /// Only where the server keeps messages beside the log.
    beside: Option<Beside>,
}

#[derive(Default)]
struct Beside {
    /// Whether the log is for people to see as it is. The messages then only feed the counts and a stream.
    shows_log: bool,
    /// The log otherwise, in case that the messages say too little.
    held: Vec<String>,
    /// A worker of the first release sends no message.
    has_begun: bool,
    has_error: bool,
}

pub(super) fn read_plan(run: &Run) -> Result<(Plan, Catalog), Diagnostic> {
    let document = run.redacted_plan()?;
    let catalog = Catalog::new(&document);
    Ok((read::plan(&document, run.mode(), &catalog)?, catalog))
}

pub(super) fn plan_to_show(run: &Run) -> Result<(Plan, Catalog), Diagnostic> {
    let (mut plan, catalog) = read_plan(run)?;
    plan.errored |= run.has_status(RunStatus::Errored) && !run.has_changes();
    Ok((plan, catalog))
}

/// Prints text that may come from a server, and so must not drive the terminal.
pub(crate) fn say(ui: &Ui, text: &str) {
    print_text(ui, &text.split('\n').map(str::to_owned).collect::<Vec<_>>());
}

fn render(lines: &[String], style: Style) -> Vec<u8> {
    let mut text = Vec::new();
    let _ = write_log_lines(&mut text, lines, style);
    text
}

fn print_text(ui: &Ui, lines: &[String]) {
    if let Some(stream) = ui.stream() {
        let text = render(lines, Style { color: false, ..ui.style });
        for line in String::from_utf8_lossy(&text).lines().filter(|line| !line.is_empty()) {
            stream.log(line);
        }
    }
    if ui.shows_text() {
        ui.print(render(lines, ui.style));
    }
}

/// `None` unless the line is a message of Terraform's `-json` output.
fn parse_message(line: &str) -> Option<Json> {
    if !line.starts_with('{') {
        return None;
    }
    let message: Json = serde_json::from_str(line).ok()?;
    if message["@message"].is_string() && message["type"].is_string() { Some(message) } else { None }
}

impl<'a> Printer<'a> {
    pub(super) fn new(ui: &'a Ui, phase: RunPhase) -> Self {
        Self { ui, phase, form: Form::Text, lines_seen: 0, changes: Vec::new(), diagnostics: Vec::new(), beside: None }
    }

    /// Whether the messages beside a log would add anything to it.
    pub(super) fn wants_messages(&self) -> bool {
        self.ui.stream().is_some() || self.ui.plan_form != PlanForm::Diff || self.ui.watched_progress().is_some()
    }

    /// From here on, [`Printer::relay`] gets the messages. `work` is what a terminal counts them against.
    pub(super) fn expect_messages(&mut self, work: Work) {
        let shows_log = self.ui.shows_text() && self.ui.plan_form == PlanForm::Diff;
        self.beside = Some(Beside { shows_log, ..Beside::default() });
        if let Some(progress) = self.ui.watched_progress() {
            progress.watch(work, self.ui.style);
        }
    }

    pub(super) fn relay(&mut self, messages: Vec<Json>) {
        let Some(beside) = &mut self.beside else { return };
        for message in messages {
            let kind = message["type"].as_str().unwrap_or_default();
            if kind == "version" {
                beside.has_begun = true;
                continue;
            }
            beside.has_error |= message["@level"] == "error";
            if let Some(stream) = self.ui.stream() {
                stream.relay(&message.to_string());
            }
            if let Some(progress) = self.ui.watched_progress() {
                progress.count_message(&message);
            }
            // A summary has no lines of progress, and these are all that it lacks.
            if self.ui.shows_text() && !beside.shows_log && ["diagnostic", "deferred_change", "log"].contains(&kind) {
                self.diagnostics.push(message);
            }
        }
    }

    fn print_text(&mut self, lines: Vec<String>) {
        match (&mut self.beside, self.ui.watched_progress()) {
            _ if lines.is_empty() => {}
            (None, _) => print_text(self.ui, &lines),
            (Some(beside), _) if !beside.shows_log => beside.held.extend(lines),
            (Some(_), Some(progress)) => progress.relay_lines(&lines),
            (Some(_), None) => self.ui.print(render(&lines, self.ui.style)),
        }
    }

    /// Gives the form of what a stream has got.
    fn finish_beside(&mut self, run: &Run) -> Form {
        let Some(Beside { held, has_begun, has_error, .. }) = &self.beside else { return self.form };
        if !has_begun {
            print_text(self.ui, held);
            return self.form;
        }
        // A run that is killed or crashes says so only in its log.
        if run.stage() == RunStage::Failed && !has_error {
            print_text(self.ui, &held[held.len().saturating_sub(LAST_LINES)..]);
        }
        Form::Messages
    }

    pub(super) fn print(&mut self, lines: Vec<String>) -> Result<(), Diagnostic> {
        let mut text = Vec::new();
        for line in lines {
            self.lines_seen += 1;
            match parse_message(&line) {
                Some(message) => {
                    self.print_text(std::mem::take(&mut text));
                    self.message(&line, message)?;
                }
                None if self.phase == RunPhase::Apply && self.lines_seen <= BANNER_LINES => {}
                None => text.push(line),
            }
        }
        self.print_text(text);
        Ok(())
    }

    fn message(&mut self, line: &str, message: Json) -> Result<(), Diagnostic> {
        self.form = Form::Messages;
        let kind = message["type"].as_str().unwrap_or_default();
        if kind == "version" {
            return Ok(());
        }
        if let Some(stream) = self.ui.stream() {
            stream.relay(line);
        }
        match (kind, self.phase) {
            _ if !self.ui.shows_text() => {}
            ("diagnostic", RunPhase::Plan) => self.diagnostics.push(message),
            ("outputs", RunPhase::Plan) => {}
            (kind, RunPhase::Plan) if PLAN_MESSAGES.contains(&kind) => self.changes.push(message),
            ("planned_change" | "planned_action_invocation" | "resource_drift" | "refresh_complete", _) => {}
            _ => self.write(&message)?,
        }
        Ok(())
    }

    fn write(&self, message: &Json) -> Result<(), Diagnostic> {
        self.ui.write(|out| write_log_message(out, message, self.ui.style))
    }

    /// Adds what the log's form lacks: the diff for people, or the plan's messages for programs.
    pub(super) fn finish(mut self, run: &Run) -> Result<Form, Diagnostic> {
        let streamed = self.finish_beside(run);
        let has_plan = run.stage() != RunStage::Failed || run.has_changes() || !self.changes.is_empty();
        if self.phase == RunPhase::Plan
            && has_plan
            && let Err(error) = self.add_plan(run, streamed)
        {
            for change in &self.changes {
                self.write(change)?;
            }
            let warning = Diagnostic::warning("Cannot show the plan's details", error.detail.clone());
            self.ui.show(warning.hint(format!("see {}", run.url())).into());
        }
        for diagnostic in &self.diagnostics {
            self.write(diagnostic)?;
        }
        Ok(streamed)
    }

    fn add_plan(&self, run: &Run, streamed: Form) -> Result<(), Diagnostic> {
        let lacks_messages = streamed == Form::Text && self.ui.stream().is_some();
        let lacks_text = self.ui.shows_text() && (self.form == Form::Messages || self.ui.plan_form != PlanForm::Diff);
        if !lacks_messages && !lacks_text {
            return Ok(());
        }
        let (plan, catalog) = plan_to_show(run)?;
        if lacks_messages && let Some(stream) = self.ui.stream() {
            stream.plan(&plan);
        }
        if lacks_text {
            self.ui.show_plan_as_text(&plan, &catalog)?;
        }
        Ok(())
    }
}
