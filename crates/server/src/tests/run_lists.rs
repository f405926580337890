//! What the pages of workspaces, pools and states say about runs.

use serde_json::json;

use super::harness::{Server, state, text};
use super::scenes::assert_has;
use crate::store::{Agent, sql};

#[tokio::test]
async fn the_status_filter_finds_what_waits_and_what_failed() {
    let server = Server::start().await;
    let mut ids = Vec::new();
    for name in ["is-applied", "is-saved", "is-locked"] {
        ids.push(server.workspace(name).await);
        server.apply_state(&ids[ids.len() - 1], state(1, "one")).await;
    }
    server.run(&ids[1], json!({ "save-plan": true })).await;
    server.work().await;
    server.act(&ids[2], "lock").await.ok();
    server.run(&ids[2], json!({})).await;
    server.run(&server.workspace("is-failed").await, json!({ "plan-only": true })).await;
    server.finish(&server.start_job().await.0, "failed", json!([])).await.ok();

    let cases = [
        ("applied", "is-applied", ">Applied</span>"),
        ("waiting", "is-saved", ">Needs confirmation</span>"),
        ("running", "is-locked", ">Waiting for the workspace</span>"),
        ("errored", "is-failed", ">Errored</span>"),
    ];
    let mut browser = server.owners_browser().await;
    for (filter, name, badge) in cases {
        let page = browser.get(&format!("/app/acme/workspaces?status={filter}")).await.text;
        let found = Vec::from_iter(cases.iter().map(|case| case.1).filter(|name| page.contains(name)));
        assert_eq!(found, [name]);
        assert_has(&page, badge);
        assert_has(&browser.get(&format!("/app/acme/workspaces?q={name}")).await.text, badge);
    }
}

/// Gives the pool's id, a workspace of the pool, and the id and the secret of its token.
async fn pool(server: &Server) -> [String; 4] {
    let pool = server.post("organizations/acme/agent-pools", json!({ "name": "edge" })).await.id();
    let token = &server.post(&format!("agent-pools/{pool}/authentication-tokens"), json!({})).await.json()["data"];
    let settings = json!({ "name": "shop", "execution-mode": "agent", "agent-pool-id": pool });
    let workspace = server.post("organizations/acme/workspaces", settings).await.id();
    [pool, workspace, text(&token["id"]), text(&token["attributes"]["token"])]
}

#[tokio::test]
async fn a_pool_shows_its_agents_and_its_waiting_jobs() {
    let server = Server::start().await;
    let [pool, workspace, _, secret] = pool(&server).await;
    let mut browser = server.owners_browser().await;
    let path = format!("/app/acme/pools/{pool}");
    let run = server.run(&workspace, json!({})).await;
    assert_has(&server.waiting_for(&run).await, "an agent of the pool edge, but none is connected");
    let page = browser.get(&path).await.text;
    assert_has(&page, "No agent has connected");
    assert_has(&page, &run);

    let job = text(&server.send(&secret, "POST", "/api/agent/claim", r#"{"worker":"host-1"}"#).await.json()["token"]);
    server.send(&job, "POST", "/api/job/start", "").await.ok();
    assert_eq!(server.timeline(&run).await[2], "The plan began on the agent host-1, of the pool edge.");
    let page = browser.get(&path).await.text;
    for words in ["host-1", ">Busy<", "Plan in shop", "No job waits"] {
        assert_has(&page, words);
    }
    server.finish(&job, "succeeded", json!([])).await.ok();
    assert_has(&browser.get(&path).await.text, ">Idle<");
    server.act(&run, "apply").await.ok();
    assert_has(&server.waiting_for(&run).await, "a free agent of the pool edge");
    assert_has(&browser.get("/app/acme/pools").await.text, r#""Connected agents">1<"#);

    server.app.db.execute(sql!("UPDATE agents SET last_seen_at = 0")).await.unwrap();
    assert_has(&browser.get(&path).await.text, ">Not connected<");
}

#[tokio::test]
async fn an_idle_agent_whose_token_is_revoked_gets_no_job() {
    let server = Server::start().await;
    let [_, workspace, token, secret] = pool(&server).await;
    let waiting = server.send(&secret, "POST", "/api/agent/claim", r#"{"worker":"w"}"#);
    let revoke_and_run = async {
        while server.app.db.count::<Agent>(sql!("")).await.unwrap() == 0 {
            tokio::task::yield_now().await;
        }
        server.call("DELETE", &format!("authentication-tokens/{token}"), json!({})).await.ok();
        server.run(&workspace, json!({})).await
    };
    let (answer, run) = tokio::join!(waiting, revoke_and_run);
    answer.refused(401, "");
    assert_eq!(server.status(&run).await, "plan_queued");
}

#[tokio::test]
async fn states_mark_snapshots_and_rollbacks_and_compare_any_two() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let first = server.push_state(&workspace, &state(1, "one")).await;
    let (_, job) = server.start_apply(&workspace).await;
    for serial in 2..=4 {
        server.send(&job, "POST", "/api/job/state", state(serial, &format!("value {serial}"))).await.ok();
    }
    server.finish(&job, "succeeded", json!([])).await.ok();
    let result = server.get(&format!("workspaces/{workspace}/current-state-version")).await.id();
    let mut browser = server.owners_browser().await;
    let path = "/app/acme/workspaces/a/states";
    let copy = browser.post(&format!("{path}/{first}/actions/roll-back"), &[]).await.text;

    let versions = server.get("state-versions?filter[organization][name]=acme&filter[workspace][name]=a").await;
    assert_eq!(versions.json()["data"][0]["relationships"]["rollback-state-version"]["data"]["id"], first);
    assert_eq!(versions.each("intermediate"), [false, false, true, true, false]);
    let page = browser.get(path).await.text;
    assert_eq!(page.matches(">Serial ").count(), 3);
    assert_has(&page, "Rollback to serial 1");
    assert_has(&browser.get(&copy).await.text, "Rollback to serial 1");
    assert_eq!(browser.get(&format!("{path}?snapshots=1")).await.text.matches("Partial: ").count(), 2);
    assert_has(&browser.get(&format!("{path}/{result}")).await.text, "Changes from serial 1");

    let comparison = browser.get(&format!("{path}?from={result}&to={first}")).await.text;
    assert_has(&browser.get(&comparison).await.text, "Changes from serial 4");
    let foreign = server.push_state(&server.workspace("b").await, &state(1, "other")).await;
    assert_eq!(browser.get(&format!("{path}/{first}?against={foreign}")).await.status, 404);
}
