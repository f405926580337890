//! The backends that are reached over a network.

mod azure;
pub mod cloud;
#[cfg(test)]
pub(crate) mod fake;
mod gcs;
mod http;
mod pg;
mod s3;
#[cfg(test)]
mod tests;

use oxisol_syntax::Diagnostic;

use crate::backend_type::BackendType;
use crate::{LockInfo, Result};

pub(crate) const TYPES: &[BackendType] =
    &[azure::TYPE, cloud::CLOUD, gcs::TYPE, http::TYPE, pg::TYPE, cloud::REMOTE, s3::TYPE];

/// Lets only a lock's holder, or someone who names its id, release it.
fn check_holder(holder: Option<&LockInfo>, id: &str) -> Result<()> {
    let detail = match holder {
        Some(holder) if holder.id == id => return Ok(()),
        Some(LockInfo { id: other, who, .. }) => format!("It has the id {other}, not {id}, and {who} holds it."),
        None => "The state is not locked.".into(),
    };
    Err(Diagnostic::error("Failed to unlock state", detail))
}
