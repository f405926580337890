//! The run that stands for a workspace in a list, and finding workspaces by it.

use std::collections::HashMap;

use crate::error::Result;
use crate::store::{Db, Run, RunStatus, Sql, Workspace, sql};

/// On `workspaces`: the last run that had the lock, or else the newest of any kind.
const LAST_RUN: &str = "COALESCE(workspaces.run_id, (SELECT newest.id FROM runs AS newest \
    WHERE newest.workspace_id = workspaces.id ORDER BY newest.created_at DESC LIMIT 1))";

/// The condition on `workspaces` for those with an unfinished run, or a last run, of one of the statuses. None if there
/// are no statuses.
pub(crate) fn having(statuses: &[RunStatus]) -> Option<Sql> {
    if statuses.is_empty() {
        return None;
    }
    let with_run = |statuses: Sql| {
        sql!("id IN (SELECT workspace_id FROM runs WHERE source <> ?", super::ASSESSMENT).and(statuses).then(sql!(")"))
    };
    let (ended, unfinished): (Vec<RunStatus>, Vec<RunStatus>) = statuses.iter().partition(|status| status.is_final());
    let mut any = sql!("(").then(with_run(Sql::among("status", unfinished)));
    for status in ended {
        any = any.then(sql!("OR (SELECT status FROM runs WHERE runs.id =")).then(Sql::new(LAST_RUN));
        any = any.then(sql!(") = ?", status));
        // A failure still needs attention while other runs wait, but a success is then out of date.
        if status != RunStatus::Errored {
            any = any.and(sql!("NOT").then(with_run(Sql::among("status", RunStatus::UNFINISHED))));
        }
    }
    Some(any.then(sql!(")")))
}

/// By the workspace's id: a run with one of the `wanted` statuses, or else the one that most needs attention.
pub(crate) async fn of_each(db: &Db, workspaces: &[Workspace], wanted: &[RunStatus]) -> Result<HashMap<String, Run>> {
    let ids = || workspaces.iter().map(|workspace| &workspace.id);
    let last = sql!("WHERE id IN (SELECT").then(Sql::new(LAST_RUN)).then(sql!("FROM workspaces WHERE"));
    let mut runs: Vec<Run> = db.all(last.then(Sql::among("id", ids())).then(sql!(")"))).await?;
    let unfinished = sql!("WHERE source <> ?", super::ASSESSMENT).and(Sql::among("status", RunStatus::UNFINISHED));
    runs.extend(db.all(unfinished.and(Sql::among("workspace_id", ids()))).await?);

    let holders: Vec<_> = workspaces.iter().filter_map(|workspace| workspace.lock_holder.as_ref()).collect();
    // The last of a workspace's runs stays in the map.
    runs.sort_by_cached_key(|run| {
        let has_lock = holders.contains(&&run.id);
        (wanted.contains(&run.status), has_lock, run.status.awaits_person(), !run.status.is_final(), run.created_at)
    });
    Ok(runs.into_iter().map(|run| (run.workspace_id.clone(), run)).collect())
}
