//! Who or what a run waits for.

use std::fmt::{self, Display};

use crate::error::Result;
use crate::service::agents;
use crate::store::{AwaitedState, Configuration, Db, Job, Pool, Run, RunStatus, Workspace, sql};

/// It displays as whole sentences.
pub(crate) enum Wait {
    Upload,
    /// The id of the run that has the workspace.
    Run(String),
    Lock {
        holder: String,
        reason: String,
    },
    /// It may be the run's own.
    State(AwaitedState),
    Worker,
    Agent {
        pool: String,
        is_any_connected: bool,
    },
    Override,
    Confirmation,
    SecondPerson,
}

/// None for a run that a worker has, and for one that has ended and left nothing behind.
pub(crate) async fn wait_of(db: &Db, run: &Run, workspace: &Workspace) -> Result<Option<Wait>> {
    match run.status {
        RunStatus::Pending if !db.get::<Configuration>(&run.configuration_id).await?.is_uploaded => {
            Ok(Some(Wait::Upload))
        }
        RunStatus::Pending | RunStatus::Confirmed => wait_for_lock(db, workspace).await,
        RunStatus::PlanQueued | RunStatus::ApplyQueued => wait_for_worker(db, run).await.map(Some),
        RunStatus::AwaitingOverride => Ok(Some(Wait::Override)),
        RunStatus::Planned | RunStatus::PlannedAndSaved if workspace.needs_second_person => {
            Ok(Some(Wait::SecondPerson))
        }
        RunStatus::Planned | RunStatus::PlannedAndSaved => Ok(Some(Wait::Confirmation)),
        RunStatus::Errored if workspace.lock_holder.as_ref() == Some(&run.id) => wait_for_lock(db, workspace).await,
        RunStatus::Planning
        | RunStatus::Applying
        | RunStatus::PlannedAndFinished
        | RunStatus::Applied
        | RunStatus::Discarded
        | RunStatus::Errored
        | RunStatus::Canceled => Ok(None),
    }
}

/// The state of an earlier apply, if the workspace is held for one.
pub(crate) async fn awaited_state(db: &Db, workspace: &Workspace) -> Result<Option<AwaitedState>> {
    match &workspace.lock_holder {
        Some(holder) => db.find(sql!("WHERE id = ?", holder)).await,
        None => Ok(None),
    }
}

pub(super) async fn wait_for_lock(db: &Db, workspace: &Workspace) -> Result<Option<Wait>> {
    let Some(holder) = &workspace.lock_holder else { return Ok(None) };
    if let Some(awaited) = awaited_state(db, workspace).await? {
        return Ok(Some(Wait::State(awaited)));
    }
    if workspace.run_id.as_ref() == Some(holder) {
        return Ok(Some(Wait::Run(holder.clone())));
    }
    Ok(Some(Wait::Lock { holder: workspace.lock_holder_name.clone(), reason: workspace.lock_reason.clone() }))
}

async fn wait_for_worker(db: &Db, run: &Run) -> Result<Wait> {
    let job = db.find::<Job>(sql!("WHERE run_id = ?", run.id)).await?;
    let Some(pool) = db.find::<Pool>(sql!("WHERE id = ?", job.map(|job| job.queue))).await? else {
        return Ok(Wait::Worker);
    };
    let is_any_connected = agents::count_connected(db, &pool.id).await? > 0;
    Ok(Wait::Agent { pool: pool.name, is_any_connected })
}

impl Display for Wait {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Upload => write!(out, "It waits for its configuration to be uploaded."),
            Self::Run(id) => write!(out, "It waits for {id}, which has the workspace."),
            Self::Lock { holder, reason } if reason.is_empty() => {
                write!(out, "It waits for {holder} to unlock the workspace.")
            }
            Self::Lock { holder, reason } => {
                write!(out, "It waits for {holder} to unlock the workspace. The lock's reason is: {reason}")
            }
            Self::State(AwaitedState { id, worker, .. }) => write!(
                out,
                "The workspace waits for the worker {worker} to store the state of {id}. If that worker is gone for \
                 good, an administrator of the workspace can give the state up."
            ),
            Self::Worker => write!(out, "It waits for the server to have a free worker."),
            Self::Agent { pool, is_any_connected: true } => {
                write!(out, "It waits for a free agent of the pool {pool}.")
            }
            Self::Agent { pool, is_any_connected: false } => {
                write!(out, "It waits for an agent of the pool {pool}, but none is connected.")
            }
            Self::Override => write!(out, "It waits for an owner of the organization to override its policies."),
            Self::SecondPerson => write!(out, "It waits for someone other than its author to confirm it."),
            Self::Confirmation => write!(out, "It waits for someone with the write role to confirm or discard it."),
        }
    }
}
