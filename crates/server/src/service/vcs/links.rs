//! Ties a workspace to a branch of a repository.

use oxisol_vcs::Commit;
use serde::{Deserialize, Deserializer};

use super::repositories::Reached;
use super::{connections, polling, sync, webhooks};
use crate::access::{Call, Within};
use crate::error::{Result, ensure};
use crate::store::{Db, Json, Repository, VcsLink, Workspace};

/// The attribute `vcs-repo`. What it leaves out stays as it is.
#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Changes {
    pub(crate) identifier: Option<String>,
    pub(crate) oauth_token_id: Option<String>,
    pub(crate) branch: Option<String>,
    pub(crate) github_app_installation_id: Option<String>,
    pub(crate) ingress_submodules: Option<bool>,
    pub(crate) tags_regex: Option<String>,
}

/// What a request asks of a workspace's link.
#[derive(Default)]
pub(crate) enum Wish {
    #[default]
    Keep,
    /// The API says this with null.
    Remove,
    Change(Changes),
    /// For many workspaces, the host is asked only once.
    Set(std::sync::Arc<Target>),
}

impl<'de> Deserialize<'de> for Wish {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or(Self::Remove, Self::Change))
    }
}

/// A branch that its host has just shown.
pub(crate) struct Target {
    pub(super) reached: Reached,
    /// As it was given, so empty for the default one.
    given_branch: String,
    pub(super) branch: String,
    pub(super) head: Commit,
}

impl Changes {
    pub(super) fn refuse_unsupported(&self) -> Result<()> {
        let is_unset = |text: &Option<String>| text.as_ref().is_none_or(String::is_empty);
        ensure(self.ingress_submodules != Some(true), "Submodules are not supported. Call them as git modules.")?;
        ensure(is_unset(&self.tags_regex), "Runs for tags are not supported. Let the workspace follow a branch.")?;
        ensure(
            is_unset(&self.github_app_installation_id),
            "Make a connection for the GitHub App, and give its oauth-token-id in place of the installation's id.",
        )
    }
}

impl Target {
    pub(super) async fn new(
        call: &Call,
        within: &Within,
        token_id: &str,
        identifier: &str,
        branch: &str,
    ) -> Result<Self> {
        let reached = Reached::new(call, within, token_id, identifier).await?;
        let (real_branch, head) = reached.head_of(branch).await?;
        Ok(Self { branch: real_branch.into(), given_branch: branch.into(), head, reached })
    }
}

impl Wish {
    /// Asks the host, and so must come before the transaction. No [`Wish::Change`] is left after it.
    pub(crate) async fn check(self, call: &Call, within: &Within, workspace: &Workspace) -> Result<Self> {
        let Self::Change(changes) = self else { return Ok(self) };
        changes.refuse_unsupported()?;
        let mut old = <[String; 3]>::default();
        if let Some(link) = workspace.link() {
            old = [connections::token_id(&link.connection_id), link.identifier.clone(), link.branch.clone()];
        }
        let mut new = old.clone();
        for (field, given) in new.iter_mut().zip([changes.oauth_token_id, changes.identifier, changes.branch]) {
            crate::service::assign(field, given);
        }
        // Clients send the link with every change, or send it empty where there is none.
        if new == old {
            return Ok(Self::Keep);
        }
        let [token_id, identifier, branch] = &new;
        Ok(Self::Set(Target::new(call, within, token_id, identifier, branch).await?.into()))
    }

    /// The caller stores the workspace, commits, and then calls [`Fulfilled::announce`].
    pub(crate) async fn fulfil(
        self,
        call: &Call,
        within: &Within,
        transaction: &Db,
        workspace: &mut Workspace,
    ) -> Result<Fulfilled> {
        if matches!(self, Self::Keep) {
            return Ok(Fulfilled::default());
        }
        let mut fulfilled = Fulfilled { left: workspace.repository_id.take(), joined: None };
        workspace.vcs_link = None;
        if let Self::Set(target) = self {
            let repository = target.reached.keep(call, within, transaction).await?;
            // A push that comes before the first sync is then seen as one.
            sync::keep_baseline(transaction, &repository.id, &target.branch, &target.head).await?;
            workspace.vcs_link = Some(Json(VcsLink {
                connection_id: repository.connection_id,
                provider: target.reached.connection.provider,
                identifier: target.reached.identifier.clone(),
                url: repository.url,
                branch: target.given_branch.clone(),
                has_configuration: false,
            }));
            workspace.repository_id = Some(repository.id);
            fulfilled.joined.clone_from(&workspace.repository_id);
        }
        Ok(fulfilled)
    }
}

/// The repositories that have lost and gained a user.
#[derive(Default)]
#[must_use]
pub(crate) struct Fulfilled {
    pub(crate) left: Option<String>,
    pub(crate) joined: Option<String>,
}

impl Fulfilled {
    /// The next poll makes up for whatever fails here.
    pub(crate) async fn announce(self, call: &Call) {
        if let Some(id) = &self.joined {
            webhooks::add_for(&call.app, id).await;
        }
        for id in self.joined.iter().chain(&self.left) {
            let _ = polling::ask_soon(call.db(), id).await;
        }
    }
}

impl Workspace {
    pub(crate) fn link(&self) -> Option<&VcsLink> {
        self.vcs_link.as_ref().map(|link| &link.0)
    }

    /// Whether it is tied to this branch of this repository.
    pub(super) fn follows(&self, repository: &Repository, branch: &str) -> bool {
        self.branch_in(repository) == Some(branch)
    }

    pub(super) fn branch_in<'a>(&'a self, repository: &'a Repository) -> Option<&'a str> {
        if self.repository_id.as_ref() != Some(&repository.id) {
            return None;
        }
        let branch = &self.link()?.branch;
        Some(if branch.is_empty() { &repository.default_branch } else { branch })
    }
}
