//! The calls to the operating system that the standard library has no portable form of.
//!
//! Each function is named for its purpose and not for its Unix call, so that another system can give it another body.
//! Calls that belong to one job, such as a provider's process or a run's sandbox, stay with that job.

mod files;
mod names;

pub use self::files::*;
pub use self::names::*;
