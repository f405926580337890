use serde_json::{Value, json};

use super::harness::{Server, body, text};

async fn set_variable(server: &Server, owner: &str, category: &str, key: &str, value: &str) -> String {
    let path = if owner.starts_with("ws-") {
        format!("workspaces/{owner}/vars")
    } else {
        format!("varsets/{owner}/relationships/vars")
    };
    let id = server.post(&path, json!({ "category": category, "key": key, "value": value })).await.id();
    format!("{path}/{id}")
}

fn values(variable: &Value) -> Vec<String> {
    variable.as_array().unwrap().iter().map(|source| source["value"].as_str().unwrap_or("hidden").into()).collect()
}

#[tokio::test]
async fn every_source_has_its_rank() {
    let server = Server::start().await;
    let project = server.post("organizations/acme/projects", json!({ "name": "p" })).await.id();
    let workspace = server
        .call("POST", "organizations/acme/workspaces", body(json!({ "name": "w" }), &[("project", &project)]))
        .await
        .id();
    // Named so that the order of names would be the wrong one, except within one rank.
    let sets = [
        ("z", "1", true, "acme", "global"),
        ("y", "2", true, "acme", "projects"),
        ("x", "3", true, "acme", "workspaces"),
        ("w", "4", true, &project, "projects"),
        ("v", "5", true, &project, "workspaces"),
        ("u", "9", false, &project, "workspaces"),
        ("t", "10", false, &project, "projects"),
        ("r", "11b", false, "acme", "workspaces"),
        ("S", "11a", false, "acme", "workspaces"),
        ("B", "12", false, "acme", "projects"),
        ("A", "13", false, "acme", "global"),
    ];
    for (name, rank, priority, parent, scope) in sets {
        let attributes = json!({ "name": name, "priority": priority, "global": scope == "global" });
        let set = server.call("POST", "organizations/acme/varsets", body(attributes, &[("parent", parent)])).await.id();
        set_variable(&server, &set, "terraform", "x", rank).await;
        if scope == "global" {
            set_variable(&server, &set, "env", "TF_VAR_x", &format!("16 from {rank}")).await;
        } else {
            let target = json!({ "data": [{ "id": if scope == "projects" { &project } else { &workspace } }] });
            server.call("POST", &format!("varsets/{set}/relationships/{scope}"), target).await.ok();
        }
    }
    set_variable(&server, &workspace, "terraform", "x", "8").await;
    set_variable(&server, &workspace, "terraform", "y", "stored").await;
    set_variable(&server, &workspace, "env", "y", "of another category").await;

    let from_caller = json!([{ "key": "x", "value": "6" }, { "key": "y", "value": "\"typed\"" }]);
    let run = server.run(&workspace, json!({ "variables": from_caller })).await;
    set_variable(&server, &workspace, "terraform", "later", "than the run").await;
    let (job, assignment) = server.start_job().await;
    assert_eq!(values(&assignment["variables"]), ["1", "\"typed\""]);
    assert_eq!(values(&assignment["environment"])[..3], ["16 from 1", "of another category", &run]);

    let sources = format!("runs/{run}/variable-sources");
    assert_eq!(values(&server.get(&sources).await.each("sources")[1]), ["hidden", "stored"]);
    let place = |value| json!({ "place": "a file", "value": value });
    let declared =
        json!([{ "name": "x", "sensitive": false, "files": [place("14"), place("15")], "default": place("17") }]);
    server.finish(&job, "succeeded", declared).await.ok();
    let ranks = "1,2,3,4,5,6,8,9,10,11a,11b,12,13,14,15,16 from 1,16 from 13,17";
    assert_eq!(values(&server.get(&sources).await.each("sources")[0]).join(","), ranks);
    assert_eq!(server.get(&sources).await.each("declared"), [json!(true), json!(false), Value::Null]);
    let winning = server.get(&format!("workspaces/{workspace}/all-vars")).await.each("value");
    assert_eq!(winning, ["16 from 1", "1", "than the run", "stored", "of another category"]);

    // A project's own sets stay behind.
    let default =
        text(&server.get("organizations/acme").await.json()["data"]["relationships"]["default-project"]["data"]["id"]);
    server.call("PATCH", &format!("workspaces/{workspace}"), body(json!({}), &[("project", &default)])).await.ok();
    let sources = server.get(&format!("workspaces/{workspace}/variable-sources")).await.each("sources");
    assert_eq!(values(&sources[1]).join(","), "1,3,8,11a,11b,13,14,15,16 from 1,16 from 13,17");
}

#[tokio::test]
async fn a_value_is_checked_when_it_is_saved() {
    let server = Server::start().await;
    let path = format!("workspaces/{}/vars", server.workspace("w").await);
    let save = async |key: &str, value: &str| {
        server.post(&path, json!({ "category": "terraform", "key": key, "value": value, "hcl": true })).await
    };
    let good = [r#"{ "Name"="test"}"#, "{\r\n  a = 1\r\n}\r\n", "<<EOT\ntext\nEOT", "\n[1, 2] # two", "\u{feff}true"];
    for (number, value) in good.into_iter().enumerate() {
        assert_eq!(save(&format!("good{number}"), value).await.attributes()["value"], value);
    }
    save("good0", "1").await.refused(422, "already been taken");
    save("a", "{\n a = }").await.refused(422, "line 2");
    save("a", "").await.refused(422, "not valid HCL");
    save("a", "plain").await.refused(422, "in quotes");
    save("a", "upper(\"x\")").await.refused(422, "function");
    save("a", "1\nb = 2").await.refused(422, "not valid HCL");
    save("var.a", "1").await.refused(422, "Write a,");
    save("a", &"1".repeat(300_000)).await.refused(422, "256 KiB");
    server.post(&path, json!({ "category": "env", "key": "A=B" })).await.refused(422, "environment variable");
    server.post(&path, json!({ "key": "a" })).await.refused(422, "category");
}

#[tokio::test]
async fn two_global_sets_cannot_give_one_variable() {
    let server = Server::start().await;
    let mut sets = Vec::new();
    for (name, global) in [("a", true), ("b", false)] {
        sets.push(server.post("organizations/acme/varsets", json!({ "name": name, "global": global })).await.id());
        set_variable(&server, &sets[sets.len() - 1], "env", "REGION", name).await;
    }
    let make_global = server.call("PATCH", &format!("varsets/{}", sets[1]), body(json!({ "global": true }), &[])).await;
    make_global.refused(422, "Another global set");
}
