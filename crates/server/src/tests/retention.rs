//! What is deleted for its age, and what never is.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::harness::{Server, body, state, text};
use crate::jobs::tidy;

async fn plan(server: &Server, workspace: &str, attributes: serde_json::Value) -> String {
    let run = server.run(workspace, attributes).await;
    let (job, _) = server.start_job().await;
    server.send(&job, "PUT", "/api/job/artifacts/plan-json", "{}").await.ok();
    server.finish(&job, "succeeded", json!([])).await.ok();
    run
}

async fn configuration(server: &Server, run: &str) -> String {
    let run = server.get(&format!("runs/{run}")).await.json();
    text(&run["data"]["relationships"]["configuration-version"]["data"]["id"])
}

/// The statuses of reading its plan and its upload.
async fn files(server: &Server, run: &str) -> [u16; 2] {
    let upload = format!("configuration-versions/{}/download", configuration(server, run).await);
    [server.get(&format!("runs/{run}/plan/json-output")).await.status, server.get(&upload).await.status]
}

#[tokio::test]
async fn old_plans_and_uploads_go_unless_they_are_needed() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let earlier_state = server.push_state(&workspace, &state(1, "one")).await;
    server.push_state(&workspace, &state(2, "two")).await;
    let ended = plan(&server, &workspace, json!({ "plan-only": true })).await;
    let saved = plan(&server, &workspace, json!({ "save-plan": true })).await;
    let current = plan(&server, &workspace, json!({})).await;
    server.act(&current, "discard").await.ok();
    let newest = plan(&server, &workspace, json!({ "plan-only": true })).await;
    let after = |days: u64| Timestamp::now() + Duration::from_hours(24 * days);

    tidy(&server.app, after(29)).await.unwrap();
    assert_eq!(files(&server, &ended).await, [200, 200]);
    tidy(&server.app, after(31)).await.unwrap();
    for (run, expected) in [(&ended, [404, 404]), (&saved, [200, 200]), (&current, [200, 200]), (&newest, [404, 200])] {
        assert_eq!(files(&server, run).await, expected);
    }
    let archived = configuration(&server, &ended).await;
    assert_eq!(server.get(&format!("configuration-versions/{archived}")).await.attributes()["status"], "archived");
    let again = body(json!({}), &[("workspace", &workspace), ("configuration-version", &archived)]);
    server.call("POST", "runs", again).await.refused(422, "Upload it again");

    server.act(&saved, "discard").await.ok();
    tidy(&server.app, after(10_000)).await.unwrap();
    assert_eq!(files(&server, &saved).await, [404, 404]);
    assert_eq!(server.get(&format!("state-versions/{earlier_state}/download")).await.text, state(1, "one"));
    for kept in ["outputs", "json-download"] {
        server.get(&format!("state-versions/{earlier_state}/{kept}")).await.ok();
    }
    server.get(&format!("runs/{ended}/variable-sources")).await.ok();
    assert!(!server.log(&ended, "plan").await.is_empty());
}
