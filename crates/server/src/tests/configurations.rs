//! Which configuration a run takes.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::harness::{ARCHIVE, Server, body, state, text};
use super::scenes::assert_has;
use crate::jobs::tidy;

/// The configuration's id, and how the run came by it.
async fn used_by(server: &Server, run: &str) -> [String; 2] {
    let run = &server.get(&format!("runs/{run}")).await.json()["data"];
    [&run["relationships"]["configuration-version"]["data"]["id"], &run["attributes"]["configuration-choice"]].map(text)
}

async fn default_of(server: &Server, workspace: &str) -> [String; 2] {
    let run = server.run_again(workspace, json!({ "plan-only": true })).await;
    server.work().await;
    used_by(server, &run).await
}

/// Gives the configuration's id.
async fn reject_an_upload(server: &Server, workspace: &str) -> String {
    let run = server.run(workspace, json!({})).await;
    server.work().await;
    server.act(&run, "discard").await.ok();
    used_by(server, &run).await[0].clone()
}

#[tokio::test]
async fn a_run_without_an_upload_takes_the_last_applied_one() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let [applied, choice] = used_by(&server, &server.apply_state(&workspace, state(1, "one")).await).await;
    assert_eq!(choice, "own-upload");

    // Neither a rejected upload, a broken one, nor one that only refreshed takes its place.
    reject_an_upload(&server, &workspace).await;
    server.run(&workspace, json!({})).await;
    server.finish(&server.start_job().await.0, "failed", json!([])).await.ok();
    server.run(&workspace, json!({ "refresh-only": true, "auto-apply": true })).await;
    server.work().await;
    server.work().await;
    tidy(&server.app, Timestamp::now() + Duration::from_hours(24 * 365)).await.unwrap();
    assert_eq!(default_of(&server, &workspace).await, [&applied, "last-applied"]);

    // One whose apply failed has objects by now, and one without changes needs no apply.
    let (failed, job) = server.start_apply(&workspace).await;
    server.finish(&job, "failed", json!([])).await.ok();
    assert_eq!(default_of(&server, &workspace).await[0], used_by(&server, &failed).await[0]);
    let unchanged = server.run(&workspace, json!({})).await;
    let report = json!({ "outcome": "succeeded", "has_changes": false, "counts": {}, "declared": [] });
    server.send(&server.start_job().await.0, "POST", "/api/job/finish", report.to_string()).await.ok();
    assert_eq!(default_of(&server, &workspace).await[0], used_by(&server, &unchanged).await[0]);
}

#[tokio::test]
async fn a_rejected_upload_is_never_the_default_for_a_pushed_state() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let rejected = reject_an_upload(&server, &workspace).await;
    assert_eq!(default_of(&server, &workspace).await, [&rejected, "newest-upload"]);
    server.push_state(&workspace, &state(1, "one")).await;
    server.call("POST", "runs", body(json!({}), &[("workspace", &workspace)])).await.refused(422, &rejected);
}

#[tokio::test]
async fn the_page_names_the_default_and_offers_the_others() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let [applied, _] = used_by(&server, &server.apply_state(&workspace, state(1, "one")).await).await;
    let rejected = reject_an_upload(&server, &workspace).await;
    server.patch(&format!("workspaces/{workspace}"), json!({ "auto-apply": true })).await.ok();
    let mut browser = server.owners_browser().await;
    let page = browser.get("/app/acme/workspaces/a/runs").await.text;
    assert_has(&page, &format!("Use the last applied one, {applied}, uploaded by operator"));
    assert_has(&page, &format!("(discarded) {rejected}"));

    for (chosen, expected) in [("", [&applied, "last-applied"]), (&rejected, [&rejected, "given"])] {
        let fields = [("kind", "apply"), ("configuration", chosen)];
        let place = browser.post("/app/acme/workspaces/a/runs/actions/start", &fields).await.text;
        let run = place.rsplit('/').next().unwrap();
        assert_eq!(used_by(&server, run).await, expected);
        assert_eq!(server.get(&format!("runs/{run}")).await.attributes()["auto-apply"], chosen.is_empty());
    }
}

#[tokio::test]
async fn an_upload_that_is_too_large_names_the_way_out() {
    let server = Server::start().await;
    let path = format!("workspaces/{}/configuration-versions", server.workspace("a").await);
    let link = text(&server.post(&path, json!({})).await.attributes()["upload-url"]);
    server.send("", "PUT", &link, [ARCHIVE, &[0; 1 << 20]].concat()).await.refused(413, ".terraformignore");
}
