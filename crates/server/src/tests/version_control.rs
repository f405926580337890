//! Who may do what with a repository, and what is kept of it. The interoperability suite has the runs themselves.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Uri;
use axum::response::IntoResponse;
use axum::{Json, Router};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::harness::{Server, archive, text};
use crate::serve::{bind, listen};
use crate::service::vcs::polling;
use crate::store::{Revision, Run, Snapshot, Workspace, sql};
use crate::{jobs, outbox};

/// As much of GitHub as takes a repository of one file as far as its runs.
pub(super) struct Host {
    url: String,
    /// The head of `main`, and the open pull requests.
    content: Arc<Mutex<(String, Vec<Value>)>>,
}

impl Host {
    pub(super) async fn start() -> Self {
        let content = Arc::new(Mutex::new(("first".to_owned(), Vec::new())));
        let shared = content.clone();
        let answer = async move |uri: Uri| {
            let (head, pulls) = shared.lock().clone();
            let words = Vec::from_iter(uri.path().split('/').skip(6));
            Json(match words[..] {
                [] => json!({ "full_name": "acme/infra", "default_branch": "main" }),
                ["branches", _] => json!({ "commit": { "sha": head, "commit": { "message": "m" }, "author": null } }),
                ["pulls"] => pulls.into(),
                ["compare", _] => json!({ "merge_base_commit": { "sha": head } }),
                ["tarball", sha] => return archive(&[("top/main.tf", &format!("# {sha}"))]).into_response(),
                ["issues", _, "comments"] if uri.query().is_some() => json!([]),
                _ => json!({ "id": 1 }),
            })
            .into_response()
        };
        let (listener, bound) = bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        tokio::spawn(listen(listener, None, Router::new().fallback(answer), axum_server::Handle::new()));
        Self { url: format!("http://{bound}"), content }
    }

    /// Gives the connection's id, and a value for `vcs-repo`.
    pub(super) async fn connect(&self, server: &Server, organization: &str) -> (String, Value) {
        let client =
            json!({ "service-provider": "github_enterprise", "http-url": self.url, "oauth-token-string": "hunter2" });
        let id = server.post(&format!("organizations/{organization}/oauth-clients"), client).await.id();
        let link = json!({ "identifier": "acme/infra", "oauth-token-id": id.replacen("oc", "ot", 1) });
        (id, link)
    }

    pub(super) async fn open_from_fork(&self, server: &Server, workspace: &str) -> Revision {
        let side = |id: i64, sha: &str| json!({ "ref": "main", "sha": sha, "repo": { "id": id } });
        let mut pull =
            json!({ "number": 1, "title": "t", "state": "open", "head": side(2, "forked"), "base": side(1, "first") });
        pull["updated_at"] = Timestamp::now().to_string().into();
        self.content.lock().1.push(pull);
        sync(server, workspace).await
    }

    async fn push(&self, server: &Server, workspace: &str, sha: &str) -> Revision {
        self.content.lock().0 = sha.into();
        sync(server, workspace).await
    }
}

/// Gives the newest revision of the workspace's repository.
async fn sync(server: &Server, workspace: &str) -> Revision {
    let db = &server.app.db;
    let repository_id = db.get::<Workspace>(workspace).await.unwrap().repository_id.unwrap();
    polling::ask_soon(db, &repository_id).await.unwrap();
    // A comment's errand would wait here for runs that no worker takes.
    db.execute(sql!("UPDATE pull_requests SET commented_at = NULL")).await.unwrap();
    while let Some(delivery) = outbox::take(db).await.unwrap() {
        outbox::attempt(&server.app, delivery).await;
        db.execute(sql!("UPDATE pull_requests SET commented_at = NULL")).await.unwrap();
    }
    db.one(sql!("WHERE repository_id = ? ORDER BY ordinal DESC", repository_id)).await.unwrap()
}

async fn follower(server: &Server, name: &str, link: &Value) -> String {
    server
        .post("organizations/acme/workspaces", json!({ "name": name, "vcs-repo": link, "auto-apply": true }))
        .await
        .id()
}

async fn runs_of(server: &Server, workspace: &str) -> Vec<Run> {
    server.app.db.all(sql!("WHERE workspace_id = ?", workspace)).await.unwrap()
}

