//! Applies each root with the real outputs of those that it reads.

use std::sync::Arc;

use oxisol_engine::{Parallelism, PlanOptions, Refresh};
use oxisol_formats::{PlannedOutputs, SavedPlan};
use oxisol_model::{Plan, PlanMode, Progress, ProviderCatalog};
use oxisol_project::{ApplyResult, Approval, Loaded, Observer, OpenState, ProjectContext, Run};
use oxisol_syntax::Diagnostic;

use crate::address::Writers;
use crate::upstream::Upstream;
use crate::{Locks, Order, Result, RootSet, approval};

#[derive(Clone, Copy)]
pub struct ApplyOptions {
    pub parallelism: Parallelism,
    /// As the plans were made.
    pub skips_refresh: bool,
    pub allows_deferral: bool,
    /// Whatever a root turns out to need is approved, as with `-auto-approve`.
    pub approves_all: bool,
}

pub struct Applier<'a> {
    set: &'a RootSet,
    /// By root. `None` for one that could not be planned.
    plans: Vec<Option<&'a SavedPlan>>,
    locks: Locks,
    options: ApplyOptions,
    /// By root: whether what it read for its plan can differ once the roots before it are applied.
    is_provisional: Vec<bool>,
    upstream: Arc<Upstream>,
}

/// Drop `loaded` soon: it holds the root's providers.
pub struct AppliedRoot {
    pub loaded: Loaded,
    pub result: ApplyResult,
}

impl<'a> Applier<'a> {
    pub fn new(set: &'a RootSet, plans: Vec<Option<&'a SavedPlan>>, locks: Locks, options: ApplyOptions) -> Self {
        let mut is_provisional: Vec<bool> = Vec::new();
        for (position, needs) in set.needs.iter().enumerate() {
            let plan_of = |position: usize| plans[position].map(|saved| &saved.plan);
            let changes = |needed: &usize| is_provisional[*needed] || plan_of(*needed).is_some_and(|it| it.applyable);
            let is_open = |plan: &Plan| !plan.deferred.is_empty() || needs.iter().any(changes);
            is_provisional.push(plan_of(position).is_some_and(|plan| plan.mode != PlanMode::Destroy && is_open(plan)));
        }
        let upstream = Upstream::new(set, Writers::new(locks.states.iter().map(Option::as_ref)));
        Self { set, plans, locks, options, is_provisional, upstream }
    }

    pub fn order(&self) -> Order {
        let destroys = self.plans.iter().flatten().any(|saved| saved.plan.mode == PlanMode::Destroy);
        if destroys { Order::DownstreamFirst } else { Order::UpstreamFirst }
    }

    /// Gives `None` for a root with no plan. The roots must be applied in [`Self::order`].
    pub fn apply(
        &self,
        position: usize,
        context: &ProjectContext,
        observer: &dyn Observer,
    ) -> Option<Result<AppliedRoot>> {
        Some(self.apply_plan(position, self.plans[position]?, context, observer))
    }

    fn apply_plan(
        &self,
        position: usize,
        saved: &SavedPlan,
        context: &ProjectContext,
        observer: &dyn Observer,
    ) -> Result<AppliedRoot> {
        let mut context = context.clone();
        if saved.plan.mode != PlanMode::Destroy {
            context = self.upstream.attach(position, &context);
        }
        let opened = OpenState::resume(&context, self.locks.take(position)?)?;
        let variables = self.set.variables_of(position);
        let mut loaded = Loaded::from_saved(&context, saved, &variables)?;
        let inputs = loaded.apply_time_inputs(&saved.plan, &variables)?;
        if saved.plan.applyable {
            loaded.start_providers();
        }
        let parallelism = self.options.parallelism;
        let result = if self.is_provisional[position] {
            saved.check_fresh(&opened.state)?;
            let ephemeral = inputs.into_iter().filter(|(name, _)| saved.plan.apply_time_variables.contains(name));
            loaded.project.inputs.values.extend(ephemeral);
            let gate = Gate { reviewed: &saved.plan, approves_all: self.options.approves_all, observer };
            Run::new(&loaded, opened, self.options_to_repeat(&saved.plan), &gate, parallelism)?
                .apply(Approval::Given)?
        } else {
            let state = Run::for_saved(&loaded, opened, saved, inputs, observer, parallelism)?.apply_saved(saved)?;
            ApplyResult { plan: saved.plan.clone(), state }
        };
        self.upstream.publish(position, PlannedOutputs { values: result.state.outputs.clone(), is_stored: true });
        Ok(AppliedRoot { loaded, result })
    }

    fn options_to_repeat(&self, reviewed: &Plan) -> PlanOptions {
        let refresh = if self.options.skips_refresh {
            Refresh::Skip
        } else if reviewed.may_miss_drift {
            Refresh::Minimal
        } else {
            Refresh::All
        };
        PlanOptions {
            mode: reviewed.mode,
            refresh,
            // The keys may rest on the root's own resources too.
            allow_deferral: self.options.allows_deferral || !reviewed.deferred.is_empty(),
            timestamp: Some(reviewed.timestamp.to_string()),
            ..PlanOptions::default()
        }
    }
}

/// Lets a new plan pass in silence if the review covers it. Any other is shown.
struct Gate<'a> {
    reviewed: &'a Plan,
    approves_all: bool,
    observer: &'a dyn Observer,
}

impl Observer for Gate<'_> {
    fn progress(&self) -> &dyn Progress {
        self.observer.progress()
    }

    fn planned(&self, plan: &Plan, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        if plan.errored {
            return Ok(());
        }
        let Err(refusal) = approval::check(self.reviewed, plan, catalog) else { return Ok(()) };
        self.observer.planned(plan, catalog)?;
        if self.approves_all { Ok(()) } else { Err(refusal) }
    }

    fn applying(&self, plan: &Plan) {
        self.observer.applying(plan);
    }

    fn next_round(&self, number: usize) {
        self.observer.next_round(number);
    }
}
