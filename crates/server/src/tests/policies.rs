//! Policy sets, and what their outcomes do to a run. The evaluation itself is the `policy` crate's.

use serde_json::{Value, json};

use super::harness::{Reply, Server, archive, state, text};
use super::scenes::assert_has;

const MANIFEST: &str = r#"
    policy "tags" { query = "data.rules.untagged" }
    policy "size" {
      query             = "data.rules.large"
      enforcement_level = "mandatory"
    }"#;

impl Server {
    async fn upload_policies(&self, set: &str, rules: &str) -> Reply {
        let version = self.post(&format!("policy-sets/{set}/versions"), json!({})).await.ok().json();
        let files = archive(&[("policies.hcl", MANIFEST), ("rules.rego", rules)]);
        self.send("", "PUT", &text(&version["data"]["links"]["upload"]), files).await
    }

    /// It has the advisory policy `tags` and the mandatory `size`.
    async fn policy_set(&self, name: &str, is_global: bool, is_overridable: bool) -> String {
        let attributes = json!({ "name": name, "kind": "opa", "global": is_global, "overridable": is_overridable });
        let set = self.post("organizations/acme/policy-sets", attributes).await.id();
        self.upload_policies(&set, "package rules").await.ok();
        set
    }

    /// Plans, with a worker that reports these statuses for the policies. Gives the run's id.
    async fn judged(&self, workspace: &str, attributes: Value, statuses: &[&str]) -> String {
        let run = self.run(workspace, attributes).await;
        let (job, _) = self.start_job().await;
        let outcomes = statuses.iter().map(|status| json!({ "status": status, "messages": ["<b>hunter2-a"] }));
        let mut report = json!({ "outcome": "succeeded", "has_changes": true, "counts": {}, "declared": [] });
        report["policies"] = outcomes.collect();
        self.send(&job, "POST", "/api/job/finish", report.to_string()).await.ok();
        run
    }
}

fn stage(run: &str) -> String {
    format!("task-stages/{}", run.replacen("run", "ts", 1))
}

#[tokio::test]
async fn a_mandatory_failure_an_error_and_a_missing_outcome_each_block_the_run() {
    let server = Server::start().await;
    let workspace = server.workspace("shop").await;
    server.policy_set("rules", true, false).await;
    for statuses in [&["passed", "failed"][..], &["errored", "passed"], &["passed"], &[]] {
        let run = server.judged(&workspace, json!({ "auto-apply": true }), statuses).await;
        assert_eq!(server.status(&run).await, "errored", "{statuses:?}");
        assert_has(&server.log(&run, "plan").await, "A policy refused the plan.");
        server.post(&format!("{}/actions/override", stage(&run)), json!({})).await.refused(409, "errored");
    }
    let run = server.judged(&workspace, json!({ "auto-apply": true }), &["failed", "passed"]).await;
    assert_eq!(server.status(&run).await, "apply_queued");
    assert_has(&server.log(&run, "plan").await, "tags in rules failed, and is advisory");
}

#[tokio::test]
async fn only_an_owner_overrides_and_the_audit_log_says_so() {
    let server = Server::start().await;
    let workspace = server.workspace("shop").await;
    let (_, team, admin) = server.member("acme", "kim").await;
    server.grant(&team, &workspace, "admin").await;
    server.policy_set("rules", true, true).await;
    let speculative = server.judged(&workspace, json!({ "plan-only": true }), &["passed", "failed"]).await;
    assert_eq!(server.status(&speculative).await, "errored");

    let run = server.judged(&workspace, json!({ "auto-apply": true }), &["passed", "failed"]).await;
    assert_eq!(server.get(&stage(&run)).await.attributes()["status"], "awaiting_override");
    server.act(&run, "apply").await.refused(409, "post_plan_awaiting_decision");
    let path = format!("{}/actions/override", stage(&run));
    server.send(&admin, "POST", &path, "").await.refused(403, "owners");
    assert_eq!(server.call("POST", &path, json!({ "comment": "An outage" })).await.attributes()["status"], "passed");
    assert_eq!(server.status(&run).await, "apply_queued");
    assert!(server.timeline(&run).await.contains(&"The policies were overridden by operator.".into()));
    assert_eq!(server.audited("run.override_policies").await["subject-id"], run);
}