#[tokio::test]
async fn a_fork_is_allowed_only_in_the_workspaces_of_whoever_allows_it() {
    let server = Server::start().await;
    let host = Host::start().await;
    let (_, link) = host.connect(&server, "acme").await;
    let own = follower(&server, "own", &link).await;
    let other = follower(&server, "other", &link).await;
    let (_, team, token) = server.member("acme", "kim").await;
    server.grant(&team, &own, "write").await;
    server.grant(&team, &other, "plan").await;
    let revision = host.open_from_fork(&server, &own).await;
    assert_eq!(server.app.db.count::<Snapshot>(sql!("WHERE id LIKE '%forked'")).await.unwrap(), 0);

    let allow = format!("vcs-revisions/{}/actions/allow", revision.id);
    server.send(&token, "POST", &allow, "").await.ok();
    sync(&server, &own).await;
    assert_eq!([runs_of(&server, &own).await.len(), runs_of(&server, &other).await.len()], [1, 0]);
    server.send(&token, "POST", &allow, "").await.refused(409, "any workspace of yours");
    server.post(&allow, json!({})).await.ok();
    sync(&server, &own).await;
    assert_eq!([runs_of(&server, &own).await.len(), runs_of(&server, &other).await.len()], [1, 1]);
    let events = server.get("organizations/acme/audit-events?filter[action]=commit.allow").await;
    assert_eq!(events.each("actor-name"), ["operator", "kim"]);
}

#[tokio::test]
async fn without_a_survey_every_workspace_is_planned_and_none_is_applied_unasked() {
    let server = Server::start().await;
    let host = Host::start().await;
    let workspace = follower(&server, "app", &host.connect(&server, "acme").await.1).await;
    server.push_state(&workspace, &super::harness::state(1, "one")).await;
    let revision = host.push(&server, &workspace, "second").await;
    assert!(revision.note.contains("could not be worked out"), "{}", revision.note);
    assert_eq!(server.status(&server.work().await).await, "planned");
}

#[tokio::test]
async fn a_commits_files_are_kept_once_and_for_as_long_as_a_configuration_needs_them() {
    let server = Server::start().await;
    let host = Host::start().await;
    let (_, link) = host.connect(&server, "acme").await;
    let workspace = follower(&server, "one", &link).await;
    follower(&server, "two", &link).await;
    sync(&server, &workspace).await;
    host.push(&server, &workspace, "second").await;
    server.cancel_jobs().await;
    let kept = async || server.app.db.count::<Snapshot>(sql!("")).await.unwrap();
    assert_eq!(kept().await, 2);

    jobs::tidy(&server.app, Timestamp::now() + Duration::from_hours(31 * 24)).await.unwrap();
    assert_eq!(kept().await, 1);
    server.patch(&format!("workspaces/{workspace}"), json!({ "vcs-repo": null })).await.ok();
    let versions = server.get(&format!("workspaces/{workspace}/configuration-versions")).await.json();
    for (position, status) in [(0, 200), (1, 404)] {
        let download = format!("configuration-versions/{}/download", text(&versions["data"][position]["id"]));
        assert_eq!(server.get(&download).await.status, status);
    }
}

#[tokio::test]
async fn a_connections_token_is_never_shown_and_never_sent_elsewhere() {
    let server = Server::start().await;
    let (id, link) = Host::start().await.connect(&server, "acme").await;
    let path = format!("oauth-clients/{id}");
    server.patch(&path, json!({ "api-url": "http://127.0.0.2" })).await.refused(422, "cannot change");
    server.patch(&path, json!({ "oauth-token-string": "hunter3" })).await.ok();
    for shown in [&path, "organizations/acme/oauth-tokens", "organizations/acme/audit-events"] {
        assert!(!server.get(shown).await.ok().text.contains("hunter"));
    }
    for identifier in ["../../user", "acme/..", "acme/infra?x=", "infra"] {
        let link = json!({ "identifier": identifier, "oauth-token-id": link["oauth-token-id"] });
        let attributes = json!({ "name": "app", "vcs-repo": link });
        server.post("organizations/acme/workspaces", attributes).await.refused(422, "as in acme/infra");
    }
}
