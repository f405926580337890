//! A value that was ever sensitive in a workspace: each way for it to stop being today's, against each page and log.

use serde_json::{Value, json};

use super::browser::Browser;
use super::harness::{Server, body, text};
use super::pages::administrator;
use crate::service::secrets;
use crate::store::{Fact, RememberedSecret, sql};

const PAGE: &str = "/app/acme/workspaces/w";
const KEY: &str = "-----BEGIN KEY-----\nfirst-planted-line\nsecond-planted-line\n-----END KEY-----\n";
/// One for each secret of [`Scene::plant`]: what must be on no page.
const TRACES: [&str; 3] = ["planted-line", "planted-word", "4815162342"];

struct Scene {
    server: Server,
    workspace: String,
    set: String,
    /// The API's paths of the variables.
    variables: Vec<String>,
}

fn leaky_state(serial: i64) -> String {
    let attributes = json!({ "key": KEY, "pin": 4815162342_u64, "serial": serial });
    let instance = json!({ "index_key": "planted-word", "schema_version": 0, "attributes": attributes });
    let provider = r#"provider["terraform.io/builtin/terraform"]"#;
    let resource =
        json!({ "mode": "managed", "type": "t", "name": "n", "provider": provider, "instances": [instance] });
    let outputs = json!({ "o": { "value": "is planted-word", "type": "string" } });
    json!({ "version": 4, "serial": serial, "lineage": "l", "outputs": outputs, "resources": [resource] }).to_string()
}

impl Scene {
    /// A workspace in a project, with a set of that project.
    async fn new() -> Self {
        let server = Server::start().await;
        let project = server.post("organizations/acme/projects", json!({ "name": "p" })).await.id();
        let in_project = body(json!({ "name": "w" }), &[("project", &project)]);
        let workspace = server.call("POST", "organizations/acme/workspaces", in_project).await.id();
        let owned = body(json!({ "name": "s" }), &[("parent", &project)]);
        let set = server.call("POST", "organizations/acme/varsets", owned).await.id();
        let scene = Self { server, workspace, set, variables: Vec::new() };
        scene.target("POST").await;
        scene
    }

    async fn target(&self, method: &str) {
        let path = format!("varsets/{}/relationships/workspaces", self.set);
        self.server.call(method, &path, json!({ "data": [{ "id": self.workspace }] })).await.ok();
    }

    async fn plant(&mut self, is_in_set: bool, is_sensitive: bool) {
        let path = if is_in_set {
            format!("varsets/{}/relationships/vars", self.set)
        } else {
            format!("workspaces/{}/vars", self.workspace)
        };
        for (key, value, hcl) in
            [("key", KEY, false), ("word", "planted-word", false), ("pin", "{ a = 4815162342 }", true)]
        {
            let variable =
                json!({ "category": "terraform", "key": key, "value": value, "hcl": hcl, "sensitive": is_sensitive });
            self.variables.push(format!("{path}/{}", self.server.post(&path, variable).await.id()));
        }
    }

    async fn edit_all(&self, attributes: Value) {
        for path in &self.variables {
            self.server.call("PATCH", path, body(attributes.clone(), &[])).await.ok();
        }
    }

