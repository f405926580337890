use serde_json::json;

use super::harness::{Server, announcement, body, state, text};

#[tokio::test]
async fn only_the_locks_holder_writes_and_only_what_it_announced() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let versions = format!("workspaces/{workspace}/state-versions");
    let first = state(5, "one");
    server.post(&versions, announcement(&first)).await.refused(409, "Lock the workspace");
    server.act(&workspace, "lock").await.ok();
    let (_, team, token) = server.member("acme", "kim").await;
    server.grant(&team, &workspace, "write").await;
    server
        .send(&token, "POST", &versions, body(announcement(&first), &[]).to_string())
        .await
        .refused(409, "locked by User");

    let link = text(&server.post(&versions, announcement(&first)).await.attributes()["hosted-state-upload-url"]);
    server.get(&format!("workspaces/{workspace}/current-state-version")).await.refused(404, "");
    server.act(&workspace, "unlock").await.refused(400, "still pending");
    server.send("", "PUT", &link, state(5, "other")).await.refused(422, "MD5");
    server.send("", "PUT", &link, first[..20].to_owned()).await.refused(422, "no state");
    server.send("", "PUT", &link, first.clone()).await.ok();
    server.send("", "PUT", &link, first.clone()).await.ok();
    server.post(&versions, announcement(&state(5, "two"))).await.refused(409, "serial");

    let link =
        text(&server.post(&versions, announcement(&state(6, "two"))).await.attributes()["hosted-state-upload-url"]);
    server.act(&workspace, "force-unlock").await.ok();
    server.act(&workspace, "lock").await.ok();
    server.send("", "PUT", &link, state(6, "two")).await.refused(409, "released");
    assert_eq!(server.current_state(&workspace).await, first);
}

#[tokio::test]
async fn a_rollback_adds_a_version_with_the_next_serial() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let first = server.push_state(&workspace, &state(1, "one")).await;
    server.push_state(&workspace, &state(9, "two")).await;
    let path = format!("workspaces/{workspace}/state-versions");
    let request = body(json!({}), &[("rollback-state-version", &first)]);
    server.call("PATCH", &path, request.clone()).await.ok();
    assert_eq!(server.current_state(&workspace).await, state(10, "one"));
    server.run(&workspace, json!({})).await;
    server.call("PATCH", &path, request).await.refused(409, "locked by Run");
}

#[tokio::test]
async fn outputs_keep_their_types_and_digits_and_a_list_hides_secrets() {
    let server = Server::start().await;
    let workspace = server.workspace("a").await;
    let path = format!("workspaces/{workspace}/current-state-version-outputs");
    assert!(server.get(&path).await.each("name").is_empty());
    let outputs = r#"{"big": {"value": [123456789012345678901234567890], "type": ["set", "number"]},
        "key": {"value": "hush", "type": "string", "sensitive": true}}"#;
    server.push_state(&workspace, &format!(r#"{{"serial": 1, "lineage": "l", "outputs": {outputs}}}"#)).await;
    let list = server.get(&path).await;
    assert!(list.text.contains("[123456789012345678901234567890]") && !list.text.contains("hush"));
    let secret = server.get(&format!("state-version-outputs/{}", text(&list.json()["data"][1]["id"]))).await;
    assert_eq!(secret.attributes()["value"], "hush");
    assert_eq!(list.each("detailed-type"), [json!(["set", "number"]), json!("string")]);
}

#[tokio::test]
async fn a_workspace_with_resources_is_deleted_only_by_force() {
    let server = Server::start().await;
    for (name, state) in
        [("plain", state(1, "one")), ("encrypted", r#"{"serial":1,"lineage":"l","encrypted_data":"AA"}"#.into())]
    {
        let workspace = server.workspace(name).await;
        server.push_state(&workspace, &state).await;
        server.act(&workspace, "safe-delete").await.refused(409, "still manages");
        server.call("DELETE", "organizations/acme", json!({})).await.refused(409, name);
        server.call("DELETE", &format!("workspaces/{workspace}"), json!({})).await.ok();
    }
    server.run(&server.workspace("empty").await, json!({ "plan-only": true })).await;
    server.call("DELETE", "organizations/acme", json!({})).await.ok();
}
