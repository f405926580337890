//! An organization's policy sets and policies.

use super::form::Choice;
use super::prelude::*;
use super::projects;
use crate::service::policies::{self, sets};
use crate::store::{Db, LinkKind, Policy, PolicyLink, PolicySet, Project, Workspace};

#[derive(Template)]
#[template(path = "policies.html")]
struct List<'a> {
    visit: &'a Visit,
    sets: Vec<PolicySet>,
    policies: Paged<Policy>,
    is_owner: bool,
}

#[derive(Template)]
#[template(path = "policy_set.html")]
struct SetPage<'a> {
    visit: &'a Visit,
    set: &'a PolicySet,
    contents: oxisol_policy::PolicySet,
    /// Each with the name of its target.
    links: Vec<(PolicyLink, String)>,
    policies: Vec<Choice>,
    projects: Vec<Choice>,
    is_owner: bool,
}

#[derive(Template)]
#[template(path = "policy.html")]
struct PolicyPage<'a> {
    visit: &'a Visit,
    policy: &'a Policy,
    is_owner: bool,
}

fn label(link: &PolicyLink) -> &'static str {
    match link.kind {
        LinkKind::Policy => "A policy of the set",
        LinkKind::Project => "A project where it applies",
        LinkKind::Workspace => "A workspace where it applies",
        LinkKind::Exclusion => "A workspace where it never applies",
    }
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let page = List {
        visit,
        sets: sets::list(call, &within, None, ALL).await?.items,
        policies: policies::list(call, &within, None, visit.page()?).await?,
        is_owner: within.permissions.is_owner,
    };
    Frame::organization("Policies", &within).around(visit, &page)
}

fn set_changes(visit: &Visit) -> sets::Changes {
    sets::Changes {
        name: visit.line("name"),
        description: visit.line("description"),
        kind: Some("opa".into()),
        global: visit.switch("global"),
        overridable: visit.switch("overridable"),
        ..sets::Changes::default()
    }
}

pub(super) async fn create_set(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    Ok(visit.to_child(&format!("sets/{}", sets::create(call, &within, set_changes(visit)).await?.id)))
}

pub(super) async fn show_set(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let (set, within) = sets::get(call, visit.part("set")).await?;
    let mut links = Vec::new();
    for link in sets::links(call.db(), &set, &within).await? {
        let name = target_name(call.db(), &link).await?;
        links.push((link, name));
    }
    links.sort_by(|(one, one_name), (other, other_name)| (one.kind, one_name).cmp(&(other.kind, other_name)));
    let policies = policies::list(call, &within, None, ALL).await?.items;
    let page = SetPage {
        visit,
        set: &set,
        contents: sets::contents(call.db(), &set).await?,
        links,
        policies: policies.into_iter().map(|policy| (policy.id, policy.name)).collect(),
        projects: projects::choices(call, &within).await?,
        is_owner: within.permissions.is_owner,
    };
    Frame::organization(&set.name, &within).around(visit, &page)
}

async fn target_name(db: &Db, link: &PolicyLink) -> Result<String> {
    let id = link.target_id();
    Ok(match link.kind {
        LinkKind::Policy => db.get::<Policy>(id).await?.name,
        LinkKind::Project => db.get::<Project>(id).await?.name,
        LinkKind::Workspace | LinkKind::Exclusion => db.get::<Workspace>(id).await?.name,
    })
}

pub(super) async fn update_set(visit: &Visit) -> Result<Done> {
    sets::update(visit.call()?, visit.part("set"), set_changes(visit)).await.map(|_| Done::Saved)
}

pub(super) async fn delete_set(visit: &Visit) -> Result<Done> {
    sets::delete(visit.call()?, visit.part("set")).await?;
    to_list(visit).await
}

async fn to_list(visit: &Visit) -> Result<Done> {
    let (_, within) = visit.organization().await?;
    Ok(Done::To(format!("{}/policies", parts::organization_url(&within))))
}

pub(super) async fn link(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    within.permissions.require_owner()?;
    let kind = visit.part("kind").parse().map_err(|_| Error::not_found())?;
    let target_id = match kind {
        LinkKind::Policy => visit.text("policy"),
        LinkKind::Project => visit.text("project"),
        LinkKind::Workspace | LinkKind::Exclusion => visit.posted_workspace().await?.id,
    };
    sets::set_linked(call, visit.part("set"), kind, vec![target_id], true).await.map(|()| Done::Back)
}

pub(super) async fn unlink(visit: &Visit) -> Result<Done> {
    let kind = visit.part("kind").parse().map_err(|_| Error::not_found())?;
    let ids = vec![visit.part("target").into()];
    sets::set_linked(visit.call()?, visit.part("set"), kind, ids, false).await.map(|()| Done::Back)
}

fn changes(visit: &Visit) -> policies::Changes {
    policies::Changes {
        name: visit.line("name"),
        description: visit.line("description"),
        kind: Some("opa".into()),
        query: visit.line("query"),
        enforcement_level: visit.text("enforcement").parse().ok(),
        code: Some(visit.text("code")),
        enforce: None,
    }
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    policies::create(call, &within, changes(visit)).await.map(|_| Done::Back)
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let (policy, within) = policies::get(visit.call()?, visit.part("policy")).await?;
    let page = PolicyPage { visit, policy: &policy, is_owner: within.permissions.is_owner };
    Frame::organization(&policy.name, &within).around(visit, &page)
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    policies::update(visit.call()?, visit.part("policy"), changes(visit)).await.map(|_| Done::Saved)
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    policies::delete(visit.call()?, visit.part("policy")).await?;
    to_list(visit).await
}
