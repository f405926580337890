use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::extract::{Path, State};
use parking_lot::Mutex;
use serde_json::json;

use super::harness::{Server, state};
use crate::http::routes;
use crate::service::runs::WorkspaceTransaction;
use crate::store::sql;
use crate::{App, panics};

/// What this process has logged. A subscriber for one thread would miss events that other tests reach first.
static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Panics while it holds the workspace's row, and has a change that is not committed.
async fn faulty(State(app): State<Arc<App>>, Path(id): Path<String>) {
    let transaction = WorkspaceTransaction::begin(&app, &id).await.unwrap();
    transaction.db.execute(sql!("UPDATE workspaces SET description = 'half done'")).await.unwrap();
    panic!("a bug with {}", "a-secret");
}

#[tokio::test]
async fn a_panic_fails_its_own_request_and_nothing_else() {
    // More than any pool has connections.
    const PANICS: usize = 30;
    tracing_subscriber::fmt().with_writer(|| LogWriter).init();
    let server = Server::start_with(routes! { "", "/faulty/{id}": GET faulty, POST faulty; }).await;
    let workspace = server.workspace("a").await;
    let run = server.run(&workspace, json!({ "auto-apply": true })).await;
    server.work().await;
    let (apply, _) = server.start_job().await;

    // The server holds a heartbeat until it has an order, so this request is under way during all the panics.
    let heartbeat = server.send(&apply, "POST", "/api/job/heartbeat", r#""continue""#);
    let panics_and_cancel = async {
        for method in ["GET", "POST"].repeat(PANICS / 2) {
            server.send("", method, &format!("/faulty/{workspace}"), "").await.refused(500, "its log says why");
        }
        server.act(&run, "cancel").await.ok();
    };
    let (order, ()) = tokio::join!(heartbeat, panics_and_cancel);
    assert_eq!(order.ok().text, r#""cancel""#);

    server.send(&apply, "POST", "/api/job/state", state(1, "one")).await.ok();
    server.finish(&apply, "succeeded", json!([])).await.ok();
    assert_eq!(server.status(&run).await, "applied");
    assert_eq!(server.current_state(&workspace).await, state(1, "one"));
    assert_eq!(server.get(&format!("workspaces/{workspace}")).await.attributes()["description"], "");

    let log = String::from_utf8_lossy(&LOG.lock()).into_owned();
    let failures = log.lines().filter(|line| line.contains("a request failed") && line.contains("panicked"));
    assert_eq!(failures.count(), PANICS);
    assert!(!log.contains("a-secret"));
}

#[tokio::test]
async fn a_background_loop_starts_again_after_a_panic() {
    let starts = AtomicU32::new(0);
    panics::restarting(|| async {
        let is_first = starts.fetch_add(1, Ordering::Relaxed) == 0;
        assert!(!is_first, "a bug");
    })
    .await;
    assert_eq!(starts.into_inner(), 2);
}
