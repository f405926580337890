//! How the `cloud` and `remote` backends find their server. The CLI configuration, which knows, lies above this crate.

use oxisol_context::Context;
#[cfg(feature = "remote")]
pub use oxisol_net::Host;

use crate::Result;

/// A build without a network finds no host.
#[cfg(not(feature = "remote"))]
pub enum Host {}

pub type FindHost = fn(&Context, &str) -> Result<Host>;
