//! The step that applies a job's saved plan, and the one that recovers an apply which died.

use std::time::Duration;

use oxisol_backend::{Backend, DEFAULT_WORKSPACE, Locking};
use oxisol_config::inputs::VariableFlag;
use oxisol_engine::Parallelism;

use super::tally::Tally;
use super::{Job, bundle, job_folder, state_backend, variables};
use crate::{ApplyResult, Loaded, LockRequest, Observer, OpenState, ProjectContext, Result, Run};

/// How long a killed apply may take to be gone, and its lock with it.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

impl Job {
    /// [`Job::install_providers`] comes first.
    pub fn apply(
        &self,
        flags: &[VariableFlag],
        observer: &dyn Observer,
        parallelism: Parallelism,
    ) -> Result<(Loaded, ApplyResult)> {
        let saved = bundle::saved_plan(self)?;
        let loaded = Loaded::from_saved(&self.context, &saved, &[])?;
        loaded.start_providers();
        let is_ephemeral = |name: &str| saved.plan.apply_time_variables.iter().any(|variable| variable == name);
        let inputs = loaded.apply_time_inputs(&saved.plan, &variables::with_stored(flags, &self.task, is_ephemeral))?;
        // They say that a `TF_VAR_` differs from the plan, as it does wherever a `terraform` variable beat it.
        self.context.take_warnings();

        let opened = lock_state(&self.context, &self.backend())?;
        // The run checks this too, but its hint is for someone who plans on their own machine.
        saved.check_fresh(&opened.state).map_err(|error| error.hint("start a new run"))?;
        let tally = Tally::new(observer, &self.folder.tally())?;
        let state = Run::for_saved(&loaded, opened, &saved, inputs, &tally, parallelism)?.apply_saved(&saved)?;
        Ok((loaded, ApplyResult { plan: saved.plan, state }))
    }
}

/// Reading a locked state replays its journal, stores the result and warns of what was under way.
pub fn recover(context: &ProjectContext) -> Result<()> {
    let opened = lock_state(context, &state_backend(context, &job_folder(context)))?;
    Ok(opened.session.close()?)
}

/// An interrupt does not end this wait, since a journal may be waiting to be stored.
fn lock_state(context: &ProjectContext, backend: &Backend) -> Result<OpenState> {
    let locking = Locking::new(LockRequest::APPLY, LOCK_TIMEOUT);
    context.require(OpenState::read(backend, DEFAULT_WORKSPACE, Some(locking)))
}
