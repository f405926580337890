//! Run triggers, and the outbox that starts their runs.

use serde_json::json;

use super::harness::{Reply, Server, body, state, text};
use super::scenes::assert_has;
use crate::outbox;
use crate::store::sql;

impl Server {
    async fn trigger(&self, workspace: &str, source: &str) -> Reply {
        self.call("POST", &format!("workspaces/{workspace}/run-triggers"), body(json!({}), &[("sourceable", source)]))
            .await
    }

    /// The workspaces `network` and `app`, each applied once. The first triggers the second.
    async fn network_and_app(&self) -> [String; 2] {
        let workspaces = [self.workspace("network").await, self.workspace("app").await];
        for workspace in &workspaces {
            self.apply_state(workspace, state(1, "one")).await;
        }
        self.trigger(&workspaces[1], &workspaces[0]).await.ok();
        workspaces
    }

    async fn triggered(&self, workspace: &str) -> Reply {
        self.get(&format!("workspaces/{workspace}/runs?filter[source]=tfe-run-trigger")).await
    }
}

#[tokio::test]
async fn an_apply_starts_a_run_of_the_last_applied_configuration() {
    let server = Server::start().await;
    let [network, app] = server.network_and_app().await;
    server.patch(&format!("workspaces/{app}"), json!({ "auto-apply": true })).await.ok();
    server.upload(&app).await;
    let applied = server.apply_state(&network, state(2, "two")).await;
    assert_eq!(server.deliver().await, 0);
    let run = server.work().await;
    let attributes = server.get(&format!("runs/{run}")).await.attributes();
    assert_has(&text(&attributes["message"]), &format!("{applied} of network"));
    assert_eq!([&attributes["configuration-choice"], &attributes["status"]], ["last-applied", "planned"]);
    server.act(&run, "discard").await.ok();

    server.patch(&format!("workspaces/{app}"), json!({ "auto-apply-run-trigger": true })).await.ok();
    server.apply_state(&network, state(3, "three")).await;
    server.deliver().await;
    assert_eq!(server.status(&server.work().await).await, "apply_queued");
    assert_eq!(server.audited("run_trigger.create").await["changes"][0]["to"], "network");
}

#[tokio::test]
async fn at_most_one_run_waits_and_a_failed_apply_starts_none() {
    let server = Server::start().await;
    let [network, app] = server.network_and_app().await;
    server.act(&app, "lock").await.ok();
    let (_, job) = server.start_apply(&network).await;
    server.finish(&job, "failed", json!([])).await.ok();
    server.deliver().await;
    assert!(server.triggered(&app).await.each("status").is_empty());
    for serial in 2..5 {
        server.apply_state(&network, state(serial, "more")).await;
    }
    assert_eq!(server.deliver().await, 0);
    assert_eq!(server.triggered(&app).await.each("status"), ["pending"]);
}

#[tokio::test]
async fn a_replica_that_takes_over_does_not_start_the_run_twice() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let [network, app] = server.network_and_app().await;
    server.apply_state(&network, state(2, "two")).await;
    let stalled = outbox::take(&server.app.db).await.unwrap().unwrap();
    assert!(outbox::take(&replica.app.db).await.unwrap().is_none());

    assert_eq!(replica.deliver().await, 0);
    server.act(&server.work().await, "discard").await.ok();
    outbox::attempt(&server.app, stalled).await;
    assert_eq!(server.triggered(&app).await.each("status"), ["discarded"]);
}

#[tokio::test]
async fn a_trigger_that_cannot_start_a_run_is_dropped() {
    let server = Server::start().await;
    let [network, app] = server.network_and_app().await;
    let empty = server.workspace("empty").await;
    server.trigger(&empty, &network).await.ok();
    server.apply_state(&network, state(2, "two")).await;
    server.app.db.execute(sql!("DELETE FROM workspaces WHERE id = ?", app)).await.unwrap();
    assert_eq!(server.deliver().await, 0);
    assert!(server.triggered(&empty).await.each("status").is_empty());
}

#[tokio::test]
async fn a_cycle_a_repeat_and_a_hidden_source_are_refused() {
    let server = Server::start().await;
    let [network, app] = server.network_and_app().await;
    let dns = server.workspace("dns").await;
    server.trigger(&dns, &app).await.ok();
    server.trigger(&dns, &app).await.refused(422, "a source already");
    server.trigger(&network, &dns).await.refused(422, "without end");
    server.trigger(&dns, &dns).await.refused(422, "without end");
    let outbound = format!("workspaces/{app}/run-triggers?filter[run-trigger][type]=outbound");
    assert_eq!(server.get(&outbound).await.each("workspace-name"), ["dns"]);

    let (_, team, kim) = server.member("acme", "kim").await;
    server.grant(&team, &dns, "admin").await;
    let hidden = body(json!({}), &[("sourceable", &network)]).to_string();
    server.send(&kim, "POST", &format!("workspaces/{dns}/run-triggers"), hidden).await.refused(404, "");
}
