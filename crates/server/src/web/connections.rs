//! An organization's connections to hosts, and the repositories that it uses.

use super::form::Choice;
use super::prelude::*;
use crate::access::{Call, Within};
use crate::service::vcs::connections::{self, Changes, token_id};
use crate::service::vcs::repositories;
use crate::store::{Connection, Repository, ServiceProvider};

const PROVIDERS: [ServiceProvider; 5] = [
    ServiceProvider::GitHub,
    ServiceProvider::GitHubEnterprise,
    ServiceProvider::GitLab,
    ServiceProvider::GitLabEnterprise,
    ServiceProvider::Gitea,
];

#[derive(Template)]
#[template(path = "version_control.html")]
struct List<'a> {
    visit: &'a Visit,
    within: &'a Within,
    connections: Vec<Connection>,
    repositories: Vec<Repository>,
    providers: Vec<Choice>,
}

/// By the ids of their tokens, which is how a link names them.
pub(super) async fn choices(call: &Call, within: &Within) -> Result<Vec<Choice>> {
    let all = connections::list(call, within, ALL).await?.items;
    Ok(all.iter().map(|connection| (token_id(&connection.id), connection.title().into())).collect())
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let page = List {
        visit,
        within: &within,
        connections: connections::list(call, &within, ALL).await?.items,
        repositories: repositories::list(call, &within).await?,
        providers: PROVIDERS.iter().map(|provider| (provider.to_string(), provider.display_name().into())).collect(),
    };
    Frame::organization("Version control", &within).around(visit, &page)
}

/// The secrets are never shown, so empty fields leave them as they are.
fn changes(visit: &Visit) -> Changes {
    Changes {
        name: visit.line("name"),
        oauth_token_string: visit.line("token"),
        key: visit.line("app"),
        private_key: visit.line("key"),
        ..Changes::default()
    }
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    let changes = Changes {
        service_provider: visit.text("host").parse().ok(),
        http_url: visit.line("url"),
        api_url: visit.line("api"),
        ..changes(visit)
    };
    connections::create(call, &within, changes).await.map(|_| Done::Back)
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    connections::update(visit.call()?, visit.part("connection"), changes(visit)).await.map(|_| Done::Saved)
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    connections::delete(visit.call()?, visit.part("connection")).await.map(|()| Done::Back)
}
