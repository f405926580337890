//! GitHub, and Gitea and Forgejo, whose API follows GitHub's in all but a few places.

use std::collections::HashSet;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use oxisol_net::Client;
use oxisol_net::urls::{escape, escape_path};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::Api;
use crate::{Comment, Commit, Credentials, Description, Error, Host, PullRequest, PullRequestState, Repository};
use crate::{Result, State, Status, Tag};

pub(crate) struct GitHub {
    api: Api,
    is_gitea: bool,
}

#[derive(Serialize, Deserialize)]
struct Identified {
    id: i64,
}

#[derive(Serialize, Deserialize)]
struct Pointer {
    sha: String,
}

#[derive(Serialize, Deserialize)]
struct Account {
    login: String,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    name: String,
    /// Only Gitea has it.
    username: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct RepositoryObject {
    full_name: String,
    default_branch: String,
}

#[derive(Serialize, Deserialize)]
struct Branch<C> {
    commit: C,
}

#[derive(Serialize, Deserialize)]
struct GitHubCommit {
    sha: String,
    commit: CommitText,
    /// Null, or an empty object, for an author who has no account.
    author: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
struct CommitText {
    message: String,
    author: Option<Signature>,
}

#[derive(Serialize, Deserialize)]
struct GiteaCommit {
    id: String,
    #[serde(flatten)]
    text: CommitText,
}

#[derive(Deserialize)]
struct GitHubComparison {
    merge_base_commit: Pointer,
}

#[derive(Deserialize)]
struct GiteaComparison {
    commits: Vec<Child>,
}

#[derive(Deserialize)]
struct Child {
    sha: String,
    parents: Vec<Pointer>,
}

#[derive(Serialize, Deserialize)]
struct TagObject {
    name: String,
    commit: Pointer,
}

#[derive(Serialize, Deserialize)]
struct PullObject {
    number: i64,
    title: String,
    state: String,
    user: Option<Account>,
    head: Side,
    base: Side,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
    updated_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    /// None for a fork that was deleted.
    repo: Option<Identified>,
}

impl GitHub {
    pub(crate) fn new(host: Host, client: Client, api_url: &str, identifier: &str, credentials: Credentials) -> Self {
        let api = Api::new(client, api_url, &format!("repos/{}", escape_path(identifier)), credentials);
        Self { api, is_gitea: host == Host::Gitea }
    }
}

impl CommitText {
    fn into_commit(self, sha: String, account: Option<&str>) -> Commit {
        let signed = self.author.map(|author| author.username.filter(|name| !name.is_empty()).unwrap_or(author.name));
        Commit { sha, message: self.message, author: account.map(String::from).or(signed).unwrap_or_default() }
    }
}

impl From<PullObject> for PullRequest {
    fn from(pull: PullObject) -> Self {
        let repository_of = |side: &Side| side.repo.as_ref().map(|repository| repository.id);
        // On Gitea, anyone who may read can open a pull request by a push to `refs/for/BRANCH`. It has no fork, and no
        // branch either.
        let is_from_fork =
            repository_of(&pull.head) != repository_of(&pull.base) || pull.head.branch.starts_with("refs/");
        let state = match (pull.merged_at, pull.merge_commit_sha) {
            (Some(_), sha) => PullRequestState::Merged(sha.unwrap_or_default()),
            _ if pull.state == "open" => PullRequestState::Open,
            _ => PullRequestState::Closed,
        };
        Self {
            number: pull.number,
            title: pull.title,
            author: pull.user.map(|user| user.login).unwrap_or_default(),
            head_sha: pull.head.sha,
            base_branch: pull.base.branch,
            is_from_fork,
            state,
            updated_at: pull.updated_at,
        }
    }
}

impl GiteaComparison {
    /// Gitea names no merge base. It lists the commits that only `other` has, the newest first, so the first parent
    /// that is not among them is the newest that both have.
    fn merge_base(&self, other: &str) -> Option<String> {
        if self.commits.is_empty() {
            return Some(other.into());
        }
        let own: HashSet<_> = self.commits.iter().map(|commit| &commit.sha).collect();
        let mut parents = self.commits.iter().flat_map(|commit| &commit.parents);
        parents.find(|parent| !own.contains(&parent.sha)).map(|parent| parent.sha.clone())
    }
}

#[async_trait]
impl Repository for GitHub {
    async fn describe(&self) -> Result<Description> {
        let RepositoryObject { full_name, default_branch } = self.api.poll("").await?;
        Ok(Description { identifier: full_name, default_branch })
    }

