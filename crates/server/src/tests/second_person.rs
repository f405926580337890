//! A workspace in which a run's author cannot confirm it.

use serde_json::json;

use super::harness::{ARCHIVE, Server, body, text};
use super::scenes::assert_has;

#[tokio::test]
async fn neither_the_author_nor_the_uploader_nor_a_shared_token_confirms() {
    let server = Server::start().await;
    let settings = json!({ "name": "shop", "second-person-required": true, "auto-apply": true });
    let workspace = server.post("organizations/acme/workspaces", settings).await.id();
    let mut tokens = Vec::new();
    for name in ["uploader", "author", "reviewer"] {
        let (_, team, token) = server.member("acme", name).await;
        server.grant(&team, &workspace, "write").await;
        tokens.push(token);
    }
    let versions = format!("workspaces/{workspace}/configuration-versions");
    let version = body(json!({ "auto-queue-runs": false }), &[]).to_string();
    let version = server.send(&tokens[0], "POST", &versions, version).await.attributes();
    server.send("", "PUT", &text(&version["upload-url"]), ARCHIVE).await.ok();
    let run = body(json!({ "auto-apply": true }), &[("workspace", &workspace)]).to_string();
    let run = server.send(&tokens[1], "POST", "runs", run).await.id();
    server.work().await;
    assert_has(&server.waiting_for(&run).await, "other than its author");

    let apply = format!("runs/{run}/actions/apply");
    server.send(&tokens[0], "POST", &apply, "").await.refused(403, "the uploader");
    server.send(&tokens[1], "POST", &apply, "").await.refused(403, "author");
    server.act(&run, "apply").await.refused(403, "a shared token");
    server.send(&tokens[2], "POST", &apply, "").await.ok();
}

#[tokio::test]
async fn a_token_that_one_made_is_no_way_around_and_neither_is_an_earlier_start() {
    let server = Server::start().await;
    let workspace = server.workspace("shop").await;
    let (user, _, own) = server.member("acme", "kim").await;
    let owners = text(&server.get("organizations/acme/teams?filter[names]=owners").await.json()["data"][0]["id"]);
    server.call("POST", &format!("teams/{owners}/relationships/users"), json!({ "data": [{ "id": user }] })).await.ok();
    let shared = server.send(&own, "POST", &format!("teams/{owners}/authentication-token"), "").await.attributes();
    server.upload(&workspace).await;
    let run = body(json!({ "auto-apply": true }), &[("workspace", &workspace)]).to_string();
    let run = server.send(&text(&shared["token"]), "POST", "runs", run).await.id();

    server.patch(&format!("workspaces/{workspace}"), json!({ "second-person-required": true })).await.ok();
    server.work().await;
    assert_eq!(server.status(&run).await, "planned");
    server.send(&own, "POST", &format!("runs/{run}/actions/apply"), "").await.refused(403, "author");
}
