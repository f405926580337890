//! The tables of version control. The names in what is stored as JSON are part of the database's format.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use oxisol_tfe::words;
use serde::{Deserialize, Serialize};

use super::Json;
use super::column::stored_as_words;
use super::sql::record;

stored_as_words!(ServiceProvider, Stage);

words! {
    pub(crate) enum ServiceProvider {
        GitHub = "github",
        GitHubEnterprise = "github_enterprise",
        GitLab = "gitlab_hosted",
        GitLabCommunity = "gitlab_community_edition",
        GitLabEnterprise = "gitlab_enterprise_edition",
        Gitea = "gitea",
    }
}

record!(
    /// An organization's credentials for a host. The API calls it an OAuth client, which has one OAuth token.
    Connection in vcs_connections {
        id: String,
        organization_id: String,
        name: String,
        provider: ServiceProvider,
        http_url: String,
        api_url: String,
        /// With this the secret is the private key of a GitHub App, and without it a token.
        app_id: Option<String>,
        sealed_secret: Vec<u8>,
        created_at: Timestamp,
    }
);

record!(
    /// One that a workspace or a module uses. Its row is the lock for its revisions and for its lanes of the outbox.
    Repository in repositories {
        id: String,
        organization_id: String,
        connection_id: String,
        /// As the host spells it.
        identifier: String,
        url: String,
        default_branch: String,
        /// How the names of its commit statuses begin. Branch rules name them, so it never changes.
        status_name: String,
        /// The server's address, as the one who connected the repository reached it.
        server_url: String,
        /// Signs the webhook's requests.
        sealed_secret: Vec<u8>,
        webhook_id: Option<i64>,
        /// When the webhook may next be added, if it has none.
        webhook_due_at: Timestamp,
        /// These three say why the last attempt failed, or are empty.
        webhook_problem: String,
        read_problem: String,
        write_problem: String,
        polled_at: Option<Timestamp>,
        poll_due_at: Timestamp,
        /// It is from a backup, and has not been read since.
        is_restored: bool,
        created_at: Timestamp,
    }
);

/// What ties a workspace to its repository.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct VcsLink {
    pub(crate) connection_id: String,
    pub(crate) provider: ServiceProvider,
    /// As it was given, since clients compare it with what they sent.
    pub(crate) identifier: String,
    pub(crate) url: String,
    /// Empty for the repository's default branch.
    pub(crate) branch: String,
    /// Whether the workspace has been given a commit of that branch.
    pub(crate) has_configuration: bool,
}

/// What ties a module to the repository whose tags are its versions.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TagSource {
    pub(crate) connection_id: String,
    pub(crate) identifier: String,
    pub(crate) url: String,
    pub(crate) tag_prefix: String,
    pub(crate) folder: String,
    /// The tags that were dealt with, each with the reason if it gave no version.
    pub(crate) seen: BTreeMap<String, Option<String>>,
}

record!(
    /// The files of one commit, which the configurations of all affected workspaces share.
    Snapshot in snapshots { id: String, organization_id: String, used_at: Timestamp }
);

record!(
    /// It has its snapshot's id. In a row of its own, it is not written again with each use.
    SnapshotContent in snapshot_contents { id: String, sealed_listing: Vec<u8>, sealed_archive: Vec<u8> }
);

record!(PullRequest in pull_requests {
    /// Nobody can guess it, so it also marks the comment.
    id: String,
    repository_id: String,
    number: i64,
    is_open: bool,
    /// Of its newest commit.
    revision_id: String,
    /// Of the commit with which its branch first had it.
    merge_revision_id: Option<String>,
    comment_id: Option<i64>,
    comment_hash: String,
    commented_at: Option<Timestamp>,
});

words! {
    pub(crate) enum Stage {
        /// Where a branch stood when it was first seen. It starts nothing, and has no status.
        Baseline = "baseline",
        AwaitsPermission = "awaits-permission",
        /// Its runs are still to be started.
        Due = "due",
        Started = "started",
        /// Its note says why it has no runs.
        Failed = "failed",
    }
}

record!(
    /// A commit that was seen at the head of a branch or of a pull request.
    Revision in revisions {
        id: String,
        repository_id: String,
        /// Counts up within the repository.
        ordinal: i64,
        pull_request_number: Option<i64>,
        /// For a pull request, the one that it is to be merged into.
        branch: String,
        sha: String,
        title: String,
        author: String,
        stage: Stage,
        /// Its pull request has a newer commit, or is closed.
        is_superseded: bool,
        /// Only for a fork: the ids of the workspaces in which someone has allowed it.
        allowed_in: Option<Json<BTreeSet<String>>>,
        left_out: Json<Vec<LeftOut>>,
        /// Why it failed, or why none of its runs is applied without a confirmation.
        note: String,
        /// The description of the last status that the host took.
        reported: String,
        /// When its runs were last asked for.
        asked_at: Timestamp,
        created_at: Timestamp,
    }
);

/// An affected workspace that got no run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LeftOut {
    pub(crate) workspace_id: String,
    /// None while it only waits for someone to allow the commit.
    pub(crate) refusal: Option<String>,
}

record!(
    /// The run `run_id` plans only once the run `needed_id`, of another workspace, has succeeded.
    Prerequisite in prerequisites { id: String, run_id: String, needed_id: String }
);

/// Where a configuration came from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ingress {
    pub(crate) identifier: String,
    pub(crate) branch: String,
    pub(crate) sha: String,
    pub(crate) url: String,
    pub(crate) title: String,
    /// Its number and its URL.
    pub(crate) pull_request: Option<(i64, String)>,
}

/// How the plan of a merge compares with the plan of its pull request.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Comparison {
    /// The pull request had no finished plan of the workspace, or that plan is no longer kept.
    NotReviewed,
    Compared {
        reviewed_id: String,
        /// The first few, each with its address.
        deviations: Vec<(String, Deviation)>,
        count: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Deviation {
    Added,
    Dropped,
    OtherAction,
    OtherValues,
}
