//! What may happen to a run, what it records of that, and what it waits for.

use serde_json::json;

use super::harness::{Server, state};
use super::scenes::assert_has;

#[tokio::test]
async fn the_timeline_says_who_did_what_and_where() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let (_, team, ann) = server.member("acme", "ann").await;
    server.grant(&team, &workspace, "write").await;
    let run = server.run(&workspace, json!({})).await;
    assert_has(&server.waiting_for(&run).await, "a free worker");
    server.work().await;
    assert_has(&server.waiting_for(&run).await, "confirm or discard");
    server.send(&ann, "POST", &format!("runs/{run}/actions/apply"), r#"{"comment":"Looks right"}"#).await.ok();
    let (job, _) = server.start_job().await;
    server.act(&run, "cancel").await.ok();
    server.act(&run, "force-cancel").await.ok();
    server.finish(&job, "canceled", json!([])).await.ok();

    let expected = [
        "The plan was queued.",
        "The plan began on the server test.",
        "The plan finished.",
        "The plan was confirmed by ann.",
        "The apply was queued.",
        "The apply began on the server test.",
        "The run was canceled by operator.",
        "The run was force-canceled by operator.",
        "The apply has stopped.",
    ];
    let timeline = server.timeline(&run).await;
    assert_has(&timeline[0], "The run was started by operator. Its configuration is cv-");
    assert_eq!(timeline[1..], expected);
    let confirmation = &server.get(&format!("runs/{run}/run-events")).await.json()["data"][4]["attributes"];
    assert_eq!([&confirmation["actor-name"], &confirmation["comment-text"]], ["ann", "Looks right"]);
    assert_eq!(server.waiting_for(&run).await, "");
}

#[tokio::test]
async fn each_status_allows_only_its_own_events() {
    let server = Server::start().await;
    let run = server.run(&server.workspace("a").await, json!({})).await;
    let refuses = async |status: &str, actions: &[&str]| {
        for action in actions {
            server.act(&run, action).await.refused(409, status);
        }
        assert_eq!(server.status(&run).await, status);
    };
    refuses("plan_queued", &["apply", "discard", "force-cancel", "force-execute"]).await;
    let job = server.claim().await;
    server.finish(&job, "succeeded", json!([])).await.refused(409, "cannot happen");
    server.send(&job, "POST", "/api/job/start", "").await.ok();
    refuses("planning", &["apply", "discard", "force-cancel", "force-execute"]).await;
    server.finish(&job, "succeeded", json!([])).await.ok();
    refuses("planned", &["cancel", "force-cancel", "force-execute"]).await;
    server.act(&run, "discard").await.ok();
    refuses("discarded", &["apply", "discard", "cancel", "force-cancel", "force-execute"]).await;
}

#[tokio::test]
async fn a_discarded_plan_says_why() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let saved = server.run(&workspace, json!({ "save-plan": true })).await;
    server.work().await;
    let applied = server.apply_state(&workspace, state(1, "one")).await;
    assert_has(&server.timeline(&saved).await.pop().unwrap(), &format!("{applied} wrote a new one"));
    assert_eq!(server.timeline(&applied).await[4], "The plan was confirmed by auto-apply.");

    let unlocked = server.run(&workspace, json!({})).await;
    server.work().await;
    server.act(&workspace, "force-unlock").await.ok();
    assert_has(&server.timeline(&unlocked).await.pop().unwrap(), "operator force-unlocked");
}

#[tokio::test]
async fn run_now_ends_nothing_under_a_users_lock() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    server.call("POST", &format!("workspaces/{workspace}/actions/lock"), json!({ "reason": "A freeze" })).await.ok();
    let first = server.run(&workspace, json!({})).await;
    let second = server.run(&workspace, json!({})).await;
    assert_has(&server.waiting_for(&first).await, "operator to unlock the workspace. The lock's reason is: A freeze");
    server.act(&second, "force-execute").await.refused(409, "waits for operator to unlock");
    assert_eq!(server.status(&first).await, "pending");

    server.act(&workspace, "unlock").await.ok();
    assert_has(&server.waiting_for(&second).await, &first);
    server.act(&second, "force-execute").await.ok();
    assert_has(&server.timeline(&first).await.pop().unwrap(), &format!("to let {second} run now"));
    assert_eq!(server.work().await, second);
}

#[tokio::test]
async fn no_destroy_plan_is_applied_once_they_are_turned_off() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let waiting = server.run(&workspace, json!({ "is-destroy": true })).await;
    let automatic = server.run(&workspace, json!({ "is-destroy": true, "auto-apply": true })).await;
    server.work().await;
    server.patch(&format!("workspaces/{workspace}"), json!({ "allow-destroy-plan": false })).await.ok();
    server.act(&waiting, "apply").await.refused(409, "no longer allows destroy plans");
    server.act(&waiting, "discard").await.ok();

    server.work().await;
    server.send(&server.claim().await, "POST", "/api/job/start", "").await.refused(401, "");
    assert_eq!(server.status(&automatic).await, "discarded");
    assert_has(&server.log(&automatic, "apply").await, "no longer allows destroy plans");
    server.act(&workspace, "lock").await.ok();
}
