//! Notifications, at a receiver on loopback.

use std::collections::VecDeque;
use std::sync::Arc;

use aws_lc_rs::hmac;
use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::harness::{Reply, Server, state, text};
use super::scenes::assert_has;
use crate::store::sql;

const OF_RUNS: [&str; 6] =
    ["run:created", "run:planning", "run:needs_attention", "run:applying", "run:completed", "run:errored"];

#[derive(Clone, Default)]
pub(super) struct Receiver {
    url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
    /// The statuses of its next answers. After them it accepts all.
    refusals: Arc<Mutex<VecDeque<u16>>>,
}

impl Receiver {
    pub(super) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self { url: format!("http://{}/hunter2", listener.local_addr().unwrap()), ..Self::default() };
        let shared = receiver.clone();
        let take = move |headers: HeaderMap, body: Bytes| async move {
            shared.requests.lock().push((headers, body));
            StatusCode::from_u16(shared.refusals.lock().pop_front().unwrap_or(200)).unwrap()
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(take)).into_future());
        receiver
    }

    /// Those that came since it was last asked.
    pub(super) fn bodies(&self) -> Vec<Value> {
        self.requests.lock().drain(..).map(|(_, body)| serde_json::from_slice(&body).unwrap()).collect()
    }

    fn triggers(&self) -> Vec<String> {
        self.bodies().iter().map(|body| text(&body["notifications"][0]["trigger"])).collect()
    }
}

impl Server {
    pub(super) async fn notify(&self, workspace: &str, receiver: &Receiver, more: Value) -> Reply {
        let mut attributes = json!({ "name": "it", "url": receiver.url, "enabled": true, "triggers": OF_RUNS });
        attributes.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.post(&format!("workspaces/{workspace}/notification-configurations"), attributes).await
    }
}

#[tokio::test]
async fn a_runs_course_is_told_in_order_and_signed() {
    let server = Server::start().await;
    let receiver = Receiver::start().await;
    let workspace = server.workspace("shop").await;
    let shown = server.notify(&workspace, &receiver, json!({ "token": "hunter3" })).await.ok().text;
    let (headers, body) = receiver.requests.lock()[0].clone();
    let signature = hex::decode(&headers["x-tfe-notification-signature"]).unwrap();
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA512, b"hunter3"), &body, &signature).unwrap();
    assert_eq!(receiver.triggers(), ["verification"]);
    assert!(!shown.contains("hunter3") && !server.audited("notification").await.to_string().contains("hunter"));

    server.run(&workspace, json!({ "plan-only": true })).await;
    server.work().await;
    let run = server.run(&workspace, json!({})).await;
    server.work().await;
    server.act(&run, "apply").await.ok();
    server.work().await;
    assert_eq!(server.deliver().await, 0);
    let last: Value = serde_json::from_slice(&receiver.requests.lock()[4].1).unwrap();
    assert_eq!(
        [&last["run_id"], &last["workspace_name"], &last["notifications"][0]["run_status"]],
        [&run, "shop", "applied"]
    );
    assert_eq!(receiver.triggers(), OF_RUNS[..5]);

    server.apply_state(&workspace, state(1, "one")).await;
    server.deliver().await;
    assert!(!receiver.triggers().contains(&"run:needs_attention".into()));
}

#[tokio::test]
async fn an_outage_loses_nothing_and_keeps_the_order() {
    let server = Server::start().await;
    let [receiver, other] = [Receiver::start().await, Receiver::start().await];
    let workspace = server.workspace("shop").await;
    let id = server.notify(&workspace, &receiver, json!({})).await.id();
    server.notify(&workspace, &other, json!({})).await.ok();
    receiver.bodies();
    receiver.refusals.lock().extend([503, 429]);
    let run = server.run(&workspace, json!({})).await;
    server.act(&run, "cancel").await.ok();

    assert_eq!(server.deliver().await, 2);
    assert_eq!(other.triggers(), ["verification", "run:created", "run:errored"]);
    let stored = server.get(&format!("notification-configurations/{id}")).await.attributes();
    assert_eq!(stored["delivery-responses"][0]["code"], "503");
    assert_eq!(server.deliver().await, 2);
    assert_eq!(server.replica().await.deliver().await, 0);
    let ids = Vec::from_iter(receiver.requests.lock().iter().map(|(headers, _)| headers["x-oxisol-delivery"].clone()));
    assert!(ids[0] == ids[2] && ids[2] != ids[3]);
    assert_eq!(receiver.triggers(), ["run:created", "run:created", "run:created", "run:errored"]);

    // A refusal for good is not repeated, and neither is anything after a day.
    receiver.refusals.lock().extend([404, 503]);
    server.act(&server.run(&workspace, json!({})).await, "cancel").await.ok();
    server.app.db.execute(sql!("UPDATE deliveries SET created_at = 0")).await.unwrap();
    assert_eq!(server.deliver().await, 0);
}

#[tokio::test]
async fn a_chat_gets_users_texts_only_where_it_reads_no_markup() {
    const MARKUP: &str = "<!channel> [a](http://a.test)";
    let server = Server::start().await;
    let [slack, teams] = [Receiver::start().await, Receiver::start().await];
    let workspace = server.workspace("shop").await;
    for (receiver, destination) in [(&slack, "slack"), (&teams, "microsoft-teams")] {
        let settings = json!({ "destination-type": destination, "triggers": ["run:needs_attention"] });
        server.notify(&workspace, receiver, settings).await.ok();
    }
    let run = server.run(&workspace, json!({ "message": MARKUP })).await;
    server.work().await;
    server.deliver().await;
    let message = slack.bodies().pop().unwrap();
    assert_eq!(message["text"], "Run Needs Confirmation in acme/shop");
    assert_eq!(message["blocks"][1]["text"], json!({ "type": "plain_text", "text": MARKUP }));
    assert_has(&message.to_string(), "1 to add");
    let card = &teams.bodies().pop().unwrap()["attachments"][0]["content"];
    assert_eq!(card["body"][1]["inlines"][0], json!({ "type": "TextRun", "text": MARKUP }));
    assert_has(&text(&card["actions"][0]["url"]), &run);
}

#[tokio::test]
async fn it_is_enabled_only_where_a_test_arrives_and_never_at_a_denied_address() {
    let server = Server::start().await;
    let receiver = Receiver::start().await;
    let workspace = server.workspace("shop").await;
    receiver.refusals.lock().push_back(302);
    server.notify(&workspace, &receiver, json!({})).await.refused(400, "status 302");
    // The tests' server allows 127.0.0.1 alone.
    for url in ["http://127.0.0.2:53/", "http://0x7f.2/", "http://[::ffff:127.0.0.2]/", "http://[::1]/", "http://0/"] {
        server.notify(&workspace, &receiver, json!({ "url": url })).await.refused(400, "deny list");
    }
    server.notify(&workspace, &receiver, json!({ "url": "file:///etc/hosts" })).await.refused(422, "https://");
    server.notify(&workspace, &receiver, json!({ "destination-type": "email" })).await.refused(422, "slack");

    let path = format!("notification-configurations/{}", server.notify(&workspace, &receiver, json!({})).await.id());
    server.patch(&path, json!({ "url": "http://127.0.0.2/" })).await.refused(400, "deny list");
    server.run(&workspace, json!({})).await;
    server.patch(&path, json!({ "enabled": false })).await.ok();
    receiver.bodies();
    assert_eq!(server.deliver().await, 0);
    assert!(receiver.bodies().is_empty());
}
