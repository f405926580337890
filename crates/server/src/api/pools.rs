use super::prelude::*;
use crate::service::pools;
use crate::store::Pool;

fn show(pool: &Pool, within: &Within) -> Resource {
    let attributes = object! { "name": pool.name, "organization-scoped": true }.time("created-at", pool.created_at);
    Resource::new("agent-pools", &pool.id, attributes).relate(
        "organization",
        "organizations",
        &within.organization.name,
    )
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    ok(Document::paged(&pools::list(&call, &within, query.get("q"), query.page()?).await?, |pool| show(pool, &within)))
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, mut given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    let name = given.text("name").unwrap_or_default().into();
    if given.attributes::<serde_json::Value>()?["organization-scoped"] == false {
        return Err(Error::invalid("A pool serves any workspace of its organization that chooses it."));
    }
    created(show(&pools::create(&call, &within, name).await?, &within))
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    let (pool, within) = pools::get(&call, &id).await?;
    ok(show(&pool, &within))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    pools::delete(&call, &id).await.map(no_content)
}
