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
    included: &mut Vec<Included>,
) -> Result<wire::VariableSet> {
    let attributes = wire::VariableSetAttributes {
        name: set.name.clone(),
        description: set.description.clone(),
        global: set.is_global,
        priority: set.has_priority,
        updated_at: Time(set.updated_at),
    };
    let organization = super::organizations::relationship(within);
    let parent = match &set.project_id {
        Some(id) => ToOne::new(ResourceType::Projects, id),
        None => organization.clone(),
    };
    let mut relationships = wire::VariableSetRelationships { organization, parent, ..Default::default() };
    // One who sees a set only because it applies to a workspace is not told where else it does.
    if sets::role_in(within, set.project_id.as_deref()).is_some() {
        let targets = sets::targets(call.db(), set).await?;
        let variables = variables::list(call, Owner::Set(&set.id)).await?;
        let project_ids = targets.iter().filter_map(|target| target.project_id.as_ref());
        let workspace_ids = targets.iter().filter_map(|target| target.workspace_id.as_ref());
        let variable_ids = variables.iter().map(|shown| &shown.variable.id);
        relationships.projects = Some(ToMany::new(ResourceType::Projects, project_ids));
        relationships.workspaces = Some(ToMany::new(ResourceType::Workspaces, workspace_ids));
        relationships.vars = Some(ToMany::new(ResourceType::Variables, variable_ids));
        if query.includes("vars") {
            included.extend(variables.into_iter().map(super::variables::show).map(Included::from));
        }
    }
    Ok(Resource::with_relationships(ResourceType::VariableSets, &set.id, attributes, relationships))
}

async fn one(call: &Call, (set, within): (VariableSet, Within), query: &Query) -> Result<Document<wire::VariableSet>> {
    let mut included = Vec::new();
    let shown = show(call, &set, &within, query, &mut included).await?;
    Ok(Document::new(shown).including(included))
}

async fn many(call: &Call, (sets, within): (Paged<VariableSet>, Within), query: &Query) -> Answer {
    let mut shown = Vec::new();
    let mut included = Vec::new();
    for set in &sets.items {
        shown.push(show(call, set, &within, query, &mut included).await?);
    }
    ok(page_of(shown, sets.page, sets.total).including(included))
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
    let sets = sets::list(&call, &within, query.get("q"), query.page()?).await?;
    many(&call, (sets, within), &query).await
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
