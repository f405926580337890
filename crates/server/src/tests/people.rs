//! Rights end with their grant, and reach no further.

use serde_json::{Value, json};

use super::browser::Browser;
use super::harness::{Reply, Server, body, text};
use super::pages::administrator;

async fn post_as(server: &Server, token: &str, path: &str, document: Value) -> Reply {
    server.send(token, "POST", path, document.to_string()).await
}

async fn owners(server: &Server) -> String {
    text(&server.get("organizations/acme/teams?filter[names]=owners").await.json()["data"][0]["id"])
}

async fn edit_owners(server: &Server, method: &str, user: &str) -> Reply {
    let path = format!("teams/{}/relationships/users", owners(server).await);
    server.call(method, &path, json!({ "data": [{ "id": user }] })).await
}

/// An owner with all that one can leave behind.
struct Leaver {
    id: String,
    tokens: Vec<String>,
    runs: Vec<String>,
}

impl Leaver {
    async fn new(server: &Server) -> Self {
        let (id, team, own) = server.member("acme", "bob").await;
        server.member("acme", "ann").await;
        for owner in ["ann", "bob"] {
            edit_owners(server, "POST", owner).await.ok();
        }
        let make = async |with: &str, path: &str, name: &str| {
            text(&post_as(server, with, path, body(json!({ "description": name }), &[])).await.attributes()["token"])
        };
        let of_organization = make(&own, "organizations/acme/authentication-token", "").await;
        let of_team = format!("teams/{team}/authentication-tokens");
        let tokens = vec![make(&own, &of_team, "direct").await, make(&of_organization, &of_team, "indirect").await];

        let shop = server.workspace("shop").await;
        let mut runs = Vec::new();
        for _ in 0..2 {
            runs.push(start_run(server, &own, &shop).await);
        }
        Self { id, tokens: [tokens, vec![of_organization, own]].concat(), runs }
    }

    fn assert_is_shown(&self, page: Reply) {
        let page = page.ok().text;
        for words in [">direct<", ">indirect<", "organization acme", &self.runs[0], &self.runs[1]] {
            assert!(page.contains(words), "{words}: {page}");
        }
    }

    async fn assert_is_gone(&self, server: &Server) {
        for token in &self.tokens {
            assert!([401, 404].contains(&server.send(token, "GET", "organizations/acme", "").await.status));
        }
        assert_eq!([server.status(&self.runs[0]).await, server.status(&self.runs[1]).await], ["canceled", "discarded"]);
    }
}

async fn start_run(server: &Server, token: &str, workspace: &str) -> String {
    let configuration = server.upload(workspace).await;
    let run = body(json!({}), &[("workspace", workspace), ("configuration-version", &configuration)]);
    post_as(server, token, "runs", run).await.id()
}

#[tokio::test]
async fn an_owner_sees_a_leavers_access_and_ends_it_in_one_step() {
    let server = Server::start().await;
    let bob = Leaver::new(&server).await;
    let team = owners(&server).await;
    let others = server.post(&format!("teams/{team}/authentication-token"), json!({})).await.ok();
    let mut root = administrator(&server, "root").await;
    root.get("/app/acme/people").await.refused(200, "owners<small>Everything");
    root.get("/app/acme/settings").await.refused(200, "by bob");

    let page = format!("/app/acme/people/{}", bob.id);
    let form = root.form(&page, "remove").await;
    root.submit(&form).await.refused(303, "/app/acme/people");
    bob.assert_is_gone(&server).await;
    server.send(&text(&others.attributes()["token"]), "GET", "organizations/acme", "").await.ok();
    root.get(&page).await.refused(404, "");
}

#[tokio::test]
async fn whoever_removes_or_deletes_a_person_is_shown_what_remains() {
    let server = Server::start().await;
    let bob = Leaver::new(&server).await;
    let mut root = administrator(&server, "root").await;
    let from_team = format!("/app/acme/teams/{}/actions/members/bob/remove", owners(&server).await);
    let next = root.post(&from_team, &[]).await.text;
    bob.assert_is_shown(root.get(&next).await);

    let next = root.post(&format!("/admin/users/actions/users/{}/delete", bob.id), &[]).await.text;
    bob.assert_is_shown(root.get(&next).await);
    let form = root.form(&next, "delete").await;
    root.submit(&form).await.refused(303, "/admin/users");
    bob.assert_is_gone(&server).await;
    root.get(&next).await.refused(404, "");
}

