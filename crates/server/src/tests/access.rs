//! Every route of the API, called by everyone.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::harness::{ARCHIVE, Server, body, state, text};
use super::world::{CALLERS, World};
use crate::access::tokens;
use crate::store::sql;
use crate::{api, issuer, jobs, monitor};

/// The least caller that each route serves. `link` needs its signed address, `job` a worker's token, and `self` a
/// user who is the subject.
const EXPECTED: &str = include_str!("routes.txt");

impl World {
    /// A path and a body that the route takes far enough to check its caller.
    fn request(&self, pattern: &str, action: &str) -> (String, Value) {
        let id = |name: &str| self.ids[name].as_str();
        let mut path = pattern.replace("{action}", action).replace("artifacts/{name}", "artifacts/plan");
        path = path.replace("relationships/vars/{variable}", "relationships/vars/{set-variable}");
        path = path.replace("team-projects/{grant}", "team-projects/{project-grant}");
        path = path.replace("{configuration}/ingress", "{commit}/ingress");
        path = self.fill(&path);
        path += &format!("?filter[workspace][id]={}&filter[workspace][name]=it", id("workspace"));
        path += "&module_version=1.0.0";
        path += &format!("&filter[project][id]={}&filter[organization][name]={}", id("project"), id("organization"));
        if (pattern.contains("/relationships/") && !pattern.contains("/vars")) || pattern.ends_with("tag-bindings") {
            return (path, json!({ "data": [] }));
        }
        let name = if pattern.ends_with("/workspaces") { json!("new") } else { Value::Null };
        let related = ["workspace", "project", "team"].map(|name| (name, id(name)));
        let mut attributes = json!({ "name": name, "access": "read", "auto-queue-runs": false, "plan-only": true });
        if pattern == "registry-modules" {
            attributes["vcs-repo"] = json!({ "oauth-token-id": id("oauth-token") });
        }
        (path, body(attributes, &[&related[..], &[("rollback-state-version", id("state"))]].concat()))
    }
}

fn expected() -> impl Iterator<Item = [&'static str; 4]> {
    EXPECTED.trim().lines().flat_map(|line| {
        let words: Vec<_> = line.split_whitespace().chain([""]).collect();
        words[1].split(',').map(move |method| [words[0], method, words[2], words[3]])
    })
}

