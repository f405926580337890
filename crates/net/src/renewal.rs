//! Keeping credentials that expire.

use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;

use crate::Result;

/// How long before they expire credentials are renewed. It allows for a slow request and for a clock that is behind.
const MARGIN: Duration = Duration::from_secs(5 * 60);

/// Credentials that are renewed shortly before they expire.
///
/// If a renewal fails, the old credentials are used for as long as they last. What they were issued for, such as a CI
/// job's token, often expires much sooner than they do, and an apply must still be able to store its state.
pub(crate) struct Renewing<T>(Mutex<Option<Held<T>>>);

struct Held<T> {
    credentials: T,
    /// `None` for credentials that never expire. These are times of day, since an `Instant` stops while a laptop sleeps.
    expiry: Option<SystemTime>,
    renewal: Option<SystemTime>,
}

impl<T> Default for Renewing<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> Renewing<T> {
    /// `sign_in` gives new credentials and their expiry. Concurrent requests wait for one sign-in.
    pub(crate) async fn get<F>(&self, sign_in: impl FnOnce() -> F) -> Result<T>
    where
        F: Future<Output = Result<(T, Option<SystemTime>)>>,
    {
        self.get_with_clock(SystemTime::now, sign_in).await
    }

    async fn get_with_clock<F>(&self, now: impl Fn() -> SystemTime, sign_in: impl FnOnce() -> F) -> Result<T>
    where
        F: Future<Output = Result<(T, Option<SystemTime>)>>,
    {
        let mut held = self.0.lock().await;
        if let Some(held) = &*held
            && held.renewal.is_none_or(|renewal| now() < renewal)
        {
            return Ok(held.credentials.clone());
        }
        // The libraries' futures are large, and every request would otherwise have room for them.
        let (credentials, expiry) = match (Box::pin(sign_in()).await, &*held) {
            (Ok(issued), _) => issued,
            (Err(_), Some(old)) if old.expiry.is_some_and(|expiry| now() < expiry) => {
                (old.credentials.clone(), old.expiry)
            }
            (Err(error), _) => return Err(error),
        };
        let renewal = expiry.map(|expiry| renewal_time(now(), expiry));
        *held = Some(Held { credentials: credentials.clone(), expiry, renewal });
        Ok(credentials)
    }
}

/// Within the margin, half of the remaining time passes first, so that not every request signs in again.
fn renewal_time(now: SystemTime, expiry: SystemTime) -> SystemTime {
    let left = expiry.duration_since(now).unwrap_or_default();
    expiry - MARGIN.min(left / 2)
}

#[cfg(test)]
mod tests {
    use oxisol_syntax::Diagnostic;

    use super::*;

    #[test]
    fn credentials_are_renewed_early_and_outlast_a_failed_renewal() {
        let at = |minute: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(minute * 60);
        let renewing = Renewing::default();
        // The minute, what a sign-in would give for the next hour, and what must be used.
        for (minute, offered, expected) in [
            (0, Some("first"), Some("first")),
            (54, Some("early"), Some("first")),
            (56, None, Some("first")),
            (57, Some("hasty"), Some("first")),
            (59, Some("second"), Some("second")),
            (118, None, Some("second")),
            (119, None, None),
            (120, Some("third"), Some("third")),
        ] {
            let issued = offered.map(|name| (name, Some(at(minute + 60))));
            let sign_in = || std::future::ready(issued.ok_or_else(|| Diagnostic::error("Refused", "")));
            let used = pollster::block_on(renewing.get_with_clock(|| at(minute), sign_in));
            assert_eq!(used.ok(), expected, "at minute {minute}");
        }
    }
}
