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

pub(super) fn draw_plan(ui: &Ui, run: &Run) -> Result<(), Diagnostic> {
    let (mut plan, catalog) = read_plan(run)?;
    plan.errored |= run.has_status(RunStatus::Errored) && !run.has_changes();
    ui.show_plan(&plan, &catalog)
}

/// Prints text that may come from a server, and so must not drive the terminal.
pub(crate) fn say(ui: &Ui, text: &str) {
    print_text(ui, &text.split('\n').map(str::to_owned).collect::<Vec<_>>());
}

fn print_text(ui: &Ui, lines: &[String]) {
    let mut text = Vec::new();
    let _ = write_log_lines(&mut text, lines, Style { color: ui.style.color && ui.stream().is_none(), ..ui.style });
    match ui.stream() {
        Some(stream) => {
            for line in String::from_utf8_lossy(&text).lines().filter(|line| !line.is_empty()) {
                stream.log(line);
            }
        }
        None => ui.print(text),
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
        match (message["type"].as_str().unwrap_or_default(), self.phase) {
            ("version", _) => {}
            _ if self.ui.stream().is_some() => self.ui.line(line),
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
        let is_other_form = (self.form == Form::Messages) != self.ui.stream().is_some();
        let is_missing = self.phase == RunPhase::Plan && (is_other_form || self.ui.plan_form != PlanForm::Diff);
        let has_plan = run.stage() != RunStage::Failed || run.has_changes() || !self.changes.is_empty();
        if is_missing
            && has_plan
            && let Err(error) = draw_plan(self.ui, run)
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
}
