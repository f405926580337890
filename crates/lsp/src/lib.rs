//! The language server: errors, values, completion and renaming in an editor.
//!
//! [`serve`] reads messages in order. Edits only change the `workspace`. When no message is waiting, or a request needs
//! it, the file's root module is loaded and evaluated from the start, as an `analysis`. That answers requests, through
//! the `features`, until the next edit.
//!
//! Invariants:
//! - Nothing is incremental. An analysis is dropped as a whole, so memory does not grow, and only provider schemas
//!   outlive it.
//! - No state is read, no provider is configured, and no file of a project is written. A provider is started only for a
//!   schema that is not cached.
//! - Values become text only in `shown`, which hides what is marked.
//! - A panic ends only its own request, or its own analysis.

mod analysis;
mod capabilities;
mod connection;
mod features;
mod lines;
mod locator;
mod paths;
mod publisher;
mod requests;
mod roots;
mod server;
mod shown;
mod workspace;

pub use self::server::{Ending, serve};
