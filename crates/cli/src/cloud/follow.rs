//! Following one run from its queue to its end. An interrupt stops the run, and its end is still waited for.

use std::time::{Duration, Instant};

use oxisol_syntax::Diagnostic;
use oxisol_tfe::wire::{RunPhase, RunStatus};
use oxisol_tfe::{Pace, Run, RunStage};

use super::Remote;
use super::log::{Form, Printer, say};
use crate::flags::Operation;
use crate::ui::Ui;
use crate::{Result, approval};

/// A shorter wait in the queue is not worth a word.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);
/// A log's own end comes sooner, so the status is only a safeguard while one is read.
const STATUS_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Follower<'a> {
    remote: &'a Remote<'a>,
    ui: &'a Ui,
    pub(super) run: Run,
    /// How long the run may be pending, from `-lock-timeout`.
    patience: Option<Duration>,
    /// Why the run is to be stopped.
    stop: Option<&'static str>,
    /// The stage in which the server was last asked to stop it. It may have moved on before it heard.
    asked_in: Option<RunStage>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(remote: &'a Remote<'a>, run: Run, operation: &Operation) -> Self {
        let patience =
            operation.lock.for_operation("").map(|locking| locking.timeout).filter(|timeout| !timeout.is_zero());
        let follower = Self { remote, ui: remote.ui, run, patience, stop: None, asked_in: None };
        follower.say(&format!("Running on the server. Ctrl-C stops the run.\n{}", follower.run.url()));
        follower
    }

    /// Until the plan is made and checked. Fails if the run has.
    pub(super) fn plan(&mut self) -> Result<()> {
        self.wait(|run| !matches!(run.stage(), RunStage::Pending | RunStage::BeforePlan))?;
        let printer = self.read_log(RunPhase::Plan, RunStage::Planning)?;
        self.reload()?;
        self.wait(|run| !matches!(run.stage(), RunStage::Pending | RunStage::BeforePlan | RunStage::Planning))?;
        if let Some(printer) = printer
            && let Err(error) = printer.finish(&self.run)
        {
            // Nobody has seen what it would do.
            self.run.stop()?;
            return Err(error.into());
        }
        // Policies and tasks may still be checking the plan.
        self.wait(|run| {
            let is_past_checks = run.has_status(RunStatus::Confirmed) || run.has_status(RunStatus::PlannedAndSaved);
            run.is_confirmable()
                || is_past_checks
                || !matches!(run.stage(), RunStage::Planned | RunStage::NeedsDecision)
        })?;
        self.show_policy_reports()?;
        self.check()
    }

    /// Discards the run unless the answer is yes. Someone may decide on its page instead.
    pub(super) fn ask_for_approval(&mut self, workspace: &str) -> Result<()> {
        let question = approval::question(self.run.mode(), workspace);
        let run = &mut self.run;
        let mut pace = Pace::default();
        let mut is_settled = || pace.is_due() && run.reload().is_ok() && !run.is_confirmable();
        let answer = self.ui.confirm_unless(&question, "", &mut is_settled);
        if answer == Ok(true) {
            return Ok(());
        }
        self.reload()?;
        if !self.run.is_confirmable() {
            self.say("Someone has decided on the server.");
            return self.check();
        }
        self.run.stop()?;
        if self.run.has_status(RunStatus::Discarded)
            || self.run.is_confirmable()
            || self.run.stage() == RunStage::Planned
        {
            answer?;
            return Err(approval::refusal("the run was discarded").into());
        }
        self.check()
    }

    /// Confirms the run if need be, and follows it to its end. `None` where there was nothing to apply.
    pub(super) fn apply(&mut self) -> Result<Option<Form>> {
        self.heed_interrupt()?;
        if self.run.is_confirmable() && self.stop.is_none() {
            self.run.confirm()?;
        }
        self.wait(|run| matches!(run.stage(), RunStage::Applying | RunStage::Succeeded | RunStage::Failed))?;
        let mut form = None;
        if !self.run.has_status(RunStatus::PlannedAndFinished) && !self.run.has_status(RunStatus::Discarded) {
            self.say("");
            if let Some(printer) = self.read_log(RunPhase::Apply, RunStage::Applying)? {
                form = Some(printer.finish(&self.run)?);
            }
        }
        self.reload()?;
        self.wait(|run| matches!(run.stage(), RunStage::Succeeded | RunStage::Failed))?;
        self.check()?;
        if self.run.has_status(RunStatus::Applied) {
            return Ok(Some(form.unwrap_or(Form::Text)));
        }
        if self.run.has_changes() {
            let detail = format!("The server ended the run after its plan: {}", self.run.url());
            return Err(Diagnostic::error("The changes were not applied", detail).into());
        }
        Ok(form)
    }

    fn show_policy_reports(&self) -> Result<(), Diagnostic> {
        for report in self.run.policy_reports()? {
            self.say(&report);
        }
        Ok(())
    }

    fn say(&self, text: &str) {
        say(self.ui, text);
    }

    fn reload(&mut self) -> Result<(), Diagnostic> {
        self.run.reload().map_err(|error| self.lost(error))
    }

    fn lost(&self, error: Diagnostic) -> Diagnostic {
        error.hint(format!("the run may go on; see {}", self.run.url()))
    }

    fn check(&self) -> Result<()> {
        if self.run.stage() != RunStage::Failed {
            return Ok(());
        }
        let summary = if self.run.has_status(RunStatus::Discarded) {
            "The run was discarded"
        } else if self.run.is_canceled() {
            "The run was canceled"
        } else {
            "The run failed"
        };
        let why = self.stop.unwrap_or("Its log or its page says why");
        Err(Diagnostic::error(summary, format!("{why}: {}", self.run.url())).into())
    }

    /// Takes up an interrupt, and asks the server to stop the run as soon as its status allows that.
    fn heed_interrupt(&mut self) -> Result<(), Diagnostic> {
        if self.is_newly_interrupted() {
            self.stop = Some("It was interrupted from here");
            self.say("\nStopping the run. Another Ctrl-C stops waiting for that.");
            self.reload()?;
        }
        let stage = Some(self.run.stage());
        if self.stop.is_some() && self.asked_in != stage {
            let was_asked = self.run.stop().map_err(|error| self.lost(error))?;
            if was_asked {
                self.asked_in = stage;
            }
        }
        Ok(())
    }

    fn is_newly_interrupted(&self) -> bool {
        self.stop.is_none() && self.ui.context.interrupt().is_raised()
    }

    /// A run that is being stopped is waited for until it has ended or has a log to read.
    fn wait(&mut self, is_there: impl Fn(&Run) -> bool) -> Result<(), Diagnostic> {
        let started = Instant::now();
        let mut pace = Pace::default();
        let mut announced = None;
        loop {
            if self.run.stage() == RunStage::Pending && self.patience.is_some_and(|limit| started.elapsed() > limit) {
                self.stop.get_or_insert("It was still in the queue when -lock-timeout ran out");
            }
            self.heed_interrupt()?;
            let stage = self.run.stage();
            if is_there(&self.run) && !(self.stop.is_some() && stage == RunStage::Planned) {
                return Ok(());
            }
            if started.elapsed() > NOTICEABLE_WAIT && announced != Some(stage) {
                announced = Some(stage);
                self.announce(stage)?;
            }
            pace.wait(|| self.is_newly_interrupted());
            self.reload()?;
        }
    }

    fn announce(&self, stage: RunStage) -> Result<(), Diagnostic> {
        match stage {
            RunStage::Pending => self.say(&match self.remote.workspace.locked_by()? {
                Some(holder) => format!("Waiting in the workspace's queue, behind {holder}..."),
                None => "Waiting in the workspace's queue...".into(),
            }),
            RunStage::NeedsDecision => {
                self.show_policy_reports()?;
                self.say(&format!(
                    "A check failed. Waiting for someone to override it or discard the run: {}",
                    self.run.url()
                ));
            }
            _ => {
                let status = self.run.status().to_string().replace('_', " ");
                self.say(&format!("Waiting for the server: the run is {status}..."));
            }
        }
        Ok(())
    }

    /// `None` where the run ended before this phase, whose `stage` it is in while the log grows.
    fn read_log(&mut self, phase: RunPhase, stage: RunStage) -> Result<Option<Printer<'a>>, Diagnostic> {
        let Some(log) = self.run.log(phase).map_err(|error| self.lost(error))? else { return Ok(None) };
        let mut printer = Printer::new(self.ui, phase);
        let mut checked = Instant::now();
        let mut has_waited = false;
        loop {
            if self.run.stage() != stage {
                log.expect_no_more();
            }
            let Some(lines) = log.next_lines().map_err(|error| self.lost(error))? else { return Ok(Some(printer)) };
            printer.print(lines)?;
            if checked.elapsed() > STATUS_PAUSE || self.is_newly_interrupted() {
                self.reload()?;
                self.heed_interrupt()?;
                checked = Instant::now();
                if self.run.has_status(phase.queued_status()) && !has_waited {
                    has_waited = true;
                    self.say("Waiting for a worker...");
                }
            }
        }
    }
}