#[tokio::test]
async fn a_blocked_plan_is_discarded_as_any_other_that_waits() {
    let server = Server::start().await;
    let workspace = server.workspace("shop").await;
    server.policy_set("rules", true, true).await;
    let locked = server.judged(&workspace, json!({}), &[]).await;
    server.act(&workspace, "force-unlock").await.ok();
    let saved = server.judged(&workspace, json!({ "save-plan": true }), &[]).await;
    server.push_state(&workspace, &state(1, "one")).await;
    assert_eq!([server.status(&locked).await, server.status(&saved).await], ["discarded"; 2]);

    // One set that allows no override is enough.
    server.policy_set("strict", true, false).await;
    let run = server.judged(&workspace, json!({}), &["passed", "failed", "passed", "failed"]).await;
    assert_eq!(server.status(&run).await, "errored");
}

#[tokio::test]
async fn a_run_gets_the_sets_of_its_workspace_and_its_own_facts() {
    let server = Server::start().await;
    let workspace = server.workspace("shop").await;
    let project = text(
        &server.get(&format!("workspaces/{workspace}")).await.json()["data"]["relationships"]["project"]["data"]["id"],
    );
    let variable = json!({ "key": "token", "value": "hunter2-a", "category": "env", "sensitive": true });
    server.post(&format!("workspaces/{workspace}/vars"), variable).await.ok();
    server.policy_set("elsewhere", false, false).await;
    for (name, is_global, kind, target) in [
        ("direct", false, "workspaces", &workspace),
        ("excluded", true, "workspace-exclusions", &workspace),
        ("project", false, "projects", &project),
    ] {
        let path = format!("policy-sets/{}/relationships/{kind}", server.policy_set(name, is_global, false).await);
        server.call("POST", &path, json!({ "data": [{ "id": target }] })).await.ok();
    }
    server.run(&workspace, json!({ "plan-only": true })).await;
    let check = server.start_job().await.1["policies"].take();
    assert_eq!(
        Vec::from_iter(check["sets"].as_array().unwrap().iter().map(|set| text(&set["name"]))),
        ["direct", "project"]
    );
    assert_eq!(check["run"]["variables"], json!({ "token": { "category": "env", "sensitive": true } }));
    assert_eq!([&check["run"]["workspace"]["name"], &check["run"]["organization"]["name"]], ["shop", "acme"]);

    let run = server.judged(&workspace, json!({}), &["failed"]).await;
    let page = server.owners_browser().await.get(&format!("/app/acme/workspaces/shop/runs/{run}")).await.text;
    assert_has(&page, "tags in direct failed");
    let outcomes = format!("policy-evaluations/{}/policy-set-outcomes", run.replacen("run", "poleval", 1));
    let outcomes = server.get(&outcomes).await.ok().text;
    assert!(
        !page.contains("<b>")
            && [page, outcomes, server.log(&run, "plan").await].iter().all(|it| !it.contains("hunter2"))
    );
}

#[tokio::test]
async fn what_could_not_be_evaluated_is_refused_when_it_is_given() {
    let server = Server::start().await;
    let set = server.policy_set("rules", true, false).await;
    server.upload_policies(&set, "package rules\nlarge {{").await.refused(422, "rules.rego");
    let policies = "organizations/acme/policies";
    server.post(policies, json!({ "name": "it" })).await.refused(422, "Sentinel");
    server.post(policies, json!({ "name": "it", "kind": "opa" })).await.refused(422, "needs a query");
    let policy = server.post(policies, json!({ "name": "it", "kind": "opa", "query": "data.it.deny" })).await.id();
    server
        .send(super::harness::ADMIN, "PUT", &format!("policies/{policy}/upload"), "deny")
        .await
        .refused(422, "package");
    let link = json!({ "data": [{ "id": policy }] });
    server.call("POST", &format!("policy-sets/{set}/relationships/policies"), link).await.refused(422, "either");
}
