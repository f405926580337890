//! The one place where the binary skips destructors.

use std::process;

use oxisol_project::Providers;

use crate::ui::Ui;

pub(crate) const SUCCESS: u8 = 0;
pub(crate) const FAILURE: u8 = 1;

/// Ends a command that has done its work, without returning from it. The system frees a large configuration, plan or
/// state far sooner than their destructors would.
///
/// The command must have released its lock. A command that fails returns its errors as usual.
pub(crate) fn without_freeing(ui: &Ui, providers: Option<&Providers>, status: u8) -> ! {
    if let Some(providers) = providers {
        providers.shut_down();
    }
    process::exit(ui.finish(Ok(status)).unwrap_or(FAILURE).into())
}
