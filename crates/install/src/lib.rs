//! Installs providers and modules, and finds them again for the other commands.
//!
//! Invariants:
//! - The lock file, `.terraform/providers` and `.terraform/modules` are as Terraform and OpenTofu write them.
//! - No provider is installed or handed out unless it matches the lock file.
//! - Whatever is installed appears whole, by a rename, so an interrupted or concurrent `init` leaves nothing half done.
//! - An archive writes only inside its own folder. A credential goes only to the host that it is for.
//! - Paths are resolved against the `Context` that the [`CliConfig`] was read with, and recorded as they were written.
//! - Finding what is installed reaches no network.

// Without a network, most settings are read and checked but not used.
#![cfg_attr(not(feature = "remote"), allow(dead_code))]

mod archive;
mod cache;
mod checksum;
mod cli_config;
mod files;
mod lock_file;
mod modules;
#[cfg_attr(not(feature = "remote"), path = "offline.rs")]
mod network;
mod oci_repository;
mod parallel;
mod providers;
mod pruning;
#[cfg(test)]
mod tests;

pub use archive::unpack_tar;
pub use cache::Cache;
pub use cli_config::CliConfig;
pub use lock_file::{LOCK_FILE, LockFile, Locked};
pub use modules::{InstalledModules, ModuleInstaller, RunModules};
#[cfg(feature = "remote")]
pub use network::{Forgotten, find_host, forget_token, store_token};
pub use oci_repository::RepositoryTemplate;
pub use providers::{InstalledProviders, Package, Platform, ProviderInstaller, ProviderOrigin, Requirements};
pub use pruning::{Pruned, Pruning};

type Result<T, E = oxisol_syntax::Diagnostic> = std::result::Result<T, E>;
