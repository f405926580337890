//! What the engine shows to code that advises the user: fixes, `explain`, `preview` and the like.
//!
//! This module is all that such code sees of the engine's inside, and nothing in it can change a plan or a state.
//!
//! - [`Graph`] has the declarations, the edges between them, and what each reference means.
//! - [`Evaluation`] has the instances of the modules and the values, as far as a phase has worked them out.
//! - A [`DryRun`] evaluates a configuration without asking a provider about any object.
//! - The engine calls an [`Advisor`] when a phase has found errors, when a plan is finished, and when an apply fails.

mod dry_run;
mod evaluation;
mod graph;
mod plan;

use oxisol_syntax::Diagnostics;

pub use self::dry_run::{DryRun, Instance, ObjectSource};
pub use self::evaluation::{Evaluation, ModuleScope};
pub use self::graph::{Block, Declaration, Graph};
pub use self::plan::{FailedApply, FinishedPlan, exact_pattern};
pub use crate::graph::{NodeId, ReferenceRole, ResolvedReference, static_path};
pub use crate::plan::{Name, Pattern, destinations};
pub use crate::walk::{Each, Expansion};

/// Functions over a provider's objects that follow their schema.
pub mod objects {
    pub use crate::objects::{counterpart, map_members, map_objects, write_only_paths};
}

/// Adds to what the engine reports. A run's result is the same with an advisor and without one.
pub trait Advisor: Send + Sync {
    /// Improves the hints of errors, and gives them fixes. `evaluation` is `None` for the errors that need no values,
    /// and the graph may then lack the blocks that do not fit their schemas.
    fn add_fixes(&self, graph: Graph<'_>, evaluation: Option<Evaluation<'_>>, diagnostics: &mut Diagnostics);

    /// Gives warnings about a normal plan, outside a test. The plan may be one that has failed.
    fn review_plan(&self, plan: &FinishedPlan<'_>) -> Diagnostics;

    /// Improves the hints of the errors that providers gave during an apply.
    fn review_failed_apply(&self, apply: &FailedApply<'_>, diagnostics: &mut Diagnostics);
}

impl crate::Engine<'_> {
    pub fn graph(&self) -> Graph<'_> {
        Graph(&self.graph)
    }
}

impl crate::Host<'_> {
    /// Lets the advisor, if there is one, improve the errors among `diagnostics`.
    pub(crate) fn add_fixes(
        &self,
        graph: &crate::graph::Graph<'_>,
        walk: Option<&crate::walk::Walk<'_>>,
        diagnostics: &mut Diagnostics,
    ) {
        if let Some(advisor) = &self.advisor
            && diagnostics.has_errors()
        {
            advisor.add_fixes(Graph(graph), walk.map(Evaluation), diagnostics);
        }
    }
}
