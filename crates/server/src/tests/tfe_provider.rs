//! The requests of terraform-provider-tfe, with the values that its resources send by default.

use serde_json::{Value, json};

use super::harness::{Server, state};

/// The provider plans a change for each attribute that it does not read back.
async fn assert_read_back(server: &Server, path: &str, written: &Value) {
    let read = server.get(path).await.attributes();
    for (name, value) in written.as_object().unwrap() {
        assert_eq!(&read[name], value, "{name} of {path}");
    }
}

#[tokio::test]
async fn what_the_provider_writes_is_read_back() {
    let server = Server::start().await;
    let written = json!({
        "name": "db", "allow-destroy-plan": true, "auto-apply-run-trigger": false, "file-triggers-enabled": true,
        "queue-all-runs": true, "speculative-enabled": true, "structured-run-output-enabled": true,
        "working-directory": "/db", "source-name": "a tool", "trigger-patterns": ["/db/**"],
    });
    let path = format!("workspaces/{}", server.post("organizations/acme/workspaces", written.clone()).await.id());
    assert_read_back(&server, &path, &written).await;
    let edit = json!({ "speculative-enabled": false, "file-triggers-enabled": false, "trigger-patterns": [] });
    server.patch(&path, edit.clone()).await.ok();
    assert_read_back(&server, &path, &edit).await;
    assert_read_back(&server, &path, &json!({ "queue-all-runs": true, "project-remote-state": false })).await;
    let audited = server.get("organizations/acme/audit-events").await.each("changes");
    assert!(audited[0].as_array().unwrap().contains(&json!({
        "setting": "speculative-enabled", "from": null, "to": "false",
    })));

    let written = json!({
        "collaborator-auth-policy": "password", "allow-force-delete-workspaces": false, "user-tokens-enabled": true,
        "speculative-plan-management-enabled": true, "enforce-hyok": false, "max-ttl-enabled": false,
    });
    server.patch("organizations/acme", written.clone()).await.ok();
    assert_read_back(&server, "organizations/acme", &written).await;

    let access = json!({
        "read-workspaces": true, "read-projects": true, "manage-workspaces": false, "manage-projects": false,
    });
    let written = json!({
        "name": "quiet", "visibility": "secret", "allow-member-token-management": true, "sso-team-id": "",
        "organization-access": access,
    });
    let team = server.post("organizations/acme/teams", written.clone()).await.id();
    assert_read_back(&server, &format!("teams/{team}"), &written).await;

    let pool = server.post("organizations/acme/agent-pools", json!({ "name": "old" })).await.id();
    let written = json!({ "name": "new", "organization-scoped": true });
    server.patch(&format!("agent-pools/{pool}"), written.clone()).await.ok();
    assert_read_back(&server, &format!("agent-pools/{pool}"), &written).await;
}

#[tokio::test]
async fn a_setting_that_would_have_no_effect_is_refused() {
    let server = Server::start().await;
    let workspace = format!("workspaces/{}", server.workspace("db").await);
    let pool = server.post("organizations/acme/agent-pools", json!({ "name": "pool" })).await.id();
    let team = server.post("organizations/acme/teams", json!({ "name": "team" })).await.id();
    for (path, attributes, words) in [
        (&*workspace, json!({ "project-remote-state": true }), "project-remote-state cannot be true"),
        (&workspace, json!({ "queue-all-runs": "yes" }), "true or false"),
        (&workspace, json!({ "source-name": "x".repeat(20_000) }), "16 KiB"),
        ("organizations/acme", json!({ "collaborator-auth-policy": "two_factor_mandatory" }), "second factor"),
        ("organizations/acme", json!({ "session-timeout": 20 }), "session-timeout cannot be 20"),
        (&format!("teams/{team}"), json!({ "sso-team-id": "admins" }), "does not put users into teams"),
        (&format!("teams/{team}"), json!({ "visibility": "public" }), "body is wrong"),
        (&format!("agent-pools/{pool}"), json!({ "organization-scoped": false }), "any workspace"),
    ] {
        server.patch(path, attributes).await.refused(422, words);
    }
}

#[tokio::test]
async fn a_secret_team_is_seen_only_by_its_members_and_the_owners() {
    let server = Server::start().await;
    let (_, team, insider) = server.member("acme", "ann").await;
    let (_, _, outsider) = server.member("acme", "bob").await;
    let name =
        server.patch(&format!("teams/{team}"), json!({ "visibility": "secret" })).await.attributes()["name"].clone();
    for (token, status) in [(&insider, 200), (&outsider, 404)] {
        assert_eq!(server.send(token, "GET", &format!("teams/{team}"), "").await.status, status);
        let listed = server.send(token, "GET", "organizations/acme/teams", "").await.each("name");
        assert_eq!(listed.contains(&name), status == 200);
    }
    assert!(server.get("organizations/acme/teams").await.each("name").contains(&name));
}

#[tokio::test]
async fn an_organization_can_keep_forced_deletes_for_its_owners() {
    let server = Server::start().await;
    let (_, team, token) = server.member("acme", "ann").await;
    let workspace = server.workspace("db").await;
    server.grant(&team, &workspace, "admin").await;
    server.push_state(&workspace, &state(1, "one")).await;
    let path = format!("workspaces/{workspace}");
    server.patch("organizations/acme", json!({ "allow-force-delete-workspaces": false })).await.ok();
    assert_eq!(server.send(&token, "GET", &path, "").await.attributes()["permissions"]["can-force-delete"], false);
    server.send(&token, "DELETE", &path, "").await.refused(403, "owners");
    server.patch("organizations/acme", json!({ "allow-force-delete-workspaces": true })).await.ok();
    server.send(&token, "DELETE", &path, "").await.ok();
}

#[tokio::test]
async fn a_workspace_brings_its_outputs_along_without_their_secrets() {
    let server = Server::start().await;
    let workspace = server.workspace("db").await;
    let path = "organizations/acme/workspaces/db?include=outputs";
    assert_eq!(server.get(path).await.json()["data"]["relationships"]["outputs"]["data"], json!([]));

    let mut stored: Value = serde_json::from_str(&state(1, "one")).unwrap();
    stored["outputs"] = json!({
        "host": { "value": "db.internal", "type": "string" },
        "password": { "value": "hunter2", "type": "string", "sensitive": true },
    });
    server.push_state(&workspace, &stored.to_string()).await;
    let answer = server.get(path).await.json();
    let [host, password] = &answer["included"].as_array().unwrap()[..] else { panic!("{answer}") };
    let named = [host, password].map(|output| json!({ "id": output["id"], "type": "workspace-outputs" }));
    assert_eq!(answer["data"]["relationships"]["outputs"]["data"], json!(named));
    let expected = json!({ "name": "host", "sensitive": false, "output-type": "string", "value": "db.internal" });
    assert_eq!(host["attributes"], expected);
    assert!(!answer.to_string().contains("hunter2"));
    let secret = server.get(&format!("state-version-outputs/{}", password["id"].as_str().unwrap())).await;
    assert_eq!(secret.attributes()["value"], "hunter2");
}
