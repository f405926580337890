//! HCP Terraform shows a connection to a host as an OAuth client with an OAuth token.

use serde_json::{Value, json};

use super::prelude::*;
use crate::service::vcs::connections::{self, id_of_token, token_id};
use crate::store::Connection;

/// The token and the private key are never told back.
fn show(connection: &Connection, within: &Within) -> Resource<Value, Value> {
    let attributes = json!({
        "name": Some(&connection.name).filter(|name| !name.is_empty()),
        "service-provider": connection.provider,
        "service-provider-display-name": connection.provider.display_name(),
        "http-url": connection.http_url,
        "api-url": connection.api_url,
        "key": connection.app_id,
        "organization-scoped": true,
        "created-at": Time(connection.created_at),
    });
    let relationships = json!({
        "organization": super::organizations::relationship(within),
        "oauth-tokens": ToMany::new(ResourceType::OauthTokens, [&token_id(&connection.id)]),
    });
    Resource::with_relationships(ResourceType::OauthClients, &connection.id, attributes, relationships)
}

fn show_token(connection: &Connection) -> Resource<Value, Value> {
    let attributes = json!({ "has-ssh-key": false, "created-at": Time(connection.created_at) });
    let relationships = json!({ "oauth-client": ToOne::new(ResourceType::OauthClients, &connection.id) });
    Resource::with_relationships(ResourceType::OauthTokens, token_id(&connection.id), attributes, relationships)
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    ok(paged(&connections::list(&call, &within, query.page()?).await?, |connection| show(connection, &within)))
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, mut given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    created(show(&connections::create(&call, &within, given.attributes()?).await?, &within))
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    let (connection, within) = connections::get(&call, &id).await?;
    ok(show(&connection, &within))
}

pub(super) async fn update(call: Call, Path(id): Path<String>, mut given: Given) -> Answer {
    let (connection, within) = connections::update(&call, &id, given.attributes()?).await?;
    ok(show(&connection, &within))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    connections::delete(&call, &id).await.map(no_content)
}

pub(super) async fn tokens_of_organization(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    ok(paged(&connections::list(&call, &within, query.page()?).await?, show_token))
}

pub(super) async fn tokens_of_client(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (connection, _) = connections::get(&call, &id).await?;
    ok(sliced([&connection], query.page()?, show_token))
}

pub(super) async fn read_token(call: Call, Path(id): Path<String>) -> Answer {
    ok(show_token(&connections::get(&call, &id_of_token(&id)).await?.0))
}
