//! An organization to call routes on, and callers with every role.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::harness::{ADMIN, Server, archive, body, state, text};
use super::version_control::Host;
use crate::store::{Assessment, Configuration, Json, new_id, sql};

/// Each may do all that those before it may. The four roles are held in the project.
pub(super) const CALLERS: [&str; 9] =
    ["anyone", "stranger", "member", "read", "plan", "write", "admin", "owner", "operator"];

/// One of everything, in an organization of its own.
pub(super) struct World {
    pub(super) ids: BTreeMap<&'static str, String>,
    /// For each of [`CALLERS`].
    pub(super) tokens: Vec<String>,
    /// The ids of the users among them, from the stranger to the owner.
    pub(super) users: Vec<String>,
}

impl World {
    pub(super) async fn build(server: &Server, number: usize) -> Self {
        let name = format!("world{number}");
        server.post("organizations", json!({ "name": name })).await.ok();
        let create = async |kind: &str, related: &[(&str, &str)]| {
            server
                .call("POST", &format!("organizations/{name}/{kind}"), body(json!({ "name": "it" }), related))
                .await
                .id()
        };
        let project = create("projects", &[]).await;
        let pool = create("agent-pools", &[]).await;
        let team = create("teams", &[]).await;
        let workspace = create("workspaces", &[("project", &project)]).await;
        let set = create("varsets", &[("parent", &project)]).await;

        let mut tokens = vec![String::new()];
        let mut users = Vec::new();
        for role in &CALLERS[1..8] {
            let organization = if *role == "stranger" { "acme" } else { &name };
            let (user, team, token) = server.member(organization, &format!("{role}{number}")).await;
            if matches!(*role, "stranger" | "owner") {
                let owners = server.get(&format!("organizations/{organization}/teams?filter[names]=owners")).await;
                let path = format!("teams/{}/relationships/users", text(&owners.json()["data"][0]["id"]));
                server.call("POST", &path, json!({ "data": [{ "id": user }] })).await.ok();
            } else if *role != "member" {
                server.grant(&team, &project, role).await;
            }
            tokens.push(token);
            users.push(user);
        }
        tokens.push(ADMIN.into());

        let state = server.push_state(&workspace, &state(1, "one")).await;
        let configuration = server.upload(&workspace).await;
        let run = server.run(&workspace, json!({ "plan-only": true })).await;
        let (job, _) = server.start_job().await;
        for artifact in ["plan-json", "plan-redacted", "generated-configuration"] {
            server.send(&job, "PUT", &format!("/api/job/artifacts/{artifact}"), "{}").await.ok();
        }
        server.finish(&job, "succeeded", json!([])).await.ok();
        let variable = json!({ "key": "k", "category": "env" });
        let ids = [
            ("user", server.post("admin/users", json!({ "username": format!("other{number}") })).await.id()),
            (
                "token",
                server.post(&format!("teams/{team}/authentication-tokens"), json!({ "description": "d" })).await.id(),
            ),
            ("variable", server.post(&format!("workspaces/{workspace}/vars"), variable.clone()).await.id()),
            ("set-variable", server.post(&format!("varsets/{set}/relationships/vars"), variable).await.id()),
            ("grant", server.grant(&team, &workspace, "read").await),
            ("project-grant", server.grant(&team, &project, "read").await),
            ("output", text(&server.get(&format!("state-versions/{state}/outputs")).await.json()["data"][0]["id"])),
            ("link", format!("{state}.99999999999.00")),
            ("plan", run.replacen("run", "plan", 1)),
            ("apply", run.replacen("run", "apply", 1)),
            ("name", "it".into()),
            ("organization", name),
            ("project", project),
            ("pool", pool),
            ("team", team),
            ("workspace", workspace),
            ("set", set),
            ("state", state),
            ("configuration", configuration),
            ("run", run),
        ];
        Self { ids: ids.into(), tokens, users }
    }

    /// Also with what only the tests of every route need.
    pub(super) async fn build_whole(server: &Server, number: usize) -> Self {
        let mut world = Self::build(server, number).await;
        world.add_automation(server).await;
        world.add_policies(server).await;
        world.add_module(server).await;
        world.add_repository(server).await;
        world
    }

