//! Offers a workspace for each root module of a repository.

use std::collections::HashMap;

use axum::http::StatusCode;

use super::form::Choice;
use super::prelude::*;
use super::{connections, projects};
use crate::access::{Call, Within};
use crate::service::vcs::roots::{self, Offer, OfferedRoot};

#[derive(Template)]
#[template(path = "roots.html")]
struct RootsPage<'a> {
    visit: &'a Visit,
    within: &'a Within,
    connections: Vec<Choice>,
    projects: Vec<Choice>,
    /// None until a repository is named.
    roots: Option<Result<Vec<OfferedRoot>>>,
}

impl RootsPage<'_> {
    fn has_new(&self) -> bool {
        self.roots.iter().flatten().flatten().any(|offered| offered.workspace.is_none())
    }
}

async fn offer(visit: &Visit, call: &Call, within: &Within) -> Result<Offer> {
    let [connection, repository, branch] = ["connection", "repository", "branch"].map(|name| visit.asked(name).trim());
    roots::find(call, within, connection, repository, branch).await
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let mut roots = None;
    if visit.query.get("repository").is_some() {
        roots = match offer(visit, call, &within).await {
            Err(error) if error.status != StatusCode::UNPROCESSABLE_ENTITY => return Err(error),
            found => Some(found.map(|offer| offer.roots)),
        };
    }
    let mut projects = projects::choices(call, &within).await?;
    projects.retain(|(id, _)| within.permissions.may_add_workspace_to(id));
    let page =
        RootsPage { visit, within: &within, connections: connections::choices(call, &within).await?, projects, roots };
    Frame::organization("Workspaces from a repository", &within).around(visit, &page)
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    let offer = offer(visit, call, &within).await?;
    let posted: HashMap<_, _> = visit.posted.pairs().collect();
    let mut names = HashMap::new();
    for OfferedRoot { root, .. } in &offer.roots {
        if posted.contains_key(&*format!("create.{}", root.name)) {
            let name = posted.get(&*format!("name.{}", root.name)).copied().unwrap_or_default();
            names.insert(root.name.clone(), name.trim().to_owned());
        }
    }
    ensure(!names.is_empty(), "Choose at least one root module.")?;
    roots::create(call, &within, offer, visit.posted.get("project").map(Into::into), names).await?;
    Ok(Done::Back)
}