    async fn head_of(&self, branch: &str) -> Result<Commit> {
        let path = format!("/branches/{}", escape_path(branch));
        if self.is_gitea {
            let GiteaCommit { id, text } = self.api.poll::<Branch<_>>(&path).await?.commit;
            return Ok(text.into_commit(id, None));
        }
        let GitHubCommit { sha, commit, author } = self.api.poll::<Branch<_>>(&path).await?.commit;
        Ok(commit.into_commit(sha, author["login"].as_str()))
    }

    async fn merge_base(&self, one: &str, other: &str) -> Result<String> {
        let path = format!("/compare/{}...{}", escape(one), escape(other));
        if self.is_gitea {
            let comparison: GiteaComparison = self.api.get(&format!("{path}?files=false&verification=false")).await?;
            return comparison.merge_base(other).ok_or(Error::NotFound);
        }
        let comparison: GitHubComparison = self.api.get(&format!("{path}?per_page=1")).await?;
        Ok(comparison.merge_base_commit.sha)
    }

    async fn tags(&self) -> Result<Vec<Tag>> {
        let tags: Vec<TagObject> = self.api.poll_list("/tags?").await?;
        Ok(tags.into_iter().map(|tag| Tag { name: tag.name, sha: tag.commit.sha }).collect())
    }

    async fn archive(&self, sha: &str, limit: usize) -> Result<Bytes> {
        let sha = escape(sha);
        let path = if self.is_gitea { format!("/archive/{sha}.tar.gz") } else { format!("/tarball/{sha}") };
        self.api.download(&path, limit).await
    }

    async fn open_pull_requests(&self) -> Result<Vec<PullRequest>> {
        let pulls: Vec<PullObject> = self.api.poll_list("/pulls?state=open&").await?;
        Ok(pulls.into_iter().map(Into::into).collect())
    }

    async fn pull_request(&self, number: i64) -> Result<PullRequest> {
        Ok(self.api.get::<PullObject>(&format!("/pulls/{number}")).await?.into())
    }

    async fn comments(&self, number: i64) -> Result<Vec<Comment>> {
        self.api.list(&format!("/issues/{number}/comments?")).await
    }

    async fn write_comment(&self, number: i64, id: Option<i64>, body: &str) -> Result<i64> {
        let (method, path) = match id {
            Some(id) => ("PATCH", format!("/issues/comments/{id}")),
            None => ("POST", format!("/issues/{number}/comments")),
        };
        Ok(self.api.send::<Identified>(method, &path, Some(json!({ "body": body }))).await?.id)
    }

    async fn set_status(&self, sha: &str, status: &Status) -> Result<()> {
        let state = match status.state {
            State::Pending => "pending",
            State::Success => "success",
            State::Failure => "failure",
        };
        let body = json!({ "context": status.name, "state": state, "description": status.description, "target_url": status.url });
        self.api.send::<IgnoredAny>("POST", &format!("/statuses/{}", escape(sha)), Some(body)).await.map(drop)
    }

    async fn add_webhook(&self, url: &str, secret: &str) -> Result<i64> {
        let config = json!({ "url": url, "content_type": "json", "secret": secret });
        // On Gitea, `pull_request` would also stand for comments, and so for our own.
        let body = if self.is_gitea {
            let events = ["push", "create", "pull_request_only", "pull_request_sync"];
            json!({ "type": "gitea", "active": true, "events": events, "config": config })
        } else {
            json!({ "name": "web", "active": true, "events": ["push", "pull_request"], "config": config })
        };
        Ok(self.api.send::<Identified>("POST", "/hooks", Some(body)).await?.id)
    }

    async fn remove_webhook(&self, id: i64) -> Result<()> {
        self.api.send::<IgnoredAny>("DELETE", &format!("/hooks/{id}"), None).await.map(drop)
    }
}
