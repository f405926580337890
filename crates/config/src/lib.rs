//! A configuration as plain data: the tree of modules, decoded from syntax, with every provider reference resolved.
//!
//! Invariants:
//! - Decoding needs no provider. The bodies that a provider's schema describes stay as syntax.
//! - A folder is read and decoded once, however often it is called.
//! - A [`Config`] exists only if loading found no error, so each module call has its child and each provider reference
//!   has its entry in [`ModuleNode::providers`]. A draft, which only editors ask for, has those too: see
//!   [`Files::are_drafts`].

pub mod body;
mod decode;
mod files;
pub mod inputs;
pub mod json;
mod lint;
mod load;
mod module;
mod provider;
mod refactoring;
mod reference;
mod resource;
mod shape;
pub mod test_file;
mod tree;

pub use body::BoundBody;
pub use decode::RESERVED_VARIABLES;
pub use files::{Disk, FileRole, Files, Snapshot, is_ignored, is_variable_file, join as join_path};
pub use load::*;
pub use module::*;
pub use provider::*;
pub use refactoring::*;
pub use reference::*;
pub use resource::*;
pub use tree::*;
