//! Who or what a run waits for.

use std::fmt::{self, Display};

use crate::error::Result;
use crate::service::agents;
use crate::service::vcs::progress::awaited_by;
use crate::store::{AwaitedState, Configuration, Db, Job, Pool, Run, RunStatus, Workspace, sql};

/// It displays as whole sentences.
pub(crate) enum Wait {
    Upload,
    /// The id of the run that has the workspace.
    Run(String),
    /// The id of an earlier run, which itself waits for another workspace.
    Earlier(String),
    /// The name of a workspace whose run of the same commit comes first.
    Upstream(String),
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
        RunStatus::Pending => wait_of_pending(db, run, workspace).await,
        RunStatus::Confirmed => wait_for_lock(db, workspace).await,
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

pub(super) async fn wait_of_pending(db: &Db, run: &Run, workspace: &Workspace) -> Result<Option<Wait>> {
    if !db.get::<Configuration>(&run.configuration_id).await?.is_uploaded {
        return Ok(Some(Wait::Upload));
    }
    if let Some(needed) = awaited_by(db, run).await? {
        return Ok(Some(Wait::Upstream(db.get::<Workspace>(&needed.workspace_id).await?.name)));
    }
    if workspace.lock_holder.is_some() {
        return wait_for_lock(db, workspace).await;
    }
    let earlier = sql!("WHERE workspace_id = ? AND status = ? AND is_plan_only = 0", workspace.id, RunStatus::Pending)
        .and(sql!("revision_id IS NOT NULL AND created_at < ? ORDER BY created_at", run.created_at));
    Ok(db.find::<Run>(earlier).await?.map(|earlier| Wait::Earlier(earlier.id)))
}

/// The state of an earlier apply, if the workspace is held for one.
pub(crate) async fn awaited_state(db: &Db, workspace: &Workspace) -> Result<Option<AwaitedState>> {
    match &workspace.lock_holder {
        Some(holder) => db.find(sql!("WHERE id = ?", holder)).await,
        None => Ok(None),
    }
}

async fn wait_for_lock(db: &Db, workspace: &Workspace) -> Result<Option<Wait>> {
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
            Self::Earlier(id) => write!(out, "It waits for {id}, which is ahead of it."),
            Self::Upstream(name) => write!(out, "It waits for the run of the same commit in {name}, which it reads."),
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
