use axum::http::Method;

use super::prelude::*;
use crate::service::variables::sets::{self, Changes, TargetKind};
use crate::service::variables::{self, Owner};
use crate::store::{Paged, VariableSet};

/// Adds its variables to `included`, if the query asks for them.
async fn show(
    call: &Call,
    set: &VariableSet,
    within: &Within,
    query: &Query,
    included: &mut Vec<Resource>,
) -> Result<Resource> {
    let attributes = object! { "name": set.name, "description": set.description, "global": set.is_global, "priority": set.has_priority };
    let mut resource = Resource::new("varsets", &set.id, attributes.time("updated-at", set.updated_at)).relate(
        "organization",
        "organizations",
        &within.organization.name,
    );
    resource = match &set.project_id {
        Some(id) => resource.relate("parent", "projects", id),
        None => resource.relate("parent", "organizations", &within.organization.name),
    };
    // One who sees a set only because it applies to a workspace is not told where else it does.
    if sets::role_in(within, set.project_id.as_deref()).is_none() {
        return Ok(resource);
    }
    let (targets, variables) =
        (sets::targets(call.db(), set).await?, variables::list(call, Owner::Set(&set.id)).await?);
    let resource = resource
        .relate_all("projects", "projects", targets.iter().filter_map(|target| target.project_id.as_ref()))
        .relate_all("workspaces", "workspaces", targets.iter().filter_map(|target| target.workspace_id.as_ref()))
        .relate_all("vars", "vars", variables.iter().map(|shown| &shown.variable.id));
    if query.includes("vars") {
        included.extend(variables.into_iter().map(super::variables::show));
    }
    Ok(resource)
}

async fn one(call: &Call, (set, within): (VariableSet, Within), query: &Query) -> Result<Document> {
    let mut included = Vec::new();
    Ok(Document::from(show(call, &set, &within, query, &mut included).await?).include(included))
}

async fn many(call: &Call, (paged, within): (Paged<VariableSet>, Within), query: &Query) -> Answer {
    let (mut shown, mut included) = (Vec::new(), Vec::new());
    for set in &paged.items {
        shown.push(show(call, set, &within, query, &mut included).await?);
    }
    ok(Document::list(shown, paged.page, paged.total).include(included))
}

fn changes(mut given: Given) -> Result<Changes> {
    let variables = given.all_related("vars")?.into_iter().flatten().map(|mut variable| variable.attributes());
    Ok(Changes {
        variables: variables.collect::<Result<_>>()?,
        project_ids: given.all_related("projects")?.map(ids).transpose()?,
        workspace_ids: given.all_related("workspaces")?.map(ids).transpose()?,
        ..given.attributes()?
    })
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    many(&call, (sets::list(&call, &within, query.get("q"), query.page()?).await?, within), &query).await
}

pub(super) async fn of_workspace(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    many(&call, sets::of_workspace(&call, &id, query.page()?).await?, &query).await
}

pub(super) async fn of_project(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    many(&call, sets::of_project(&call, &id, query.page()?).await?, &query).await
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, query: Query, given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    let project_id = given.related("parent")?.filter(|id| !id.eq_ignore_ascii_case(&organization));
    let set = sets::create(&call, &within, project_id, changes(given)?).await?;
    created(one(&call, (set, within), &query).await?)
}

pub(super) async fn read(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(one(&call, sets::get(&call, &id, false).await?, &query).await?)
}

pub(super) async fn update(call: Call, Path(id): Path<String>, query: Query, given: Given) -> Answer {
    ok(one(&call, sets::update(&call, &id, changes(given)?).await?, &query).await?)
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    sets::delete(&call, &id).await.map(no_content)
}

pub(super) async fn edit_projects(
    call: Call,
    method: Method,
    Path(id): Path<String>,
    body: Data<Vec<Given>>,
) -> Answer {
    sets::set_applied(&call, &id, TargetKind::Project, ids(body.data)?, method == Method::POST).await.map(no_content)
}

pub(super) async fn edit_workspaces(
    call: Call,
    method: Method,
    Path(id): Path<String>,
    body: Data<Vec<Given>>,
) -> Answer {
    sets::set_applied(&call, &id, TargetKind::Workspace, ids(body.data)?, method == Method::POST).await.map(no_content)
}
