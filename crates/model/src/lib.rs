//! The vocabulary that the other crates share: addresses, schemas, state, plans and progress events, and the traits
//! behind which providers and state stores stand.
//!
//! Nothing here does I/O. Whatever is stored holds its values as [`Storable`], which cannot be ephemeral.

mod address;
mod checks;
mod event;
mod insight;
mod plan;
mod provider;
mod query;
mod schema;
mod secrets;
mod shortfall;
mod state;
mod storable;
mod store;
mod test;
mod timing;
mod version;

pub use address::*;
pub use checks::*;
pub use event::*;
pub use insight::*;
pub use plan::*;
pub use provider::*;
pub use query::*;
pub use schema::*;
pub use secrets::*;
pub use shortfall::*;
pub use state::*;
pub use storable::*;
pub use store::*;
pub use test::*;
pub use version::*;

/// The Terraform release that Oxisol is compatible with. Providers, the state and JSON outputs name this one.
pub const TERRAFORM_VERSION: &str = "1.17.0";
/// The OpenTofu release that Oxisol is compatible with.
pub const OPENTOFU_VERSION: &str = "1.13.0";

/// Whose meaning applies where Terraform and OpenTofu read the same input differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Terraform,
    OpenTofu,
}
pub use timing::{CriticalStep, RunPhase, Timing};
