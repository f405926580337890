//! Pools of agents. A workspace in the `agent` mode has its jobs run by its pool.

use jiff::Timestamp;

use super::{assign, check_name_is_free, check_title};
use crate::access::{Call, Within};
use crate::error::{Error, Result};
use crate::store::{Job, Page, Paged, Pool, Sql, Workspace, new_id, sql};

pub(crate) async fn list(call: &Call, within: &Within, search: Option<&str>, page: Page) -> Result<Paged<Pool>> {
    within.permissions.require_member()?;
    let matching = sql!("WHERE organization_id = ?", within.organization.id);
    call.db().page(matching.and(search.map(|text| Sql::containing("lower(name)", text))), "name", page).await
}

pub(crate) async fn get(call: &Call, id: &str) -> Result<(Pool, Within)> {
    let pool: Pool = call.db().get(id).await?;
    let within = call.organization(&pool.organization_id).await?;
    within.permissions.require_member()?;
    Ok((pool, within))
}

pub(crate) async fn create(call: &Call, within: &Within, name: String) -> Result<Pool> {
    within.permissions.require_owner()?;
    check_title("A pool", &name)?;
    let organization_id = within.organization.id.clone();
    let pool = Pool { id: new_id("apool"), organization_id, name, created_at: Timestamp::now() };
    let transaction = call.db().begin().await?;
    check_name_is_free::<Pool>(&transaction, &pool.organization_id, &pool.id, &pool.name).await?;
    transaction.insert(&pool).await?;
    call.commit(transaction, within.event("pool.create", &pool.id, &pool.name)).await?;
    Ok(pool)
}

pub(crate) async fn rename(call: &Call, id: &str, name: Option<String>) -> Result<(Pool, Within)> {
    let (_, within) = get(call, id).await?;
    within.permissions.require_owner()?;
    let transaction = call.db().begin().await?;
    let mut pool: Pool = transaction.lock(id).await?;
    assign(&mut pool.name, name);
    check_title("A pool", &pool.name)?;
    check_name_is_free::<Pool>(&transaction, &pool.organization_id, id, &pool.name).await?;
    transaction.update(&pool).await?;
    call.commit(transaction, within.event("pool.update", id, &pool.name)).await?;
    Ok((pool, within))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let (pool, within) = get(call, id).await?;
    within.permissions.require_owner()?;
    let transaction = call.db().begin().await?;
    if let Some(Workspace { name, .. }) = transaction.find(sql!("WHERE pool_id = ?", id)).await? {
        return Err(Error::conflict(format!("The workspace {name} uses the pool.")));
    }
    if let Some(Job { run_id, .. }) = transaction.find(sql!("WHERE queue = ?", id)).await? {
        return Err(Error::conflict(format!("{run_id} is in the pool's queue. Cancel it first.")));
    }
    transaction.delete::<Pool>(id).await?;
    call.commit(transaction, within.event("pool.delete", id, &pool.name)).await
}
