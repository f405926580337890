//! Edits that reshape a configuration and keep its objects.
//!
//! An [`Index`] has every place that names a declaration. It needs no state and no provider, and neither does
//! [`rename`], so an editor can use both. [`refactor`] and [`fix`] load a project, and give its [`EditedFiles`].
//!
//! Invariants:
//! - Only [`EditedFiles::write`] changes a file. Nothing here changes a state, or takes its lock.
//! - [`refactor`] gives them only if they are valid, evaluate as the original does, and move every object along. That
//!   check loads them as a plan would, and takes nothing from the refactoring but where each address should go.
//! - The only values that are written into a file are instance keys, and a secret is refused as a key.

mod check;
mod edited_files;
mod extract;
mod fix;
mod for_each;
mod index;
mod layout;
mod moved;
mod rename;
mod request;
mod symbol;

use oxisol_syntax::Diagnostic;

pub use self::edited_files::{Change, EditedFiles};
pub use self::fix::{AppliedFix, FixOptions, Fixed, fix};
pub use self::index::{Index, Occurrence, Role};
pub use self::rename::rename;
pub use self::request::{Refactored, Request, refactor};
pub use self::symbol::{Name, Symbol};

const TEST_FOLDER: &str = "tests";

const REFUSAL: &str = "Cannot refactor";

/// Says why a refactoring is not made.
fn refusal(reason: impl Into<String>) -> Diagnostic {
    Diagnostic::error(REFUSAL, reason)
}
