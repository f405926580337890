//! Run triggers: an apply in one workspace starts a run in another.

use std::collections::BTreeSet;

use jiff::Timestamp;
use oxisol_tfe::wire::{ConfigurationChoice, NewRun};

use super::hosted_settings::AUTO_APPLY_RUN_TRIGGER;
use super::runs::{self, Author, Request, WorkspaceTransaction, choice};
use crate::access::Call;
use crate::error::{Error, Result, ensure};
use crate::store::{
    Db, Errand, Organization, Page, Paged, Role, Run, RunStatus, RunTrigger, Sql, Workspace, new_id, sql,
};
use crate::{App, outbox};

/// As in HCP Terraform.
const MOST_SOURCES: i64 = 20;

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    /// Those that start runs in the workspace.
    Inbound,
    Outbound,
}

/// A trigger with its two workspaces.
pub(crate) struct Linked {
    pub(crate) trigger: RunTrigger,
    pub(crate) workspace: Workspace,
    pub(crate) source: Workspace,
}

async fn link(db: &Db, trigger: RunTrigger) -> Result<Linked> {
    Ok(Linked { workspace: db.get(&trigger.workspace_id).await?, source: db.get(&trigger.source_id).await?, trigger })
}

pub(crate) async fn list(call: &Call, workspace_id: &str, direction: Direction, page: Page) -> Result<Paged<Linked>> {
    call.workspace(workspace_id, Role::Read).await?;
    let filter = match direction {
        Direction::Inbound => sql!("WHERE workspace_id = ?", workspace_id),
        Direction::Outbound => sql!("WHERE source_id = ?", workspace_id),
    };
    let Paged { items: triggers, page, total } = call.db().page(filter, "created_at, id", page).await?;
    let mut items = Vec::new();
    for trigger in triggers {
        items.push(link(call.db(), trigger).await?);
    }
    Ok(Paged { items, page, total })
}

/// For one who may read either of its workspaces.
pub(crate) async fn get(call: &Call, id: &str) -> Result<Linked> {
    let linked = link(call.db(), call.db().get(id).await?).await?;
    let permissions = call.organization(&linked.workspace.organization_id).await?.permissions;
    Role::Read.require(permissions.role_in(&linked.workspace).max(permissions.role_in(&linked.source)))?;
    Ok(linked)
}

pub(crate) async fn create(call: &Call, workspace_id: &str, source_id: &str) -> Result<Linked> {
    let (workspace, within) = call.workspace(workspace_id, Role::Admin).await?;
    let (source, _) = call.workspace(source_id, Role::Read).await?;
    ensure(source.organization_id == workspace.organization_id, "A source must be in the same organization.")?;
    let transaction = call.db().begin().await?;
    // Two triggers that are made at once could otherwise close a cycle.
    transaction.lock::<Organization>(&workspace.organization_id).await?;
    if leads_to(&transaction, workspace_id, source_id).await? {
        return Err(Error::invalid(format!("Runs of {} would then start each other without end.", workspace.name)));
    }
    if transaction.count::<RunTrigger>(sql!("WHERE workspace_id = ?", workspace_id)).await? >= MOST_SOURCES {
        return Err(Error::invalid(format!("A workspace has at most {MOST_SOURCES} sources.")));
    }
    let trigger = RunTrigger {
        id: new_id("rt"),
        workspace_id: workspace_id.into(),
        source_id: source_id.into(),
        created_at: Timestamp::now(),
    };
    ensure(transaction.insert_if_new(&trigger).await?, "That workspace is a source already.")?;
    call.commit(transaction, within.event("run_trigger.create", &trigger.id, &workspace.name)).await?;
    Ok(Linked { trigger, workspace, source })
}

/// Whether `end` is `start`, or an apply in `start` triggers it, however indirectly.
async fn leads_to(db: &Db, start: &str, end: &str) -> Result<bool> {
    let mut seen = BTreeSet::from([start.to_owned()]);
    let mut pending = vec![start.to_owned()];
    while let Some(source_id) = pending.pop() {
        for RunTrigger { workspace_id, .. } in db.all(sql!("WHERE source_id = ?", source_id)).await? {
            if seen.insert(workspace_id.clone()) {
                pending.push(workspace_id);
            }
        }
    }
    Ok(seen.contains(end))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let trigger: RunTrigger = call.db().get(id).await?;
    let (workspace, within) = call.workspace(&trigger.workspace_id, Role::Admin).await?;
    let transaction = call.db().begin().await?;
    transaction.delete::<RunTrigger>(id).await?;
    call.commit(transaction, within.event("run_trigger.delete", id, &workspace.name)).await
}

/// The other workspaces' runs start from the outbox, since no transaction may hold two workspaces.
pub(super) async fn fire(transaction: &Db, applied: &Run) -> Result<()> {
    for RunTrigger { workspace_id, .. } in transaction.all(sql!("WHERE source_id = ?", applied.workspace_id)).await? {
        let errand = Errand::Trigger { workspace_id: workspace_id.clone(), run_id: applied.id.clone() };
        outbox::post(transaction, &workspace_id, errand).await?;
    }
    Ok(())
}

pub(crate) async fn start_run(app: &App, delivery_id: &str, workspace_id: &str, applied_id: &str) -> Result<()> {
    let applied: Run = app.db.get(applied_id).await?;
    let source: Workspace = app.db.get(&applied.workspace_id).await?;
    let transaction = WorkspaceTransaction::begin(app, workspace_id).await?;
    let WorkspaceTransaction { db, workspace, .. } = &transaction;
    outbox::settle(db, delivery_id).await?;

    // A run that has not begun its plan will read the new outputs too.
    let waiting = sql!("WHERE workspace_id = ?", workspace_id)
        .and(sql!("(source = ? OR (revision_id IS NOT NULL AND is_plan_only = 0))", runs::TRIGGER))
        .and(Sql::among("status", [RunStatus::Pending, RunStatus::PlanQueued]));
    if db.count::<Run>(waiting).await? == 0 {
        let chosen = choice::choose(db, workspace, None, None).await?;
        // Nobody has yet approved a configuration that was never applied.
        let auto_apply = workspace.hosted_settings.0.contains_key(AUTO_APPLY_RUN_TRIGGER)
            && chosen.choice == ConfigurationChoice::LastApplied;
        let message = Some(format!("Triggered by {} of {}", applied.id, source.name));
        let attributes = NewRun { message, auto_apply: Some(auto_apply), ..NewRun::default() };
        let request = Request::new(attributes, runs::TRIGGER);
        let author = Author { name: "a run trigger", id: "", base: &applied.server_url };
        runs::add(&transaction, author, &chosen, request).await?;
    }
    transaction.commit().await.map(drop)
}
