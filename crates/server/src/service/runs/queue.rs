//! The queue of one workspace.
//!
//! Every change to a workspace's lock, runs, jobs or state happens in a [`WorkspaceTransaction`], which holds the
//! workspace's row. So those changes have one order on any number of replicas, and each ends by moving the queue on.

use jiff::Timestamp;

use super::waiting;
use crate::App;
use crate::access::{Call, Within};
use crate::error::Result;
use crate::service::vcs::progress::awaited_by;
use crate::store::{Db, Discard, Job, JobStatus, Run, RunEvent, RunStatus, SERVER_QUEUE, Sql, Workspace, new_id, sql};

pub(crate) struct WorkspaceTransaction<'a> {
    pub(crate) app: &'a App,
    pub(crate) db: Db,
    /// Stored by the commit.
    pub(crate) workspace: Workspace,
}

impl<'a> WorkspaceTransaction<'a> {
    pub(crate) async fn begin(app: &'a App, workspace_id: &str) -> Result<Self> {
        let db = app.db.begin().await?;
        Ok(Self { app, workspace: db.lock(workspace_id).await?, db })
    }

    /// Moves the queue on, and stores the workspace. A change that can affect neither may commit `db` alone.
    pub(crate) async fn commit(mut self) -> Result<Workspace> {
        self.advance().await?;
        self.db.update(&self.workspace).await?;
        self.db.commit().await?;
        Ok(self.workspace)
    }

    /// With a line in the audit log.
    pub(crate) async fn commit_as(
        self,
        call: &Call,
        within: &Within,
        action: &str,
        subject_id: &str,
    ) -> Result<Workspace> {
        call.audit(&self.db, within.event(action, subject_id, &self.workspace.name)).await?;
        self.commit().await
    }

    pub(crate) fn lock(&mut self, holder: &str, name: &str, reason: &str) {
        self.workspace.lock_holder = Some(holder.into());
        self.workspace.lock_holder_name = name.into();
        self.workspace.lock_reason = reason.into();
    }

    pub(crate) fn unlock(&mut self) {
        self.workspace.lock_holder = None;
        self.workspace.lock_holder_name.clear();
        self.workspace.lock_reason.clear();
    }

    async fn queue(&mut self, run: &mut Run) -> Result<()> {
        self.record(run, RunEvent::Queued).await?;
        self.offer(run, 0).await
    }

    /// Offers the phase for which the run is queued to the workers.
    pub(crate) async fn offer(&self, run: &Run, attempts: i64) -> Result<()> {
        let job = Job {
            id: new_id("job"),
            run_id: run.id.clone(),
            workspace_id: run.workspace_id.clone(),
            phase: run.phase(),
            queue: self.workspace.pool_id.clone().unwrap_or_else(|| SERVER_QUEUE.into()),
            status: JobStatus::Queued,
            token_hash: None,
            api_token_hash: None,
            worker: String::new(),
            attempts,
            log_start: 0,
            queued_at: Timestamp::now(),
            lease_end: None,
        };
        self.db.insert(&job).await?;
        self.db.announce(&job.queue).await;
        Ok(())
    }

    /// Queues the runs that need no lock, and the next one that does if it can have the lock.
    async fn advance(&mut self) -> Result<()> {
        let ready = sql!("WHERE workspace_id = ? AND status = ?", self.workspace.id, RunStatus::Pending)
            .and(sql!("(SELECT is_uploaded FROM configurations WHERE id = configuration_id) = 1"));
        let unordered = ready.clone().and(sql!("is_plan_only + saves_plan > 0"));
        let unordered: Vec<Run> = self.db.all(unordered).await?;
        // A plan against a state that is known to be behind would mislead.
        if !unordered.is_empty() && waiting::awaited_state(&self.db, &self.workspace).await?.is_some() {
            return Ok(());
        }
        for mut run in unordered {
            if awaited_by(&self.db, &run).await?.is_none() {
                self.queue(&mut run).await?;
            }
        }
        // A confirmed plan goes first, since any apply would make it stale.
        let confirmed = sql!("WHERE workspace_id = ? AND status = ?", self.workspace.id, RunStatus::Confirmed);
        // While the workspace is locked, only the run that holds the lock may go on.
        let may_lock = self.workspace.lock_holder.as_ref().map(|holder| sql!("id = ?", holder));
        for waiting in [confirmed, ready] {
            let oldest = waiting.and(may_lock.clone()).then(sql!("ORDER BY created_at, id"));
            if let Some(mut run) = self.db.find::<Run>(oldest).await? {
                // No later run may overtake it, or an older commit would be applied after a newer one.
                if awaited_by(&self.db, &run).await?.is_some() {
                    return Ok(());
                }
                self.lock(&run.id, &run.id, "");
                self.workspace.run_id = Some(run.id.clone());
                self.workspace.updated_at = Timestamp::now();
                return self.queue(&mut run).await;
            }
        }
        Ok(())
    }

    /// After the state changed, no saved plan may be applied. `writer` names who changed it.
    pub(crate) async fn discard_stale_plans(&mut self, writer: &str) -> Result<()> {
        let statuses =
            Sql::among("status", [RunStatus::AwaitingOverride, RunStatus::PlannedAndSaved, RunStatus::Confirmed]);
        let waiting = sql!("WHERE workspace_id = ?", self.workspace.id).and(statuses);
        for mut run in self.db.all::<Run>(waiting).await? {
            self.record(&mut run, RunEvent::Discarded(Discard::StateChanged(writer.into()))).await?;
        }
        Ok(())
    }
}
