//! Plans and applies on one state. Every command that does either comes through here, and so does the server.

use oxisol_backend::Session;
use oxisol_engine::{Applied, Engine, Inputs, Parallelism, PlanOptions, Planned};
use oxisol_formats::SavedPlan;
use oxisol_model::{Plan, PlanMode, State};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::rounds::{Rounds, what_remains};
use crate::{Approval, Loaded, Observer, OpenState, ProjectContext, Result, catch_panic};

/// One plan or one apply, on a state that is open.
///
/// It is for one call of [`Run::plan`], [`Run::apply`], [`Run::refresh`] or [`Run::apply_saved`], each of which releases
/// the lock. They do not consume it, so the caller chooses when the engine and the state are freed.
pub struct Run<'a> {
    loaded: &'a Loaded,
    observer: &'a dyn Observer,
    engine: Engine<'a>,
    options: PlanOptions,
    /// What the next plan starts from.
    state: State,
    /// Taken by the one call that the run is for.
    session: Option<Session>,
}

/// The end of an apply that succeeded.
pub struct ApplyResult {
    /// The plan of the last round.
    pub plan: Plan,
    /// The state as it was stored.
    pub state: State,
}

impl<'a> Run<'a> {
    /// Checks the variables and validates the configuration. The inputs in `options` are replaced by the project's.
    pub fn new(
        loaded: &'a Loaded,
        opened: OpenState,
        mut options: PlanOptions,
        observer: &'a dyn Observer,
        parallelism: Parallelism,
    ) -> Result<Self> {
        options.inputs = loaded.project.inputs.values.clone();
        observer.planning(&opened.state, &options);
        let engine = loaded.validated_engine(observer.progress(), parallelism)?;
        Ok(Self { loaded, observer, engine, options, state: opened.state, session: Some(opened.session) })
    }

    /// A run for [`Run::apply_saved`]. `loaded` comes from [`Loaded::from_saved`], and `inputs` from
    /// [`Loaded::apply_time_inputs`]. Refuses a plan that was made from another state.
    pub fn for_saved(
        loaded: &'a Loaded,
        opened: OpenState,
        saved: &SavedPlan,
        inputs: Inputs,
        observer: &'a dyn Observer,
        parallelism: Parallelism,
    ) -> Result<Self> {
        saved.check_fresh(&opened.state)?;
        // The configuration was validated when the plan was made.
        let engine = loaded.engine(observer.progress(), parallelism)?;
        let options = PlanOptions { inputs, ..PlanOptions::default() };
        Ok(Self { loaded, observer, engine, options, state: opened.state, session: Some(opened.session) })
    }

