//! The audit logs of an organization and of the server.

use super::prelude::*;
use crate::service::audit::{self, Filter};
use crate::store::AuditEvent;

#[derive(Template)]
#[template(path = "audit.html")]
struct Log<'a> {
    visit: &'a Visit,
    events: Paged<AuditEvent>,
}

fn filter(visit: &Visit) -> Filter<'_> {
    Filter::read(|name| visit.query.get(name))
}

pub(super) async fn of_organization(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let events = audit::of_organization(call, &within, filter(visit), visit.page()?).await?;
    Frame::organization("Audit log", &within).around(visit, &Log { visit, events })
}

pub(super) async fn of_server(visit: &Visit) -> Result<Response> {
    let events = audit::of_server(visit.call()?, filter(visit), visit.page()?).await?;
    Frame::server("Audit log").around(visit, &Log { visit, events })
}
