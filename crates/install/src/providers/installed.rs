//! The providers that `init` installed, for the commands that run them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use oxisol_context::UserPath;
use oxisol_model::ProviderSource;
use oxisol_syntax::{Code, Diagnostic, Diagnostics};

use super::{Platform, Release, Requirements};
use crate::files::{self, failure, optional};
use crate::{Cache, CliConfig, LockFile, Locked, Result, checksum};

#[derive(Clone, Debug)]
pub struct Package {
    /// May be relative to the context's folder.
    pub executable: PathBuf,
    /// The verified `h1:` checksum. A development override has none.
    pub hash: Option<String>,
}

/// A provider that cannot be used is an error only once [`InstalledProviders::check`] finds that it is needed.
pub struct InstalledProviders {
    lock: LockFile,
    config: CliConfig,
    packages: BTreeMap<ProviderSource, Result<Package>>,
}

impl InstalledProviders {
    /// Verifies each provider in the lock file. `data_folder` is `.terraform`.
    pub fn find(lock: &LockFile, data_folder: &Path, config: &CliConfig, cache: &Cache) -> Self {
        let data_folder = &config.context.path(data_folder);
        let locked = lock.iter().filter(|locked| !config.is_overridden(&locked.source));
        let locked = locked.map(|locked| (locked.source.clone(), verify(locked, data_folder, cache)));
        let overridden = config.dev_overrides.iter().map(|(source, folder)| {
            (
                source.clone(),
                executable(&config.context.path(folder), source).map(|executable| Package { executable, hash: None }),
            )
        });
        Self { lock: lock.clone(), config: config.clone(), packages: locked.chain(overridden).collect() }
    }

    pub fn packages(&self) -> impl Iterator<Item = (&ProviderSource, &Package)> {
        self.packages.iter().filter_map(|(source, package)| Some((source, package.as_ref().ok()?)))
    }

    /// Says what keeps the required providers from running.
    pub fn check(&self, requirements: &Requirements) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        let mut unlocked = Vec::new();
        for (source, requirement) in &requirements.0 {
            let fits = match self.lock.get(source) {
                _ if self.config.is_overridden(source) => Ok(()),
                Some(locked) => requirement.check_locked(source, &locked.version),
                None => {
                    unlocked.push((source.short(), requirement.span));
                    continue;
                }
            };
            diagnostics.extend(fits.err().or_else(|| self.packages.get(source)?.clone().err()));
        }
        if let Some((_, span)) = unlocked.first() {
            let names: Vec<_> = unlocked.iter().map(|(name, _)| name.as_str()).collect();
            let detail = format!("The lock file has no version of {}.", names.join(", "));
            let error = Diagnostic::error("Inconsistent dependency lock file", detail).code(Code::ProviderNotLocked);
            diagnostics.push(error.at(*span).hint("run `oxisol init`"));
        }
        diagnostics
    }
}

pub(super) fn verify(locked: &Locked, data_folder: &UserPath, cache: &Cache) -> Result<Package> {
    let release = Release { source: &locked.source, version: &locked.version, platform: &Platform::current() };
    let folder = release.installed_in(data_folder);
    let needs_init = |detail| {
        Diagnostic::error("Required plugins are not installed", detail)
            .code(Code::ProviderNotInstalled)
            .hint("run `oxisol init`")
    };
    let hash = optional(checksum::of_folder(&folder, cache)).map_err(failure("Cannot read the provider", &folder))?;
    let hash = hash.ok_or_else(|| needs_init(format!("{release} is not in {}.", data_folder.display())))?;
    if !locked.hashes.is_empty() && !locked.hashes.contains(&hash) {
        let detail = format!("{release}, in {}, matches no checksum in the lock file.", folder.display());
        return Err(needs_init(detail));
    }
    Ok(Package { executable: executable(&folder, &locked.source)?, hash: Some(hash) })
}

pub(super) fn executable(folder: &UserPath, source: &ProviderSource) -> Result<PathBuf> {
    let prefix = format!("terraform-provider-{}", source.name);
    let names = files::names(folder).map_err(failure("Cannot read the provider", folder))?;
    let fits =
        |name: &&String| name.strip_prefix(&prefix).is_some_and(|it| it.is_empty() || it.starts_with(['_', '.']));
    match names.iter().filter(fits).map(|name| folder.join(name)).find(|path| path.is_file()) {
        Some(path) => Ok(path.written().to_owned()),
        None => Err(Diagnostic::error("Invalid provider package", format!("{folder} has no program named {prefix}."))),
    }
}
