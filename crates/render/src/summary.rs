//! The totals of a plan or an apply.

use std::fmt;
use std::iter::Sum;

use oxisol_model::{Action, Event, Mode, Operation, Plan, Stage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub added: usize,
    pub changed: usize,
    pub destroyed: usize,
    pub imported: usize,
    pub forgotten: usize,
    pub invoked: usize,
}

impl Totals {
    /// What applying `plan` would do.
    pub fn of_plan(plan: &Plan) -> Self {
        let mut totals = Self { invoked: plan.action_invocations.len(), ..Self::default() };
        for change in plan.changes.iter().filter(|change| change.address.mode() == Mode::Managed) {
            totals.added += usize::from(change.action.creates());
            totals.changed += usize::from(change.action == Action::Update);
            totals.destroyed += usize::from(change.action.deletes());
            totals.imported += usize::from(change.import.is_some());
            totals.forgotten += usize::from(change.action.forgets());
        }
        totals
    }

    /// Adds what the event of an apply completes, if anything.
    pub fn count(&mut self, event: Event<'_>) {
        match event {
            Event::Finished(subject, _) if subject.address.mode() == Mode::Managed => match subject.operation {
                Operation::Create => self.added += 1,
                Operation::Update => self.changed += 1,
                Operation::Delete => self.destroyed += 1,
                Operation::Import => self.imported += 1,
                Operation::Forget => self.forgotten += 1,
                _ => {}
            },
            Event::Action { step: Stage::Finished, .. } => self.invoked += 1,
            _ => {}
        }
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        for totals in all {
            sum.added += totals.added;
            sum.changed += totals.changed;
            sum.destroyed += totals.destroyed;
            sum.imported += totals.imported;
            sum.forgotten += totals.forgotten;
            sum.invoked += totals.invoked;
        }
        sum
    }
}

/// Displays as the line that scripts search for, such as `Apply complete! Resources: 1 added, ...`.
#[derive(Clone, Copy, Debug)]
pub enum Summary {
    Plan(Totals),
    Apply(Totals),
    Destroy(Totals),
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (totals, opening, [import, add, change, destroy, invoke]) = match self {
            Self::Plan(totals) => (totals, "Plan:", ["to import", "to add", "to change", "to destroy", "to invoke"]),
            Self::Apply(totals) => {
                (totals, "Apply complete! Resources:", ["imported", "added", "changed", "destroyed", "invoked"])
            }
            Self::Destroy(totals) => return write!(f, "Destroy complete! Resources: {} destroyed.", totals.destroyed),
        };
        f.write_str(opening)?;
        if totals.imported > 0 {
            write!(f, " {} {import},", totals.imported)?;
        }
        write!(f, " {} {add}, {} {change}, {} {destroy}.", totals.added, totals.changed, totals.destroyed)?;
        if totals.invoked > 0 {
            write!(f, " Actions: {} {invoke}.", totals.invoked)?;
        }
        Ok(())
    }
}
