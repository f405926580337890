//! How a project reaches the people who use it. The caller implements these.

use oxisol_engine::PlanOptions;
use oxisol_model::{Plan, Progress, ProviderCatalog, Shortfall, Silent, State};
use oxisol_syntax::Diagnostic;

use crate::Result;

/// Hears how a run goes, on the run's own thread. By default each method does nothing.
pub trait Observer {
    /// Receives the engine's events for single instances.
    fn progress(&self) -> &dyn Progress {
        &Silent
    }

    /// A plan from `state` is about to be made.
    fn planning(&self, _state: &State, _options: &PlanOptions) {}

    /// An apply has made its plan, which may have failed. An error from here keeps the plan from being applied.
    fn planned(&self, _plan: &Plan, _catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn applying(&self, _plan: &Plan) {}

    /// The apply has failed or was interrupted. Its errors follow, as the run's result.
    fn fell_short(&self, _shortfall: &Shortfall) {}

    /// A round is stored, and what it deferred is planned next. The first round is number 1, and is not announced.
    fn next_round(&self, _number: usize) {}
}

/// For a caller that wants only the result.
pub struct Unobserved;

impl Observer for Unobserved {}

/// Who decides whether a new plan is applied.
#[derive(Clone, Copy)]
pub enum Approval<'a> {
    /// Every plan is applied, as with `-auto-approve`.
    Given,
    /// Called with each plan that changes something, and with the number of its round. An error refuses the plan.
    Ask(&'a dyn Fn(&Plan, usize) -> Result<(), Diagnostic>),
}

/// Asks a person for a line of text.
pub trait Prompter {
    /// Gives `None` when no more answers will come. A secret answer must not be shown as it is typed.
    fn ask(&self, title: &str, details: &str, is_secret: bool) -> Result<Option<String>, Diagnostic>;
}
