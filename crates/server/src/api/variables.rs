use super::prelude::*;
use crate::service::runs::results;
use crate::service::variables::{self, Owner, Shown};

pub(super) fn show(Shown { variable, value }: Shown) -> wire::Variable {
    let attributes = wire::VariableAttributes {
        key: variable.name,
        value,
        description: variable.description,
        category: variable.category.into(),
        hcl: variable.is_hcl,
        sensitive: variable.is_sensitive,
        created_at: Time(variable.created_at),
    };
    let relationships = wire::VariableRelationships {
        varset: variable.set_id.map(|id| ToOne::new(ResourceType::VariableSets, id)),
        configurable: variable.workspace_id.map(|id| ToOne::new(ResourceType::Workspaces, id)),
    };
    Resource::with_relationships(ResourceType::Variables, variable.id, attributes, relationships)
}

/// The same routes serve workspaces and sets.
fn owner(id: &str) -> Owner<'_> {
    if id.starts_with("varset-") { Owner::Set(id) } else { Owner::Workspace(id) }
}

pub(super) async fn list(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(sliced(variables::list(&call, owner(&id)).await?, query.page_or_all()?, show))
}

pub(super) async fn winning(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(sliced(variables::winning(&call, &id).await?, query.page_or_all()?, show))
}

pub(super) async fn create(call: Call, Path(id): Path<String>, mut given: Given) -> Answer {
    created(show(variables::create(&call, owner(&id), given.attributes()?).await?))
}

pub(super) async fn read(call: Call, Path((id, variable)): Path<(String, String)>) -> Answer {
    ok(show(variables::get(&call, owner(&id), &variable).await?))
}

pub(super) async fn update(call: Call, Path((id, variable)): Path<(String, String)>, mut given: Given) -> Answer {
    ok(show(variables::update(&call, owner(&id), &variable, given.attributes()?).await?))
}

pub(super) async fn delete(call: Call, Path((id, variable)): Path<(String, String)>) -> Answer {
    variables::delete(&call, owner(&id), &variable).await.map(no_content)
}

fn show_sources(variable: wire::VariableSources) -> Resource<wire::VariableSources> {
    let id = format!("{}.{}", variable.category, variable.key);
    Resource::new(ResourceType::VariableSources, id, variable)
}

pub(super) async fn sources_in_workspace(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(sliced(results::variables_of_workspace(&call, &id).await?, query.page_or_all()?, show_sources))
}

pub(super) async fn sources_in_run(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(sliced(results::variables_of_run(&call, &id).await?, query.page_or_all()?, show_sources))
}
