//! The roles of teams, which a project and a workspace each have.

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
    let teams: Vec<_> = teams.items.into_iter().filter(|it| it.name != OWNERS).map(|it| (it.id, it.name)).collect();
    let grant_of = |(id, name): &Choice| Some((name.clone(), given.iter().find(|it| it.team_id == *id)?.clone()));
    Ok(Grants { visit, grants: teams.iter().filter_map(grant_of).collect(), teams })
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
