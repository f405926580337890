//! What the pages say about variables is what a run gets.

use serde_json::{Value, json};

use super::harness::{Server, body};
use super::pages::administrator;

async fn add(server: &Server, path: &str, category: &str, key: &str, value: &str) -> String {
    server.post(path, json!({ "category": category, "key": key, "value": value })).await.id()
}

async fn sources_of(server: &Server, workspace: &str, key: &str) -> Value {
    let all = server.get(&format!("workspaces/{workspace}/variable-sources")).await.ok().json();
    let found = all["data"].as_array().unwrap().iter().find(|it| it["attributes"]["key"] == key);
    found.unwrap()["attributes"]["sources"].clone()
}

#[tokio::test]
async fn the_next_run_follows_the_newest_configuration_that_was_read() {
    let server = Server::start().await;
    let workspace = server.workspace("w").await;
    let vars = format!("workspaces/{workspace}/vars");
    add(&server, &vars, "terraform", "token", "declared-secret").await;
    add(&server, &vars, "env", "TF_CLI_ARGS_plan", "-var size=2 -var='size=3 4'").await;
    add(&server, &vars, "env", "required", "ignored").await;
    let default = json!({ "place": "main.tf:1", "value": "1" });
    let declared = json!([
        { "name": "token", "sensitive": true, "files": [] },
        { "name": "required", "sensitive": false, "files": [] },
        { "name": "size", "sensitive": false, "files": [], "default": default },
    ]);
    server.run(&workspace, json!({ "plan-only": true })).await;
    server.finish(&server.start_job().await.0, "succeeded", declared).await.ok();
    let failed = server.run(&workspace, json!({})).await;
    server.finish(&server.start_job().await.0, "failed", json!([])).await.ok();

    let size = sources_of(&server, &workspace, "size").await;
    assert_eq!([0, 1, 2].map(|index| size[index]["value"].clone()), ["3 4", "2", "1"]);
    assert_eq!(size[0]["origin"], "-var in the env variable TF_CLI_ARGS_plan");
    assert_eq!(sources_of(&server, &workspace, "token").await[0]["value"], Value::Null);
    assert!(!server.get(&format!("runs/{failed}/variable-sources")).await.ok().text.contains("declared-secret"));
    let page = administrator(&server, "ada").await.get("/app/acme/workspaces/w/variables").await.ok().text;
    assert!(page.contains("The configuration requires it") && page.contains("It does not set the input"), "{page}");
}

#[tokio::test]
async fn a_variable_that_cannot_win_says_so() {
    let server = Server::start().await;
    let workspace = server.workspace("w").await;
    let priority = json!({ "name": "s", "global": true, "priority": true });
    let set = server.post("organizations/acme/varsets", priority).await.id();
    for key in ["TF_VAR_x", "TF_WORKSPACE", "TF_DATA_DIR"] {
        add(&server, &format!("varsets/{set}/relationships/vars"), "env", key, "set").await;
    }
    let page = administrator(&server, "ada").await.get(&format!("/app/acme/variable-sets/{set}")).await.ok().text;
    assert!(page.contains("It loses to a Terraform variable x"), "{page}");
    assert_eq!(page.matches("each run overrides it").count(), 2);
    assert_eq!(
        sources_of(&server, &workspace, "TF_DATA_DIR").await[0]["origin"],
        "the run itself, which always sets it"
    );
}

#[tokio::test]
async fn a_sets_page_follows_its_variables_and_a_workspace_that_leaves() {
    let server = Server::start().await;
    let project = server.post("organizations/acme/projects", json!({ "name": "p" })).await.id();
    let other = server.post("organizations/acme/projects", json!({ "name": "other" })).await.id();
    let in_project = body(json!({ "name": "leaver" }), &[("project", &project)]);
    let workspace = server.call("POST", "organizations/acme/workspaces", in_project).await.id();
    let owned = body(json!({ "name": "s" }), &[("parent", &project)]);
    let set = server.call("POST", "organizations/acme/varsets", owned).await.id();
    let targets = json!({ "data": [{ "id": workspace }] });
    server.call("POST", &format!("varsets/{set}/relationships/workspaces"), targets).await.ok();
    let mut browser = administrator(&server, "ada").await;
    let path = format!("/app/acme/variable-sets/{set}");
    assert!(browser.get(&path).await.ok().text.contains("leaver"));
    server.call("PATCH", &format!("workspaces/{workspace}"), body(json!({}), &[("project", &other)])).await.ok();
    assert!(!browser.get(&path).await.ok().text.contains("leaver"));
    assert!(!server.get(&format!("varsets/{set}")).await.ok().text.contains(&workspace));

    let vars = format!("varsets/{set}/relationships/vars");
    let id = add(&server, &vars, "env", "K", "1").await;
    for method in ["PATCH", "DELETE"] {
        server.app.db.execute(crate::store::sql!("UPDATE variable_sets SET updated_at = 0")).await.unwrap();
        assert!(browser.get("/app/acme/variable-sets").await.text.contains("1970"));
        server.call(method, &format!("{vars}/{id}"), body(json!({ "value": "2" }), &[])).await.ok();
        assert!(!browser.get("/app/acme/variable-sets").await.text.contains(">1970"), "{method}");
    }
}
