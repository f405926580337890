//! Sensitive values, and encryption at rest.

use std::fs;

use serde_json::json;

use super::harness::{Server, body, context, state, text};
use crate::store::{Blob, Cell, MasterKey, Sql, sql};
use crate::{KeySource, Storage};

const SECRET: &str = "hunter2 <&> \"quoted\"";

#[tokio::test]
async fn a_sensitive_value_reaches_the_job_and_nobody_else() {
    let server = Server::start().await;
    let workspace = server.workspace("w").await;
    let vars = format!("workspaces/{workspace}/vars");
    let secret = |key, value: &str, hcl| json!({ "category": "terraform", "key": key, "value": value, "sensitive": true, "hcl": hcl });
    let id = server.post(&vars, secret("password", SECRET, false)).await.id();
    server.post(&vars, secret("nested", r#"{ "attributes" = ["inside-a-list"] }"#, true)).await.ok();
    server.post(&vars, secret("unused", r#"{ "attributes" = "never-stored" }"#, true)).await.ok();
    for change in
        [json!({ "sensitive": false }), json!({ "key": "other" }), json!({ "category": "env" }), json!({ "hcl": true })]
    {
        server.call("PATCH", &format!("{vars}/{id}"), body(change, &[])).await.refused(422, "sensitive");
    }
    server
        .call("PATCH", &format!("{vars}/{id}"), body(json!({ "description": "kept", "value": null }), &[]))
        .await
        .ok();

    let run = server.run(&workspace, json!({ "auto-apply": true })).await;
    let (job, assignment) = server.start_job().await;
    assert_eq!(assignment["variables"][1]["value"], SECRET);
    let plan = json!({ "variables": { "password": { "value": SECRET }, "open": { "value": 1 } } });
    server.send(&job, "PUT", "/api/job/artifacts/plan-json", plan.to_string()).await.ok();
    server.finish(&job, "succeeded", json!([])).await.ok();
    let (job, _) = server.start_job().await;
    let leaky = state(1, &format!("{SECRET} inside-a-list"))
        .replace('<', "\\u003c")
        .replace('>', "\\u003e")
        .replace('&', "\\u0026");
    server.send(&job, "POST", "/api/job/state", leaky).await.ok();
    server.finish(&job, "succeeded", json!([])).await.ok();
    assert_eq!(
        server.get(&format!("runs/{run}")).await.attributes()["sensitive-variables-in-state"],
        json!(["nested", "password"])
    );
    assert!(server.log(&run, "apply").await.contains("sensitive variable: nested, password"));

    let of_workspace = ["vars", "all-vars", "variable-sources"].map(|path| format!("workspaces/{workspace}/{path}"));
    let of_run = ["variable-sources", "plan/json-output"].map(|path| format!("runs/{run}/{path}"));
    for path in of_workspace.into_iter().chain(of_run).chain(["organizations/acme/audit-events".into()]) {
        let answer = server.get(&path).await.ok().text;
        assert!(answer.contains("password") && !answer.contains("hunter2"), "{path}: {answer}");
    }
}

#[tokio::test]
async fn the_database_holds_no_value_state_upload_log_or_token_in_the_clear() {
    let server = Server::start().await;
    let workspace = server.workspace("findable").await;
    server
        .post(&format!("workspaces/{workspace}/vars"), json!({ "category": "env", "key": "K", "value": "hunter2" }))
        .await
        .ok();
    server.push_state(&workspace, &state(1, "hunter2")).await;
    server.run(&workspace, json!({ "variables": [{ "key": "k", "value": "\"hunter2\"" }] })).await;
    let (job, _) = server.start_job().await;
    for path in ["/api/job/log", "/api/job/artifacts/plan"] {
        server.send(&job, "PUT", path, "hunter2").await.ok();
    }
    let token = text(&server.post("organizations/acme/authentication-token", json!({})).await.attributes()["token"]);

    let db = &server.app.db;
    let mut stored = Vec::new();
    for table in
        ["workspaces", "variables", "blobs", "runs", "jobs", "log_chunks", "tokens", "state_versions", "audit_events"]
    {
        for row in db.rows(sql!("SELECT * FROM").then(Sql::new(table))).await.unwrap() {
            for cell in row.0 {
                match cell {
                    Cell::Text(text) => stored.extend(text.unwrap_or_default().bytes()),
                    Cell::Bytes(bytes) => stored.extend(bytes.unwrap_or_default()),
                    Cell::Integer(_) => {}
                }
            }
        }
    }
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("findable"));
    for secret in ["hunter2", "an archive", &job, &token] {
        assert!(!stored.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn a_state_that_is_damaged_or_gone_is_a_failure_and_never_empty() {
    let server = Server::start().await;
    let workspace = server.workspace("w").await;
    let first = server.push_state(&workspace, &state(1, "one")).await;
    let second = server.push_state(&workspace, &state(2, "two")).await;
    let db = &server.app.db;
    let download = format!("state-versions/{second}/download");
    db.update(&Blob { id: second.clone(), ..db.get(&first).await.unwrap() }).await.unwrap();
    server.get(&download).await.refused(500, "its log");
    db.delete::<Blob>(&second).await.unwrap();
    server.get(&download).await.refused(500, "its log");
}

#[tokio::test]
async fn after_a_rotation_only_the_new_key_opens_the_data() {
    let server = Server::start().await;
    let app = &server.app;
    let new_file = server.folder.path().join("new-key");
    let sealed = app.keys.seal("here", b"old").unwrap();
    app.keys.rotate(&app.db, &MasterKey::from_file(&context(), &new_file, true).unwrap()).await.unwrap();
    assert!(app.settings.storage.open(&context()).await.err().unwrap().detail.contains("not the one"));

    let with = |file| Storage { key: KeySource::File(file), ..app.settings.storage.clone() };
    let missing = server.folder.path().join("missing");
    assert!(with(missing.clone()).open(&context()).await.is_err() && !missing.exists());
    fs::write(&new_file, format!("\u{feff}{}\r\n", fs::read_to_string(&new_file).unwrap().trim())).unwrap();
    let (_, keys) = with(new_file).open(&context()).await.unwrap();
    assert_eq!(keys.open("here", &sealed).unwrap(), b"old");
    assert!(app.keys.open("here", &keys.seal("here", b"new").unwrap()).is_err());
}
