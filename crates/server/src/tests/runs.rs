//! The queue and its leases.

use serde_json::json;

use super::harness::{ARCHIVE, Server, body, state, text};

#[tokio::test]
async fn runs_of_a_workspace_take_turns_while_others_go_on() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let other = server.workspace("b").await;
    let first = server.run(&workspace, json!({})).await;
    let second = server.run(&workspace, json!({})).await;
    let speculative = server.run(&workspace, json!({ "plan-only": true })).await;
    let elsewhere = server.run(&other, json!({})).await;
    for run in [&first, &speculative, &elsewhere] {
        assert_eq!(server.work().await, *run);
    }
    assert_eq!([server.status(&second).await, server.status(&speculative).await], ["pending", "planned_and_finished"]);
    server.act(&workspace, "lock").await.refused(409, "locked by Run");

    server.act(&first, "apply").await.ok();
    server.act(&first, "apply").await.refused(409, "apply_queued");
    let (job, assignment) = server.start_job().await;
    assert_eq!(assignment["phase"], "apply");
    server.send(&job, "POST", "/api/job/state", state(1, "one")).await.ok();
    server.finish(&job, "succeeded", json!([])).await.ok();
    assert_eq!(server.status(&first).await, "applied");

    let (job, assignment) = server.start_job().await;
    assert_eq!(assignment["run_id"], second);
    assert_eq!(server.send(&job, "GET", "/api/job/state", "").await.text, state(1, "one"));
    server.send(&job, "POST", "/api/job/state", state(2, "two")).await.refused(403, "Only the apply");
}

#[tokio::test]
async fn a_run_waits_for_a_lock_and_for_its_upload() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    server.act(&workspace, "lock").await.ok();
    let path = format!("workspaces/{workspace}/configuration-versions");
    let version = server.post(&path, json!({ "auto-queue-runs": false })).await.json()["data"].take();
    let related = [("workspace", workspace.as_str()), ("configuration-version", version["id"].as_str().unwrap())];
    let run = server.call("POST", "runs", body(json!({}), &related)).await.id();
    server.act(&workspace, "unlock").await.ok();
    assert_eq!(server.status(&run).await, "pending");

    let link = text(&version["attributes"]["upload-url"]);
    server.send("", "PUT", &link, "not gzip").await.refused(422, "gzipped");
    server.send("", "PUT", &link, [ARCHIVE, &[0; 1 << 20]].concat()).await.refused(413, "1 MiB");
    server.send("", "PUT", &link, ARCHIVE).await.ok();
    assert_eq!(server.status(&run).await, "plan_queued");
    server.send("", "PUT", &link, ARCHIVE).await.ok();
    server.send("", "PUT", &link, [ARCHIVE, b"changed"].concat()).await.refused(409, "already");
}

#[tokio::test]
async fn a_lost_plan_is_retried_and_a_lost_apply_never_is() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let run = server.run(&workspace, json!({ "auto-apply": true })).await;
    let (lost, _) = server.start_job().await;
    server.expire_leases().await;
    server.finish(&lost, "succeeded", json!([])).await.refused(401, "");
    server.work().await;

    // A claim whose answer never arrived has started nothing.
    let unstarted = server.claim().await;
    server.send(&unstarted, "GET", "/api/job/artifacts/plan", "").await.refused(409, "not been started");
    server.expire_leases().await;
    server.send(&unstarted, "POST", "/api/job/start", "").await.refused(401, "");

    let (job, _) = server.start_job().await;
    server.send(&job, "POST", "/api/job/state", state(1, "snapshot")).await.ok();
    server.expire_leases().await;
    server.act(&workspace, "force-unlock").await.ok();
    server.send(&job, "POST", "/api/job/state", state(2, "late")).await.refused(401, "");
    assert_eq!(server.status(&run).await, "errored");
    assert_eq!(server.current_state(&workspace).await, state(1, "snapshot"));
    assert!(server.log(&run, "apply").await.contains("not repeated"));
    server.act(&workspace, "lock").await.ok();
}

#[tokio::test]
async fn a_plan_that_loses_every_worker_ends() {
    let server = Server::start().await;
    let run = server.run(&server.workspace("a").await, json!({})).await;
    for _ in 0..3 {
        server.start_job().await;
        server.expire_leases().await;
    }
    assert_eq!(server.status(&run).await, "errored");
}

#[tokio::test]
async fn workers_that_claim_together_get_different_jobs() {
    let server = Server::start().await;
    for number in 0..12 {
        server.run(&server.workspace(&format!("w{number}")).await, json!({})).await;
    }
    let mut runs = futures::future::join_all((0..12).map(|_| server.work())).await;
    runs.sort();
    runs.dedup();
    assert_eq!(runs.len(), 12);
}

