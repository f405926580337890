use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use md5::{Digest, Md5};
use oxisol_context::Context;
use oxisol_net::DenyList;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::access::tokens::{self, Holder};
use crate::http::Route;
use crate::serve::{bind, listen};
use crate::store::{Job, TokenKind, random_text, sql};
use crate::{App, KeySource, Settings, Storage, http, jobs};

pub(super) const ADMIN: &str = "the-administrators-token";
pub(super) const ARCHIVE: &[u8] = b"\x1f\x8b an archive that no test unpacks";
const NO_SURVEYS: &str = "The tests' program has no steps.";

/// A running server with the organization `acme`.
pub(super) struct Server {
    pub(super) app: Arc<App>,
    pub(super) folder: TempDir,
    pub(super) http: reqwest::Client,
}

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) text: String,
}

impl Reply {
    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    #[track_caller]
    pub(super) fn ok(self) -> Self {
        assert!(self.status < 300, "{}: {}", self.status, self.text);
        self
    }

    #[track_caller]
    pub(super) fn refused(self, status: u16, words: &str) {
        assert!(self.status == status && self.text.contains(words), "{}: {}", self.status, self.text);
    }

    #[track_caller]
    pub(super) fn id(self) -> String {
        text(&self.ok().json()["data"]["id"])
    }

    #[track_caller]
    pub(super) fn attributes(self) -> Value {
        self.ok().json()["data"]["attributes"].take()
    }

    /// One attribute of each item of a list.
    #[track_caller]
    pub(super) fn each(self, attribute: &str) -> Vec<Value> {
        self.ok().json()["data"].as_array().unwrap().iter().map(|item| item["attributes"][attribute].clone()).collect()
    }
}

#[track_caller]
pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

pub(super) fn body(attributes: Value, related: &[(&str, &str)]) -> Value {
    let relationships = Value::from_iter(related.iter().map(|(name, id)| (*name, json!({ "data": { "id": id } }))));
    json!({ "data": { "attributes": attributes, "relationships": relationships } })
}

pub(super) fn state(serial: i64, value: &str) -> String {
    let output = json!({ "value": value, "type": "string" });
    let resource =
        json!({ "mode": "managed", "type": "t", "name": "n", "instances": [{ "attributes": { "a": value } }] });
    json!({ "version": 4, "serial": serial, "lineage": "l", "outputs": { "o": output }, "resources": [resource] })
        .to_string()
}

/// A gzipped tar archive of these paths and texts.
pub(super) fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// The attributes that announce `state`.
pub(super) fn announcement(state: &str) -> Value {
    let serial = &serde_json::from_str::<Value>(state).unwrap()["serial"];
    json!({ "serial": serial, "md5": hex::encode(Md5::digest(state)) })
}

/// One with an empty environment. The tests' paths are all absolute.
pub(crate) fn context() -> Context {
    Context::new("/")
}