#[test]
fn the_table_has_every_route() {
    let listed: BTreeSet<_> = expected().map(|[_, method, path, _]| format!("{method} {path}")).collect();
    let routes = [api::routes(), jobs::routes(), issuer::routes(), monitor::routes()].into_iter().flatten();
    let served =
        routes.map(|route| format!("{} {}", route.method, route.path.trim_start_matches("/api/v2/"))).collect();
    assert_eq!(listed.symmetric_difference(&served).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn each_route_serves_only_those_whom_it_should() {
    let server = Server::start().await;
    let mut world = World::build_whole(&server, 0).await;
    let mut wrong = Vec::new();
    for (number, [least, method, pattern, action]) in expected().enumerate() {
        let (path, body) = world.request(pattern, action);
        let least = CALLERS.iter().position(|caller| *caller == least).unwrap_or(CALLERS.len());
        let mut is_spent = false;
        for (rank, token) in world.tokens.iter().enumerate() {
            let reply = server.send(token, method, &path, body.to_string()).await;
            let is_right = match reply.status {
                401 => rank < least,
                // Nobody learns from a refusal that something exists.
                403 => {
                    rank < least
                        && (rank > 1
                            || pattern.starts_with("admin/")
                            || matches!(pattern, "organizations" | "/metrics"))
                }
                404 => rank < least,
                status => rank >= least && status < 500,
            };
            if !is_right {
                wrong
                    .push(format!("{method} {pattern} {action} by {}: {} {}", CALLERS[rank], reply.status, reply.text));
            }
            let deletes = method == "DELETE" || pattern.contains("/actions/delete/");
            is_spent = reply.status < 300 && (deletes || pattern == "runs" || pattern.ends_with("/lock"));
            if is_spent {
                break;
            }
        }
        if is_spent {
            server.cancel_jobs().await;
            world = World::build_whole(&server, number + 1).await;
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn lists_show_only_what_the_caller_has_a_role_in() {
    let server = Server::start().await;
    let world = World::build(&server, 0).await;
    server.post("organizations/world0/workspaces", json!({ "name": "hidden" })).await.ok();
    server.post("organizations/world0/varsets", json!({ "name": "hidden" })).await.ok();
    for (kind, all) in [("workspaces", 2), ("projects", 2), ("varsets", 2), ("runs", 1)] {
        for (caller, count) in [(2, 0), (3, 1), (7, all)] {
            let list = server.send(&world.tokens[caller], "GET", &format!("organizations/world0/{kind}"), "").await;
            assert_eq!(list.each("name").len(), count, "{kind} for {}", CALLERS[caller]);
        }
    }
    assert_eq!(server.send(&world.tokens[1], "GET", "organizations", "").await.each("name"), ["acme"]);
}

#[tokio::test]
async fn nothing_can_be_tied_to_another_organization() {
    let server = Server::start().await;
    let theirs = World::build_whole(&server, 0).await.ids;
    let ours = World::build_whole(&server, 1).await.ids;
    let workspace = format!("workspaces/{}", ours["workspace"]);
    let list = |name: &str| json!({ "data": [{ "id": theirs[name] }] });
    let with_ours =
        |name, id| body(json!({ "access": "read" }), &[("workspace", &ours["workspace"]), (name, &theirs[id])]);
    let requests = [
        ("PATCH", workspace.clone(), with_ours("project", "project")),
        ("PATCH", workspace.clone(), body(json!({ "execution-mode": "agent", "agent-pool-id": theirs["pool"] }), &[])),
        ("POST", format!("{workspace}/relationships/remote-state-consumers"), list("workspace")),
        ("PATCH", format!("{workspace}/state-versions"), with_ours("rollback-state-version", "state")),
        ("PATCH", format!("{workspace}/vars/{}", theirs["variable"]), body(json!({}), &[])),
        ("POST", format!("varsets/{}/relationships/workspaces", ours["set"]), list("workspace")),
        (
            "POST",
            "organizations/world1/varsets".into(),
            body(json!({ "name": "n" }), &[("parent", &theirs["project"])]),
        ),
        ("POST", format!("{workspace}/run-triggers"), with_ours("sourceable", "workspace")),
        ("POST", format!("policy-sets/{}/relationships/workspaces", ours["policy-set"]), list("workspace")),
        ("POST", format!("policy-sets/{}/relationships/policies", ours["policy-set"]), list("policy")),
        ("PATCH", workspace.clone(), body(json!({ "vcs-repo": { "oauth-token-id": theirs["oauth-token"] } }), &[])),
        ("POST", "team-workspaces".into(), with_ours("team", "team")),
        ("POST", "runs".into(), with_ours("configuration-version", "configuration")),
    ];
    for (method, path, body) in requests {
        assert!(matches!(server.call(method, &path, body).await.status, 404 | 422), "{method} {path}");
    }
}

#[tokio::test]
async fn a_token_stops_working_when_it_expires_or_its_user_is_suspended() {
    let server = Server::start().await;
    let (user, _, token) = server.member("acme", "kim").await;
    let made = server.send(&token, "POST", &format!("users/{user}/authentication-tokens"), "").await.attributes();
    let second = text(&made["token"]);
    assert_eq!(server.send(&second, "GET", "account/details", "").await.attributes()["username"], "kim");
    let expire = sql!("UPDATE tokens SET expires_at = 1 WHERE hash = ?", tokens::hash(&second));
    assert_eq!(server.app.db.execute(expire).await.unwrap(), 1);
    server.send(&second, "GET", "account/details", "").await.refused(401, "expired");
    server.post(&format!("admin/users/{user}/actions/suspend"), json!({})).await.ok();
    server.send(&token, "GET", "account/details", "").await.refused(401, "");
}

#[tokio::test]
async fn a_runs_token_reads_only_shared_states_and_ends_with_its_job() {
    let server = Server::start().await;
    let [own, shared, private] =
        [server.workspace("own").await, server.workspace("shared").await, server.workspace("private").await];
    for workspace in [&own, &shared, &private] {
        server.push_state(workspace, &state(1, "one")).await;
    }
    let consumers = format!("workspaces/{shared}/relationships/remote-state-consumers");
    server.call("POST", &consumers, json!({ "data": [{ "id": own }] })).await.ok();
    let run = server.run(&own, json!({})).await;
    let (job, assignment) = server.start_job().await;
    let token = text(&assignment["api_token"]);
    let status = async |method, path: String| server.send(&token, method, &path, "").await.status;
    assert_eq!(status("GET", format!("workspaces/{shared}/current-state-version")).await, 200);
    assert_eq!(status("GET", format!("workspaces/{private}/current-state-version")).await, 404);
    assert_eq!(status("GET", format!("workspaces/{own}/vars")).await, 403);
    assert_eq!(status("GET", "organizations/acme/teams".into()).await, 403);
    assert_eq!(status("POST", format!("runs/{run}/actions/apply")).await, 403);
    assert_eq!(status("POST", "/api/job/start".into()).await, 401);
    server.finish(&job, "succeeded", json!([])).await.ok();
    assert_eq!(status("GET", format!("workspaces/{shared}/current-state-version")).await, 401);
}

#[tokio::test]
async fn one_who_may_only_plan_cannot_get_anything_applied() {
    let server = Server::start().await;
    let workspace = server.post("organizations/acme/workspaces", json!({ "name": "w", "auto-apply": true })).await.id();
    let (_, team, token) = server.member("acme", "kim").await;
    server.grant(&team, &workspace, "plan").await;
    let versions = format!("workspaces/{workspace}/configuration-versions");
    let version = server.send(&token, "POST", &versions, body(json!({ "provisional": true }), &[]).to_string()).await;
    server.send("", "PUT", &text(&version.attributes()["upload-url"]), ARCHIVE).await.ok();
    let run = server.work().await;
    assert_eq!(server.status(&run).await, "planned");

    let queue = async |attributes| {
        server.send(&token, "POST", "runs", body(attributes, &[("workspace", &workspace)]).to_string()).await
    };
    queue(json!({})).await.refused(422, "no configuration yet");
    server.upload(&workspace).await;
    queue(json!({ "auto-apply": true })).await.refused(403, "write");
    assert_eq!(queue(json!({})).await.attributes()["auto-apply"], false);
    server.send(&token, "POST", &format!("runs/{run}/actions/discard"), "").await.ok();
}
