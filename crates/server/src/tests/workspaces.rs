use serde_json::json;

use super::harness::{Server, body};

#[tokio::test]
async fn lists_are_paged_and_filtered() {
    let server = Server::start().await;
    let project = server.post("organizations/acme/projects", json!({ "name": "Shop" })).await.id();
    let tags = |pairs: &[(&str, &str)]| {
        let bindings = pairs.iter().map(|(key, value)| json!({ "attributes": { "key": key, "value": value } }));
        json!({ "data": Vec::from_iter(bindings) })
    };
    server.call("PATCH", &format!("projects/{project}/tag-bindings"), tags(&[("env", "prod")])).await.ok();
    for (name, own, is_in_project) in [
        ("App-dev", &[("env", "dev"), ("app", "")][..], true),
        ("app_prod", &[("app", "")], true),
        ("net-prod", &[("env", "prod")], false),
    ] {
        let mut request = body(json!({ "name": name }), &[("project", if is_in_project { &project } else { "" })]);
        request["data"]["relationships"]["tag-bindings"] = tags(own);
        server.call("POST", "organizations/acme/workspaces", request).await.ok();
    }
    let filters = [
        ("search[name]=APP", "App-dev app_prod"),
        ("search[name]=_", "app_prod"),
        ("search[name]=%25", ""),
        ("search[name]=' OR 1=1 --", ""),
        ("search[wildcard-name]=*-prod", "net-prod"),
        ("search[tags]=app,env&sort=-name", "app_prod App-dev"),
        ("search[exclude-tags]=app", "net-prod"),
        ("filter[tagged][0][key]=env&filter[tagged][0][value]=prod", "app_prod net-prod"),
        (&format!("filter[project][id]={project}"), "App-dev app_prod"),
        ("page[size]=2&page[number]=2", "net-prod"),
    ];
    for (query, names) in filters {
        let found = server.get(&format!("organizations/acme/workspaces?{query}")).await.each("name");
        assert_eq!(found, names.split_whitespace().collect::<Vec<_>>(), "{query}");
    }
    for (number, next) in [(1, json!(2)), (2, json!(null)), (9, json!(null))] {
        let page =
            server.get(&format!("organizations/acme/workspaces?page[size]=2&page[number]={number}")).await.json();
        let told = &page["meta"]["pagination"];
        assert_eq!([&told["total-count"], &told["total-pages"], &told["next-page"]], [&json!(3), &json!(2), &next]);
    }
    assert_eq!(server.get("organizations/acme/projects?filter[names]=shop").await.each("name"), ["Shop"]);
}

#[tokio::test]
async fn what_cannot_work_is_refused() {
    let server = Server::start().await;
    let workspace = server.workspace("taken").await;
    let refusals = [
        (json!({ "name": "TAKEN" }), "already been taken"),
        (json!({ "name": "a/b" }), "letters"),
        (json!({ "name": 1 }), "body is wrong"),
        (json!({ "name": "a", "description": "\0" }), "NUL"),
        (json!({ "name": "a", "working-directory": "../up" }), "relative"),
        (json!({ "name": "a", "execution-mode": "agent" }), "pool"),
        (json!({ "name": "a", "vcs-repo": { "identifier": "a/b" } }), "oauth-token-id"),
        (json!({ "name": "a", "vcs-repo": { "identifier": "a/b", "tags-regex": "^v" } }), "not supported"),
    ];
    for (attributes, words) in refusals {
        server.post("organizations/acme/workspaces", attributes).await.refused(422, words);
    }
    server.upload(&workspace).await;
    for (setting, words) in
        [(json!({ "allow-destroy-plan": false }), "destroy"), (json!({ "execution-mode": "local" }), "local")]
    {
        server.call("PATCH", &format!("workspaces/{workspace}"), body(setting, &[])).await.ok();
        server
            .call("POST", "runs", body(json!({ "is-destroy": true }), &[("workspace", &workspace)]))
            .await
            .refused(422, words);
    }
}
