//! Everything that Oxisol needs to reach other machines: one HTTP client, sign-in to the clouds, objects in their
//! buckets, and connections to PostgreSQL.
//!
//! All I/O is asynchronous and runs on the caller's Tokio runtime. Code without a runtime uses [`block_on`].
//!
//! Invariants:
//! - [`Client`] is the only HTTP client, except for the one that Google's library builds to fetch tokens.
//! - Making a client, or anything that holds one, starts no runtime and loads no trust roots. The first request does.
//! - Proxies, credentials and files are found through the `Context` that is given. `google::credentials` and
//!   `azure::managed_identity` say what their libraries read from the process instead.
//! - No redirect is followed here. Only the caller knows which requests and credentials may go to another host.
//! - An error never shows a URL's login or query, an argument's value, or a body that may echo what was sent.

mod arguments;
pub mod aws;
pub mod azure;
mod client;
mod deny_list;
pub mod digest;
pub mod google;
mod host;
pub mod postgres;
mod renewal;
mod runtime;
pub mod urls;

pub use self::arguments::{Arguments, optional_arguments};
pub use self::aws::S3Folder;
pub use self::client::{
    Backoff, Client, Download, Identity, Options, Proxies, Request, Response, Retries, Roots, Unreachable,
    basic_authorization, is_transient_status,
};
pub use self::deny_list::DenyList;
pub use self::host::Host;
pub use self::runtime::block_on;

type Result<T, E = oxisol_syntax::Diagnostic> = std::result::Result<T, E>;

/// An error's message, followed by those of its causes.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
