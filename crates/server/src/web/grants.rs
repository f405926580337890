//! The roles of teams, which a project and a workspace each have.

use std::collections::HashMap;

use super::form::Choice;
use super::prelude::*;
use crate::access::{OWNERS, Within};
use crate::service::grants::{self, Place};
use crate::service::teams;
use crate::store::Grant;

#[derive(Template)]
#[template(path = "parts/grants.html")]
pub(super) struct Grants<'a> {
    visit: &'a Visit,
    /// Each with its team's name.
    grants: Vec<(String, Grant)>,
    teams: Vec<Choice>,
}

impl HtmlSafe for Grants<'_> {}

pub(super) async fn list<'a>(visit: &'a Visit, within: &Within, place: Place<'_>) -> Result<Grants<'a>> {
    let call = visit.call()?;
    let given = grants::list(call, place, ALL).await?.items;
    let teams = teams::list(call, within, None, &[], ALL).await?;
    let teams: Vec<_> = teams.items.into_iter().map(|it| (it.id, it.name)).collect();
    let names: HashMap<_, _> = teams.iter().map(|(id, name)| (id, name.as_str())).collect();
    let mut grants = Vec::new();
    for grant in given {
        // An admin must see every role that is given here, also that of a team whose name is hidden.
        let name = names.get(&grant.team_id).copied().unwrap_or("(a secret team)");
        grants.push((name.to_owned(), grant));
    }
    grants.sort_by(|(one, _), (other, _)| one.cmp(other));
    let teams = teams.into_iter().filter(|(_, name)| name != OWNERS).collect();
    Ok(Grants { visit, grants, teams })
}

pub(super) async fn set(visit: &Visit) -> Result<Done> {
    let workspace_id;
    let place = match visit.find("project") {
        Some(id) => Place::Project(id),
        None => {
            let (_, workspace, _) = visit.workspace(Role::Admin).await?;
            workspace_id = workspace.id;
            Place::Workspace(&workspace_id)
        }
    };
    grants::set(visit.call()?, place, &visit.text("team"), visit.choice("role")?).await.map(|_| Done::Back)
}

pub(super) async fn revoke(visit: &Visit) -> Result<Done> {
    grants::delete(visit.call()?, visit.part("grant")).await.map(|()| Done::Back)
}
