use super::prelude::*;
use crate::service::pools;
use crate::store::Pool;

fn show(pool: &Pool, within: &Within) -> wire::AgentPool {
    let attributes = wire::AgentPoolAttributes {
        name: pool.name.clone(),
        organization_scoped: Some(true),
        created_at: Time(pool.created_at),
    };
    let relationships = wire::InOrganization { organization: super::organizations::relationship(within) };
    Resource::with_relationships(ResourceType::AgentPools, &pool.id, attributes, relationships)
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let pools = pools::list(&call, &within, query.get("q"), query.page()?).await?;
    ok(paged(&pools, |pool| show(pool, &within)))
}

/// The name is all that can be set.
fn given_name(mut given: Given) -> Result<Option<String>> {
    let wire::AgentPoolAttributes { name, organization_scoped, .. } = given.attributes()?;
    let excludes = given.all_related("excluded-workspaces")?.is_some_and(|excluded| !excluded.is_empty());
    if organization_scoped == Some(false) || excludes {
        return Err(Error::invalid("A pool serves any workspace of its organization that chooses it."));
    }
    Ok(Some(name).filter(|name| !name.is_empty()))
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    created(show(&pools::create(&call, &within, given_name(given)?.unwrap_or_default()).await?, &within))
}

pub(super) async fn update(call: Call, Path(id): Path<String>, given: Given) -> Answer {
    let (pool, within) = pools::rename(&call, &id, given_name(given)?).await?;
    ok(show(&pool, &within))
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    let (pool, within) = pools::get(&call, &id).await?;
    ok(show(&pool, &within))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    pools::delete(&call, &id).await.map(no_content)
}
