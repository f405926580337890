//! The lines at the foot of a terminal that say how far a refresh or an apply has come.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_model::{Action, DeposedKey, Event, InstanceAddress, Mode, Operation, Plan, Stage};

use super::{Seconds, wording};
use crate::Totals;
use crate::redactor::Redactor;
use crate::text::{Color, Text};

const MOST_LISTED: usize = 5;
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
/// Lines that do not wrap can be erased by their number, whatever the terminal's width.
const WRAPPING: [&str; 2] = ["\x1b[?7l", "\x1b[?7h"];

/// What is about to be done.
#[derive(Clone, Copy)]
pub enum Work {
    /// Of so many stored objects, if that is known.
    Refresh(Option<usize>),
    Apply(usize),
}

impl Work {
    pub fn of_plan(plan: &Plan) -> Self {
        let Totals { added, changed, destroyed, imported, forgotten, invoked } = Totals::of_plan(plan);
        let reads = plan.changes.iter().filter(|change| change.action == Action::Read).count();
        Self::Apply(added + changed + destroyed + imported + forgotten + invoked + reads)
    }
}

pub(super) struct Board {
    work: Work,
    pub(super) redactor: Redactor,
    started: Instant,
    running: HashMap<(InstanceAddress, Option<DeposedKey>, &'static str), Instant>,
    /// Of the operations that `work` counts.
    begun: usize,
    done: usize,
    failed: usize,
    drawn_lines: usize,
    drawn_at: Instant,
}

impl Board {
    pub(super) fn new(work: Work, redactor: Redactor) -> Self {
        let started = Instant::now();
        Self {
            work,
            redactor,
            started,
            running: HashMap::default(),
            begun: 0,
            done: 0,
            failed: 0,
            drawn_lines: 0,
            drawn_at: started,
        }
    }

    pub(super) fn track(&mut self, event: Event<'_>) {
        let (subject, step) = match event {
            Event::Started(subject) => (subject, Stage::Started),
            Event::Finished(subject, _) => (subject, Stage::Finished),
            Event::Failed(subject, _) => (subject, Stage::Failed),
            Event::Action { invocation, step } => {
                return self.step((invocation.address.clone(), None, "Invoking"), step, true);
            }
            _ => return,
        };
        if subject.address.mode() != Mode::Ephemeral {
            let is_counted = matches!(self.work, Work::Apply(_)) || subject.operation == Operation::Refresh;
            self.step(
                (subject.address.clone(), subject.deposed.cloned(), wording(subject.operation).0),
                step,
                is_counted,
            );
        }
    }

    fn step(&mut self, key: (InstanceAddress, Option<DeposedKey>, &'static str), step: Stage<'_>, is_counted: bool) {
        match step {
            Stage::Started => {
                self.begun += usize::from(is_counted);
                self.running.insert(key, Instant::now());
            }
            Stage::Finished => {
                self.done += 1;
                self.running.remove(&key);
            }
            Stage::Failed => {
                self.failed += 1;
                self.running.remove(&key);
            }
            Stage::Output(_) => {}
        }
    }

    pub(super) fn is_due(&self) -> bool {
        self.drawn_at.elapsed() >= REDRAW_INTERVAL
    }

    /// What takes the board off the screen, leaving the cursor where it began.
    pub(super) fn erase(&mut self) -> String {
        match std::mem::take(&mut self.drawn_lines) {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        }
    }

    /// The operations that have run longest, and the counts.
    pub(super) fn draw(&mut self) -> String {
        let mut text = Text::new(&self.redactor);
        writeln!(text, "{}", WRAPPING[0]);
        for ((address, _, verb), started) in self.running.iter().k_smallest_by_key(MOST_LISTED, |(_, at)| **at) {
            writeln!(text, "{:>6}  {verb} {address}", Seconds::from(started.elapsed()).to_string());
        }
        let (title, total) = match self.work {
            Work::Refresh(total) => ("Refreshing", total),
            Work::Apply(total) => ("Applying", Some(total)),
        };
        text.painted(Color::BoldYellow, |text| {
            write!(text, "{title}: {} done, {} running", self.done, self.running.len());
            if let Some(total) = total {
                write!(text, ", {} waiting", total.saturating_sub(self.begun));
            }
            if self.failed > 0 {
                write!(text, ", {} failed", self.failed);
            }
            write!(text, ", {} elapsed", Seconds::from(self.started.elapsed()));
        });
        write!(text, "\n{}", WRAPPING[1]);
        let drawing = text.take();
        self.drawn_lines = drawing.matches('\n').count();
        self.drawn_at = Instant::now();
        drawing
    }
}
