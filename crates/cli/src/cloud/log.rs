//! Shows a run's log, which is text or JSON as the server likes, in the form that the user asked for.

use oxisol_model::Plan;
use oxisol_render::json::read::{self, Catalog};
use oxisol_render::{Style, write_log_lines, write_log_message};
use oxisol_syntax::Diagnostic;
use oxisol_tfe::wire::{RunPhase, RunStatus};
use oxisol_tfe::{Run, RunStage};
use serde_json::Value as Json;

use crate::ui::{PlanForm, Ui};

/// An apply's log starts with lines that only repeat the plan's.
const BANNER_LINES: usize = 3;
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

fn print_text(ui: &Ui, lines: &[String]) {
    let render = |style| {
        let mut text = Vec::new();
        let _ = write_log_lines(&mut text, lines, style);
        text
    };
    if let Some(stream) = ui.stream() {
        let text = render(Style { color: false, ..ui.style });
        for line in String::from_utf8_lossy(&text).lines().filter(|line| !line.is_empty()) {
            stream.log(line);
        }
    }
    if ui.shows_text() {
        ui.print(render(ui.style));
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
        Self { ui, phase, form: Form::Text, lines_seen: 0, changes: Vec::new(), diagnostics: Vec::new() }
    }

    pub(super) fn print(&mut self, lines: Vec<String>) -> Result<(), Diagnostic> {
        let mut text = Vec::new();
        for line in lines {
            self.lines_seen += 1;
            match parse_message(&line) {
                Some(message) => {
                    print_text(self.ui, &std::mem::take(&mut text));
                    self.message(&line, message)?;
                }
                None if self.phase == RunPhase::Apply && self.lines_seen <= BANNER_LINES => {}
                None => text.push(line),
            }
        }
        if !text.is_empty() {
            print_text(self.ui, &text);
        }
        Ok(())
    }

    fn message(&mut self, line: &str, message: Json) -> Result<(), Diagnostic> {
        self.form = Form::Messages;
        let kind = message["type"].as_str().unwrap_or_default();
        if kind == "version" {
            return Ok(());
        }
        if !self.ui.shows_text() {
            self.ui.line(line);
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
    pub(super) fn finish(self, run: &Run) -> Result<Form, Diagnostic> {
        let has_plan = run.stage() != RunStage::Failed || run.has_changes() || !self.changes.is_empty();
        if self.phase == RunPhase::Plan
            && has_plan
            && let Err(error) = self.add_plan(run)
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
        Ok(self.form)
    }

    fn add_plan(&self, run: &Run) -> Result<(), Diagnostic> {
        let lacks_messages = self.form == Form::Text && self.ui.stream().is_some();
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
