//! From a connection to a client of one of its repositories.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::http::StatusCode;
use jiff::Timestamp;
use oxisol_context::Context;
use oxisol_net::{Client, DenyList, Options};
use oxisol_vcs::Host;

use crate::App;
use crate::error::{Error, Result};
use crate::recent::Recent;
use crate::store::{Connection, Repository, ServiceProvider};

/// After a 403, GitHub asks for this much, in case it meant a rate limit.
const PAUSE_AFTER_DENIAL: Duration = Duration::from_mins(1);

pub(super) type Remote = Arc<dyn oxisol_vcs::Repository>;

pub(crate) struct Hosts {
    client: Client,
    /// Each remembers its tokens, its rate limit and the answers that it polls.
    remotes: Recent<OnceLock<Remote>, 1024>,
}

impl Hosts {
    pub(crate) fn new(context: &Context, deny_list: &DenyList) -> Self {
        let mut options = Options::new(context);
        options.deny_list = Some(deny_list.clone());
        Self { client: Client::new(options), remotes: Recent::default() }
    }
}

impl ServiceProvider {
    pub(crate) fn host(self) -> Host {
        match self {
            Self::GitHub | Self::GitHubEnterprise => Host::GitHub,
            Self::GitLab | Self::GitLabCommunity | Self::GitLabEnterprise => Host::GitLab,
            Self::Gitea => Host::Gitea,
        }
    }
}

impl Connection {
    pub(super) fn open(&self, app: &App, identifier: &str) -> Result<Remote> {
        // Each new secret is sealed differently, so no replica goes on with the old one.
        let slot = app.hosts.remotes.get(&format!("{} {identifier} {}", self.id, crc32fast::hash(&self.sealed_secret)));
        if let Some(remote) = slot.get() {
            return Ok(remote.clone());
        }
        let remote =
            self.provider.host().open(app.hosts.client.clone(), &self.api_url, identifier, self.credentials(app)?);
        Ok(slot.get_or_init(|| remote.into()).clone())
    }
}

/// A repository, with what it takes to reach it.
pub(crate) struct Session<'a> {
    pub(super) app: &'a App,
    pub(super) repository: Repository,
    pub(super) host: Host,
    pub(super) remote: Remote,
}

impl<'a> Session<'a> {
    pub(super) async fn open(app: &'a App, repository_id: &str) -> Result<Self> {
        let repository: Repository = app.db.get(repository_id).await?;
        let connection: Connection = app.db.get(&repository.connection_id).await?;
        let remote = connection.open(app, &repository.identifier)?;
        Ok(Self { app, repository, host: connection.provider.host(), remote })
    }

    pub(super) fn server_url(&self) -> &str {
        self.app.settings.url.as_ref().unwrap_or(&self.repository.server_url)
    }
}

/// As the outbox takes it: only a 5xx is tried again.
impl From<oxisol_vcs::Error> for Error {
    fn from(error: oxisol_vcs::Error) -> Self {
        use oxisol_vcs::Error::*;
        let (status, retry_at) = match error {
            NotFound => (StatusCode::NOT_FOUND, None),
            Refused { .. } | TooLarge(_) => (StatusCode::UNPROCESSABLE_ENTITY, None),
            Denied(_) => (StatusCode::BAD_GATEWAY, Some(Timestamp::now() + PAUSE_AFTER_DENIAL)),
            Unavailable { retry_at, .. } => (StatusCode::BAD_GATEWAY, retry_at),
        };
        Self { retry_at, ..Self::new(status, error.to_string()) }
    }
}

impl Error {
    /// For a person who waits for the answer, and who can do something about the host's reason.
    pub(super) fn about(self, subject: &str) -> Self {
        if self.is_own_fault() { self } else { Self::invalid(format!("{subject} cannot be read. {self}")) }
    }

    /// What a page may say of it.
    pub(super) fn problem(&self) -> String {
        if self.is_own_fault() { "The server failed; its log says why.".into() } else { self.detail.clone() }
    }

    fn is_own_fault(&self) -> bool {
        self.status.is_server_error() && self.status != StatusCode::BAD_GATEWAY
    }
}
