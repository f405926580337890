use axum::http::StatusCode;
use serde_json::{Value, json};

use super::prelude::*;
use crate::service::triggers::{self, Direction, Linked};

fn show(Linked { trigger, workspace, source }: &Linked) -> Resource<Value, Value> {
    let attributes = json!({
        "workspace-name": workspace.name,
        "sourceable-name": source.name,
        "created-at": Time(trigger.created_at),
    });
    let relationships = json!({
        "workspace": ToOne::new(ResourceType::Workspaces, &workspace.id),
        "sourceable": ToOne::new(ResourceType::Workspaces, &source.id),
    });
    Resource::with_relationships(ResourceType::RunTriggers, &trigger.id, attributes, relationships)
}

pub(super) async fn list(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    call.workspace(&id, Role::Read).await?;
    let direction = match query.get("filter[run-trigger][type]") {
        Some("inbound") => Direction::Inbound,
        Some("outbound") => Direction::Outbound,
        _ => return Err(Error::new(StatusCode::BAD_REQUEST, "filter[run-trigger][type] must be inbound or outbound.")),
    };
    ok(paged(&triggers::list(&call, &id, direction, query.page()?).await?, show))
}

pub(super) async fn create(call: Call, Path(id): Path<String>, given: Given) -> Answer {
    call.workspace(&id, Role::Admin).await?;
    created(show(&triggers::create(&call, &id, &given.required("sourceable")?).await?))
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&triggers::get(&call, &id).await?))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    triggers::delete(&call, &id).await.map(no_content)
}
