//! Finding things by their names and tags.

use serde_json::json;

use super::harness::Server;
use super::pages::administrator;
use crate::store::{Team, new_id, sql};

#[tokio::test]
async fn a_name_is_found_and_is_taken_in_any_case() {
    let server = Server::start().await;
    let mut root = administrator(&server, "root").await;
    for (kind, page) in [("projects", "projects"), ("varsets", "variable-sets"), ("agent-pools", "pools")] {
        let path = format!("organizations/acme/{kind}");
        server.post(&path, json!({ "name": "Équipe" })).await.ok();
        server.post(&path, json!({ "name": "éQUIPE" })).await.refused(422, "already been taken");
        for search in ["%C3%89quipe", "%C3%A9QUI"] {
            root.get(&format!("/app/acme/{page}?q={search}")).await.refused(200, "Équipe</a>");
        }
        root.get(&format!("/app/acme/{page}?q=other")).await.refused(200, " matches.");
    }
    assert_eq!(server.get("organizations/acme/projects?filter[names]=%C3%89quipe").await.each("name"), ["Équipe"]);
    let alphabets = String::from_iter(('À'..='ԯ').take(400));
    assert!(server.get(&format!("organizations/acme/projects?q={alphabets}")).await.each("name").is_empty());
    for page in ["/app", "/app/acme/runs", "/app/acme/people"] {
        root.get(&format!("{page}?q=other")).await.refused(200, " matches.");
    }
}

#[tokio::test]
async fn names_from_before_the_rule_may_differ_only_in_case() {
    let server = Server::start().await;
    server.post("organizations/acme/teams", json!({ "name": "Owners" })).await.refused(422, "already been taken");
    let owners: Team = server.app.db.one(sql!("")).await.unwrap();
    let twin = Team { id: new_id("team"), name: "Owners".into(), ..owners };
    server.app.db.insert(&twin).await.unwrap();
    let path = format!("teams/{}", twin.id);
    server.patch(&path, json!({ "name": "Owners", "organization-access": { "read-workspaces": true } })).await.ok();
    server.patch(&path, json!({ "name": "admins" })).await.ok();
    server.patch(&path, json!({ "name": "Admins" })).await.ok();
    server.patch(&path, json!({ "name": "OWNERS" })).await.refused(422, "already been taken");
}

#[tokio::test]
async fn the_page_finds_part_of_a_tag_and_the_api_only_a_whole_one() {
    let server = Server::start().await;
    let mut root = administrator(&server, "root").await;
    let project = server.post("organizations/acme/projects", json!({ "name": "it" })).await.id();
    root.post(&format!("/app/acme/projects/{project}/actions/update"), &[("name", "it"), ("tags", "env=prod")]).await;
    for (name, tags) in [("heir", "payments"), ("overrider", "env=test")] {
        server.workspace(name).await;
        let fields = [("name", name), ("project", &project), ("mode", "remote"), ("tags", tags)];
        root.post(&format!("/app/acme/workspaces/{name}/settings/actions/update"), &fields).await.refused(303, "saved");
    }
    for tag in ["Payments", "pay", "prod", "env:prod", "ENV%3DProd"] {
        let page = root.get(&format!("/app/acme/workspaces?tag={tag}")).await.ok().text;
        assert!(page.contains(">heir<") && !page.contains(">overrider<"), "{tag}");
    }
    assert!(server.get("organizations/acme/workspaces?search[tags]=pay").await.each("name").is_empty());
}
