//! Selects a version of each provider, and puts it in `.terraform/providers`.

use std::path::{Path, PathBuf};

use oxisol_model::ProviderSource;
use oxisol_syntax::{Diagnostic, Diagnostics, Sources};

use super::origins::Origins;
use super::requirements::Requirement;
use super::{Platform, Release, Requirements, installed};
use crate::files::{self, failure};
use crate::{Cache, CliConfig, LockFile, Locked, Result, checksum};

pub struct ProviderInstaller<'a> {
    pub config: &'a CliConfig,
    pub cache: &'a Cache,
    pub sources: &'a Sources,
    pub data_folder: &'a Path,
    /// If there are any, providers come only from these.
    pub plugin_folders: &'a [PathBuf],
    /// Select the newest allowed versions, whatever is locked.
    pub upgrade: bool,
}

impl ProviderInstaller<'_> {
    /// Gives the new lock file.
    pub fn install(
        &self,
        requirements: &Requirements,
        lock: &LockFile,
        say: &dyn Fn(&str),
    ) -> Result<LockFile, Diagnostics> {
        let origins = Origins::new(self.config, self.plugin_folders);
        let (mut new, mut diagnostics) = (lock.clone(), Diagnostics::new());
        new.retain(|source| requirements.0.contains_key(source));
        for (source, requirement) in requirements.0.iter().filter(|(source, _)| !self.config.is_overridden(source)) {
            if let Some(locked) = diagnostics.take(self.one(&origins, source, requirement, lock.get(source))) {
                say(&format!("- {} {}", source.short(), locked.version));
                new.insert(locked);
            }
        }
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(new) }
    }

    fn one(
        &self,
        origins: &Origins,
        source: &ProviderSource,
        requirement: &Requirement,
        old: Option<&Locked>,
    ) -> Result<Locked> {
        let host = old.map(|old| old.source.host.clone()).or_else(|| requirement.host.clone());
        let source = ProviderSource { host: host.map_or_else(|| origins.host(source), Ok)?, ..source.clone() };
        let version = match old.filter(|_| !self.upgrade) {
            Some(old) => requirement.check_locked(&source, &old.version).map(|()| old.version.clone())?,
            None => requirement.constraints.newest(&origins.versions(&source)?).cloned().ok_or_else(|| {
                let detail = format!(
                    "No mirror has a version of {} that fits.{}",
                    source.short(),
                    requirement.describe(self.sources)
                );
                Diagnostic::error("Provider not found", detail).at(requirement.span)
            })?,
        };
        let hashes = old.filter(|old| old.version == version).map(|old| old.hashes.clone()).unwrap_or_default();
        let mut locked = Locked { source, version, constraints: requirement.constraints.to_string(), hashes };
        if locked.hashes.is_empty() || installed::verify(&locked, self.data_folder, self.cache).is_err() {
            let release = Release { source: &locked.source, version: &locked.version, platform: &Platform::current() };
            let folder = origins.package(release)?;
            installed::executable(&folder, &locked.source)?;
            let hash =
                checksum::of_folder(&folder, self.cache).map_err(failure("Cannot read the provider", &folder))?;
            if !locked.hashes.is_empty() && !locked.hashes.contains(&hash) {
                let detail = format!("{release}, in {}, matches no checksum in the lock file.", folder.display());
                return Err(Diagnostic::error("The provider is not the locked one", detail));
            }
            let target = release.folder(&self.data_folder.join("providers"));
            files::link(&folder, &target).map_err(failure("Cannot install the provider", &target))?;
            locked.hashes.insert(hash);
        }
        Ok(locked)
    }
}
