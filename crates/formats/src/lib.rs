//! The state and the saved plan as bytes. This crate does no I/O: `backend` stores, locks and encrypts the bytes.
//!
//! Invariants:
//! - A state that was read is written back with nothing lost, even fields that this release does not know.
//! - Every version of a format that a release has written stays readable. The command's tests have a file of each, in
//!   `released`.
//! - Damaged bytes give an error, and never a panic or an empty state.

pub mod plan_file;
pub mod state_file;

pub use plan_file::{LockedProvider, PlannedOutputs, SavedBackend, SavedPlan, SavedRoot, SavedSet};

type Result<T, E = oxisol_syntax::Diagnostic> = std::result::Result<T, E>;