#[tokio::test]
async fn repeated_and_late_deliveries_change_nothing() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let run = server.run(&workspace, json!({ "auto-apply": true })).await;
    server.work().await;
    let (job, first) = server.start_job().await;
    assert_eq!(server.send(&job, "POST", "/api/job/start", "").await.json(), first);
    for (serial, value) in [(1, "one"), (2, "two"), (2, "two"), (1, "one")] {
        server.send(&job, "POST", "/api/job/state", state(serial, value)).await.ok();
    }
    let versions = server.get("state-versions?filter[organization][name]=acme&filter[workspace][name]=a").await;
    assert_eq!(versions.each("serial"), [2, 1]);

    for (offset, text) in [(0, "abc"), (0, "abc"), (1, "bcdé")] {
        server.send(&job, "PUT", &format!("/api/job/log?offset={offset}"), text).await.ok();
    }
    server.send(&job, "PUT", "/api/job/log?offset=99", "gap").await.refused(409, "offset");
    server.finish(&job, "succeeded", json!([])).await.ok();
    let log = server.log(&run, "apply").await;
    assert!(log.starts_with('\x02'));
    assert_eq!(log.split('\n').skip(3).collect::<Vec<_>>(), ["abcdé\x03"]);
    let link =
        text(&server.get(&format!("applies/{}", run.replacen("run", "apply", 1))).await.attributes()["log-read-url"]);
    assert_eq!(server.get(&format!("{link}?limit=3&offset={}", log.find("abc").unwrap() + 1)).await.text, "bcd");
    server.get(&link.replace("/apply-", "/plan-")).await.refused(404, "");
}

#[tokio::test]
async fn a_cancel_reaches_the_worker_and_waits_for_its_state() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let run = server.run(&workspace, json!({ "auto-apply": true })).await;
    server.work().await;
    let (job, _) = server.start_job().await;
    server.act(&workspace, "force-unlock").await.refused(409, "Cancel it");
    server.call("DELETE", &format!("workspaces/{workspace}"), json!({})).await.refused(409, "in progress");
    server.act(&run, "force-cancel").await.refused(409, "not open");
    for (heard, action, order) in [("continue", "cancel", "cancel"), ("cancel", "force-cancel", "kill")] {
        let heartbeat = server.send(&job, "POST", "/api/job/heartbeat", json!(heard).to_string());
        let (answer, _) = tokio::join!(heartbeat, server.act(&run, action));
        assert_eq!([answer.json(), server.status(&run).await.into()], [order, "applying"]);
    }
    server.send(&job, "POST", "/api/job/state", state(1, "partial")).await.ok();
    server.finish(&job, "canceled", json!([])).await.ok();
    assert_eq!([server.status(&run).await, server.current_state(&workspace).await], ["canceled", &state(1, "partial")]);
}

#[tokio::test]
async fn a_saved_plan_holds_no_lock_and_goes_stale_with_the_state() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let save = async || server.run(&workspace, json!({ "save-plan": true })).await;
    let saved = save().await;
    let confirmed = save().await;
    let slow = save().await;
    server.work().await;
    server.work().await;
    let (slow_job, _) = server.start_job().await;

    let ordinary = server.run(&workspace, json!({})).await;
    server.work().await;
    server.act(&confirmed, "apply").await.ok();
    assert_eq!([server.status(&saved).await, server.status(&confirmed).await], ["planned_and_saved", "confirmed"]);
    server.act(&ordinary, "apply").await.ok();
    let (job, assignment) = server.start_job().await;
    assert_eq!(assignment["run_id"], ordinary);
    server.send(&job, "POST", "/api/job/state", state(1, "one")).await.ok();
    server.finish(&slow_job, "succeeded", json!([])).await.ok();
    for run in [saved, confirmed, slow] {
        assert_eq!(server.status(&run).await, "discarded");
    }
}

#[tokio::test]
async fn force_ends_the_runs_that_only_wait() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let mut runs = Vec::new();
    for _ in 0..3 {
        runs.push(server.run(&workspace, json!({})).await);
    }
    server.work().await;
    server.act(&runs[2], "force-execute").await.ok();
    assert_eq!(server.work().await, runs[2]);
    server.act(&workspace, "force-unlock").await.ok();
    assert_eq!(server.get(&format!("workspaces/{workspace}/runs")).await.each("status"), ["discarded"; 3]);
}

#[tokio::test]
async fn an_agent_gets_only_the_jobs_of_its_pool() {
    let server = Server::start().await;
    let pool = server.post("organizations/acme/agent-pools", json!({ "name": "edge" })).await.id();
    let token =
        text(&server.post(&format!("agent-pools/{pool}/authentication-tokens"), json!({})).await.attributes()["token"]);
    let settings = json!({ "name": "edge", "execution-mode": "agent", "agent-pool-id": pool });
    let edge = server.post("organizations/acme/workspaces", settings).await.id();
    let ours = server.run(&server.workspace("a").await, json!({})).await;
    let theirs = server.run(&edge, json!({})).await;
    let job = text(&server.send(&token, "POST", "/api/agent/claim", r#"{"worker":"w"}"#).await.json()["token"]);
    assert_eq!(server.send(&job, "POST", "/api/job/start", "").await.json()["run_id"], theirs);
    assert_eq!(server.work().await, ours);
    server.send(&token, "GET", "organizations/acme", "").await.refused(401, "");
    server.send(&job, "GET", "organizations/acme", "").await.refused(401, "");
}

#[tokio::test]
async fn terraform_hears_of_a_failed_apply_only_once_it_has_asked_for_the_log() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    server.upload(&workspace).await;
    let request = body(json!({ "auto-apply": true }), &[("workspace", &workspace)]);
    let run = server.call_as_terraform("POST", "runs", request).await.id();
    server.work().await;
    server.finish(&server.start_job().await.0, "failed", json!([])).await.ok();

    let path = format!("runs/{run}");
    let told = async || text(&server.call_as_terraform("GET", &path, json!({})).await.attributes()["status"]);
    server.log(&run, "plan").await;
    assert_eq!([told().await, server.status(&run).await], ["applying", "errored"]);
    server.log(&run, "apply").await;
    assert_eq!(told().await, "errored");
}
