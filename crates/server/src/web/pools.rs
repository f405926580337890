//! The agent pools of an organization, and the tokens of one.

use super::prelude::*;
use super::tokens::{self, Tokens};
use crate::service::pools;
use crate::store::Pool;

#[derive(Template)]
#[template(path = "pools.html")]
struct List<'a> {
    visit: &'a Visit,
    pools: Paged<Pool>,
    is_owner: bool,
}

#[derive(Template)]
#[template(path = "pool.html")]
struct One<'a> {
    visit: &'a Visit,
    tokens: Tokens<'a>,
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let pools = pools::list(call, &within, visit.search(), visit.page()?).await?;
    Frame::organization("Agent pools", &within)
        .around(visit, &List { visit, pools, is_owner: within.permissions.is_owner })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    Ok(visit.to_child(&pools::create(call, &within, visit.text("name").trim().into()).await?.id))
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let (pool, within) = pools::get(visit.call()?, visit.part("pool")).await?;
    let tokens = tokens::list(visit).await?;
    Frame::organization(&pool.name, &within).around(visit, &One { visit, tokens })
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    pools::delete(visit.call()?, visit.part("pool")).await.map(|()| visit.to_parent())
}
