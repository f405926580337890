//! Takes one root module from its folder to a result: it loads, locks, plans and applies.
//!
//! A caller goes through four types, each made from the one before:
//!
//! 1. A [`ProjectContext`] gives the folder, the environment, the interrupt and the files.
//! 2. A [`Project`] is the root module with its variables, which is enough to find the backend.
//! 3. A [`Loaded`] project has the whole module tree and its providers. The state is locked and read meanwhile.
//! 4. A [`Run`] plans and applies on that state.
//!
//! `examples/plan.rs` does all four.
//!
//! Invariants:
//! - Nothing is printed and nothing is asked, except through the caller's [`Observer`] and [`Prompter`].
//! - Nothing comes from the process, and nothing is kept in a static. Many projects can run at once, each on its own
//!   thread, which needs a stack of [`STACK_SIZE`].
//! - Errors are returned. Warnings collect in the context until the caller takes them, so they outlast an error.
//! - Whatever ends an apply, a panic included, what it finished is stored and the lock is released.

mod backend;
mod backend_config;
mod context;
mod draft;
mod frontend;
mod generated;
pub mod init;
#[cfg(feature = "remote")]
pub mod job;
mod leftovers;
mod loaded;
mod modules;
mod other_roots;
mod outline;
mod panics;
#[cfg(feature = "remote")]
mod policies;
mod providers;
mod root;
mod rounds;
mod run;
mod saved;
mod state;
mod test_files;

pub use self::context::ProjectContext;
pub use self::draft::Draft;
pub use self::frontend::{Approval, Observer, Prompter, Unobserved};
pub use self::generated::GeneratedFile;
pub use self::leftovers::Leftovers;
pub use self::loaded::Loaded;
pub use self::other_roots::{OtherRoots, Outputs, planned_outputs};
pub use self::panics::catch_panic;
#[cfg(feature = "remote")]
pub use self::policies::LocalPolicies;
pub use self::providers::Providers;
pub use self::root::Project;
pub use self::run::{ApplyResult, Run};
pub use self::state::{LockRequest, OpenState};
pub use self::test_files::TestSuite;

/// The stack of a thread that loads or evaluates a configuration. The parsers and the evaluator recurse up to their
/// limits of nesting. Only the pages in use cost memory.
pub const STACK_SIZE: usize = 256 << 20;

/// A failure holds at least one error, and may hold warnings beside it.
pub type Result<T, E = oxisol_syntax::Diagnostics> = std::result::Result<T, E>;
