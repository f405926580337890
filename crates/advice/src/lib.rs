//! Help for people who write configurations: fixes for mistakes, warnings of missed `moved` blocks, and the answers of
//! `explain` and `preview`.
//!
//! Invariants:
//! - Nothing here changes a plan, a state or a file. The engine is seen only through [`oxisol_engine::inspect`].
//! - A fix is a list of edits, and the text to paste in its hint is rendered from those edits.
//! - Fixes are worked out only after an error, so a run that succeeds pays nothing for them.

mod already_exists;
mod explain;
mod fixes;
mod missed_moves;
mod outline;
mod preview;
mod suggestion;

use oxisol_engine::Inputs;
use oxisol_engine::inspect::{Advisor, Evaluation, FailedApply, FinishedPlan, Graph};
use oxisol_syntax::Diagnostics;

pub use self::explain::{Address, Explained, Question, RootSources, explain, explain_plan};
pub use self::fixes::add_syntax_fixes;
pub use self::outline::{Knowledge, Outline};
pub use self::preview::preview;

/// The parts of fixes and outlines that refactorings are built from too.
pub mod editing {
    pub use crate::fixes::{Names, files_of, free_name, sole_argument, visit_arguments};
    pub use crate::outline::foresee::with_schema;
    pub use crate::suggestion::{addition, laid_out, with_line_endings_of_file};
}

/// The advisor to give the engine, in [`oxisol_engine::Host::advisor`].
#[derive(Default)]
pub struct Advice {
    inputs: Inputs,
}

impl Advice {
    /// Validation judges a configuration without the values of the root module's variables, but a fix for one of its
    /// errors should still fit them. So the advisor keeps them, as `inputs`.
    pub fn new(inputs: Inputs) -> Self {
        Self { inputs }
    }
}

impl Advisor for Advice {
    fn add_fixes(&self, graph: Graph<'_>, evaluation: Option<Evaluation<'_>>, diagnostics: &mut Diagnostics) {
        fixes::add(graph, evaluation, &self.inputs, diagnostics);
    }

    fn review_plan(&self, plan: &FinishedPlan<'_>) -> Diagnostics {
        missed_moves::warnings(plan)
    }

    fn review_failed_apply(&self, apply: &FailedApply<'_>, diagnostics: &mut Diagnostics) {
        already_exists::add_fixes(apply, diagnostics);
    }
}
