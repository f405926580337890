//! Decides how many calls an API gets at once.
//!
//! A plan against a real cloud mostly waits for reads, so it is as fast as the number of reads in flight. Terraform
//! allows 10. Most APIs take far more, but some take hardly that many, and none says how many. An [`Api`] finds out.
//!
//! Invariants:
//! - An answer that the extra load may have caused is never passed on. The call is repeated under the load of
//!   [`BASE`] calls first.
//! - No limit falls below [`BASE`].
//! - Time comes only from a [`Clock`], so the tests run in simulated time. Everything runs on one thread.

mod api;
mod capacity;
mod load;
mod normal_times;
mod permits;

use std::time::Duration;

pub use self::api::{Api, Lane, Refresh};
pub use self::permits::{Permit, Permits};

/// Terraform's default for `-parallelism`. Every API that people manage with Terraform copes with it.
pub const BASE: usize = 10;

/// The most calls that one provider gets at once, over all its configurations. Each costs it memory and a connection.
pub const MOST: usize = 256;

pub trait Clock {
    /// The time since any fixed moment.
    fn now(&self) -> Duration;

    /// May end early, as for an interrupt.
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()>;
}

/// What an answer is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Success,
    /// The provider says that the object no longer exists.
    Gone,
    Failure,
    /// Neither a success, nor anything that a repeat could change.
    Final,
}