    /// A run whose worker hides nothing, as it cannot hide what it is not told. Also gives the plan's assignment.
    async fn leaky_run(&self, serial: i64) -> (String, Value) {
        let server = &self.server;
        let run = server.run(&self.workspace, json!({ "auto-apply": true })).await;
        let all = format!("{KEY} planted-word 4815162342\n");
        let address = r#"t.n["planted-word"]"#;
        let diagnostic = json!({ "severity": "warning", "summary": all, "detail": all, "address": address });
        let message = json!({ "@message": all, "type": "diagnostic", "diagnostic": diagnostic });
        let change = json!({ "addr": address, "label": address, "module_label": "", "block": "t.n", "kind": "delete",
            "fate": all, "steps": ["delete"], "diff": all });
        let review = json!({ "changes": [change], "drift": [change], "outputs": all });
        let values = json!({ "before": { "key": KEY, "pin": 4815162342_u64 }, "before_sensitive": {}, "after": null });
        let redacted = json!({ "resource_changes": [{ "address": address, "index": "planted-word", "change": values }],
            "output_changes": { "o": { "before": "planted-word", "before_sensitive": false } } });
        let whole = json!({ "variables": { "word": { "value": "planted-word" } } });

        let (job, assignment) = server.start_job().await;
        for (name, document) in [("review", review), ("plan-redacted", redacted), ("plan-json", whole)] {
            server.send(&job, "PUT", &format!("/api/job/artifacts/{name}"), document.to_string()).await.ok();
        }
        let speak = async |job: &str| {
            server.send(job, "PUT", "/api/job/log", all.clone()).await.ok();
            server.send(job, "PUT", "/api/job/messages", format!("{message}\n")).await.ok();
        };
        speak(&job).await;
        server.finish(&job, "succeeded", json!([])).await.ok();
        let (job, _) = server.start_job().await;
        speak(&job).await;
        server.send(&job, "POST", "/api/job/state", leaky_state(serial)).await.ok();
        server.finish(&job, "succeeded", json!([])).await.ok();
        (run, assignment)
    }

    /// The pages, logs and documents that show a secret.
    async fn leaks(&self, browser: &mut Browser<'_>, runs: &[&str]) -> Vec<String> {
        let Self { server, workspace, .. } = self;
        let state = server.get(&format!("workspaces/{workspace}/current-state-version")).await.id();
        let mut pages = Vec::from(["", "/runs", "/variables", "/resources", "/states"].map(String::from));
        pages.push(format!("/states/{state}"));
        let mut documents =
            Vec::from(["variable-sources", "resources"].map(|it| format!("workspaces/{workspace}/{it}")));
        let mut shown = Vec::new();
        for run in runs {
            pages.extend(
                ["", "?tab=log", "?tab=variables", "/log/plan", "/log/apply"].map(|it| format!("/runs/{run}{it}")),
            );
            documents.push(format!("runs/{run}/variable-sources"));
            documents.extend(["messages", "json-output-redacted"].map(|it| format!("plans/{run}/{it}")));
            documents.push(format!("applies/{}/messages", run.replacen("run", "apply", 1)));
            for phase in ["plan", "apply"] {
                shown.push((format!("the {phase} log of {run}"), server.log(run, phase).await));
            }
        }
        for page in pages {
            shown.push((page.clone(), browser.get(&format!("{PAGE}{page}")).await.ok().text));
        }
        for document in documents {
            shown.push((document.clone(), server.get(&document).await.ok().text));
        }
        shown.retain(|(_, text)| TRACES.iter().any(|trace| text.contains(trace)));
        shown.into_iter().map(|(place, _)| place).collect()
    }
}

#[tokio::test]
async fn a_secret_stays_hidden_after_every_change_and_reaches_no_later_job() {
    for (change, is_in_set) in [
        ("replace", false),
        ("replace", true),
        ("delete", false),
        ("delete", true),
        ("override", false),
        ("withdraw the set", true),
        ("delete the set", true),
        ("move", true),
    ] {
        let mut scene = Scene::new().await;
        scene.plant(is_in_set, true).await;
        let server = &scene.server;
        let (first, _) = scene.leaky_run(1).await;
        match change {
            "replace" => scene.edit_all(json!({ "value": "\"another\"" })).await,
            "delete" => {
                for path in &scene.variables {
                    server.call("DELETE", path, json!({})).await.ok();
                }
            }
            "override" => {
                let priority = json!({ "name": "over", "global": true, "priority": true });
                let set = server.post("organizations/acme/varsets", priority).await.id();
                for key in ["key", "word", "pin"] {
                    let variable = json!({ "category": "terraform", "key": key, "value": "open" });
                    server.post(&format!("varsets/{set}/relationships/vars"), variable).await.ok();
                }
            }
            "withdraw the set" => scene.target("DELETE").await,
            "delete the set" => drop(server.call("DELETE", &format!("varsets/{}", scene.set), json!({})).await.ok()),
            _ => {
                let other = server.post("organizations/acme/projects", json!({ "name": "other" })).await.id();
                let path = format!("workspaces/{}", scene.workspace);
                server.call("PATCH", &path, body(json!({}), &[("project", &other)])).await.ok();
            }
        }
        let (second, assignment) = scene.leaky_run(2).await;
        assert!(!TRACES.iter().any(|trace| assignment.to_string().contains(trace)), "{change}");
        let mut browser = administrator(server, "ada").await;
        assert_eq!(scene.leaks(&mut browser, &[&first, &second]).await, [""; 0], "{change}, {is_in_set}");
    }
}

