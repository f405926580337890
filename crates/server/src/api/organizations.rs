use super::prelude::*;
use crate::service::{audit, organizations};

pub(super) fn show(Within { organization, standing }: &Within) -> Resource {
    let permissions = object! {
        "can-update": standing.is_owner,
        "can-destroy": standing.is_owner,
        "can-create-team": standing.is_owner,
        "can-create-project": standing.manages_projects,
        "can-create-workspace": standing.role_in_project(&organization.default_project_id) == Some(Role::Admin),
    };
    let attributes = object! {
        "name": organization.name,
        "external-id": organization.id,
        "email": organization.email,
        "default-execution-mode": "remote",
    };
    let attributes = attributes.time("created-at", organization.created_at).nest("permissions", permissions);
    let resource = Resource::new("organizations", &organization.name, attributes);
    resource.relate("default-project", "projects", &organization.default_project_id)
}

pub(super) async fn list(call: Call, query: Query) -> Answer {
    let paged = organizations::list(&call, query.get("q").or(query.get("q[name]")), query.page()?).await?;
    let mut resources = Vec::new();
    for organization in &paged.items {
        resources.push(show(&call.organization(&organization.id).await?));
    }
    ok(Document::list(resources, paged.page, paged.total))
}

pub(super) async fn create(call: Call, mut given: Given) -> Answer {
    created(show(&organizations::create(&call, given.attributes()?).await?))
}

pub(super) async fn read(call: Call, Path(name): Path<String>) -> Answer {
    ok(show(&call.organization_named(&name).await?))
}

pub(super) async fn update(call: Call, Path(name): Path<String>, mut given: Given) -> Answer {
    let mut within = call.organization_named(&name).await?;
    organizations::update(&call, &mut within, given.attributes()?).await?;
    ok(show(&within))
}

pub(super) async fn delete(call: Call, Path(name): Path<String>) -> Answer {
    organizations::delete(&call, &call.organization_named(&name).await?).await.map(no_content)
}

/// Without `operations`, clients would run everything locally and say nothing.
pub(super) async fn entitlements(call: Call, Path(name): Path<String>) -> Answer {
    let within = call.organization_named(&name).await?;
    let attributes =
        object! { "operations": true, "state-storage": true, "teams": true, "agents": true, "audit-logging": true };
    ok(Resource::new("entitlement-sets", &within.organization.id, attributes))
}

pub(super) async fn audit_events(call: Call, Path(name): Path<String>, query: Query) -> Answer {
    let events = audit::of_organization(&call, &call.organization_named(&name).await?, query.page()?).await?;
    ok(Document::paged(&events, |event| {
        let attributes = object! {
            "action": event.action,
            "actor-id": event.actor_id,
            "actor-name": event.actor_name,
            "subject-id": event.subject_id,
            "detail": event.detail,
        };
        Resource::new("audit-events", &event.id, attributes.time("created-at", event.created_at))
    }))
}
