use serde::Serialize;

use super::prelude::*;
use crate::service::{audit, hosted_settings, organizations};
use crate::store::Difference;

type Shown = Resource<WithSettings<wire::OrganizationAttributes>, wire::OrganizationRelationships>;

/// No client reads the changes, so only the server knows them.
#[derive(Serialize)]
struct AuditLine {
    #[serde(flatten)]
    attributes: wire::AuditEventAttributes,
    changes: Vec<Difference>,
}

pub(super) fn show(Within { organization, permissions }: &Within) -> Shown {
    let attributes = wire::OrganizationAttributes {
        name: organization.name.clone(),
        external_id: organization.id.clone(),
        email: organization.email.clone(),
        created_at: Time(organization.created_at),
        permissions: wire::OrganizationPermissions {
            can_update: permissions.is_owner,
            can_destroy: permissions.is_owner,
            can_create_team: permissions.is_owner,
            can_create_project: permissions.manages_projects,
            can_create_workspace: permissions.may_add_workspace_to(&organization.default_project_id),
        },
    };
    let settings = hosted_settings::all(hosted_settings::OF_ORGANIZATION, &organization.hosted_settings);
    let attributes = WithSettings { attributes, settings };
    let default_project = ToOne::new(ResourceType::Projects, &organization.default_project_id);
    let relationships = wire::OrganizationRelationships { default_project };
    Resource::with_relationships(ResourceType::Organizations, &organization.name, attributes, relationships)
}

/// The relationship of another resource to its organization, which the API knows by name.
pub(super) fn relationship(within: &Within) -> ToOne {
    ToOne::new(ResourceType::Organizations, &within.organization.name)
}

pub(super) async fn list(call: Call, query: Query) -> Answer {
    let paged = organizations::list(&call, query.get("q").or(query.get("q[name]")), query.page()?).await?;
    let mut resources = Vec::new();
    for organization in &paged.items {
        resources.push(show(&call.organization(&organization.id).await?));
    }
    ok(page_of(resources, paged.page, paged.total))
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
    let attributes = wire::Entitlements {
        operations: Some(true),
        state_storage: true,
        teams: true,
        agents: true,
        audit_logging: true,
        policy_enforcement: true,
        private_module_registry: true,
        vcs_integrations: true,
    };
    ok(Resource::new(ResourceType::EntitlementSets, within.organization.id, attributes))
}

pub(super) async fn audit_events(call: Call, Path(name): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&name).await?;
    let filter = audit::Filter::read(|name| query.get(&format!("filter[{name}]")));
    let events = audit::of_organization(&call, &within, filter, query.page()?).await?;
    ok(paged(&events, |event| {
        let attributes = wire::AuditEventAttributes {
            action: event.action.clone(),
            actor_id: event.actor_id.clone(),
            actor_name: event.actor_name.clone(),
            subject_id: event.subject_id.clone(),
            detail: event.detail.clone(),
            created_at: Time(event.created_at),
        };
        Resource::new(ResourceType::AuditEvents, &event.id, AuditLine { attributes, changes: event.changes.0.clone() })
    }))
}
