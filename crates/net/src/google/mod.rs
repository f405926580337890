//! Signing in to Google Cloud, objects in Cloud Storage, and keys in Cloud KMS.

mod bucket;
mod credentials;
mod kms;

pub use self::bucket::{Bucket, Object};
pub use self::kms::KmsKey;
use crate::{Arguments, Result};

const DEFAULT_UNIVERSE: &str = "googleapis.com";

/// The domain of the cloud's services. A sovereign cloud has its own.
fn universe(arguments: &Arguments) -> Result<String> {
    let variables = ["GOOGLE_BACKEND_UNIVERSE_DOMAIN", "GOOGLE_CLOUD_UNIVERSE_DOMAIN"];
    let domain = arguments.text("universe_domain", &variables).unwrap_or(DEFAULT_UNIVERSE.into());
    if !domain.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | ':')) {
        return Err(arguments.invalid("universe_domain", "must be a domain name"));
    }
    Ok(domain)
}
