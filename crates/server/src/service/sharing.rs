//! Which other workspaces' runs may read a workspace's state.

use crate::access::{Call, Within};
use crate::error::{Result, ensure};
use crate::store::{Consumer, Db, Page, Paged, Role, Workspace, new_id, sql};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Edit {
    Add,
    Remove,
    Replace,
}

pub(crate) async fn list(call: &Call, id: &str, page: Page) -> Result<(Paged<Workspace>, Within)> {
    let (_, within) = call.workspace(id, Role::Read).await?;
    let consumers = sql!("WHERE id IN (SELECT consumer_id FROM consumers WHERE workspace_id = ?)", id);
    Ok((call.db().page(consumers.and(within.permissions.visible_workspaces()), "folded_name", page).await?, within))
}

pub(crate) async fn is_shared(db: &Db, workspace: &Workspace, consumer_id: &str) -> Result<bool> {
    let named = sql!("WHERE workspace_id = ? AND consumer_id = ?", workspace.id, consumer_id);
    Ok(workspace.shares_state || db.count::<Consumer>(named).await? > 0)
}

pub(crate) async fn edit(call: &Call, id: &str, edit: Edit, consumer_ids: Vec<String>) -> Result<()> {
    let (workspace, within) = call.workspace(id, Role::Admin).await?;
    let transaction = call.db().begin().await?;
    if edit == Edit::Replace {
        transaction.delete_all::<Consumer>(sql!("WHERE workspace_id = ?", id)).await?;
    }
    for consumer_id in consumer_ids {
        if edit == Edit::Remove {
            let shared = sql!("WHERE workspace_id = ? AND consumer_id = ?", id, consumer_id);
            transaction.delete_all::<Consumer>(shared).await?;
            continue;
        }
        let is_here = sql!("WHERE id = ? AND organization_id = ?", consumer_id, workspace.organization_id);
        ensure(transaction.count::<Workspace>(is_here).await? > 0, "A state is shared only within its organization.")?;
        transaction.insert_if_new(&Consumer { id: new_id("rsc"), workspace_id: id.into(), consumer_id }).await?;
    }
    let action = if edit == Edit::Remove { "workspace.unshare" } else { "workspace.share" };
    call.commit(transaction, within.event(action, id, &workspace.name)).await
}