#[tokio::test]
async fn a_variable_that_becomes_sensitive_is_hidden_in_earlier_runs() {
    for is_in_set in [false, true] {
        let mut scene = Scene::new().await;
        scene.plant(is_in_set, false).await;
        let (run, _) = scene.leaky_run(1).await;
        let server = &scene.server;
        let mut browser = administrator(server, "ada").await;
        // Each of these places can show a value, so its absence later means something.
        assert_eq!(scene.leaks(&mut browser, &[&run]).await.len(), 16);

        scene.edit_all(json!({ "sensitive": true, "value": "\"another\"" })).await;
        for path in &scene.variables {
            server.call("DELETE", path, json!({})).await.ok();
        }
        assert_eq!(scene.leaks(&mut browser, &[&run]).await, [""; 0]);
        assert!(!server.get(&format!("plans/{run}/json-output")).await.ok().text.contains("planted"));
        let found = browser.get(&format!("{PAGE}/resources?q=planted-w")).await.ok().text;
        assert!(found.contains("No resources"), "{found}");
    }
}

#[tokio::test]
async fn a_set_hides_what_a_pushed_state_holds_also_after_it_has_gone() {
    for is_applied_later in [false, true] {
        let mut scene = Scene::new().await;
        scene.plant(true, true).await;
        if is_applied_later {
            scene.target("DELETE").await;
        }
        scene.server.push_state(&scene.workspace, &leaky_state(1)).await;
        if is_applied_later {
            scene.target("POST").await;
        }
        scene.target("DELETE").await;
        assert_eq!(scene.leaks(&mut administrator(&scene.server, "ada").await, &[]).await, [""; 0]);
    }
}

#[tokio::test]
async fn the_secrets_of_an_earlier_release_are_recovered_from_its_runs() {
    let mut scene = Scene::new().await;
    scene.plant(false, true).await;
    let (run, _) = scene.leaky_run(1).await;
    scene.edit_all(json!({ "value": "\"another\"" })).await;
    let app = &scene.server.app;
    let mut browser = administrator(&scene.server, "ada").await;
    for RememberedSecret { id, sealed, .. } in app.db.all(sql!("")).await.unwrap() {
        assert!(!format!("{id}{}", String::from_utf8_lossy(&sealed)).contains("planted"));
    }
    app.db.delete_all::<RememberedSecret>(sql!("")).await.unwrap();
    assert!(!scene.leaks(&mut browser, &[&run]).await.is_empty());

    secrets::remember_earlier(app).await.unwrap();
    assert_eq!(scene.leaks(&mut browser, &[&run]).await, [""; 0]);
    assert!(Fact::SecretsRemembered.read(&app.db).await.unwrap().is_some());
}

#[tokio::test]
async fn no_offset_or_pause_in_a_log_shows_a_part_of_a_secret() {
    let mut scene = Scene::new().await;
    scene.plant(false, true).await;
    let server = &scene.server;
    let run = server.run(&scene.workspace, json!({})).await;
    let (job, _) = server.start_job().await;
    server.send(&job, "PUT", "/api/job/log", "one\na planted-").await.ok();
    assert_eq!(server.log(&run, "plan").await, "\x02one\n");
    server.send(&job, "PUT", "/api/job/log?offset=14", "word b\n").await.ok();

    let url = text(&server.get(&format!("plans/{run}")).await.attributes()["log-read-url"]);
    let mut read = String::new();
    for offset in (0..24).step_by(3) {
        read += &server.send("", "GET", &format!("{url}?offset={offset}&limit=3"), "").await.ok().text;
    }
    assert_eq!(read, "\x02one\na ************ b\n");
}
