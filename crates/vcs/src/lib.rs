//! A repository on GitHub, GitLab, Gitea or Forgejo, behind the one trait [`Repository`].
//!
//! Invariants:
//! - Each request is tried once. An [`Error`] says whether, and from when, another attempt may help.
//! - No request is sent while the host has asked for a pause.
//! - Credentials go only to the origin of the API's URL, wherever a redirect leads.
//! - Content is asked for by its commit, and never by a name that may move between two requests.

mod api;
mod github;
mod github_app;
mod gitlab;
mod webhook;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use oxisol_net::Client;

pub use self::github_app::GitHubApp;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    GitHub,
    GitLab,
    /// Or Forgejo, which has the same API.
    Gitea,
}

pub enum Credentials {
    Token(String),
    App(GitHubApp),
}

/// Each displays as a sentence.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("The host does not have it, or does not show it to this connection.")]
    NotFound,
    /// The same request would fail again.
    #[error("{why}")]
    Refused { status: u16, why: String },
    /// The credentials do not allow it. Someone may mend that.
    #[error("{0}")]
    Denied(String),
    #[error("{why}")]
    Unavailable { why: String, retry_at: Option<Timestamp> },
    #[error("The host's answer is over the limit of {} MiB.", .0 >> 20)]
    TooLarge(usize),
}

#[async_trait]
pub trait Repository: Send + Sync {
    async fn describe(&self) -> Result<Description>;

    async fn head_of(&self, branch: &str) -> Result<Commit>;

    /// The newest commit that both have in their histories.
    async fn merge_base(&self, one: &str, other: &str) -> Result<String>;

    async fn tags(&self) -> Result<Vec<Tag>>;

    /// A gzipped tar archive of at most `limit` bytes, with the commit's files in one folder.
    async fn archive(&self, sha: &str, limit: usize) -> Result<Bytes>;

    async fn open_pull_requests(&self) -> Result<Vec<PullRequest>>;

    async fn pull_request(&self, number: i64) -> Result<PullRequest>;

    async fn comments(&self, number: i64) -> Result<Vec<Comment>>;

    /// Edits the comment with this id, or adds one. Gives its id.
    async fn write_comment(&self, number: i64, id: Option<i64>, body: &str) -> Result<i64>;

    async fn set_status(&self, sha: &str, status: &Status) -> Result<()>;

    /// For pushes, tags and pull requests. Gives its id.
    async fn add_webhook(&self, url: &str, secret: &str) -> Result<i64>;

    async fn remove_webhook(&self, id: i64) -> Result<()>;
}

pub struct Description {
    /// As the host spells it, such as `acme/infra`.
    pub identifier: String,
    pub default_branch: String,
}

pub struct Commit {
    pub sha: String,
    pub message: String,
    /// The author's account where the host knows it, and otherwise the name in the commit.
    pub author: String,
}

pub struct Tag {
    pub name: String,
    pub sha: String,
}

/// GitLab calls it a merge request.
pub struct PullRequest {
    pub number: i64,
    pub title: String,
    pub author: String,
    pub head_sha: String,
    pub base_branch: String,
    /// Its commits are on no branch of this repository, so anyone may have made them.
    pub is_from_fork: bool,
    pub state: PullRequestState,
    pub updated_at: Timestamp,
}

#[derive(PartialEq, Eq)]
pub enum PullRequestState {
    Open,
    Closed,
    /// With the commit that brought it onto its base branch.
    Merged(String),
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Comment {
    pub id: i64,
    pub body: String,
}

pub struct Status {
    /// A later status with the same name replaces it.
    pub name: String,
    pub state: State,
    /// GitHub takes 140 characters.
    pub description: String,
    pub url: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    Success,
    Failure,
}

impl Host {
    /// Sends no request. The repository remembers answers and tokens, so it is worth keeping.
    pub fn open(
        self,
        client: Client,
        api_url: &str,
        identifier: &str,
        credentials: Credentials,
    ) -> Box<dyn Repository> {
        match self {
            Self::GitHub | Self::Gitea => Box::new(github::GitHub::new(self, client, api_url, identifier, credentials)),
            Self::GitLab => Box::new(gitlab::GitLab::new(client, api_url, identifier, credentials)),
        }
    }

    /// Whether it has the form `owner/name`. On GitLab, groups may be nested.
    pub fn is_identifier(self, text: &str) -> bool {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        let is_name = |name: &str| !matches!(name, "" | "." | "..") && name.chars().all(is_allowed);
        let names = Vec::from_iter(text.split('/'));
        let most = if self == Self::GitLab { 22 } else { 2 };
        (2..=most).contains(&names.len()) && names.into_iter().all(is_name)
    }

    /// The page of a pull request, from that of its repository.
    pub fn pull_request_url(self, repository_url: &str, number: i64) -> String {
        match self {
            Self::GitHub => format!("{repository_url}/pull/{number}"),
            Self::GitLab => format!("{repository_url}/-/merge_requests/{number}"),
            Self::Gitea => format!("{repository_url}/pulls/{number}"),
        }
    }

    pub fn commit_url(self, repository_url: &str, sha: &str) -> String {
        let sha = oxisol_net::urls::escape(sha);
        match self {
            Self::GitHub | Self::Gitea => format!("{repository_url}/commit/{sha}"),
            Self::GitLab => format!("{repository_url}/-/commit/{sha}"),
        }
    }
}
