//! An organization to call routes on, and callers with every role.

use std::collections::BTreeMap;

use serde_json::json;

use super::harness::{ADMIN, Server, body, state, text};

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

    /// Puts the ids in the place of their names.
    pub(super) fn fill(&self, pattern: &str) -> String {
        self.ids.iter().fold(pattern.into(), |path, (name, id)| path.replace(&format!("{{{name}}}"), id))
    }
}
