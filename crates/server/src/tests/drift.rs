//! Drift detection: when it runs, what counts, and who is told.

use serde_json::{Value, json};

use super::harness::{Server, state, text};
use super::notifications::Receiver;
use super::scenes::assert_has;
use crate::service::assessments::start_next;
use crate::store::{Blob, Run, sql};

/// A review in which the objects of `drifted` were changed outside, and the plan changes those of `changed`.
fn review(drifted: &[&str], changed: &[&str]) -> Value {
    let change = |addr: &&str| json!({ "addr": addr, "label": addr, "module_label": "", "block": addr, "kind": "update", "fate": "", "steps": [], "diff": "" });
    json!({ "drift": Value::from_iter(drifted.iter().map(change)), "changes": Value::from_iter(changed.iter().map(change)) })
}

impl Server {
    async fn watched_workspace(&self, name: &str) -> String {
        let workspace = self.workspace(name).await;
        self.apply_state(&workspace, state(1, "one")).await;
        self.patch(&format!("workspaces/{workspace}"), json!({ "assessments-enabled": true })).await.ok();
        workspace
    }

    /// Gives how many workspaces were due.
    async fn start_checks(&self) -> usize {
        let mut count = 0;
        while start_next(&self.app).await.unwrap().is_some() {
            count += 1;
        }
        count
    }

    async fn end_check(&self, job: &str, outcome: &str, review: &Value) {
        self.send(job, "PUT", "/api/job/artifacts/review", review.to_string()).await.ok();
        self.finish(job, outcome, json!([])).await.ok();
        assert_eq!(self.deliver().await, 0);
    }

    /// Gives the result's attributes.
    async fn check(&self, workspace: &str, outcome: &str, review: &Value) -> Value {
        self.act(workspace, "assess").await.ok();
        assert_eq!(self.start_checks().await, 1);
        self.end_check(&self.start_job().await.0, outcome, review).await;
        self.get(&format!("workspaces/{workspace}/current-assessment-result")).await.attributes()
    }
}

#[tokio::test]
async fn a_check_takes_no_lock_and_reports_only_what_an_apply_would_undo() {
    let server = Server::start().await;
    let workspace = server.watched_workspace("shop").await;
    server.act(&workspace, "lock").await.ok();
    let result =
        server.check(&workspace, "succeeded", &review(&["a.undone", "a.ignored"], &["a.undone", "a.new"])).await;
    assert_eq!([&result["drifted"], &result["resources-drifted"]], [&json!(true), &json!(1)]);
    assert_eq!(server.start_checks().await, 0);
    assert_eq!(server.get(&format!("workspaces/{workspace}/runs")).await.each("status"), ["applied"]);
    let mut browser = server.owners_browser().await;
    assert_has(&browser.get("/app/acme/workspaces").await.text, "1 drifted");

    // An apply may have put it right, so the workspace does not wait for its turn.
    server.act(&workspace, "unlock").await.ok();
    server.apply_state(&workspace, state(2, "two")).await;
    assert_eq!(server.start_checks().await, 1);
    server.end_check(&server.start_job().await.0, "succeeded", &review(&[], &[])).await;
    assert!(!browser.get("/app/acme/workspaces").await.text.contains("drifted"));
    assert_has(&browser.get("/app/acme/workspaces/shop").await.text, "No drift");
}

#[tokio::test]
async fn only_news_is_reported_and_old_checks_are_deleted() {
    let server = Server::start().await;
    let receiver = Receiver::start().await;
    let workspace = server.watched_workspace("shop").await;
    let triggers = json!({ "triggers": ["assessment:drifted", "assessment:check_failure", "assessment:failed"] });
    server.notify(&workspace, &receiver, triggers).await.ok();
    receiver.bodies();
    let failing = json!({ "failed_checks": [{ "label": "check.it", "text": "" }], "checks": { "passed": 0, "failed": 1, "errored": 0, "unknown": 0 } });
    for (outcome, review, expected) in [
        ("succeeded", review(&["a.one"], &["a.one"]), &["assessment:drifted"][..]),
        ("succeeded", review(&["a.two"], &["a.two"]), &["assessment:drifted"]),
        ("succeeded", failing, &["assessment:check_failure"]),
        ("failed", review(&[], &[]), &["assessment:failed"]),
        ("succeeded", review(&[], &[]), &[]),
        ("succeeded", review(&["a.two"], &["a.two"]), &["assessment:drifted"]),
    ] {
        server.check(&workspace, outcome, &review).await;
        server.check(&workspace, outcome, &review).await;
        assert_eq!(Vec::from_iter(receiver.bodies().iter().map(|body| text(&body["trigger"]))), expected);
    }
    let db = &server.app.db;
    assert_eq!(db.count::<Run>(sql!("WHERE source = 'tfe-assessment'")).await.unwrap(), 10);
    assert_eq!(db.count::<Blob>(sql!("WHERE id LIKE '%/review'")).await.unwrap(), 10);
}

#[tokio::test]
async fn what_an_apply_changes_meanwhile_is_no_drift() {
    let server = Server::start().await;
    let workspace = server.watched_workspace("shop").await;
    server.start_checks().await;
    let (check, _) = server.start_job().await;
    let (_, apply) = server.start_apply(&workspace).await;
    server.end_check(&check, "succeeded", &review(&["a.one"], &["a.one"])).await;
    server.get(&format!("workspaces/{workspace}/current-assessment-result")).await.refused(404, "");
    server.start_checks().await;
    let checks = format!("workspaces/{workspace}/runs?filter[source]=tfe-assessment");
    assert_eq!(server.get(&checks).await.each("status"), ["planned_and_finished"]);
    server.finish(&apply, "succeeded", json!([])).await.ok();
    assert_eq!(server.check(&workspace, "succeeded", &review(&[], &[])).await["drifted"], false);
}

#[tokio::test]
async fn checks_leave_most_workers_to_people() {
    let server = Server::start().await;
    for name in ["a", "b", "c"] {
        server.watched_workspace(name).await;
    }
    assert_eq!(server.start_checks().await, 2);
    server.work().await;
    assert_eq!(server.start_checks().await, 1);

    let unused = server.post("organizations/acme/workspaces", json!({ "name": "d", "assessments-enabled": true }));
    server.act(&unused.await.id(), "assess").await.refused(422, "applied no configuration");
    server.act(&server.workspace("e").await, "assess").await.refused(422, "is off");
}