    async fn add_automation(&mut self, server: &Server) {
        let workspaces = self.fill("organizations/{organization}/workspaces");
        let source = server.post(&workspaces, json!({ "name": "source" })).await.id();
        let source = body(json!({}), &[("sourceable", &source)]);
        let trigger = server.call("POST", &self.fill("workspaces/{workspace}/run-triggers"), source).await.id();
        let path = self.fill("workspaces/{workspace}/notification-configurations");
        let notification = server.post(&path, json!({ "name": "it", "url": "http://127.0.0.2/hunter2" })).await.id();
        let assessment = Assessment {
            id: new_id("asmtres"),
            workspace_id: self.ids["workspace"].clone(),
            run_id: self.ids["run"].clone(),
            has_succeeded: true,
            drifted: 1,
            undrifted: 0,
            checks: Json::default(),
            drift_fingerprint: String::new(),
            check_fingerprint: String::new(),
            created_at: Timestamp::now(),
        };
        let db = &server.app.db;
        db.insert(&assessment).await.unwrap();
        let current = sql!("UPDATE workspaces SET assessment_id = ?", assessment.id);
        db.execute(current.then(sql!("WHERE id = ?", assessment.workspace_id))).await.unwrap();
        self.ids.extend([("trigger", trigger), ("notification", notification), ("assessment", assessment.id)]);
    }

    async fn add_policies(&mut self, server: &Server) {
        let attributes = |name| json!({ "name": name, "kind": "opa", "query": "data.it.deny", "global": true });
        let policy = server.post(&self.fill("organizations/{organization}/policies"), attributes("it")).await.id();
        let sets = self.fill("organizations/{organization}/policy-sets");
        let set = server.post(&sets, attributes("it")).await.id();
        let link = json!({ "data": [{ "id": policy }] });
        server.call("POST", &format!("policy-sets/{set}/relationships/policies"), link).await.ok();
        let other = server.post(&sets, attributes("other")).await.id();
        let version = server.post(&format!("policy-sets/{other}/versions"), json!({})).await.id();
        let run = server.run(&self.ids["workspace"], json!({ "plan-only": true })).await;
        server.work().await;
        self.ids.extend([("policy", policy), ("policy-set", set), ("policy-set-version", version)]);
        self.ids.extend([("stage", run.replacen("run", "ts", 1)), ("evaluation", run.replacen("run", "poleval", 1))]);
        self.ids.insert("kind", "workspaces".into());
    }

    async fn add_module(&mut self, server: &Server) {
        self.ids
            .extend([("module", "it"), ("provider", "aws"), ("version", "1.0.0")].map(|(name, id)| (name, id.into())));
        self.ids.insert("namespace", self.ids["organization"].clone());
        let modules = self.fill("organizations/{organization}/registry-modules");
        server.post(&modules, json!({ "name": "it", "provider": "aws" })).await.ok();
        let versions = self.fill("registry-modules/{organization}/it/aws/versions");
        let link = text(&server.post(&versions, json!({ "version": "1.0.0" })).await.json()["data"]["links"]["upload"]);
        server.send("", "PUT", &link, archive(&[("main.tf", "")])).await.ok();
    }

    /// With a pull request from a fork, and a configuration that is a commit.
    async fn add_repository(&mut self, server: &Server) {
        let host = Host::start().await;
        let (connection, link) = host.connect(server, &self.ids["organization"]).await;
        self.ids.extend([("connection", connection), ("oauth-token", text(&link["oauth-token-id"]))]);
        server.patch(&self.fill("workspaces/{workspace}"), json!({ "vcs-repo": link })).await.ok();
        let revision = host.open_from_fork(server, &self.ids["workspace"]).await;
        let commits = sql!("WHERE workspace_id = ? AND ingress IS NOT NULL", self.ids["workspace"]);
        let configuration: Configuration = server.app.db.one(commits).await.unwrap();
        self.ids.extend([("repository", revision.repository_id), ("revision", revision.id)]);
        self.ids.insert("commit", configuration.id);
    }

    /// Puts the ids in the place of their names.
    pub(super) fn fill(&self, pattern: &str) -> String {
        self.ids.iter().fold(pattern.into(), |path, (name, id)| path.replace(&format!("{{{name}}}"), id))
    }
}
