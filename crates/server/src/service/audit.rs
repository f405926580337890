//! Who did what.

use crate::access::{Call, Within};
use crate::error::Result;
use crate::store::{AuditEvent, Page, Paged, sql};

const NEWEST_FIRST: &str = "created_at DESC, id";

pub(crate) async fn of_organization(call: &Call, within: &Within, page: Page) -> Result<Paged<AuditEvent>> {
    within.permissions.require_owner()?;
    call.db().page(sql!("WHERE organization_id = ?", within.organization.id), NEWEST_FIRST, page).await
}

/// Sign-ins, users, their tokens, and deleted organizations.
pub(crate) async fn of_server(call: &Call, page: Page) -> Result<Paged<AuditEvent>> {
    call.require_administrator()?;
    call.db().page(sql!("WHERE organization_id IS NULL"), NEWEST_FIRST, page).await
}
