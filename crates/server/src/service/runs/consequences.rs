//! What a run's new status sets going, in the transaction that stores it.

use super::{ASSESSMENT, WorkspaceTransaction};
use crate::error::Result;
use crate::outbox;
use crate::service::{assessments, notifications, triggers, vcs};
use crate::store::{Errand, Run, RunStatus};

pub(super) async fn follow(transaction: &mut WorkspaceTransaction<'_>, run: &Run) -> Result<()> {
    let db = &transaction.db;
    if run.source == ASSESSMENT && run.status.is_final() {
        outbox::post(db, &run.id, Errand::Assess { run_id: run.id.clone() }).await?;
    }
    notifications::tell_of_run(db, run).await?;
    vcs::progress::follow(db, run).await?;
    if run.status == RunStatus::Applied {
        triggers::fire(db, run).await?;
    }
    if !run.is_plan_only && run.has_succeeded() {
        assessments::repeat_if_unhealthy(transaction).await?;
    }
    Ok(())
}
