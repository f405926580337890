//! A run's page, from what its worker delivers.

use serde_json::{Value, json};

use super::harness::Server;
use super::pages::administrator;

fn change(address: &str, kind: &str, steps: &[&str]) -> Value {
    let block = address.split('[').next();
    json!({ "addr": address, "label": address, "module_label": "", "block": block, "kind": kind, "fate": "", "steps": steps,
        "diff": "<b>" })
}

fn hook(kind: &str, address: &str, action: &str) -> String {
    let hook = json!({ "resource": { "addr": address }, "action": action, "elapsed_seconds": 65 });
    format!("{}\n", json!({ "type": kind, "hook": hook }))
}

/// A run whose plan has left this artifact, and its page's path.
async fn planned(server: &Server, artifact: &str, document: Value) -> (String, String) {
    let run = server.run(&server.workspace("w").await, json!({})).await;
    let (job, _) = server.start_job().await;
    server.send(&job, "PUT", &format!("/api/job/artifacts/{artifact}"), document.to_string()).await.ok();
    server.finish(&job, "succeeded", json!([])).await.ok();
    let path = format!("/app/acme/workspaces/w/runs/{run}");
    (run, path)
}

#[tokio::test]
async fn a_large_block_neither_fills_the_page_nor_hides_another() {
    let server = Server::start().await;
    let mut changes = vec![change("z.gone", "delete", &["delete"])];
    changes.extend((0..5000).map(|index| change(&format!("a.many[{index}]"), "create", &["create"])));
    changes.push(change("b.small", "update", &["update"]));
    let (_, path) = planned(&server, "review", json!({ "changes": changes })).await;
    let mut browser = administrator(&server, "ada").await;
    for (query, count, shown) in [
        ("", 12, "b.small"),
        ("?block=a.many&page=50", 100, "a.many[4999]"),
        ("?action=destroy", 1, "z.gone"),
        ("?q=MANY[471", 11, "a.many[4719]"),
        ("?q=nothing", 0, "No change matches"),
    ] {
        let page = browser.get(&format!("{path}{query}")).await.ok().text;
        assert_eq!(page.matches("<details class=\"change").count(), count, "{query}");
        assert!(page.contains(shown) && page.contains("5000 to add") && !page.contains("<b>"), "{query}");
    }
}

#[tokio::test]
async fn an_apply_that_is_lost_shows_how_far_each_change_came() {
    let server = Server::start().await;
    let changes = [
        change("a.half", "replace", &["create", "delete"]),
        change("a.done", "create", &["create"]),
        change("a.failed", "create", &["create"]),
        change("a.running", "create", &["create"]),
        change("a.untouched", "create", &["create"]),
    ];
    let (run, path) = planned(&server, "review", json!({ "changes": changes })).await;
    server.act(&run, "apply").await.ok();
    let (job, _) = server.start_job().await;
    let start = format!("{{\"type\":\"version\"}}\n{}", hook("apply_complete", "a.half", "delete"));
    let rest = [("apply_complete", "a.done"), ("apply_errored", "a.failed"), ("apply_start", "a.running")];
    let rest = rest.map(|(kind, address)| hook(kind, address, "create")).concat();
    // A worker repeats what it has had no answer to.
    for lines in [start.clone(), start.clone() + &rest] {
        server.send(&job, "PUT", "/api/job/messages?offset=0", lines).await.ok();
    }
    server.send(&job, "PUT", "/api/job/messages?offset=9", start).await.refused(409, "past");
    let stream = server.get(&format!("applies/{}/messages?offset=1", run.replacen("run", "apply", 1))).await.json();
    assert_eq!((stream["messages"].as_array().unwrap().len(), &stream["next"]), (4, &json!(5)));

    let mut browser = administrator(&server, "ada").await;
    let page = browser.get(&path).await.ok().text;
    for words in ["1 failed", "1 in progress", "2 waiting", "1 done", "created in 1 min 5 s", "creating for "] {
        assert!(page.contains(words), "{words}: {page}");
    }
    server.expire_leases().await;
    let page = browser.get(&path).await.ok().text;
    for words in ["1 failed", "1 interrupted", "1 half done", "1 never started", "1 done", "The end of the log"] {
        assert!(page.contains(words), "{words}: {page}");
    }
}

#[tokio::test]
async fn the_page_says_what_a_run_uses_what_it_waits_for_and_who_ended_it() {
    let server = Server::start().await;
    let workspace = server.workspace("w").await;
    let first = server.run(&workspace, json!({})).await;
    server.work().await;
    let second = server.run(&workspace, json!({ "message": "Title\nA later line" })).await;
    let mut browser = administrator(&server, "ada").await;
    let page = browser.get(&format!("/app/acme/workspaces/w/runs/{second}")).await.ok().text;
    for words in ["A later line", &format!("It waits for {first}"), ", uploaded by "] {
        assert!(page.contains(words), "{words}: {page}");
    }
    let path = format!("/app/acme/workspaces/w/runs/{first}");
    browser.post(&format!("{path}/actions/discard"), &[]).await;
    let page = browser.get(&path).await.ok().text;
    assert!(page.contains("discarded by ada") && page.contains("began on the server test"), "{page}");
}

#[tokio::test]
async fn a_run_of_the_first_release_is_drawn_from_what_it_left() {
    let server = Server::start().await;
    let provider = "terraform.io/builtin/terraform";
    let schema = json!({ "version": 0, "block": { "attributes": { "id": { "type": "string", "computed": true } } } });
    let gone = json!({ "address": "terraform_data.gone", "provider_name": provider,
        "action_reason": "delete_because_no_resource_config",
        "change": { "actions": ["delete"], "before": { "id": "its-id" }, "after": null } });
    let schemas = json!({ provider: { "resource_schemas": { "terraform_data": schema } } });
    let (run, path) =
        planned(&server, "plan-redacted", json!({ "resource_changes": [gone], "provider_schemas": schemas })).await;
    server.act(&run, "apply").await.ok();
    let (job, _) = server.start_job().await;
    server.send(&job, "PUT", "/api/job/log", "Error: only in the log\n").await.ok();
    server.finish(&job, "failed", json!([])).await.ok();

    let page = administrator(&server, "ada").await.get(&path).await.ok().text;
    for words in ["Destroys and replacements", "is not in configuration", "its-id", "Error: only in the log"] {
        assert!(page.contains(words), "{words}: {page}");
    }
    assert!(!page.contains("never started"));
}
