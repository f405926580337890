//! The backends that are reached over a network.

pub(crate) mod arguments;
pub(crate) mod aws;
mod azure;
mod client;
pub mod cloud;
pub mod download;
#[cfg(test)]
pub(crate) mod fake;
mod gcs;
mod http;
mod pg;
mod s3;
mod signing;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use oxisol_model::Member;
use oxisol_syntax::Diagnostic;
use oxisol_value::{Type, Value};
use tokio::runtime::{Builder, Runtime};

use self::arguments::{Arguments, Environment};
pub use self::s3::S3Folder;
use crate::kind::Kind;
use crate::{LockInfo, Result};

pub(crate) const KINDS: &[Kind] =
    &[azure::KIND, cloud::CLOUD, gcs::KIND, http::KIND, pg::KIND, cloud::REMOTE, s3::KIND];

/// Optional arguments of one type, from names that are separated by spaces.
pub(crate) fn optional(ty: Type, names: &str) -> Vec<Member> {
    names.split_whitespace().map(|name| Member::attribute(name, ty.clone()).optional()).collect()
}

fn arguments_of(kind: &str, values: &Value) -> Arguments {
    Arguments { owner: format!("{kind} backend"), values: values.clone(), environment: Environment::of_process() }
}

/// Runs network I/O on a thread of its own, so that callers may block whether or not they are in a runtime themselves.
fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let failed = |error: &dyn std::error::Error| Diagnostic::error("Cannot use the network", format!("{error}."));
    let start = || Builder::new_multi_thread().worker_threads(1).thread_name("backend").enable_all().build();
    let runtime = RUNTIME.get_or_init(start).as_ref().map_err(|error| failed(error))?;
    // Outside the caller's own runtime's budget, which would otherwise never let a long task yield its result.
    pollster::block_on(tokio::task::unconstrained(runtime.spawn(work))).map_err(|error| failed(&error))
}

/// An error with its causes.
fn explain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn md5(bytes: &[u8]) -> [u8; 16] {
    <md5::Md5 as md5::Digest>::digest(bytes).into()
}

fn sha256(bytes: &[u8]) -> aws_lc_rs::digest::Digest {
    aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes)
}

/// Decodes the argument `name`, a key for a store's own encryption.
fn customer_key(arguments: &Arguments, name: &str, text: &str) -> Result<[u8; 32]> {
    let key = BASE64.decode(text.trim()).ok().and_then(|key| key.try_into().ok());
    key.ok_or_else(|| arguments.invalid(name, "must be 32 bytes in base64"))
}

/// Lets only a lock's holder, or someone who names its id, release it.
fn check_holder(holder: Option<&LockInfo>, id: &str) -> Result<()> {
    match holder {
        Some(holder) if holder.id == id => Ok(()),
        Some(LockInfo { id: other, who, .. }) => Err(format!("It has the id {other}, not {id}, and {who} holds it.")),
        None => Err("The state is not locked.".into()),
    }
    .map_err(|detail: String| Diagnostic::error("Cannot release the state lock", detail))
}
