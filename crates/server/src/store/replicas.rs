//! Passes wake-ups between replicas, with PostgreSQL's `LISTEN` and `NOTIFY`.
//!
//! A notification is its sender's random name, and then the numbers of the slots to wake, with spaces between them.

use std::future::poll_fn;
use std::time::Duration;

use oxisol_net::postgres::Server;
use tokio::time::{sleep, timeout};
use tokio_postgres::AsyncMessage;

use super::postgres::answers;
use super::wakeups::Wakeups;
use super::{Db, random_text, sql};
use crate::panics;

const CHANNEL: &str = "oxisol";
const RECONNECT_PAUSE: Duration = Duration::from_secs(2);
/// The listener checks so often that its connection still leads somewhere.
const CHECK_INTERVAL: Duration = Duration::from_secs(20);
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Goes on in the background until the database's wake-ups are closed.
pub(super) fn share_wakeups(db: Db, server: Server) {
    tokio::spawn(async move {
        let own_name = random_text(16);
        let keep_listening = || async {
            loop {
                listen(db.wakeups(), &server, &own_name).await;
                sleep(RECONNECT_PAUSE).await;
            }
        };
        tokio::select! {
            () = db.wakeups().closed.cancelled() => {}
            () = panics::restarting(|| keep_notifying(&db, &own_name)) => {}
            () = panics::restarting(keep_listening) => {}
        }
    });
}

/// This is apart from the transactions that made the changes, since PostgreSQL commits those that notify one at a time.
async fn keep_notifying(db: &Db, own_name: &str) {
    loop {
        let slots: Vec<String> = db.wakeups().take_unshared().await.iter().map(usize::to_string).collect();
        let payload = format!("{own_name} {}", slots.join(" "));
        // A read, so that it does not queue behind writers that wait for each other.
        let notify = db.rows(sql!("SELECT 1 FROM pg_notify(?, ?)", CHANNEL, payload));
        let _ = timeout(TIME_LIMIT, notify).await;
    }
}

/// Returns when the connection is lost.
async fn listen(wakeups: &Wakeups, server: &Server, own_name: &str) {
    let connecting = server.config.connect(server.tls.clone());
    let Ok(Ok((client, mut connection))) = timeout(TIME_LIMIT, connecting).await else { return };
    // This also carries the client's requests and their answers.
    let receive = async {
        while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(notification) = message {
                wake(wakeups, notification.payload(), own_name);
            }
        }
    };
    let watch = async {
        if !answers(&client, &format!("LISTEN {CHANNEL}")).await {
            return;
        }
        // Anything may have changed while nobody listened.
        wakeups.wake_all();
        while answers(&client, "").await {
            sleep(CHECK_INTERVAL).await;
        }
    };
    tokio::select! {
        () = receive => {}
        () = watch => {}
    }
}

fn wake(wakeups: &Wakeups, payload: &str, own_name: &str) {
    let Some((sender, slots)) = payload.split_once(' ') else { return };
    if sender == own_name {
        return;
    }
    for slot in slots.split(' ').flat_map(str::parse) {
        wakeups.wake_here(slot);
    }
}
