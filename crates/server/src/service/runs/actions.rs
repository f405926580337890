//! What people do to a run.

use jiff::Timestamp;

use super::Turn;
use crate::access::{Actor, Call};
use crate::error::{Error, Result};
use crate::store::{Role, Run, RunStatus, sql};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    Apply,
    Discard,
    /// Lets what is in flight finish.
    Cancel,
    /// After a cancel that takes too long.
    ForceCancel,
    /// Ends the runs ahead of it.
    ForceExecute,
}

impl Action {
    /// By the last word of its address, which the API and the pages share.
    pub(crate) fn in_path(word: &str) -> Result<Self> {
        Ok(match word {
            "apply" => Self::Apply,
            "discard" => Self::Discard,
            "cancel" => Self::Cancel,
            "force-cancel" => Self::ForceCancel,
            "force-execute" => Self::ForceExecute,
            _ => return Err(Error::not_found()),
        })
    }

    pub(crate) fn is_open(self, run: &Run) -> bool {
        use RunStatus::{Pending, Planned, PlannedAndSaved};
        let awaits_answer = matches!(run.status, Planned | PlannedAndSaved);
        match self {
            Self::Apply => awaits_answer,
            Self::Discard => awaits_answer || run.status == Pending,
            Self::Cancel => !awaits_answer && !run.status.is_final() && run.cancel_asked_at.is_none(),
            Self::ForceCancel => !run.status.is_final() && run.cancel_asked_at.is_some() && !run.is_cancel_forced,
            Self::ForceExecute => run.status == Pending && run.plans_in_turn(),
        }
    }

    /// Those who may only plan can still take back their own plans.
    pub(crate) fn role(self, actor: &Actor, run: &Run) -> Role {
        match self {
            Self::Discard | Self::Cancel if actor.name == run.created_by && run.status < RunStatus::Confirmed => {
                Role::Plan
            }
            Self::Apply | Self::Discard | Self::Cancel => Role::Write,
            Self::ForceCancel | Self::ForceExecute => Role::Admin,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Discard => "discard",
            Self::Cancel => "cancel",
            Self::ForceCancel => "force_cancel",
            Self::ForceExecute => "force_execute",
        }
    }
}

pub(crate) async fn act(call: &Call, id: &str, action: Action) -> Result<()> {
    let (_, workspace, within) = super::get(call, id, Role::Read).await?;
    let mut turn = Turn::take(&call.app, &workspace.id).await?;
    let mut run: Run = turn.db.get(id).await?;
    action.role(&call.actor, &run).require(within.standing.role_in(&workspace))?;
    if !action.is_open(&run) {
        return Err(Error::conflict(format!("The run is {}, so it is not open to `{}`.", run.status, action.name())));
    }
    match action {
        Action::Apply => {
            super::check_executable(&call.app, &turn.workspace)?;
            turn.set_status(&mut run, RunStatus::Confirmed).await?;
        }
        Action::Discard | Action::Cancel | Action::ForceCancel => {
            run.is_cancel_forced = action == Action::ForceCancel;
            let status = if action == Action::Discard { RunStatus::Discarded } else { RunStatus::Canceled };
            stop(&mut turn, &mut run, status, &call.actor).await?;
        }
        Action::ForceExecute => {
            let ahead = sql!(
                "WHERE workspace_id = ? AND created_at < ? AND status = ?",
                workspace.id,
                run.created_at,
                run.status
            )
            .then(sql!("AND is_plan_only + saves_plan = 0 OR id = ?", turn.workspace.lock_holder));
            for mut earlier in turn.db.all::<Run>(ahead).await? {
                stop(&mut turn, &mut earlier, RunStatus::Discarded, &call.actor).await?;
            }
        }
    }
    turn.end_as(call, &within, &format!("run.{}", action.name()), id).await.map(drop)
}

/// A run that a worker has is only asked to stop, so that its state arrives.
async fn stop(turn: &mut Turn<'_>, run: &mut Run, status: RunStatus, actor: &Actor) -> Result<()> {
    if !matches!(run.status, RunStatus::Planning | RunStatus::Applying) {
        return turn.end_run(run, status, &format!("The run was {status} by {}.", actor.name)).await;
    }
    run.cancel_asked_at.get_or_insert_with(Timestamp::now);
    turn.db.announce(&run.id).await;
    turn.db.update(run).await
}
