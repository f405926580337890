//! The organizations of a user, and the settings of one.

use super::prelude::*;
use super::tokens::{self, Tokens};
use crate::service::organizations::{self, Changes};
use crate::store::Organization;

#[derive(Template)]
#[template(path = "organizations.html")]
struct List<'a> {
    visit: &'a Visit,
    organizations: Paged<Organization>,
    may_create: bool,
}

#[derive(Template)]
#[template(path = "organization.html")]
struct Settings<'a> {
    visit: &'a Visit,
    organization: &'a Organization,
    tokens: Tokens<'a>,
}

fn changes(visit: &Visit) -> Changes {
    Changes { name: visit.line("name"), email: visit.line("email"), ..Changes::default() }
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let organizations = organizations::list(call, visit.search(), visit.page()?).await?;
    let may_create = call.actor.is_administrator();
    Frame::plain("Organizations").around(visit, &List { visit, organizations, may_create })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    Ok(Done::To(parts::organization_url(&organizations::create(visit.call()?, changes(visit)).await?)))
}

pub(super) async fn home(visit: &Visit) -> Result<Response> {
    let (_, within) = visit.organization().await?;
    Ok(Redirect::to(&format!("{}/workspaces", parts::organization_url(&within))).into_response())
}

pub(super) async fn settings(visit: &Visit) -> Result<Response> {
    let (_, within) = visit.organization().await?;
    let tokens = tokens::list(visit).await?;
    let organization = &within.organization;
    Frame::organization("Settings", &within).around(visit, &Settings { visit, organization, tokens })
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    let (call, mut within) = visit.organization().await?;
    organizations::update(call, &mut within, changes(visit)).await?;
    Ok(Done::To(format!("{}/settings?saved=1", parts::organization_url(&within))))
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    ensure(visit.text("confirmation") == within.organization.name, "Type the organization's name to delete it.")?;
    organizations::delete(call, &within).await.map(|()| Done::To("/app".into()))
}
