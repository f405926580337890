//! What the audit log says, and finding it there.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::harness::{Server, body, state};
use super::pages::administrator;

const EVENTS: &str = "organizations/acme/audit-events";

/// The action of the latest line, with its changes as `setting: from > to`.
async fn latest(server: &Server) -> String {
    let line = server.get(EVENTS).await.ok().json()["data"][0]["attributes"].take();
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let mut words = vec![text(&line["action"])];
    for change in line["changes"].as_array().unwrap() {
        words.push(format!("{}: {} > {}", text(&change["setting"]), text(&change["from"]), text(&change["to"])));
    }
    words.join("; ")
}

#[tokio::test]
async fn a_workspaces_lines_say_what_changed_from_what_to_what() {
    let server = Server::start().await;
    let shop = server.workspace("shop").await;
    let path = format!("workspaces/{shop}");
    let project = server.post("organizations/acme/projects", json!({ "name": "Retail" })).await.id();
    assert_eq!(latest(&server).await, "project.create; name: - > Retail");
    server.call("PATCH", &path, body(json!({ "auto-apply": true }), &[("project", &project)])).await.ok();
    assert_eq!(latest(&server).await, "workspace.update; auto-apply: off > on; project: Default Project > Retail");

    let consumers = json!({ "data": [{ "id": server.workspace("web").await }] });
    let sharing = format!("{path}/relationships/remote-state-consumers");
    server.call("POST", &sharing, consumers.clone()).await.ok();
    assert_eq!(latest(&server).await, "workspace.share; state shared with: - > web");
    server.call("DELETE", &sharing, consumers).await.ok();
    assert_eq!(latest(&server).await, "workspace.unshare; state shared with: web > -");
    let tags = json!({ "data": [{ "attributes": { "name": "prod" } }] });
    server.call("POST", &format!("{path}/relationships/tags"), tags).await.ok();
    assert_eq!(latest(&server).await, "tags.update; tag: - > prod");

    server.push_state(&shop, &state(1, "a")).await;
    server.push_state(&shop, &state(2, "b")).await;
    assert_eq!(latest(&server).await, "workspace.unlock; lock holder: operator > -");
    let written = server.get(&format!("{EVENTS}?filter[action]=state")).await.each("changes");
    assert_eq!(written[0], json!([{ "setting": "serial", "from": "1", "to": "2" }]));
    let run = server.run(&shop, json!({ "auto-apply": false })).await;
    server.work().await;
    server.act(&run, "discard").await.ok();
    assert_eq!(latest(&server).await, "run.discard; status: planned > discarded");
}

#[tokio::test]
async fn lines_about_rights_name_who_got_or_lost_what() {
    let server = Server::start().await;
    let (_, team, _) = server.member("acme", "kim").await;
    assert_eq!(latest(&server).await, "team.add_members; member: - > kim");
    server.patch(&format!("teams/{team}"), json!({ "organization-access": { "read-workspaces": true } })).await.ok();
    assert_eq!(latest(&server).await, "team.update; read all workspaces: off > on");
    let shop = server.workspace("shop").await;
    server.grant(&team, &shop, "read").await;
    server.grant(&team, &shop, "admin").await;
    assert_eq!(latest(&server).await, "role.grant; role: read > admin");

    let token = server.post(&format!("teams/{team}/authentication-token"), json!({})).await.attributes();
    assert!(latest(&server).await.ends_with("holder: - > team kim; maker: - > operator"));
    server.post(&format!("teams/{team}/authentication-token"), json!({})).await.ok();
    let replaced = server.get(&format!("{EVENTS}?filter[action]=token.delete")).await;
    assert_eq!(replaced.each("detail"), ["the token of team kim"]);
    assert!(!server.get(EVENTS).await.text.contains(token["token"].as_str().unwrap()));
}

#[tokio::test]
async fn a_variables_lines_say_that_its_value_changed_and_never_to_what() {
    let server = Server::start().await;
    let variables = format!("workspaces/{}/vars", server.workspace("shop").await);
    let id = server.post(&variables, json!({ "key": "k", "value": "hunter2-a", "category": "env" })).await.id();
    let path = format!("{variables}/{id}");
    server.patch(&path, json!({ "description": "d" })).await.ok();
    assert_eq!(latest(&server).await, "variable.update; description: - > d");
    server.patch(&path, json!({ "value": "hunter2-b", "sensitive": true })).await.ok();
    assert_eq!(latest(&server).await, "variable.update; sensitive: off > on; value: (hidden) > (hidden)");
    server.call("DELETE", &path, json!({})).await.ok();
    assert!(!server.get(EVENTS).await.ok().text.contains("hunter2"));
}

#[tokio::test]
async fn the_log_is_filtered_by_person_object_and_date() {
    let server = Server::start().await;
    let day_before = Timestamp::now().strftime("%F");
    let mut root = administrator(&server, "root").await;
    let shop = server.workspace("shop").await;
    root.post("/app/acme/projects/actions/create", &[("name", "Équipe")]).await;
    let day_after = Timestamp::now().strftime("%F");
    for (filter, details) in [
        ("filter[person]=Root".to_owned(), vec!["Équipe"]),
        ("filter[object]=%C3%A9quipe".into(), vec!["Équipe"]),
        (format!("filter[object]={shop}"), vec!["shop"]),
        (format!("filter[from]={day_before}&filter[to]={day_after}"), vec!["Équipe", "shop", "acme"]),
        ("filter[to]=2020-01-01".into(), vec![]),
        ("filter[from]=2999-01-01".into(), vec![]),
    ] {
        assert_eq!(server.get(&format!("{EVENTS}?{filter}")).await.each("detail"), details, "{filter}");
    }
    server.get(&format!("{EVENTS}?filter[from]=yesterday")).await.refused(422, "not a date");
    let page = root.get("/app/acme/audit?person=root").await.ok().text;
    assert!(page.contains("<ins>Équipe</ins>") && !page.contains("workspace.create"));
    root.get("/app/acme/audit?person=nobody").await.refused(200, "No entry matches");
    root.get("/admin/audit?object=root").await.refused(200, "administrator:</span> <del>off</del> → <ins>on</ins>");
}
