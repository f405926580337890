use serde_json::{Value, json};

use super::prelude::*;
use crate::service::notifications;
use crate::store::{Json, Notification};

/// The token is never told back.
fn show(call: &Call, notification: &Notification) -> Result<Resource<Value, Value>> {
    let url = notification.url(&call.app)?;
    let mut responses = Vec::new();
    if let Some(Json(attempt)) = &notification.last_attempt {
        responses.push(json!({
            "url": url,
            "body": attempt.describe(),
            "code": attempt.answer.as_ref().map(u16::to_string).unwrap_or_default(),
            "headers": {},
            "sent-at": attempt.at,
            // HCP Terraform's clients read a string.
            "successful": attempt.has_succeeded().to_string(),
        }));
    }
    let attributes = json!({
        "name": notification.name,
        "destination-type": notification.destination,
        "enabled": notification.is_enabled,
        "url": url,
        "token": null,
        "triggers": notification.occasions.0,
        "delivery-responses": responses,
        "created-at": Time(notification.created_at),
        "updated-at": Time(notification.updated_at),
    });
    let relationships = json!({ "subscribable": ToOne::new(ResourceType::Workspaces, &notification.workspace_id) });
    let kind = ResourceType::NotificationConfigurations;
    Ok(Resource::with_relationships(kind, &notification.id, attributes, relationships))
}

pub(super) async fn list(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let found = notifications::list(&call, &id, query.page()?).await?;
    let shown = found.items.iter().map(|notification| show(&call, notification)).collect::<Result<_>>()?;
    ok(page_of(shown, found.page, found.total))
}

pub(super) async fn create(call: Call, Path(id): Path<String>, mut given: Given) -> Answer {
    created(show(&call, &notifications::create(&call, &id, given.attributes()?).await?)?)
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&call, &notifications::get(&call, &id).await?.0)?)
}

pub(super) async fn update(call: Call, Path(id): Path<String>, mut given: Given) -> Answer {
    ok(show(&call, &notifications::update(&call, &id, given.attributes()?).await?)?)
}

pub(super) async fn verify(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&call, &notifications::verify(&call, &id).await?)?)
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    notifications::delete(&call, &id).await.map(no_content)
}
