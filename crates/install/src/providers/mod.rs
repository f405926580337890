//! Providers: what is needed, where it comes from, and what is installed.

mod folder_mirror;
mod installed;
mod installer;
mod locking;
mod mirroring;
mod origins;
mod requirements;
mod sharing;
mod store;

use std::env::consts;
use std::fmt;
use std::str::FromStr;

use oxisol_context::UserPath;
use oxisol_model::{ProviderSource, Version};

pub use installed::{InstalledProviders, Package};
pub use installer::ProviderInstaller;
pub use origins::ProviderOrigin;
pub(crate) use origins::{Offer, Place};
pub use requirements::Requirements;

/// A system and a processor, as Go names them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Platform {
    pub(crate) os: String,
    pub(crate) arch: String,
}

impl Platform {
    pub fn current() -> Self {
        let arch = match consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "x86" => "386",
            other => other,
        };
        Self { os: if consts::OS == "macos" { "darwin" } else { consts::OS }.into(), arch: arch.into() }
    }
}

impl FromStr for Platform {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric());
        let parts = text.split_once('_').filter(|(os, arch)| is_word(os) && is_word(arch));
        let (os, arch) = parts.ok_or("a platform is a system and a processor, such as linux_amd64")?;
        Ok(Self { os: os.into(), arch: arch.into() })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}_{}", self.os, self.arch)
    }
}

/// One version of a provider, for one platform.
#[derive(Clone, Copy)]
pub(crate) struct Release<'a> {
    pub(crate) source: &'a ProviderSource,
    pub(crate) version: &'a Version,
    pub(crate) platform: &'a Platform,
}

impl Release<'_> {
    /// Its place in a plugin cache or in an unpacked mirror.
    fn folder(&self, root: &UserPath) -> UserPath {
        root.join(format!("{}/{}/{}", self.source, self.version, self.platform))
    }

    /// Its place under `.terraform`, or under a cache that is laid out like it.
    fn installed_in(&self, data_folder: &UserPath) -> UserPath {
        self.folder(&data_folder.join("providers"))
    }

    /// Its name in a packed mirror.
    fn archive_name(&self) -> String {
        format!("terraform-provider-{}_{}_{}.zip", self.source.name, self.version, self.platform)
    }
}

impl fmt::Display for Release<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.source.short(), self.version)
    }
}
