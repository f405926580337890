//! The repositories that an organization's workspaces and modules use. One is kept for as long as it is used.

use jiff::Timestamp;
use oxisol_vcs::{Commit, Description};

use super::hosts::Remote;
use super::{connections, polling};
use crate::access::{Call, Within, tokens};
use crate::error::{Error, Result, ensure};
use crate::store::{Connection, Db, Module, Repository, Role, Workspace, new_id, sql};

/// A repository that its host has just shown to a connection.
pub(crate) struct Reached {
    pub(super) connection: Connection,
    pub(super) remote: Remote,
    /// As it was given.
    pub(super) identifier: String,
    pub(super) description: Description,
}

impl Reached {
    pub(super) async fn new(call: &Call, within: &Within, token_id: &str, identifier: &str) -> Result<Self> {
        let id = connections::id_of_token(token_id);
        let own = sql!("WHERE id = ? AND organization_id = ?", id, within.organization.id);
        let Some(connection) = call.db().find::<Connection>(own).await? else {
            return Err(Error::invalid(
                "A repository needs the oauth-token-id of one of the organization's connections.",
            ));
        };
        let is_valid = identifier.len() <= 512 && connection.provider.host().is_identifier(identifier);
        ensure(is_valid, "A repository is named by its owner and its name, as in acme/infra.")?;
        let remote = connection.open(&call.app, identifier)?;
        let description = remote.describe().await.map_err(|error| Error::from(error).about(identifier))?;
        Ok(Self { connection, remote, identifier: identifier.into(), description })
    }

    pub(super) fn url(&self) -> String {
        format!("{}/{}", self.connection.http_url, oxisol_net::urls::escape_path(&self.description.identifier))
    }

    /// An empty `branch` is the default one.
    pub(super) async fn head_of<'a>(&'a self, branch: &'a str) -> Result<(&'a str, Commit)> {
        let is_plain = branch.len() <= 255 && !branch.contains("..") && !branch.split('/').any(|part| part == ".");
        ensure(is_plain, "That is not the name of a branch.")?;
        let branch = if branch.is_empty() { &self.description.default_branch } else { branch };
        let head = self.remote.head_of(branch).await;
        Ok((branch, head.map_err(|error| Error::from(error).about(&format!("The branch {branch}")))?))
    }

    /// Its record, which is locked and may be new.
    pub(super) async fn keep(&self, call: &Call, within: &Within, transaction: &Db) -> Result<Repository> {
        // The connection is then not deleted meanwhile, and no other request adds the same repository.
        let connection: Connection = transaction.lock(&self.connection.id).await?;
        let identifier = &self.description.identifier;
        let known = sql!("WHERE connection_id = ? AND identifier = ?", connection.id, identifier);
        if let Some(Repository { id, .. }) = transaction.find(known).await? {
            return transaction.lock(&id).await;
        }
        let mut status_name = format!("oxisol/{}", within.organization.name);
        // One repository may be reached through two connections, whose statuses must not replace each other.
        let twins = sql!(
            "WHERE organization_id = ? AND url = ? AND status_name = ?",
            connection.organization_id,
            self.url(),
            status_name
        );
        if transaction.count::<Repository>(twins).await? > 0 {
            status_name += &format!("/{}", connection.id);
        }
        let id = new_id("repo");
        let now = Timestamp::now();
        let repository = Repository {
            sealed_secret: call.app.keys.seal(&id, tokens::new_secret().as_bytes())?,
            id,
            organization_id: connection.organization_id,
            connection_id: connection.id,
            identifier: identifier.clone(),
            url: self.url(),
            default_branch: self.description.default_branch.clone(),
            status_name,
            server_url: call.base.clone(),
            webhook_id: None,
            webhook_due_at: now,
            webhook_problem: String::new(),
            read_problem: String::new(),
            write_problem: String::new(),
            polled_at: None,
            poll_due_at: now + call.app.settings.poll_interval,
            is_restored: false,
            created_at: now,
        };
        transaction.insert(&repository).await?;
        Ok(repository)
    }
}

pub(super) async fn is_used(db: &Db, id: &str) -> Result<bool> {
    let using = || sql!("WHERE repository_id = ?", id);
    Ok(db.count::<Workspace>(using()).await? + db.count::<Module>(using()).await? > 0)
}

pub(super) async fn workspaces_of(db: &Db, id: &str) -> Result<Vec<Workspace>> {
    db.all(sql!("WHERE repository_id = ? ORDER BY folded_name", id)).await
}

/// An owner sees them all, and a member those of their workspaces.
pub(crate) async fn list(call: &Call, within: &Within) -> Result<Vec<Repository>> {
    within.permissions.require_member()?;
    let mut own = sql!("WHERE organization_id = ?", within.organization.id);
    if !within.permissions.is_owner {
        let visible = sql!("id IN (SELECT repository_id FROM workspaces WHERE repository_id IS NOT NULL");
        own = own.and(visible.and(within.permissions.visible_workspaces()).then(sql!(")")));
    }
    call.db().all(own.then(sql!("ORDER BY identifier"))).await
}

/// `needed` is a role in any one of its workspaces.
pub(crate) async fn get(call: &Call, id: &str, needed: Role) -> Result<(Repository, Within)> {
    let repository: Repository = call.db().get(id).await?;
    let within = call.organization(&repository.organization_id).await?;
    within.permissions.require_member()?;
    if !within.permissions.is_owner {
        let workspaces = workspaces_of(call.db(), id).await?;
        needed.require(workspaces.iter().filter_map(|workspace| within.permissions.role_in(workspace)).max())?;
    }
    Ok((repository, within))
}

/// Reads it now, and tries again to add a webhook that is missing.
pub(crate) async fn check_now(call: &Call, id: &str) -> Result<()> {
    get(call, id, Role::Plan).await?;
    call.db().execute(sql!("UPDATE repositories SET webhook_due_at = ? WHERE id = ?", Timestamp::now(), id)).await?;
    polling::ask_soon(call.db(), id).await
}
