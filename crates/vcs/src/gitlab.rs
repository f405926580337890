//! GitLab, hosted or self-managed.

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use oxisol_net::Client;
use oxisol_net::urls::escape;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::Api;
use crate::{Comment, Commit, Credentials, Description, Error, PullRequest, PullRequestState, Repository};
use crate::{Result, State, Status, Tag};

pub(crate) struct GitLab {
    api: Api,
}

#[derive(Serialize, Deserialize)]
struct Identified<T> {
    id: T,
}

#[derive(Serialize, Deserialize)]
struct Project {
    path_with_namespace: String,
    /// An empty project has none.
    default_branch: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Branch {
    commit: CommitObject,
}

#[derive(Serialize, Deserialize)]
struct CommitObject {
    id: String,
    message: String,
    author_name: String,
}

#[derive(Serialize, Deserialize)]
struct TagObject {
    name: String,
    commit: Identified<String>,
}

#[derive(Serialize, Deserialize)]
struct Account {
    username: String,
}

#[derive(Serialize, Deserialize)]
struct MergeRequest {
    iid: i64,
    title: String,
    state: String,
    author: Option<Account>,
    /// None until GitLab has prepared a new merge request.
    sha: Option<String>,
    target_branch: String,
    source_project_id: Option<i64>,
    target_project_id: i64,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    updated_at: Timestamp,
}

impl GitLab {
    pub(crate) fn new(client: Client, api_url: &str, identifier: &str, credentials: Credentials) -> Self {
        Self { api: Api::new(client, api_url, &format!("projects/{}", escape(identifier)), credentials) }
    }
}

impl From<MergeRequest> for PullRequest {
    fn from(request: MergeRequest) -> Self {
        let head_sha = request.sha.unwrap_or_default();
        let state = match request.state.as_str() {
            // A fast-forward makes no merge commit.
            "merged" => {
                let sha = request.merge_commit_sha.or(request.squash_commit_sha);
                PullRequestState::Merged(sha.unwrap_or_else(|| head_sha.clone()))
            }
            "closed" => PullRequestState::Closed,
            // One that is "locked" is being merged.
            _ => PullRequestState::Open,
        };
        Self {
            number: request.iid,
            title: request.title,
            author: request.author.map(|author| author.username).unwrap_or_default(),
            head_sha,
            base_branch: request.target_branch,
            is_from_fork: request.source_project_id != Some(request.target_project_id),
            state,
            updated_at: request.updated_at,
        }
    }
}

#[async_trait]
impl Repository for GitLab {
    async fn describe(&self) -> Result<Description> {
        let Project { path_with_namespace, default_branch } = self.api.poll("").await?;
        Ok(Description { identifier: path_with_namespace, default_branch: default_branch.unwrap_or("main".into()) })
    }

    async fn head_of(&self, branch: &str) -> Result<Commit> {
        let Branch { commit } = self.api.poll(&format!("/repository/branches/{}", escape(branch))).await?;
        Ok(Commit { sha: commit.id, message: commit.message, author: commit.author_name })
    }

    async fn merge_base(&self, one: &str, other: &str) -> Result<String> {
        let path = format!("/repository/merge_base?refs%5B%5D={}&refs%5B%5D={}", escape(one), escape(other));
        Ok(self.api.get::<Identified<String>>(&path).await?.id)
    }

    async fn tags(&self) -> Result<Vec<Tag>> {
        let tags: Vec<TagObject> = self.api.poll_list("/repository/tags?").await?;
        Ok(tags.into_iter().map(|tag| Tag { name: tag.name, sha: tag.commit.id }).collect())
    }

    async fn archive(&self, sha: &str, limit: usize) -> Result<Bytes> {
        self.api.download(&format!("/repository/archive.tar.gz?sha={}", escape(sha)), limit).await
    }

    async fn open_pull_requests(&self) -> Result<Vec<PullRequest>> {
        let requests: Vec<MergeRequest> = self.api.poll_list("/merge_requests?state=opened&").await?;
        Ok(requests.into_iter().map(Into::into).collect())
    }

    async fn pull_request(&self, number: i64) -> Result<PullRequest> {
        Ok(self.api.get::<MergeRequest>(&format!("/merge_requests/{number}")).await?.into())
    }

    async fn comments(&self, number: i64) -> Result<Vec<Comment>> {
        self.api.list(&format!("/merge_requests/{number}/notes?")).await
    }

    async fn write_comment(&self, number: i64, id: Option<i64>, body: &str) -> Result<i64> {
        let (method, path) = match id {
            Some(id) => ("PUT", format!("/merge_requests/{number}/notes/{id}")),
            None => ("POST", format!("/merge_requests/{number}/notes")),
        };
        Ok(self.api.send::<Identified<i64>>(method, &path, Some(json!({ "body": body }))).await?.id)
    }

    async fn set_status(&self, sha: &str, status: &Status) -> Result<()> {
        let state = match status.state {
            State::Pending => "pending",
            State::Success => "success",
            State::Failure => "failed",
        };
        let body =
            json!({ "name": status.name, "state": state, "description": status.description, "target_url": status.url });
        match self.api.send::<IgnoredAny>("POST", &format!("/statuses/{}", escape(sha)), Some(body)).await {
            // GitLab refuses to make a status pending that is pending already.
            Err(Error::Refused { status: 400, .. }) if status.state == State::Pending => Ok(()),
            sent => sent.map(drop),
        }
    }

    async fn add_webhook(&self, url: &str, secret: &str) -> Result<i64> {
        let body = json!({
            "url": url,
            "token": secret,
            "push_events": true,
            "tag_push_events": true,
            "merge_requests_events": true,
        });
        Ok(self.api.send::<Identified<i64>>("POST", "/hooks", Some(body)).await?.id)
    }

    async fn remove_webhook(&self, id: i64) -> Result<()> {
        self.api.send::<IgnoredAny>("DELETE", &format!("/hooks/{id}"), None).await.map(drop)
    }
}
