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

pub(super) async fn create(call: Call, Path(organization): Path<String>, mut given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    let wire::AgentPoolAttributes { name, organization_scoped, .. } = given.attributes()?;
    if organization_scoped == Some(false) {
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
