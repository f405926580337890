//! Every page and form, used by everyone.

use std::collections::BTreeSet;

use serde_json::json;

use super::browser::{Browser, with_form};
use super::harness::Server;
use super::world::{CALLERS, World};
use crate::web;

/// The least caller that each route serves. Here the operator is a user who administers the server. `link` needs an
/// invitation or an identity provider.
const EXPECTED: &str = include_str!("pages.txt");

fn expected() -> impl Iterator<Item = [&'static str; 4]> {
    EXPECTED.lines().map(|line| {
        let mut words = line.split_whitespace();
        [(); 4].map(|()| words.next().unwrap_or_default())
    })
}

pub(super) async fn administrator<'a>(server: &'a Server, name: &str) -> Browser<'a> {
    let id = server.post("admin/users", json!({ "username": name })).await.id();
    server.post(&format!("admin/users/{id}/actions/grant_admin"), json!({})).await.ok();
    Browser::of_user(server, &id).await
}

/// With a browser for each of [`CALLERS`].
async fn populate(server: &Server, number: usize) -> (World, Vec<Browser<'_>>) {
    let world = World::build_whole(server, number).await;
    let mut browsers = vec![Browser::stranger(server)];
    for user in &world.users {
        browsers.push(Browser::of_user(server, user).await);
    }
    browsers.push(administrator(server, &format!("root{number}")).await);
    (world, browsers)
}

fn path(world: &World, pattern: &str, action: &str) -> String {
    let variable = if pattern.contains("{set}") { "{set-variable}" } else { "{variable}" };
    let names = [
        ("{workspace}", "it"),
        ("{variable}", variable),
        ("policies/sets/{set}", "policies/sets/{policy-set}"),
        ("people/{user}", &format!("people/{}", world.users[1])),
        ("{action}", action),
        ("{name}", "pages.css"),
        ("{phase}", "plan"),
        ("{secret}", "unknown"),
        ("{target}", "{workspace}"),
        ("{consumer}", "{workspace}"),
    ];
    world.fill(&names.iter().fold(pattern.to_owned(), |path, (name, value)| path.replace(name, value)))
}

