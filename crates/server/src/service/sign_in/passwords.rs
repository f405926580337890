//! Passwords, kept as Argon2id hashes.

use std::sync::Arc;
use std::time::Duration;

use argon2::password_hash::SaltString;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use axum::http::StatusCode;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::error::{Error, Result, ensure};
use crate::store::random_text;

/// Each hash takes 19 MiB and a core.
const HASHES_AT_ONCE: usize = 2;
const PATIENCE: Duration = Duration::from_secs(20);

pub(super) fn check_strength(password: &str) -> Result<()> {
    ensure((12..=1024).contains(&password.chars().count()), "A password has 12 to 1,024 characters.")
}

/// Hashes and verifies passwords, only a few at a time.
pub(crate) struct Passwords {
    permits: Arc<Semaphore>,
}

impl Default for Passwords {
    fn default() -> Self {
        Self { permits: Arc::new(Semaphore::new(HASHES_AT_ONCE)) }
    }
}

impl Passwords {
    pub(super) async fn hash(&self, password: &str) -> Result<String> {
        let salt = SaltString::encode_b64(random_text(26).as_bytes()).map_err(Error::internal)?;
        let hash = move |password: &[u8]| Argon2::default().hash_password(password, &salt).map(|hash| hash.to_string());
        self.with_permit(password, hash).await?.map_err(Error::internal)
    }

    pub(super) async fn verify(&self, password: &str, stored: Option<String>) -> Result<bool> {
        let Some(stored) = stored else {
            // The time taken must not tell that there is no such user.
            self.hash(password).await?;
            return Ok(false);
        };
        let verify = move |password: &[u8]| Argon2::default().verify_password(password, &PasswordHash::new(&stored)?);
        Ok(self.with_permit(password, verify).await?.is_ok())
    }

    async fn with_permit<T: Send + 'static>(
        &self,
        password: &str,
        work: impl FnOnce(&[u8]) -> T + Send + 'static,
    ) -> Result<T> {
        let busy = |_| Error::new(StatusCode::TOO_MANY_REQUESTS, "Too many people are signing in. Try again.");
        let permit = timeout(PATIENCE, self.permits.clone().acquire_owned()).await.map_err(busy)?;
        // Keyboards compose the same letter in different ways.
        let password = oxisol_value::normalize(password).to_string();
        let worked = spawn_blocking(move || {
            let _permit = permit;
            work(password.as_bytes())
        });
        Ok(worked.await?)
    }
}
