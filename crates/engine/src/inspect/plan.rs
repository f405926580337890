//! A plan, with what the engine knew when it finished making it or failed to apply it.

use oxisol_model::{InstanceAddress, Plan, Shortfall, State};

use super::{Evaluation, Name, Pattern};
use crate::walk::Walk;

pub struct FinishedPlan<'p> {
    pub plan: &'p Plan,
    /// The stored state after its moves, and before the refresh.
    pub stored: &'p State,
    pub(crate) walk: &'p Walk<'p>,
    pub(crate) is_declared: &'p dyn Fn(&Pattern) -> bool,
    pub(crate) is_implied_move: &'p dyn Fn(&InstanceAddress, &InstanceAddress) -> bool,
}

impl<'p> FinishedPlan<'p> {
    pub fn evaluation(&self) -> Evaluation<'p> {
        Evaluation(self.walk)
    }

    /// Whether the configuration still has something at this address. A `moved` block may not start from there.
    pub fn is_declared(&self, pattern: &Pattern) -> bool {
        (self.is_declared)(pattern)
    }

    /// Whether an object made this move with no `moved` block, because its resource gained or lost `count`.
    pub fn is_implied_move(&self, from: &InstanceAddress, to: &InstanceAddress) -> bool {
        (self.is_implied_move)(from, to)
    }
}

pub struct FailedApply<'a> {
    pub plan: &'a Plan,
    pub shortfall: &'a Shortfall,
    /// As the apply has left it.
    pub state: &'a State,
    pub(crate) walk: &'a Walk<'a>,
}

impl<'a> FailedApply<'a> {
    pub fn evaluation(&self) -> Evaluation<'a> {
        Evaluation(self.walk)
    }
}

/// The pattern that matches one instance and no other.
pub fn exact_pattern(address: &InstanceAddress) -> Pattern {
    let calls = address.resource.module.0.iter().map(|step| (Name::Call(step.name.clone()), Some(step.key.clone())));
    calls.chain([(Name::Resource(address.resource.name.clone()), Some(address.key.clone()))]).collect()
}
