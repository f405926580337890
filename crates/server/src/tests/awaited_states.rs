//! A workspace whose last apply has not stored its state.

use serde_json::json;

use super::harness::{Server, state};
use super::scenes::assert_has;

async fn report(server: &Server, job: &str, keeps_state: bool) -> u16 {
    let mut report = json!({ "outcome": "failed", "has_changes": false, "declared": [], "keeps_state": keeps_state });
    report["counts"] = json!({ "additions": 52 });
    server.send(job, "POST", "/api/job/finish", report.to_string()).await.status
}

#[tokio::test]
async fn it_takes_no_run_until_the_worker_has_stored_the_state() {
    for is_lost in [false, true] {
        let server = Server::start().await;
        let workspace = server.workspace("a").await;
        let (run, job) = server.start_apply(&workspace).await;
        server.send(&job, "POST", "/api/job/state", state(1, "snapshot")).await.ok();
        let next = server.run(&workspace, json!({})).await;
        if is_lost {
            server.expire_leases().await;
        }
        assert_eq!(report(&server, &job, true).await, 204);
        assert_eq!(server.status(&run).await, "errored");
        assert_has(&server.log(&run, "apply").await, "takes no run until");

        let plan = server.run(&workspace, json!({ "plan-only": true })).await;
        for waiting in [&next, &plan] {
            assert_eq!(server.status(waiting).await, "pending");
            assert_has(&server.waiting_for(waiting).await, &format!("the worker test to store the state of {run}"));
        }
        server.act(&next, "force-execute").await.refused(409, "store the state");
        server.act(&workspace, "lock").await.refused(409, "not stored yet");
        server.act(&workspace, "unlock").await.refused(409, "not stored yet");
        server.send(&job, "GET", "/api/job/state", "").await.refused(401, "");
        server.send(&job, "POST", "/api/job/heartbeat", r#""continue""#).await.refused(401, "");

        server.send(&job, "POST", "/api/job/state", state(2, "whole")).await.ok();
        assert_eq!(server.status(&next).await, "pending");
        assert_eq!(report(&server, &job, false).await, 204);
        assert_eq!(server.current_state(&workspace).await, state(2, "whole"));
        assert_eq!([server.status(&next).await, server.status(&plan).await], ["plan_queued"; 2]);
        assert_has(&server.timeline(&run).await.pop().unwrap(), "has stored the apply's state");
        let apply = server.get(&format!("applies/{}", run.replacen("run", "apply", 1))).await.attributes();
        assert_eq!(apply["resource-additions"], 52);
        server.send(&job, "POST", "/api/job/state", state(3, "again")).await.refused(401, "");
    }
}

#[tokio::test]
async fn only_an_administrator_gives_the_state_up() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let (run, job) = server.start_apply(&workspace).await;
    let next = server.run(&workspace, json!({})).await;
    server.expire_leases().await;
    let (_, team, writer) = server.member("acme", "ann").await;
    server.grant(&team, &workspace, "write").await;
    server
        .send(&writer, "POST", &format!("workspaces/{workspace}/actions/force-unlock"), "")
        .await
        .refused(403, "admin");

    let mut browser = server.owners_browser().await;
    assert_has(&browser.get("/app/acme/workspaces/a").await.text, "Give the state up");
    assert_eq!(browser.post("/app/acme/workspaces/a/actions/force-unlock", &[]).await.status, 303);
    assert_eq!(server.status(&next).await, "plan_queued");
    assert_has(&server.timeline(&run).await.pop().unwrap(), "given up by olive");
    assert_has(&server.get("organizations/acme/audit-events").await.text, "workspace.give_up_state");
    server.send(&job, "POST", "/api/job/state", state(1, "late")).await.refused(401, "");
    assert_eq!(report(&server, &job, false).await, 401);
}
