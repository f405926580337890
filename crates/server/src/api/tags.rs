//! The API has plain `tags` and `tag-bindings` with values. Here a plain tag is a binding with an empty value.

use super::prelude::*;
use crate::service::projects;
use crate::service::tags::{self, Tagged, Tags};
use crate::store::Tag;

pub(super) fn show_binding(kind: &'static str, tag: &Tag) -> Resource {
    Resource::new(kind, &tag.id, object! { "key": tag.name, "value": tag.value })
}

fn bindings(kind: &'static str, tags: &[Tag], query: &Query) -> Answer {
    ok(Document::slice(tags, query.page_or_all()?, |tag| show_binding(kind, tag)))
}

/// A plain tag's id in the API is its name.
fn given(items: Vec<Given>) -> Tags {
    let pair = |item: &Given| {
        let name = item.text("key").or(item.text("name")).or(item.id.as_deref()).unwrap_or_default();
        (name.to_owned(), item.text("value").unwrap_or_default().to_owned())
    };
    items.iter().map(pair).collect()
}

/// Those that come with a workspace or a project.
pub(super) fn given_with(owner: &Given) -> Result<Option<Tags>> {
    let lists = [owner.all_related("tags")?, owner.all_related("tag-bindings")?];
    Ok(lists.iter().any(Option::is_some).then(|| given(lists.into_iter().flatten().flatten().collect())))
}

pub(super) async fn of_organization(call: Call, Path(name): Path<String>, query: Query) -> Answer {
    let mut counts = tags::in_use(&call, &call.organization_named(&name).await?).await?;
    counts.retain(|name, _| name.contains(query.get("q").unwrap_or_default()));
    let show = |(name, count): (String, usize)| {
        Resource::new("tags", &name, object! { "name": name, "instance-count": count })
    };
    ok(Document::slice(counts, query.page()?, show))
}

pub(super) async fn plain(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    call.workspace(&id, Role::Read).await?;
    let mut tags = tags::own(call.db(), Tagged::Workspace(&id)).await?;
    tags.retain(|tag| tag.value.is_empty() && tag.name.contains(query.get("name").unwrap_or_default()));
    ok(Document::slice(tags, query.page()?, |tag| Resource::new("tags", &tag.name, object! { "name": tag.name })))
}

pub(super) async fn add_plain(call: Call, Path(id): Path<String>, body: Data<Vec<Given>>) -> Answer {
    let add = |tags: &mut Tags| given(body.data).into_keys().for_each(|name| _ = tags.entry(name).or_default());
    tags::edit(&call, Tagged::Workspace(&id), add).await.map(drop).map(no_content)
}

pub(super) async fn remove_plain(call: Call, Path(id): Path<String>, body: Data<Vec<Given>>) -> Answer {
    let gone = given(body.data);
    let remove = |tags: &mut Tags| tags.retain(|name, _| !gone.contains_key(name));
    tags::edit(&call, Tagged::Workspace(&id), remove).await.map(drop).map(no_content)
}

pub(super) async fn of_workspace(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    call.workspace(&id, Role::State).await?;
    bindings("tag-bindings", &tags::own(call.db(), Tagged::Workspace(&id)).await?, &query)
}

pub(super) async fn effective(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (workspace, _) = call.workspace(&id, Role::State).await?;
    bindings("effective-tag-bindings", &tags::effective(call.db(), &[workspace]).await?.concat(), &query)
}

pub(super) async fn of_project(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    projects::get(&call, &id).await?;
    bindings("tag-bindings", &tags::own(call.db(), Tagged::Project(&id)).await?, &query)
}

pub(super) async fn effective_of_project(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    projects::get(&call, &id).await?;
    bindings("effective-tag-bindings", &tags::own(call.db(), Tagged::Project(&id)).await?, &query)
}

async fn bind(call: &Call, tagged: Tagged<'_>, query: &Query, body: Data<Vec<Given>>) -> Answer {
    bindings("tag-bindings", &tags::edit(call, tagged, |tags| tags.extend(given(body.data))).await?, query)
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
