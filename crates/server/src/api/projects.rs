use super::prelude::*;
use crate::service::projects::{self, Changes, Filter};
use crate::store::Project;

pub(super) fn show(project: &Project, within: &Within) -> wire::Project {
    let is_admin = within.permissions.role_in_project(&project.id) == Some(Role::Admin);
    let attributes = wire::ProjectAttributes {
        name: project.name.clone(),
        description: project.description.clone(),
        created_at: Time(project.created_at),
        permissions: wire::ProjectPermissions {
            can_read: true,
            can_update: is_admin,
            can_destroy: is_admin,
            can_create_workspace: within.permissions.may_add_workspace_to(&project.id),
        },
    };
    let relationships = wire::InOrganization { organization: super::organizations::relationship(within) };
    Resource::with_relationships(ResourceType::Projects, &project.id, attributes, relationships)
}

fn changes(mut given: Given) -> Result<Changes> {
    Ok(Changes { tags: super::tags::given_with(&given)?, ..given.attributes()? })
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let filter = Filter { search: query.get("q"), names: query.list("filter[names]") };
    let projects = projects::list(&call, &within, filter, query.page()?).await?;
    ok(paged(&projects, |project| show(project, &within)))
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
