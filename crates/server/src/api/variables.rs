use super::prelude::*;
use crate::service::runs::results;
use crate::service::variables::precedence::Ranked;
use crate::service::variables::{self, Owner, Shown};

pub(super) fn show(Shown { variable, value }: Shown) -> Resource {
    let attributes = object! {
        "key": variable.name,
        "value": value,
        "description": variable.description,
        "category": variable.category,
        "hcl": variable.is_hcl,
        "sensitive": variable.is_sensitive,
    };
    let resource = Resource::new("vars", &variable.id, attributes.time("created-at", variable.created_at));
    match variable.set_id {
        Some(id) => resource.relate("varset", "varsets", &id),
        None => resource.relate("configurable", "workspaces", &variable.workspace_id),
    }
}

/// The same routes serve workspaces and sets.
fn owner(id: &str) -> Owner<'_> {
    if id.starts_with("varset-") { Owner::Set(id) } else { Owner::Workspace(id) }
}

pub(super) async fn list(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(Document::slice(variables::list(&call, owner(&id)).await?, query.page_or_all()?, show))
}

pub(super) async fn winning(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(Document::slice(variables::winning(&call, &id).await?, query.page_or_all()?, show))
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

fn show_sources(Ranked { key, category, sources, declared }: Ranked) -> Resource {
    let attributes = object! { "key": key, "category": category, "declared": declared, "sources": sources };
    Resource::new("variable-sources", &format!("{category}.{key}"), attributes)
}

pub(super) async fn sources_in_workspace(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(Document::slice(results::variables_of_workspace(&call, &id).await?, query.page_or_all()?, show_sources))
}

pub(super) async fn sources_in_run(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(Document::slice(results::variables_of_run(&call, &id).await?, query.page_or_all()?, show_sources))
}
