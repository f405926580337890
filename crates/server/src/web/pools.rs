//! The agent pools of an organization, and the agents, jobs and tokens of one.

use super::prelude::*;
use super::tokens::{self, Tokens};
use crate::access::Within;
use crate::service::agents::{self, Activity};
use crate::service::pools;
use crate::store::Pool;

#[derive(Template)]
#[template(path = "pools.html")]
struct List<'a> {
    visit: &'a Visit,
    pools: Paged<Pool>,
    /// For each pool, how many agents are connected and how many jobs wait.
    counts: Vec<(i64, i64)>,
    is_owner: bool,
}

#[derive(Template)]
#[template(path = "pool.html")]
struct One<'a> {
    visit: &'a Visit,
    within: &'a Within,
    activity: Activity,
    tokens: Tokens<'a>,
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let pools = pools::list(call, &within, visit.search(), visit.page()?).await?;
    let mut counts = Vec::new();
    for Pool { id, .. } in &pools.items {
        counts.push((agents::count_connected(call.db(), id).await?, agents::count_waiting(call.db(), id).await?));
    }
    Frame::organization("Agent pools", &within)
        .around(visit, &List { visit, pools, counts, is_owner: within.permissions.is_owner })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    Ok(visit.to_child(&pools::create(call, &within, visit.text("name").trim().into()).await?.id))
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let (pool, within) = pools::get(visit.call()?, visit.part("pool")).await?;
    let tokens = tokens::list(visit).await?;
    let activity = agents::activity(&visit.app.db, &within, &pool.id).await?;
    Frame::organization(&pool.name, &within).around(visit, &One { visit, within: &within, activity, tokens })
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    pools::delete(visit.call()?, visit.part("pool")).await.map(|()| visit.to_parent())
}
