//! When a request is repeated, and after how long.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Retries {
    /// How many attempts may follow the first.
    pub count: u32,
    /// Each later pause is twice the one before.
    pub first_pause: Duration,
    pub longest_pause: Duration,
}

impl Default for Retries {
    fn default() -> Self {
        Self { count: 5, first_pause: Duration::from_millis(200), longest_pause: Duration::from_secs(20) }
    }
}

/// The retries that one request has left.
pub struct Backoff(Retries);

impl Backoff {
    pub fn new(retries: Retries) -> Self {
        Self(retries)
    }

    /// How long to wait before the next attempt, or `None` if there is to be none. `asked` is the pause that the
    /// server asked for.
    pub fn next_pause(&mut self, asked: Option<Duration>) -> Option<Duration> {
        let left = &mut self.0;
        left.count = left.count.checked_sub(1)?;
        let pause = asked.unwrap_or(left.first_pause).min(left.longest_pause);
        left.first_pause = left.first_pause.saturating_mul(2);
        Some(pause)
    }
}

/// Whether the same request may well get a better answer later. 501 says that the server never does this.
pub fn is_transient_status(status: u16) -> bool {
    matches!(status, 408 | 429 | 500 | 502..=599)
}
