//! Turns a panic into an error, so that the caller can still store what it has.

use std::panic::{AssertUnwindSafe, catch_unwind};

use oxisol_syntax::Diagnostic;

/// After an error, the caller must not rely on anything that `work` was changing.
///
/// The panic's own message is left out of the error. It may quote any value, and errors are kept in logs and reports.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, Diagnostic> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| {
        Diagnostic::error("Oxisol crashed", "This is a bug in Oxisol, and not a mistake in the configuration.")
            .hint("please report it, with the lines about the panic on the standard error")
    })
}
