//! Following one run from its queue to its end. An interrupt stops the run, and its end is still waited for.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use oxisol_render::Work;
use oxisol_syntax::Diagnostic;
use oxisol_tfe::wire::{RunPhase, RunStatus};
use oxisol_tfe::{Pace, Run, RunStage};

use super::log::{Form, Printer, say};
use super::{Remote, policies};
use crate::flags::Operation;
use crate::ui::Ui;
use crate::{Result, approval};

/// A shorter wait in the queue is not worth a word.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);
/// A log's own end comes sooner, so the status is only a safeguard while one is read.
const STATUS_PAUSE: Duration = Duration::from_millis(500);
const MESSAGES_PAUSE: Duration = Duration::from_millis(150);

/// What to do when a policy or a run task holds the run until someone overrides it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnFailedCheck {
    /// Offer to override it, or else wait for someone who may.
    Ask,
    /// As OpenTofu does under `-auto-approve`, if the token may. Any other failure is an error.
    OverrideSoftFailure,
    Fail,
}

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
    on_failed_check: OnFailedCheck,
    /// The status in which failed checks were last dealt with. The run keeps it for a moment after an override.
    decided_in: Option<String>,
    /// The ids of the policy reports that were shown.
    shown_reports: BTreeSet<String>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(remote: &'a Remote<'a>, run: Run, operation: &Operation, on_failed_check: OnFailedCheck) -> Self {
        let patience =
            operation.lock.for_operation("").map(|locking| locking.timeout).filter(|timeout| !timeout.is_zero());
        let follower = Self {
            remote,
            ui: remote.ui,
            run,
            patience,
            stop: None,
            asked_in: None,
            on_failed_check,
            decided_in: None,
            shown_reports: BTreeSet::new(),
        };
        follower.say(&format!("Running on the server. Ctrl-C stops the run.\n{}", follower.run.url()));
        follower
    }

    /// Until the plan is made and checked. Fails if the run has.
    pub(super) fn plan(&mut self) -> Result<()> {
        self.wait(|run| !run.is_before_plan())?;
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
        self.show_policy_reports();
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
        self.show_policy_reports();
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

    /// The server enforces its policies either way, so a report that cannot be had does not fail the run.
    fn show_policy_reports(&mut self) {
        match self.run.policy_reports(&mut self.shown_reports) {
            Ok(reports) => {
                for report in reports {
                    self.say(&policies::describe(report));
                }
            }
            Err(error) => {
                let warning = Diagnostic::warning("Cannot show the policy results", error.detail.clone());
                self.ui.show(warning.hint(format!("see {}", self.run.url())).into());
            }
        }
    }

    /// Deals with the checks that hold the run, once for each status that it is held in.
    fn decide(&mut self) -> Result<(), Diagnostic> {
        let status = Some(self.run.status().to_string());
        if self.decided_in == status {
            return Ok(());
        }
        self.show_policy_reports();
        let checks = self.run.failed_checks().map_err(|error| self.lost(error))?;
        // Someone may have decided meanwhile.
        self.reload()?;
        if Some(self.run.status().to_string()) != status {
            return Ok(());
        }
        self.decided_in = status;
        let url = self.run.url();
        let may_override = !checks.is_empty() && checks.iter().all(|check| check.may_override);
        let is_soft_failure = checks.iter().all(|check| check.is_soft_failure);
        let overrides = match self.on_failed_check {
            OnFailedCheck::OverrideSoftFailure if may_override && is_soft_failure => true,
            OnFailedCheck::Ask if may_override => self.ask_for_override()?,
            OnFailedCheck::Ask => {
                self.say(&format!("A check failed. Waiting for someone to override it or discard the run: {url}"));
                false
            }
            OnFailedCheck::OverrideSoftFailure | OnFailedCheck::Fail => {
                let detail = format!("A policy or a run task holds the run until someone overrides it: {url}");
                let error = Diagnostic::error("A check of the run failed", detail);
                return Err(error.hint("override the check or discard the run on that page"));
            }
        };
        if overrides {
            for check in &checks {
                self.run.override_check(check).map_err(|error| self.lost(error))?;
            }
            self.say("The failed check was overridden.");
        }
        Ok(())
    }

    /// Has the run discarded unless the answer is yes. Someone may decide on its page instead.
    fn ask_for_override(&mut self) -> Result<bool, Diagnostic> {
        let run = &mut self.run;
        let mut pace = Pace::default();
        let mut is_settled = || pace.is_due() && run.reload().is_ok() && run.stage() != RunStage::NeedsDecision;
        if self.ui.confirm_unless("A check failed. Override it?", "", &mut is_settled) == Ok(true) {
            return Ok(true);
        }
        self.reload()?;
        if self.run.stage() == RunStage::NeedsDecision {
            self.stop = Some("Its failed check was not overridden");
        } else {
            self.say("Someone has decided on the server.");
        }
        Ok(false)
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
            if stage != RunStage::NeedsDecision {
                self.decided_in = None;
            } else if self.stop.is_none() {
                self.decide()?;
            }
            if stage != RunStage::NeedsDecision && started.elapsed() > NOTICEABLE_WAIT && announced != Some(stage) {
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
            _ => {
                let status = self.run.status().to_string().replace('_', " ");
                self.say(&format!("Waiting for the server: the run is {status}..."));
            }
        }
        Ok(())
    }

    fn work_of(&self, phase: RunPhase) -> Result<Work, Diagnostic> {
        if phase == RunPhase::Plan {
            return Ok(Work::Refresh(None));
        }
        let plan = self.run.phase(RunPhase::Plan).map_err(|error| self.lost(error))?;
        Ok(Work::Apply((plan.resource_additions + plan.resource_changes + plan.resource_destructions) as usize))
    }

    /// Passes on the next of the messages from `offset` on, or with `takes_all` all of them.
    fn relay_messages(
        &self,
        phase: RunPhase,
        offset: &mut i64,
        printer: &mut Printer<'_>,
        takes_all: bool,
    ) -> Result<(), Diagnostic> {
        loop {
            let part = self.run.messages(phase, *offset).map_err(|error| self.lost(error))?;
            let has_more = part.next > *offset;
            *offset = part.next;
            printer.relay(part.messages);
            if !(has_more && takes_all) {
                return Ok(());
            }
        }
    }

    /// `None` where the run ended before this phase, whose `stage` it is in while the log grows.
    fn read_log(&mut self, phase: RunPhase, stage: RunStage) -> Result<Option<Printer<'a>>, Diagnostic> {
        let Some(log) = self.run.log(phase).map_err(|error| self.lost(error))? else { return Ok(None) };
        let mut printer = Printer::new(self.ui, phase);
        // The number of the next message, if they are read.
        let mut offset = None;
        if log.has_messages && printer.wants_messages() {
            printer.expect_messages(self.work_of(phase)?);
            offset = Some(0);
        }
        let mut relayed = Instant::now();
        let mut checked = Instant::now();
        let mut has_waited = false;
        loop {
            if self.run.stage() != stage {
                log.expect_no_more();
            }
            let lines = log.next_lines().map_err(|error| self.lost(error))?;
            if let Some(offset) = &mut offset
                && (lines.is_none() || relayed.elapsed() > MESSAGES_PAUSE)
            {
                self.relay_messages(phase, offset, &mut printer, lines.is_none())?;
                relayed = Instant::now();
            }
            let Some(lines) = lines else { return Ok(Some(printer)) };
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
