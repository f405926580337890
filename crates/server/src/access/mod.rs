//! Who is calling, and what they may do.

mod actor;
mod changes;
mod links;
mod permissions;
pub(crate) mod tokens;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use jiff::Timestamp;

pub(crate) use self::actor::{Actor, Identity};
pub(crate) use self::links::{Links, Purpose};
pub(crate) use self::permissions::{OWNERS, Permissions};
use crate::App;
use crate::error::{Error, Result};
use crate::store::{AuditEvent, Db, Difference, Json, Organization, Project, Role, TokenKind, Workspace, new_id, sql};

/// A request from someone known. Its methods are the only way from an id to what it names.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) app: Arc<App>,
    pub(crate) actor: Actor,
    /// The server's address, with no last slash.
    pub(crate) base: String,
}

/// An organization, and what the caller may do in it.
pub(crate) struct Within {
    pub(crate) organization: Organization,
    pub(crate) permissions: Permissions,
}

impl FromRequestParts<Arc<App>> for Call {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let actor = Actor::authenticate(app, bearer(&parts.headers)?, TokenKind::Api).await?;
        Ok(Self { app: app.clone(), actor, base: app.base_url(parts) })
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Result<&str> {
    let value = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    match value.unwrap_or_default().split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Error::unauthenticated()),
    }
}

impl Call {
    pub(crate) fn db(&self) -> &Db {
        &self.app.db
    }

    pub(crate) fn require_administrator(&self) -> Result<()> {
        if !self.actor.is_administrator() {
            return Err(Error::forbidden("Only an administrator of the server may do that."));
        }
        Ok(())
    }

    pub(crate) async fn organization_named(&self, name: &str) -> Result<Within> {
        self.enter(self.db().one(sql!("WHERE name = ?", name.to_lowercase())).await?).await
    }

    pub(crate) async fn organization(&self, id: &str) -> Result<Within> {
        self.enter(self.db().get(id).await?).await
    }

    async fn enter(&self, organization: Organization) -> Result<Within> {
        let permissions =
            Permissions::of(self.db(), &self.actor, &organization.id).await?.ok_or_else(Error::not_found)?;
        Ok(Within { organization, permissions })
    }

    pub(crate) async fn project(&self, id: &str, needed: Role) -> Result<(Project, Within)> {
        let project: Project = self.db().get(id).await?;
        let within = self.organization(&project.organization_id).await?;
        needed.require(within.permissions.role_in_project(id))?;
        Ok((project, within))
    }

    pub(crate) async fn workspace(&self, id: &str, needed: Role) -> Result<(Workspace, Within)> {
        let workspace: Workspace = self.db().get(id).await?;
        let within = self.organization(&workspace.organization_id).await?;
        needed.require(within.permissions.role_in(&workspace))?;
        Ok((workspace, within))
    }

    /// Ends a transaction with its line in the audit log, so that neither exists without the other.
    pub(crate) async fn commit(&self, transaction: Db, event: Event<'_>) -> Result<()> {
        self.audit(&transaction, event).await?;
        transaction.commit().await
    }

    /// Writes a line with all that the transaction has done to the event's subject so far.
    pub(crate) async fn audit(&self, transaction: &Db, event: Event<'_>) -> Result<()> {
        let changes = changes::of(self, transaction, &event).await?;
        self.actor.write_line(transaction, event, changes).await
    }
}

/// A line of the audit log.
pub(crate) struct Event<'a> {
    pub(crate) organization_id: Option<&'a str>,
    pub(crate) action: &'a str,
    pub(crate) subject_id: &'a str,
    pub(crate) detail: &'a str,
}

impl Within {
    pub(crate) fn event<'a>(&'a self, action: &'a str, subject_id: &'a str, detail: &'a str) -> Event<'a> {
        Event { organization_id: Some(&self.organization.id), action, subject_id, detail }
    }
}

impl Actor {
    /// For what happens outside a [`Call`].
    pub(crate) async fn audit(&self, db: &Db, event: Event<'_>) -> Result<()> {
        self.write_line(db, event, Vec::new()).await
    }

    async fn write_line(&self, db: &Db, event: Event<'_>, changes: Vec<Difference>) -> Result<()> {
        let line = AuditEvent {
            id: new_id("audit"),
            organization_id: event.organization_id.map(Into::into),
            actor_id: self.id.clone(),
            actor_name: self.name.clone(),
            action: event.action.into(),
            subject_id: event.subject_id.into(),
            detail: event.detail.into(),
            created_at: Timestamp::now(),
            changes: Json(changes),
        };
        db.insert(&line).await
    }
}