    /// Makes a plan, and changes nothing. A plan that failed is returned too, since it can still be shown and saved,
    /// so the caller must look at its diagnostics.
    pub fn plan(&mut self) -> Result<Planned<'_>> {
        let session = self.take_session();
        let mut planned = self.engine.plan(&self.state, &self.options);
        planned.diagnostics.extend(session.close().err());
        if !planned.plan.errored {
            self.context().check_interrupt()?;
        }
        Ok(planned)
    }

    /// As [`Run::plan`], for a caller that applies the plan later under the same lock.
    pub fn plan_and_hold(mut self) -> (Plan, Diagnostics, Session) {
        let (plan, mut diagnostics) = self.plan_to_apply();
        if !plan.errored {
            diagnostics.extend(self.context().check_interrupt().err());
        }
        (plan, diagnostics, self.take_session())
    }

    /// Plans and applies. If deferral is allowed, it does so in rounds under one lock, until nothing is deferred.
    pub fn apply(&mut self, approval: Approval<'_>) -> Result<ApplyResult> {
        let mut session = self.take_session();
        let mut rounds = Rounds::default();
        loop {
            let (plan, diagnostics) = self.plan_to_apply();
            let goes_on = rounds.goes_on_after(&plan)?;
            self.review(&plan, diagnostics, approval, rounds.current())?;
            if !goes_on {
                let state = self.apply_and_release(&plan, session)?;
                self.warn_of_deferred(&plan);
                return Ok(ApplyResult { plan, state });
            }

            let Applied { diagnostics, .. } = self.apply_and_store(&plan, &mut session)?;
            self.context().check(diagnostics)?;
            self.context().note_stored_state();
            // The next round starts from the state as it was stored, just as another command would.
            let mut warnings = Diagnostics::new();
            self.state = session.read(&mut warnings)?;
            self.context().check(warnings)?;
            rounds.begin_next(&plan, &mut self.options);
            self.observer.next_round(rounds.current());
            self.observer.planning(&self.state, &self.options);
        }
    }

    /// Makes a refresh-only plan and applies it, with no review.
    pub fn refresh(&mut self) -> Result<ApplyResult> {
        let session = self.take_session();
        if self.state.managed_instances().next().is_none() {
            self.context().warn(Diagnostic::warning("Empty or non-existent state", "The state has no managed object."));
        }
        self.options.mode = PlanMode::RefreshOnly;
        let (mut plan, diagnostics) = self.plan_to_apply();
        self.context().check(diagnostics)?;
        // Unlike `apply -refresh-only`, this leaves an output as it is where its value cannot be known.
        plan.outputs.retain(|_, output| output.after.is_wholly_known());
        let state = self.apply_and_release(&plan, session)?;
        Ok(ApplyResult { plan, state })
    }

    /// Applies the plan that [`Run::for_saved`] was given, and returns the state as it was stored.
    pub fn apply_saved(&mut self, saved: &SavedPlan) -> Result<State> {
        let session = self.take_session();
        let state = self.apply_and_release(&saved.plan, session)?;
        self.warn_of_deferred(&saved.plan);
        Ok(state)
    }

    fn context(&self) -> &'a ProjectContext {
        &self.loaded.project.context
    }

    fn take_session(&mut self) -> Session {
        self.session.take().expect("a run is used for only one plan or apply")
    }

    fn plan_to_apply(&self) -> (Plan, Diagnostics) {
        let Planned { plan, diagnostics, values } = self.engine.plan(&self.state, &self.options);
        // The values hold the plan's providers, which must end before the apply starts its own.
        drop(values);
        (plan, diagnostics)
    }

    /// Shows the plan, and fails unless it succeeded and may be applied.
    fn review(&self, plan: &Plan, mut diagnostics: Diagnostics, approval: Approval<'_>, round: usize) -> Result<()> {
        if plan.applyable && matches!(approval, Approval::Given) {
            // The apply's providers start while the plan is shown.
            self.loaded.start_providers();
        }
        diagnostics.extend(self.observer.planned(plan, &self.loaded.providers.catalog).err());
        self.context().check(diagnostics)?;
        if plan.applyable
            && let Approval::Ask(ask) = approval
        {
            ask(plan, round)?;
        }
        Ok(())
    }

    fn apply_and_release(&self, plan: &Plan, mut session: Session) -> Result<State> {
        let Applied { state, mut diagnostics, .. } = self.apply_and_store(plan, &mut session)?;
        diagnostics.extend(session.close().err());
        self.context().check(diagnostics)?;
        Ok(state)
    }

    /// Stores the result whatever happened, and keeps the lock. It fails only if the apply did not start; later errors
    /// are among the result's diagnostics.
    fn apply_and_store(&self, plan: &Plan, session: &mut Session) -> Result<Applied> {
        self.context().check_interrupt()?;
        let journal = session.journal(&plan.prior_state)?;
        self.observer.applying(plan);
        let outcome = catch_panic(|| self.engine.apply(plan, self.options.inputs.clone(), &*journal));
        // A journal is replayed only once nobody holds it.
        drop(journal);
        match outcome {
            Ok(mut applied) => {
                applied.diagnostics.extend(session.write(&applied.state).err());
                if let Some(shortfall) = &applied.shortfall {
                    self.observer.fell_short(shortfall);
                }
                Ok(applied)
            }
            Err(crash) => Ok(store_after_panic(session, crash)),
        }
    }

    fn warn_of_deferred(&self, plan: &Plan) {
        if let Some(warning) = what_remains(plan) {
            self.context().warn(warning);
        }
    }
}

/// The engine's state was lost in the panic, but the journal has every result. Reading the state replays the journal,
/// and warns of the operations that were under way.
fn store_after_panic(session: &mut Session, mut crash: Diagnostic) -> Applied {
    let mut diagnostics = Diagnostics::new();
    let stored = session.read(&mut diagnostics).and_then(|state| {
        session.write(&state)?;
        Ok(state)
    });
    crash.detail += match stored {
        Ok(_) => " Every operation that had finished is stored in the state.",
        Err(_) => " Every operation that had finished is in the journal, which the next command here stores.",
    };
    diagnostics.push(crash);
    let state = diagnostics.take(stored).unwrap_or_default();
    Applied { state, diagnostics, shortfall: None }
}
