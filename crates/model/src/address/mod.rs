//! Names of modules, resources and providers. `Display` gives the text that Terraform prints and stores, and `Ord`
//! the order in which it lists a plan.

mod module;
mod provider;
mod resource;
mod target;

pub use module::*;
pub use provider::*;
pub use resource::*;
pub use target::*;