#[tokio::test]
async fn what_a_user_who_was_deleted_through_the_api_left_is_still_listed() {
    let server = Server::start().await;
    let bob = Leaver::new(&server).await;
    server.call("DELETE", &format!("admin/users/{}", bob.id), json!({})).await.ok();
    let mut root = administrator(&server, "root").await;
    root.get("/app/acme/people").await.refused(200, "bob (deleted)");
    let page = format!("/app/acme/people/{}", bob.id);
    bob.assert_is_shown(root.get(&page).await);
    root.post(&format!("{page}/actions/remove"), &[]).await;
    bob.assert_is_gone(&server).await;
}

#[tokio::test]
async fn managing_all_workspaces_gives_no_rights_over_projects() {
    let server = Server::start().await;
    let (_, team, token) = server.member("acme", "kim").await;
    server.patch(&format!("teams/{team}"), json!({ "organization-access": { "manage-workspaces": true } })).await.ok();
    let project = server.post("organizations/acme/projects", json!({ "name": "it" })).await.id();
    let path = format!("projects/{project}");
    let renaming = body(json!({ "name": "mine" }), &[]).to_string();
    for method in ["PATCH", "DELETE"] {
        server.send(&token, method, &path, renaming.clone()).await.refused(403, "admin role");
    }
    let grant = body(json!({ "access": "admin" }), &[("team", &team), ("project", &project)]);
    post_as(&server, &token, "team-projects", grant).await.refused(403, "admin role");
    let set = body(json!({ "name": "set" }), &[("parent", &project)]);
    post_as(&server, &token, "organizations/acme/varsets", set).await.refused(403, "admin role");

    let workspace = body(json!({ "name": "shop" }), &[("project", &project)]);
    let shop = post_as(&server, &token, "organizations/acme/workspaces", workspace).await.id();
    server.send(&token, "PATCH", &format!("workspaces/{shop}"), renaming.clone()).await.ok();
    server.grant(&team, &project, "admin").await;
    server.send(&token, "PATCH", &path, renaming).await.ok();
}

#[tokio::test]
async fn the_last_owner_stays() {
    let server = Server::start().await;
    let (ann, ..) = server.member("acme", "ann").await;
    server.member("acme", "bob").await;
    edit_owners(&server, "POST", "ann").await.ok();
    let leaving = format!("/app/acme/teams/{}/actions/members/ann/remove", owners(&server).await);
    Browser::of_user(&server, &ann).await.post(&leaving, &[]).await.refused(422, "no owner");
    edit_owners(&server, "POST", "bob").await.ok();
    let (one, other) = tokio::join!(edit_owners(&server, "DELETE", "ann"), edit_owners(&server, "DELETE", "bob"));
    assert_eq!([one.status.min(other.status), one.status.max(other.status)], [204, 422]);
}

#[tokio::test]
async fn a_name_that_is_taken_again_brings_no_rights_over_runs() {
    let server = Server::start().await;
    let shop = server.workspace("shop").await;
    server.act(&shop, "lock").await.ok();
    let planner = async || {
        let (user, team, token) = server.member("acme", "kim").await;
        server.grant(&team, &shop, "plan").await;
        let of_team = server.post(&format!("teams/{team}/authentication-token"), json!({})).await.attributes();
        ([format!("admin/users/{user}"), format!("teams/{team}")], [token, text(&of_team["token"])])
    };
    let (paths, tokens) = planner().await;
    let runs = [start_run(&server, &tokens[0], &shop).await, start_run(&server, &tokens[1], &shop).await];
    for path in paths {
        server.call("DELETE", &path, json!({})).await.ok();
    }
    for (token, run) in planner().await.1.iter().zip(runs) {
        server.send(token, "POST", &format!("runs/{run}/actions/discard"), "").await.refused(403, "write role");
        let own = start_run(&server, token, &shop).await;
        server.send(token, "POST", &format!("runs/{own}/actions/discard"), "").await.ok();
    }
}

#[tokio::test]
async fn an_email_address_is_checked_unique_and_editable() {
    let server = Server::start().await;
    let create = async |name, email| server.post("admin/users", json!({ "username": name, "email": email })).await;
    create("kim", "kim@acme.test").await.ok();
    create("lee", "lee at acme").await.refused(422, "has the form");
    create("lee", "KIM@acme.test").await.refused(422, "kim has that");
    let update = format!("/admin/users/{}/actions/update", create("lee", "").await.id());
    let mut root = administrator(&server, "root").await;
    root.post(&update, &[("email", "kim@acme.test")]).await.refused(422, "kim has that");
    root.post(&update, &[("email", "lee@acme.test")]).await.refused(303, "saved");
    assert_eq!(server.get("admin/users?q=lee").await.each("email"), ["lee@acme.test"]);
}
