//! Sorts the operations of an apply that failed into those that are done, have failed and never started.

use foldhash::HashSet;
use oxisol_model::{Action, ApplyStep, Mode, Shortfall, StepKind};

use super::Applier;
use super::order::{Operation, Operations};

/// How far the operations have come.
#[derive(Default)]
pub(super) struct Attempts {
    /// An operation has started once it has its permit. An interrupt fails the others while they wait.
    pub started: HashSet<Operation>,
    pub succeeded: HashSet<Operation>,
}

impl Applier<'_> {
    pub(super) fn shortfall(&self, operations: &Operations) -> Shortfall {
        let attempts = self.attempts.borrow();
        let mut shortfall = Shortfall { secrets: self.walk.engine.secrets.copied.clone(), ..Shortfall::default() };
        for change in self.plan.changes.iter().filter(|change| change.import.is_some()) {
            shortfall.done.push(ApplyStep { address: change.address.clone(), kind: StepKind::Import });
        }
        for operation in operations.node_weights() {
            let Some(step) = self.step(*operation) else { continue };
            let is_done = attempts.succeeded.contains(operation);
            if !is_done && step.kind == StepKind::Create {
                self.note_unfinished_create(*operation, &attempts, &mut shortfall);
            }
            match (is_done, attempts.started.contains(operation)) {
                (false, true) => shortfall.failed.push(step),
                _ if step.kind == StepKind::Check => {}
                (true, _) => shortfall.done.push(step),
                (false, false) => shortfall.not_started.push(step),
            }
        }
        for steps in [&mut shortfall.done, &mut shortfall.failed, &mut shortfall.not_started] {
            steps.sort();
        }
        shortfall.missing.sort();
        shortfall.tainted.sort();
        shortfall
    }

    /// `None` for an operation that means nothing to the user.
    fn step(&self, operation: Operation) -> Option<ApplyStep> {
        let (address, kind) = match operation {
            Operation::CreateOrUpdate { change, .. } => {
                let change = &self.plan.changes[change];
                let kind = match change.action {
                    Action::NoOp => StepKind::Check,
                    Action::Read => StepKind::Read,
                    Action::Update => StepKind::Update,
                    _ => StepKind::Create,
                };
                (&change.address, kind)
            }
            Operation::Delete { change } if self.plan.changes[change].address.mode() == Mode::Managed => {
                let change = &self.plan.changes[change];
                (&change.address, if change.action.deletes() { StepKind::Destroy } else { StepKind::Forget })
            }
            Operation::Invoke { invocation, .. } => {
                (&self.plan.action_invocations[invocation].address, StepKind::Invoke)
            }
            _ => return None,
        };
        Some(ApplyStep { address: address.clone(), kind })
    }

    /// Notes what a create that failed or never started has left at its address.
    fn note_unfinished_create(&self, operation: Operation, attempts: &Attempts, shortfall: &mut Shortfall) {
        let Operation::CreateOrUpdate { change, .. } = operation else { return };
        let address = &self.plan.changes[change].address;
        let state = self.state.borrow();
        match state.instance(address).and_then(|instance| instance.current.as_ref()) {
            None if attempts.succeeded.contains(&Operation::Delete { change }) => {
                shortfall.missing.push(address.clone())
            }
            Some(object) if object.is_tainted && attempts.started.contains(&operation) => {
                shortfall.tainted.push(address.clone());
            }
            _ => {}
        }
    }
}
