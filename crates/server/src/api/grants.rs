//! `team-workspaces` and `team-projects`.

use serde::Deserialize;

use super::prelude::*;
use crate::service::grants::{self, Place};
use crate::store::Grant;

#[derive(Deserialize)]
struct Access {
    access: Role,
}

fn show(grant: &Grant) -> wire::TeamAccess {
    let mut relationships =
        wire::TeamAccessRelationships { team: ToOne::new(ResourceType::Teams, &grant.team_id), ..Default::default() };
    let resource_type = match Place::of(grant) {
        Place::Project(id) => {
            relationships.project = Some(ToOne::new(ResourceType::Projects, id));
            ResourceType::TeamProjects
        }
        Place::Workspace(id) => {
            relationships.workspace = Some(ToOne::new(ResourceType::Workspaces, id));
            ResourceType::TeamWorkspaces
        }
    };
    let attributes = wire::TeamAccessAttributes { access: grant.role.to_string() };
    Resource::with_relationships(resource_type, &grant.id, attributes, relationships)
}

pub(super) async fn in_workspace(call: Call, query: Query) -> Answer {
    let place = Place::Workspace(query.required("filter[workspace][id]")?);
    ok(paged(&grants::list(&call, place, query.page()?).await?, show))
}

pub(super) async fn in_project(call: Call, query: Query) -> Answer {
    let place = Place::Project(query.required("filter[project][id]")?);
    ok(paged(&grants::list(&call, place, query.page()?).await?, show))
}

async fn create(call: &Call, place: Place<'_>, mut given: Given) -> Answer {
    let team_id = given.required("team")?;
    let Access { access } = given.attributes()?;
    created(show(&grants::set(call, place, &team_id, access).await?))
}

pub(super) async fn create_in_workspace(call: Call, given: Given) -> Answer {
    create(&call, Place::Workspace(&given.required("workspace")?), given).await
}

pub(super) async fn create_in_project(call: Call, given: Given) -> Answer {
    create(&call, Place::Project(&given.required("project")?), given).await
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&grants::get(&call, &id).await?))
}

pub(super) async fn update(call: Call, Path(id): Path<String>, mut given: Given) -> Answer {
    let grant = grants::get(&call, &id).await?;
    let Access { access } = given.attributes()?;
    ok(show(&grants::set(&call, Place::of(&grant), &grant.team_id, access).await?))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    grants::delete(&call, &id).await.map(no_content)
}
