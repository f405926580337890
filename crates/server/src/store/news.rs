//! Wakes requests that wait for a change. It only saves time: a waiter also looks again by itself.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgListener;
use sqlx::{AnyConnection, AssertSqlSafe};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use crate::error::Result;

/// Topics share bells, since a needless wake costs only one look.
const BELLS: usize = 1024;
const CHANNEL: &str = "oxisol";
const LOOK_AGAIN: Duration = Duration::from_secs(2);

pub(crate) struct News {
    bells: Vec<Notify>,
}

impl Default for News {
    fn default() -> Self {
        Self { bells: (0..BELLS).map(|_| Notify::new()).collect() }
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
            if found.is_some() || Instant::now() >= end {
                return Ok(found);
            }
            let _ = timeout_at(end.min(Instant::now() + LOOK_AGAIN), rung).await;
        }
    }

    pub(super) fn bell(topic: &str) -> usize {
        crc32fast::hash(topic.as_bytes()) as usize % BELLS
    }

    pub(super) fn ring(&self, bell: usize) {
        self.bells[bell % BELLS].notify_waiters();
    }

    pub(super) async fn tell_other_replicas(connection: &mut AnyConnection, bells: &[usize]) -> Result<()> {
        if !bells.is_empty() {
            let notices: String = bells.iter().map(|bell| format!("NOTIFY {CHANNEL}, '{bell}';")).collect();
            sqlx::Executor::execute(connection, AssertSqlSafe(notices)).await?;
        }
        Ok(())
    }

    pub(super) async fn follow_other_replicas(self: &Arc<Self>, url: &str) -> Result<()> {
        let mut listener = PgListener::connect(url).await?;
        listener.listen(CHANNEL).await?;
        let news = self.clone();
        tokio::spawn(async move {
            loop {
                // The listener connects again by itself.
                match listener.recv().await {
                    Ok(notice) => news.ring(notice.payload().parse().unwrap_or_default()),
                    Err(_) => sleep(LOOK_AGAIN).await,
                }
            }
        });
        Ok(())
    }
}
