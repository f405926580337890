//! Wakes requests that wait for a change. It only saves time: a waiter also looks again by itself.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::postgres::PgListener;
use sqlx::{AnyPool, Executor};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::random_text;
use crate::error::Result;

/// Topics share bells, since a needless wake costs only one look. All their numbers fit into one notice.
const BELLS: usize = 1024;
const CHANNEL: &str = "oxisol";
const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// After this much silence, the listener checks that its connection still leads somewhere.
const SILENCE: Duration = Duration::from_secs(20);

pub(crate) struct News {
    bells: Vec<Notify>,
    /// What the other replicas have not been told yet.
    untold: Mutex<BTreeSet<usize>>,
    has_untold: Notify,
    closed: CancellationToken,
}

impl Default for News {
    fn default() -> Self {
        let bells = (0..BELLS).map(|_| Notify::new()).collect();
        Self { bells, untold: Mutex::default(), has_untold: Notify::new(), closed: CancellationToken::new() }
    }
}

impl News {
    /// Calls `look` now and on each news of `topic`, until it finds something or `patience` is over.
    pub(crate) async fn wait_for<T, F>(
        &self,
        topic: &str,
        patience: Duration,
        look: impl Fn() -> F,
    ) -> Result<Option<T>>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let end = Instant::now() + patience;
        loop {
            let rung = self.bells[Self::bell(topic)].notified();
            let found = look().await?;
            if found.is_some() || Instant::now() >= end || self.closed.is_cancelled() {
                return Ok(found);
            }
            let _ = timeout_at(end.min(Instant::now() + LOOK_AGAIN), rung).await;
        }
    }

    pub(crate) fn wake_all(&self) {
        self.bells.iter().for_each(Notify::notify_waiters);
    }

    /// From now on nobody waits.
    pub(crate) fn close(&self) {
        self.closed.cancel();
        self.wake_all();
    }

    pub(super) fn bell(topic: &str) -> usize {
        crc32fast::hash(topic.as_bytes()) as usize % BELLS
    }

    pub(super) fn ring(&self, bell: usize) {
        self.bells[bell].notify_waiters();
        self.untold.lock().insert(bell);
        self.has_untold.notify_one();
    }

    /// Until it is closed.
    pub(super) fn share_with_other_replicas(self: Arc<Self>, url: String, pool: AnyPool) {
        tokio::spawn(async move {
            let name = random_text(16);
            let listen = async {
                loop {
                    let _ = self.listen(&url, &name).await;
                    sleep(LOOK_AGAIN).await;
                }
            };
            tokio::select! {
                () = self.closed.cancelled() => {}
                () = self.tell(&pool, &name) => {}
                () = listen => {}
            }
        });
    }

    /// Apart from the transactions themselves: PostgreSQL commits those that notify one at a time.
    async fn tell(&self, pool: &AnyPool, name: &str) {
        loop {
            self.has_untold.notified().await;
            let bells = std::mem::take(&mut *self.untold.lock());
            if !bells.is_empty() {
                let notice = bells.iter().fold(name.to_owned(), |notice, bell| notice + " " + &bell.to_string());
                let notify = sqlx::AssertSqlSafe(format!("NOTIFY {CHANNEL}, '{notice}'"));
                let _ = timeout(SILENCE, pool.execute(notify)).await;
            }
        }
    }

    /// Returns when the connection is lost.
    async fn listen(&self, url: &str, name: &str) -> Option<()> {
        let mut listener = timeout(SILENCE, PgListener::connect(url)).await.ok()?.ok()?;
        timeout(SILENCE, listener.listen(CHANNEL)).await.ok()?.ok()?;
        self.wake_all();
        loop {
            let Ok(received) = timeout(SILENCE, listener.try_recv()).await else {
                timeout(SILENCE, listener.execute("")).await.ok()?.ok()?;
                continue;
            };
            let notice = received.ok()??;
            if let Some((_, bells)) = notice.payload().split_once(' ').filter(|(sender, _)| *sender != name) {
                let bells = bells.split(' ').filter_map(|bell| self.bells.get(bell.parse::<usize>().ok()?));
                bells.for_each(Notify::notify_waiters);
            }
        }
    }
}
