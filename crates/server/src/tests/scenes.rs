//! Steps that the tests of runs share.

use serde_json::{Value, json};

use super::browser::Browser;
use super::harness::{Server, body, text};
use crate::outbox;
use crate::store::{Delivery, sql};

impl Server {
    /// Gives the run's id and the token of its started apply.
    pub(super) async fn start_apply(&self, workspace: &str) -> (String, String) {
        let run = self.run(workspace, json!({ "auto-apply": true })).await;
        self.work().await;
        (run, self.start_job().await.0)
    }

    /// Gives the run's id.
    pub(super) async fn apply_state(&self, workspace: &str, state: String) -> String {
        let (run, job) = self.start_apply(workspace).await;
        self.send(&job, "POST", "/api/job/state", state).await.ok();
        self.finish(&job, "succeeded", json!([])).await.ok();
        run
    }

    /// Uploads nothing, and names no configuration.
    pub(super) async fn run_again(&self, workspace: &str, attributes: Value) -> String {
        self.call("POST", "runs", body(attributes, &[("workspace", workspace)])).await.id()
    }

    pub(super) async fn timeline(&self, run: &str) -> Vec<String> {
        self.get(&format!("runs/{run}/run-events")).await.each("description").iter().map(text).collect()
    }

    pub(super) async fn waiting_for(&self, run: &str) -> String {
        self.get(&format!("runs/{run}")).await.attributes()["waiting-for"].as_str().unwrap_or_default().into()
    }

    /// Tries all that is in the outbox, whenever it is due. Gives the number of errands that are left.
    pub(super) async fn deliver(&self) -> i64 {
        let db = &self.app.db;
        db.execute(sql!("UPDATE deliveries SET due_at = 0")).await.unwrap();
        while let Some(delivery) = outbox::take(db).await.unwrap() {
            outbox::attempt(&self.app, delivery).await;
        }
        db.count::<Delivery>(sql!("")).await.unwrap()
    }

    /// The last line of the audit log with this action.
    pub(super) async fn audited(&self, action: &str) -> Value {
        let lines = self.get(&format!("organizations/acme/audit-events?filter[action]={action}")).await.ok().json();
        lines["data"][0]["attributes"].clone()
    }

    /// Signed in as a new owner of `acme`.
    pub(super) async fn owners_browser(&self) -> Browser<'_> {
        let (user, ..) = self.member("acme", "olive").await;
        let owners = text(&self.get("organizations/acme/teams?filter[names]=owners").await.json()["data"][0]["id"]);
        let path = format!("teams/{owners}/relationships/users");
        self.call("POST", &path, json!({ "data": [{ "id": user }] })).await.ok();
        Browser::of_user(self, &user).await
    }
}

#[track_caller]
pub(super) fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in: {text}");
}
