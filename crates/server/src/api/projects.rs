use super::prelude::*;
use crate::service::projects::{self, Changes, Filter};
use crate::store::Project;

pub(super) fn show(project: &Project, within: &Within) -> Resource {
    let is_admin = within.standing.role_in_project(&project.id) == Some(Role::Admin);
    let permissions =
        object! { "can-read": true, "can-update": is_admin, "can-destroy": is_admin, "can-create-workspace": is_admin };
    let attributes = object! { "name": project.name, "description": project.description };
    Resource::new(
        "projects",
        &project.id,
        attributes.time("created-at", project.created_at).nest("permissions", permissions),
    )
    .relate("organization", "organizations", &within.organization.name)
}

fn changes(mut given: Given) -> Result<Changes> {
    Ok(Changes { tags: super::tags::given_with(&given)?, ..given.attributes()? })
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let filter = Filter { search: query.get("q"), names: query.list("filter[names]") };
    ok(Document::paged(&projects::list(&call, &within, filter, query.page()?).await?, |project| show(project, &within)))
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    created(show(&projects::create(&call, &within, changes(given)?).await?, &within))
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    let (project, within) = projects::get(&call, &id).await?;
    ok(show(&project, &within))
}

pub(super) async fn update(call: Call, Path(id): Path<String>, given: Given) -> Answer {
    let (project, within) = projects::update(&call, &id, changes(given)?).await?;
    ok(show(&project, &within))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    projects::delete(&call, &id).await.map(no_content)
}
