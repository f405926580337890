use std::sync::Arc;

use axum::extract::{Request, State};

use super::prelude::*;
use crate::App;
use crate::access::Purpose;
use crate::service::configurations;
use crate::store::Configuration;

fn attributes(configuration: &Configuration) -> Object {
    object! {
        "status": match configuration {
            Configuration { is_archived: true, .. } => "archived",
            Configuration { is_uploaded: true, .. } => "uploaded",
            _ => "pending",
        },
        "speculative": configuration.is_speculative,
        "provisional": configuration.is_provisional,
        "auto-queue-runs": configuration.queues_run,
        "source": "tfe-api",
    }
}

pub(super) fn show(configuration: &Configuration) -> Resource {
    Resource::new("configuration-versions", &configuration.id, attributes(configuration))
}

pub(super) async fn list(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(Document::paged(&configurations::list(&call, &id, query.page()?).await?, show))
}

/// Only its creator gets the upload link.
pub(super) async fn create(call: Call, Path(id): Path<String>, mut given: Given) -> Answer {
    let new = configurations::create(&call, &id, given.attributes()?).await?;
    let link = call.app.links.url(&call.base, Purpose::Configuration, &new.id);
    created(Resource::new("configuration-versions", &new.id, attributes(&new).with("upload-url", &link)))
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&configurations::get(&call, &id, Role::Read).await?))
}

pub(super) async fn download(call: Call, Path(id): Path<String>) -> Answer {
    Ok(configurations::download(&call, &id).await?.into_response())
}

pub(super) async fn upload(State(app): State<Arc<App>>, Path(link): Path<String>, request: Request) -> Result<()> {
    let (id, (parts, body)) = (app.links.open(Purpose::Configuration, &link)?, request.into_parts());
    configurations::upload(&app, &app.base_url(&parts), id, super::read_body(body, app.settings.upload_limit).await?)
        .await
}
