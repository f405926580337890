//! Passwords, kept as Argon2id hashes.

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
static HASHERS: Semaphore = Semaphore::const_new(2);
const PATIENCE: Duration = Duration::from_secs(20);

pub(super) fn check_strength(password: &str) -> Result<()> {
    ensure((12..=1024).contains(&password.chars().count()), "A password has 12 to 1,024 characters.")
}

pub(super) async fn hash(password: &str) -> Result<String> {
    let salt = SaltString::encode_b64(random_text(26).as_bytes()).map_err(Error::internal)?;
    let hashed = in_turn(password, move |it| Argon2::default().hash_password(it, &salt).map(|hash| hash.to_string()));
    hashed.await?.map_err(Error::internal)
}

/// With no hash it takes as long, and fails.
pub(super) async fn verify(password: &str, stored: Option<String>) -> Result<bool> {
    let Some(stored) = stored else { return hash(password).await.map(|_| false) };
    let verify =
        move |it: &[u8]| PasswordHash::new(&stored).and_then(|hash| Argon2::default().verify_password(it, &hash));
    Ok(in_turn(password, verify).await?.is_ok())
}

async fn in_turn<T: Send + 'static>(password: &str, work: impl FnOnce(&[u8]) -> T + Send + 'static) -> Result<T> {
    let busy = |_| Error::new(StatusCode::TOO_MANY_REQUESTS, "Too many people are signing in. Try again.");
    let turn = timeout(PATIENCE, HASHERS.acquire()).await.map_err(busy)?;
    // Keyboards compose the same letter in different ways.
    let password = oxisol_value::normalize(password).to_string();
    let worked = spawn_blocking(move || {
        let _turn = turn;
        work(password.as_bytes())
    });
    Ok(worked.await?)
}
