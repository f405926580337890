//! Modules: their sources, and what is installed in `.terraform/modules`.

mod fetch;
mod installer;
mod manifest;
mod run_modules;
pub(crate) mod source;

pub use installer::ModuleInstaller;
pub use manifest::InstalledModules;
pub use run_modules::RunModules;
