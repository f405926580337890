//! `team-workspaces` and `team-projects`.

use serde::Deserialize;

use super::prelude::*;
use crate::service::grants::{self, Place};
use crate::store::Grant;

#[derive(Deserialize)]
struct Access {
    access: Role,
}

fn show(grant: &Grant) -> Resource {
    let attributes = object! { "access": grant.role };
    let resource = match &grant.project_id {
        Some(id) => Resource::new("team-projects", &grant.id, attributes).relate("project", "projects", id),
        None => Resource::new("team-workspaces", &grant.id, attributes).relate(
            "workspace",
            "workspaces",
            &grant.workspace_id,
        ),
    };
    resource.relate("team", "teams", &grant.team_id)
}

pub(super) async fn in_workspace(call: Call, query: Query) -> Answer {
    let place = Place::Workspace(query.required("filter[workspace][id]")?);
    ok(Document::paged(&grants::list(&call, place, query.page()?).await?, show))
}

pub(super) async fn in_project(call: Call, query: Query) -> Answer {
    let place = Place::Project(query.required("filter[project][id]")?);
    ok(Document::paged(&grants::list(&call, place, query.page()?).await?, show))
}

async fn create(call: &Call, place: Place<'_>, mut given: Given) -> Answer {
    created(show(&grants::set(call, place, &given.required("team")?, given.attributes::<Access>()?.access).await?))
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
    ok(show(&grants::set(&call, Place::of(&grant), &grant.team_id, given.attributes::<Access>()?.access).await?))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    grants::delete(&call, &id).await.map(no_content)
}
