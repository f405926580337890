//! The agents of a pool, and the jobs in its queue.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::access::Within;
use crate::error::Result;
use crate::store::{Agent, Db, Job, JobStatus, Page, Paged, Run, Sql, Token, Workspace, sql};

/// So that asking for work is seldom a write.
const PRECISION: Duration = Duration::from_secs(15);
/// An idle agent asks again within [`oxisol_worker::protocol::CLAIM_WAIT`].
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const REMEMBERED: Duration = Duration::from_hours(7 * 24);
/// Of the agents, and of the waiting jobs.
const FIRST_HUNDRED: Page = Page { number: 1, size: 100 };

pub(crate) struct Activity {
    /// Those that were seen last come first.
    pub(crate) agents: Paged<Agent>,
    pub(crate) running: Vec<Job>,
    /// Oldest first.
    pub(crate) waiting: Paged<Job>,
    runs: HashMap<String, Run>,
    workspaces: HashMap<String, Workspace>,
}

impl Activity {
    pub(crate) fn run_of(&self, job: &Job) -> Option<(&Run, &Workspace)> {
        self.runs.get(&job.run_id).zip(self.workspaces.get(&job.workspace_id))
    }

    pub(crate) fn jobs_of(&self, agent: &Agent) -> Vec<&Job> {
        self.running.iter().filter(|job| job.worker == agent.name).collect()
    }
}

impl Agent {
    /// One whose places are all taken does not ask, but is connected too.
    pub(crate) fn is_asking(&self) -> bool {
        self.last_seen_at + LONGEST_SILENCE > Timestamp::now()
    }
}

pub(crate) async fn note_seen(db: &Db, token: &Token, pool_id: &str, name: &str) -> Result<()> {
    let now = Timestamp::now();
    let id = format!("{pool_id}/{name}");
    let agent = Agent { id, pool_id: pool_id.into(), token_id: token.id.clone(), name: name.into(), last_seen_at: now };
    match db.find::<Agent>(sql!("WHERE id = ?", agent.id)).await? {
        None => db.insert_if_new(&agent).await.map(drop),
        Some(known) if known.last_seen_at + PRECISION < now => db.update(&agent).await,
        Some(_) => Ok(()),
    }
}

pub(crate) async fn forget_silent(db: &Db, now: Timestamp) -> Result<()> {
    db.delete_all::<Agent>(sql!("WHERE last_seen_at < ?", now - REMEMBERED)).await.map(drop)
}

pub(crate) async fn count_connected(db: &Db, pool_id: &str) -> Result<i64> {
    let asking = sql!("WHERE pool_id = ? AND (last_seen_at > ?", pool_id, Timestamp::now() - LONGEST_SILENCE);
    let busy =
        sql!("OR name IN (SELECT worker FROM jobs WHERE queue = ? AND status <> ?))", pool_id, JobStatus::Queued);
    db.count::<Agent>(asking.then(busy)).await
}

pub(crate) async fn count_waiting(db: &Db, pool_id: &str) -> Result<i64> {
    db.count::<Job>(waiting_in(pool_id)).await
}

fn waiting_in(pool_id: &str) -> Sql {
    sql!("WHERE queue = ? AND status = ?", pool_id, JobStatus::Queued)
}

/// For a pool of the organization. It names runs of any workspace, so it is for owners.
pub(crate) async fn activity(db: &Db, within: &Within, pool_id: &str) -> Result<Activity> {
    within.permissions.require_owner()?;
    let agents = db.page(sql!("WHERE pool_id = ?", pool_id), "last_seen_at DESC, id", FIRST_HUNDRED).await?;
    let running: Vec<Job> = db.all(sql!("WHERE queue = ? AND status <> ?", pool_id, JobStatus::Queued)).await?;
    let waiting: Paged<Job> = db.page(waiting_in(pool_id), "queued_at, id", FIRST_HUNDRED).await?;
    let jobs = || running.iter().chain(&waiting.items);
    let runs = sql!("WHERE").then(Sql::among("id", jobs().map(|job| &job.run_id)));
    let workspaces = sql!("WHERE").then(Sql::among("id", jobs().map(|job| &job.workspace_id)));
    let runs = db.all::<Run>(runs).await?.into_iter().map(|run| (run.id.clone(), run)).collect();
    let workspaces = db.all::<Workspace>(workspaces).await?.into_iter().map(|it| (it.id.clone(), it)).collect();
    Ok(Activity { agents, running, waiting, runs, workspaces })
}
