//! Many root modules as one: finds and orders them, and plans and applies them together.
//!
//! [`discover`] gives a [`RootSet`]. [`RootSet::run`] works on its roots side by side, each on a thread of its own, where
//! the caller has a [`Planner`] or an [`Applier`] do one root's part.
//!
//! Invariants:
//! - Each root keeps its own ordinary state. Nothing of the set is stored but a saved plan.
//! - Discovery starts no provider and reaches no backend, and a mistake in one folder does not stop it.
//! - A planned output of one root is never applied in another. A root whose upstream changed is planned again with the
//!   real values, and applied only if the review covered that plan.
//! - A command holds one lock at a time on each thread, or takes all its locks in the order of the states' addresses. So
//!   two commands cannot deadlock.

mod address;
mod apply;
mod approval;
mod changed;
mod discovery;
#[cfg(feature = "remote")]
pub mod job;
mod locks;
mod plan;
mod root;
mod saved;
mod schedule;
mod set;
mod upstream;

pub use self::apply::{AppliedRoot, Applier, ApplyOptions};
pub use self::discovery::{Found, MANIFEST, Skipped, Taken, discover};
pub use self::locks::Locks;
pub use self::plan::{PlannedRoot, Planner};
pub use self::root::{Need, Root};
pub use self::schedule::{Order, Outcome};
pub use self::set::RootSet;

use oxisol_project::Result;
