//! Edits that reshape a configuration and keep its objects.
//!
//! An [`Index`] has every place that names a declaration. It needs no state and no provider, and neither does
//! [`rename`], so an editor can use both.

mod index;
mod moved;
mod rename;
mod symbol;

pub use self::index::{Index, Occurrence, Role};
pub use self::rename::rename;
pub use self::symbol::{Name, Symbol};

use oxisol_syntax::Diagnostic;

/// Says why a refactoring is not made.
fn refusal(reason: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Cannot refactor", reason)
}
