//! Signing in to Azure, and requests to a storage account's blobs.

mod account;
mod certificate;
mod cli;
mod entra;
mod managed_identity;
mod transport;

use std::time::{Duration, SystemTime};

use oxisol_syntax::Diagnostic;

pub use self::account::{Account, BlobRequest, Headers};

/// Every source hands out tokens with at least this long left.
const SHORTEST_LIFE: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
struct Token {
    text: String,
    expiry: SystemTime,
    /// The one selected in the Azure CLI.
    subscription: Option<String>,
}

/// Reads `expires_on`, which is in seconds since 1970, as a number or as text.
fn expiry_in(answer: &serde_json::Value) -> SystemTime {
    let given = &answer["expires_on"];
    let seconds = given.as_u64().or_else(|| given.as_str()?.parse().ok());
    let expiry = seconds.and_then(|seconds| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
    expiry.unwrap_or_else(|| SystemTime::now() + SHORTEST_LIFE)
}

fn no_credentials(detail: &str) -> Diagnostic {
    Diagnostic::error("Cannot get Azure credentials", format!("{}.", detail.trim_end().trim_end_matches('.')))
        .hint("run `az login`, or set ARM_ACCESS_KEY, ARM_SAS_TOKEN, ARM_CLIENT_SECRET, ARM_USE_OIDC or ARM_USE_MSI")
}