#[test]
fn the_table_has_every_route() {
    let listed: BTreeSet<_> = expected().map(|[_, method, path, _]| format!("{method} {path}")).collect();
    let served = web::routes().into_iter().map(|route| format!("{} {}", route.method, route.path)).collect();
    assert_eq!(listed.symmetric_difference(&served).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn each_page_serves_only_those_whom_it_should() {
    let server = Server::start().await;
    let (mut world, mut browsers) = populate(&server, 0).await;
    let mut wrong = Vec::new();
    for (number, [least, method, pattern, action]) in expected().enumerate() {
        let path = path(&world, pattern, action);
        let id = |name| world.ids[name].as_str();
        let name =
            if pattern.contains("{workspace}") || !pattern.contains("settings") { "it" } else { id("organization") };
        // Enough for each form to get as far as checking its caller.
        let fields = [("name", name), ("confirmation", name), ("project", id("project")), ("team", id("team"))];
        let constants = [("workspace", "it"), ("role", "read"), ("category", "env"), ("days", "7"), ("mode", "remote")];
        let fields = [&fields[..], &constants, &[("kind", "plan"), ("force", "on")]].concat();
        let least = CALLERS.iter().position(|caller| *caller == least).unwrap_or(CALLERS.len());
        for (rank, browser) in browsers.iter_mut().enumerate() {
            let reply = if method == "GET" { browser.get(&path).await } else { browser.post(&path, &fields).await };
            let is_right = match reply.status {
                303 if reply.text.starts_with("/sign-in?next=") => rank < least,
                // Nobody learns from a refusal that something exists.
                403 => rank < least && (rank > 1 || !pattern.contains("{organization}")),
                404 => rank < least,
                status => rank >= least && status < 500,
            };
            if !is_right {
                wrong.push(format!("{method} {pattern} {action} by {}: {}", CALLERS[rank], reply.status));
            }
            if method == "POST" && rank >= least {
                break;
            }
        }
        if ["/delete", "/revoke", "/start", "/actions/remove"].iter().any(|end| pattern.ends_with(end)) {
            server.cancel_jobs().await;
            (world, browsers) = populate(&server, number + 1).await;
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn no_form_works_without_its_proof_or_from_another_site() {
    let server = Server::start().await;
    let world = World::build(&server, 0).await;
    let mut browser = administrator(&server, "root").await;
    for [_, _, pattern, action] in expected().filter(|[_, _, pattern, _]| pattern.contains("/actions/")) {
        let request = || browser.request("POST", &path(&world, pattern, action));
        let forged = [
            (with_form(request(), &[("csrf", &Browser::stranger(&server).proof())]), "another tab"),
            (with_form(request(), &[("csrf", &browser.proof())]).header("sec-fetch-site", "same-site"), "another site"),
            (request(), "another site"),
        ];
        for (request, cause) in forged {
            browser.send(request).await.refused(403, cause);
        }
    }
    server.send(&browser.session, "GET", "account/details", "").await.refused(401, "");
}

#[tokio::test]
async fn pages_show_markup_as_text_and_no_secret() {
    const MARKUP: &str = "\"><b>";
    let server = Server::start().await;
    let mut world = World::build_whole(&server, 0).await;
    let mut browser = administrator(&server, "root").await;
    let workspace = world.ids["workspace"].clone();
    let set = world.ids["set"].clone();
    let fields = [("name", MARKUP), ("description", MARKUP), ("tags", MARKUP)];
    for pattern in ["projects/{project}", "variable-sets/{set}"] {
        let path = world.fill(&format!("/app/world0/{pattern}/actions/update"));
        assert_eq!(browser.post(&path, &fields).await.status, 303);
    }
    for owner in [format!("workspaces/{workspace}/vars"), format!("varsets/{set}/relationships/vars")] {
        server
            .post(&owner, json!({ "key": "a", "value": MARKUP, "category": "env", "description": MARKUP }))
            .await
            .ok();
        server
            .post(&owner, json!({ "key": "b", "value": "hunter2-a", "category": "env", "sensitive": true }))
            .await
            .ok();
    }
    let wrapped = json!({ "value": { "word": "hunter2-b", "open": MARKUP }, "type": ["map", "string"] });
    let step = |name| json!({ "type": "get_attr", "value": name });
    let instance = json!({
        "index_key": MARKUP,
        "attributes": { "input": wrapped, "output": wrapped, "pin": 271828, "unmarked": "hunter2-a" },
        "sensitive_attributes": [[step("input"), step("word")], [step("pin"), step("gone")]],
    });
    let provider = "provider[\"terraform.io/builtin/terraform\"]";
    let resource =
        json!({ "mode": "managed", "type": "t", "name": "n", "provider": provider, "instances": [instance] });
    let outputs = json!({
        "copy": { "value": "is hunter2-b", "type": "string" },
        "marked": { "value": "hunter2-c", "type": "string", "sensitive": true },
    });
    let state = json!({ "version": 4, "serial": 2, "lineage": "l", "outputs": outputs, "resources": [resource] });
    server.push_state(&workspace, &state.to_string()).await;
    let later = state.to_string().replace("271828", "271828.5").replace("\"serial\":2", "\"serial\":3");
    world.ids.insert("state", server.push_state(&workspace, &later).await);
    world.ids.insert("run", server.run(&workspace, json!({ "message": MARKUP })).await);

    let mut all = String::new();
    for [_, _, pattern, _] in expected().filter(|[_, method, path, _]| *method == "GET" && !path.ends_with("download"))
    {
        let page = browser.get(&format!("{}?tag=%22%3E%3Cb%3E", path(&world, pattern, ""))).await.text;
        assert!(!["<b>", "hunter2", "271828"].iter().any(|text| page.contains(text)), "{pattern}: {page}");
        all += &page;
    }
    for shown in ["&#60;b&#62;", "(sensitive value)", "open", "changed"] {
        assert!(all.contains(shown) && !all.contains("cannot read"), "{shown}");
    }
}