/// The URL of an empty database, if the tests are to use PostgreSQL.
pub(crate) async fn new_database() -> Option<String> {
    let mut url = url::Url::parse(Context::of_process().unwrap().variable("OXISOL_TEST_DATABASE")?).unwrap();
    let name = format!("test_{}", random_text(12));
    let (client, connection) = tokio_postgres::connect(url.as_str(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
    url.set_path(&name);
    Some(url.into())
}

impl Server {
    pub(super) async fn start() -> Self {
        Self::start_with(Vec::new()).await
    }

    /// With `routes` beside its own.
    pub(super) async fn start_with(mut routes: Vec<Route>) -> Self {
        routes.extend(http::all_routes());
        let folder = TempDir::new().unwrap();
        let (listener, bound) = bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let key = KeySource::File(folder.path().join("key"));
        let settings = Settings {
            listen: bound,
            url: None,
            tls: None,
            storage: Storage { folder: folder.path().join("data"), database: new_database().await, bucket: None, key },
            admin_token: Some(ADMIN.into()),
            metrics_token: None,
            sign_in: Default::default(),
            upload_limit: 1 << 20,
            run_time_limit: Duration::from_secs(600),
            lease: Duration::from_secs(600),
            retention: Duration::from_hours(30 * 24),
            drain: Duration::ZERO,
            logs_requests: false,
            drift_interval: Duration::from_hours(24),
            poll_interval: Duration::from_mins(1),
            deny_list: DenyList::with_metadata(Vec::new(), vec![IpAddr::from(Ipv4Addr::LOCALHOST).into()]),
        };
        let app = App::open(&context(), settings, bound, None, Err(NO_SURVEYS.into())).await.unwrap();
        tokio::spawn(listen(listener, None, http::router(&app, routes), axum_server::Handle::new()));
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        let server = Self { app, folder, http: http.build().unwrap() };
        server.post("organizations", json!({ "name": "acme" })).await.ok();
        server
    }

    /// A second server on the same database.
    pub(super) async fn replica(&self) -> Self {
        let (listener, bound) = bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let settings = Settings { listen: bound, ..self.app.settings.clone() };
        let app = App::open(&context(), settings, bound, None, Err(NO_SURVEYS.into())).await.unwrap();
        tokio::spawn(listen(listener, None, http::router(&app, http::all_routes()), axum_server::Handle::new()));
        Self { app, folder: TempDir::new().unwrap(), http: self.http.clone() }
    }

    /// `path` is a whole URL, or begins with a slash, or is under `/api/v2/`.
    pub(super) async fn send(&self, token: &str, method: &str, path: &str, body: impl Into<reqwest::Body>) -> Reply {
        let url = url::Url::parse(&format!("{}/api/v2/", self.app.url)).unwrap().join(path).unwrap();
        let request = self.http.request(method.parse().unwrap(), url).body(body);
        let response = if token.is_empty() { request } else { request.bearer_auth(token) }.send().await.unwrap();
        Reply { status: response.status().as_u16(), text: response.text().await.unwrap() }
    }

    /// As Terraform does for a `cloud` block.
    pub(super) async fn call_as_terraform(&self, method: &str, path: &str, body: Value) -> Reply {
        let request = self.http.request(method.parse().unwrap(), format!("{}/api/v2/{path}", self.app.url));
        let request = request.bearer_auth(ADMIN).header("x-terraform-integration", "cloud").body(body.to_string());
        let response = request.send().await.unwrap();
        Reply { status: response.status().as_u16(), text: response.text().await.unwrap() }
    }

    pub(super) async fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        self.send(ADMIN, method, path, body.to_string()).await
    }

    pub(super) async fn get(&self, path: &str) -> Reply {
        self.send(ADMIN, "GET", path, "").await
    }

    pub(super) async fn post(&self, path: &str, attributes: Value) -> Reply {
        self.call("POST", path, body(attributes, &[])).await
    }

    pub(super) async fn patch(&self, path: &str, attributes: Value) -> Reply {
        self.call("PATCH", path, body(attributes, &[])).await
    }

    pub(super) async fn act(&self, on: &str, action: &str) -> Reply {
        let kind = if on.starts_with("run-") { "runs" } else { "workspaces" };
        self.send(ADMIN, "POST", &format!("{kind}/{on}/actions/{action}"), "").await
    }

    pub(super) async fn workspace(&self, name: &str) -> String {
        self.post("organizations/acme/workspaces", json!({ "name": name })).await.id()
    }

    /// A user in a team of the same name. Gives the user's id, the team's id and a token.
    pub(super) async fn member(&self, organization: &str, name: &str) -> (String, String, String) {
        let user = self.post("admin/users", json!({ "username": name })).await.id();
        let team = self.post(&format!("organizations/{organization}/teams"), json!({ "name": name })).await.id();
        self.call("POST", &format!("teams/{team}/relationships/users"), json!({ "data": [{ "id": name }] })).await.ok();
        let end = Timestamp::now() + Duration::from_hours(1);
        let issued = tokens::issue(&self.app.db, TokenKind::Api, Holder::User(user.clone()), "", end).await.unwrap();
        (user, team, issued.secret)
    }

    pub(super) async fn grant(&self, team: &str, place: &str, role: &str) -> String {
        let kind = if place.starts_with("ws-") { "workspace" } else { "project" };
        let grant = body(json!({ "access": role }), &[("team", team), (kind, place)]);
        self.call("POST", &format!("team-{kind}s"), grant).await.id()
    }

    /// Takes the lock for it.
    pub(super) async fn push_state(&self, workspace: &str, state: &str) -> String {
        self.act(workspace, "lock").await.ok();
        let mut attributes = announcement(state);
        attributes["state"] = BASE64.encode(state).into();
        attributes["json-state"] = BASE64.encode("{}").into();
        let id = self.post(&format!("workspaces/{workspace}/state-versions"), attributes).await.id();
        self.act(workspace, "unlock").await.ok();
        id
    }

    pub(super) async fn current_state(&self, workspace: &str) -> String {
        let version = self.get(&format!("workspaces/{workspace}/current-state-version")).await.attributes();
        self.get(&text(&version["hosted-state-download-url"])).await.ok().text
    }

    pub(super) async fn upload(&self, workspace: &str) -> String {
        let path = format!("workspaces/{workspace}/configuration-versions");
        let version = self.post(&path, json!({ "auto-queue-runs": false })).await.ok().json();
        self.send("", "PUT", &text(&version["data"]["attributes"]["upload-url"]), ARCHIVE).await.ok();
        text(&version["data"]["id"])
    }

    pub(super) async fn run(&self, workspace: &str, attributes: Value) -> String {
        self.upload(workspace).await;
        self.call("POST", "runs", body(attributes, &[("workspace", workspace)])).await.id()
    }

    pub(super) async fn status(&self, run: &str) -> String {
        text(&self.get(&format!("runs/{run}")).await.attributes()["status"])
    }

    pub(super) async fn log(&self, run: &str, phase: &str) -> String {
        let path = if phase == "plan" { "plans" } else { "applies" };
        let attributes = self.get(&format!("{path}/{}", run.replacen("run", phase, 1))).await.attributes();
        self.send("", "GET", &text(&attributes["log-read-url"]), "").await.ok().text
    }

    /// The token of the oldest job.
    pub(super) async fn claim(&self) -> String {
        let job = self.send(&self.app.executor_token, "POST", "/api/agent/claim", r#"{"worker":"test"}"#).await;
        text(&job.ok().json()["token"])
    }

    /// Its token and its assignment.
    pub(super) async fn start_job(&self) -> (String, Value) {
        let job = self.claim().await;
        let assignment = self.send(&job, "POST", "/api/job/start", "").await.ok().json();
        (job, assignment)
    }

    pub(super) async fn finish(&self, job: &str, outcome: &str, declared: Value) -> Reply {
        let report =
            json!({ "outcome": outcome, "has_changes": true, "counts": { "additions": 1 }, "declared": declared });
        self.send(job, "POST", "/api/job/finish", report.to_string()).await
    }

    /// Does the oldest job, and gives its run's id.
    pub(super) async fn work(&self) -> String {
        let (job, assignment) = self.start_job().await;
        self.finish(&job, "succeeded", json!([])).await.ok();
        text(&assignment["run_id"])
    }

    pub(super) async fn cancel_jobs(&self) {
        for job in self.app.db.all::<Job>(sql!("")).await.unwrap() {
            self.act(&job.run_id, "cancel").await.ok();
        }
    }

    pub(super) async fn expire_leases(&self) {
        self.app.db.execute(sql!("UPDATE jobs SET lease_end = 0 WHERE lease_end IS NOT NULL")).await.unwrap();
        jobs::sweep(&self.app).await.unwrap();
    }
}
