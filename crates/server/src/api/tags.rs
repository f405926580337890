//! The API has plain `tags` and `tag-bindings` with values. Here a plain tag is a binding with an empty value.

use super::prelude::*;
use crate::service::projects;
use crate::service::tags::{self, Tagged, Tags};
use crate::store::Tag;

pub(super) fn show_binding(resource_type: ResourceType, tag: &Tag) -> Resource<wire::TagBinding> {
    Resource::new(resource_type, &tag.id, wire::TagBinding { key: tag.name.clone(), value: tag.value.clone() })
}

fn bindings(resource_type: ResourceType, tags: &[Tag], query: &Query) -> Answer {
    ok(sliced(tags, query.page_or_all()?, |tag| show_binding(resource_type, tag)))
}

/// A binding has a key. A plain tag has a name, or only its id, which in the API is its name.
fn given(items: Vec<Given>) -> Result<Tags> {
    let mut tags = Tags::new();
    for mut item in items {
        let wire::NewTag { key, name, value } = item.attributes()?;
        tags.insert(key.or(name).or(item.id).unwrap_or_default(), value);
    }
    Ok(tags)
}

/// Those that come with a workspace or a project. `None` leaves its tags as they are.
pub(super) fn given_with(owner: &Given) -> Result<Option<Tags>> {
    let plain = owner.all_related("tags")?;
    let bindings = owner.all_related("tag-bindings")?;
    if plain.is_none() && bindings.is_none() {
        return Ok(None);
    }
    let mut items = plain.unwrap_or_default();
    items.extend(bindings.unwrap_or_default());
    given(items).map(Some)
}

pub(super) async fn of_organization(call: Call, Path(name): Path<String>, query: Query) -> Answer {
    let mut counts = tags::in_use(&call, &call.organization_named(&name).await?).await?;
    counts.retain(|name, _| name.contains(query.get("q").unwrap_or_default()));
    ok(sliced(counts, query.page()?, |(name, instance_count)| {
        Resource::new(ResourceType::Tags, name.clone(), wire::TagUsage { name, instance_count })
    }))
}

pub(super) async fn plain(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    call.workspace(&id, Role::Read).await?;
    let mut tags = tags::own(call.db(), Tagged::Workspace(&id)).await?;
    tags.retain(|tag| tag.value.is_empty() && tag.name.contains(query.get("name").unwrap_or_default()));
    ok(sliced(tags, query.page()?, |Tag { name, .. }| {
        Resource::new(ResourceType::Tags, name.clone(), wire::Named { name })
    }))
}

pub(super) async fn add_plain(call: Call, Path(id): Path<String>, body: Data<Vec<Given>>) -> Answer {
    let added = given(body.data)?;
    let add = |tags: &mut Tags| {
        for name in added.into_keys() {
            // A binding of that name keeps its value.
            tags.entry(name).or_default();
        }
    };
    tags::edit(&call, Tagged::Workspace(&id), add).await.map(drop).map(no_content)
}

pub(super) async fn remove_plain(call: Call, Path(id): Path<String>, body: Data<Vec<Given>>) -> Answer {
    let gone = given(body.data)?;
    let remove = |tags: &mut Tags| tags.retain(|name, _| !gone.contains_key(name));
    tags::edit(&call, Tagged::Workspace(&id), remove).await.map(drop).map(no_content)
}

pub(super) async fn of_workspace(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    call.workspace(&id, Role::State).await?;
    bindings(ResourceType::TagBindings, &tags::own(call.db(), Tagged::Workspace(&id)).await?, &query)
}

pub(super) async fn effective(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (workspace, _) = call.workspace(&id, Role::State).await?;
    bindings(ResourceType::EffectiveTagBindings, &tags::effective(call.db(), &[workspace]).await?.concat(), &query)
}

pub(super) async fn of_project(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    projects::get(&call, &id).await?;
    bindings(ResourceType::TagBindings, &tags::own(call.db(), Tagged::Project(&id)).await?, &query)
}

pub(super) async fn effective_of_project(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    projects::get(&call, &id).await?;
    bindings(ResourceType::EffectiveTagBindings, &tags::own(call.db(), Tagged::Project(&id)).await?, &query)
}

async fn bind(call: &Call, tagged: Tagged<'_>, query: &Query, body: Data<Vec<Given>>) -> Answer {
    let added = given(body.data)?;
    let tags = tags::edit(call, tagged, |tags| tags.extend(added)).await?;
    bindings(ResourceType::TagBindings, &tags, query)
}

pub(super) async fn bind_to_workspace(
    call: Call,
    Path(id): Path<String>,
    query: Query,
    body: Data<Vec<Given>>,
) -> Answer {
    bind(&call, Tagged::Workspace(&id), &query, body).await
}

pub(super) async fn bind_to_project(
    call: Call,
    Path(id): Path<String>,
    query: Query,
    body: Data<Vec<Given>>,
) -> Answer {
    bind(&call, Tagged::Project(&id), &query, body).await
}
