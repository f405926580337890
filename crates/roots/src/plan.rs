//! Plans each root with the planned outputs of those that it reads.

use std::sync::Arc;

use oxisol_engine::{Parallelism, PlanOptions};
use oxisol_formats::SavedPlan;
use oxisol_model::PlanMode;
use oxisol_project::{Loaded, LockRequest, Observer, OpenState, ProjectContext, Run, planned_outputs};
use oxisol_syntax::Diagnostics;

use crate::address::Writers;
use crate::upstream::Upstream;
use crate::{Locks, Order, Result, RootSet};

pub struct Planner<'a> {
    set: &'a RootSet,
    options: PlanOptions,
    parallelism: Parallelism,
    locking: Locking<'a>,
    upstream: Arc<Upstream>,
}

enum Locking<'a> {
    /// Each root is locked only while it is planned.
    Each(Option<LockRequest<'a>>),
    /// The locks stay for the apply.
    Held(&'a Locks),
}

/// Drop `loaded` soon: it holds the root's providers.
pub struct PlannedRoot {
    pub loaded: Loaded,
    /// The plan may have failed.
    pub saved: SavedPlan,
    pub diagnostics: Diagnostics,
}

impl<'a> Planner<'a> {
    pub fn new(
        set: &'a RootSet,
        options: PlanOptions,
        parallelism: Parallelism,
        lock: Option<LockRequest<'a>>,
    ) -> Self {
        let upstream = Upstream::new(set, Writers::new(set.roots().iter().map(|root| root.state.as_ref())));
        Self { set, options, parallelism, locking: Locking::Each(lock), upstream }
    }

    /// For plans that an [`crate::Applier`] then carries out under the same locks.
    pub fn holding(set: &'a RootSet, options: PlanOptions, parallelism: Parallelism, locks: &'a Locks) -> Self {
        Self { locking: Locking::Held(locks), ..Self::new(set, options, parallelism, None) }
    }

    /// A root is destroyed while those that it reads still stand, so its destroy plan takes their stored outputs.
    pub fn order(&self) -> Order {
        if self.options.mode == PlanMode::Destroy { Order::Any } else { Order::UpstreamFirst }
    }

    /// `context` comes from [`RootSet::context_of`]. The roots must be planned in [`Self::order`].
    pub fn plan(&self, position: usize, context: &ProjectContext, observer: &dyn Observer) -> Result<PlannedRoot> {
        let mut options = self.options.clone();
        let mut context = context.clone();
        if options.mode != PlanMode::Destroy {
            context = self.upstream.attach(position, &context);
        }
        if self.upstream.has_unknowns_for(position) {
            defer_unknowns(&mut options);
        }

        let (project, backend) = self.set.locate(position, &context)?;
        let (loaded, opened) = match self.locking {
            Locking::Each(lock) => project.load_with_state(&backend, lock)?,
            Locking::Held(locks) => {
                let opened = OpenState::resume(&context, locks.take(position)?)?;
                (project.load_for(&opened.state)?, opened)
            }
        };
        let (plan, mut diagnostics, session) =
            Run::new(&loaded, opened, options, observer, self.parallelism)?.plan_and_hold();
        match self.locking {
            Locking::Held(locks) if !diagnostics.has_errors() => locks.keep(position, session),
            _ => diagnostics.extend(session.close().err()),
        }

        if plan.mode != PlanMode::Destroy {
            self.upstream.publish(position, planned_outputs(&loaded.config, &plan));
        }
        Ok(PlannedRoot { saved: loaded.to_saved(plan, &backend), loaded, diagnostics })
    }
}

/// For a plan that reads outputs which are not known yet.
pub(crate) fn defer_unknowns(options: &mut PlanOptions) {
    options.allow_deferral = true;
    options.defers_unknown_providers = true;
}
