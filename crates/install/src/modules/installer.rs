//! Installs modules. The configuration is loaded again and again: each round finds the modules that are missing one
//! level further down, and those are then downloaded side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use oxisol_config::{Config, FoundModule, ModuleFinder, ModuleRequest, is_local};
use oxisol_context::UserPath;
use oxisol_model::{Version, VersionConstraints};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Str;

use super::fetch::{Fetcher, Package, find_subfolder};
use super::manifest::{InstalledModules, Record};
use super::source::{ModuleSource, clean, without_secrets};
use crate::files::{self, Staging, failure};
use crate::{CliConfig, Result, parallel};

pub struct ModuleInstaller<'a> {
    fetcher: Fetcher<'a>,
    installed: InstalledModules,
    /// Look for newer versions, and download again what has no version.
    upgrade: bool,
    missing: BTreeMap<Str, Call>,
    /// What became of each module that was missing, by its key.
    settled: BTreeMap<Str, Result<FoundModule>>,
    /// Where this run has put each package.
    packages: BTreeMap<Package, Result<UserPath>>,
}

struct Call {
    source: ModuleSource,
    wanted: Option<VersionConstraints>,
    /// What is there, if it would do but for an upgrade.
    present: Option<Record>,
}

/// A download that a call needs.
#[derive(Clone)]
struct Download {
    version: Option<Str>,
    package: Package,
    subfolder: String,
}

impl<'a> ModuleInstaller<'a> {
    pub fn new(config: &'a CliConfig, data_folder: &Path, upgrade: bool) -> Self {
        Self {
            fetcher: Fetcher::new(config),
            installed: InstalledModules::for_repair(&config.context, data_folder),
            upgrade,
            missing: BTreeMap::new(),
            settled: BTreeMap::new(),
            packages: BTreeMap::new(),
        }
    }

    /// Names the host that `localterraform.com` stands for.
    pub fn use_server(&mut self, host: &str) {
        self.fetcher.server = Some(crate::cli_config::host_key(host));
    }

    /// Calls `load`, which is to use this installer as its finder, until no module is missing.
    pub fn complete<T>(
        &mut self,
        say: &dyn Fn(&str),
        mut load: impl FnMut(&mut Self) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        loop {
            let loaded = load(self);
            if self.missing.is_empty() {
                return loaded;
            }
            self.install_missing(say)?;
        }
    }

    fn install_missing(&mut self, say: &dyn Fn(&str)) -> Result<()> {
        let calls = std::mem::take(&mut self.missing);
        let mut pending = Vec::new();
        for ((key, call), download) in calls.iter().zip(self.resolve(&calls)) {
            match (download, &call.present) {
                (Ok(download), Some(present)) if download.version.is_some() && download.version == present.version => {
                    self.settled.insert(key.clone(), Ok(present.found()));
                }
                (Ok(download), _) => pending.push((key, call, download)),
                (Err(error), _) => {
                    self.settled.insert(key.clone(), Err(error));
                }
            }
        }
        let staged = self.fetch_packages(pending.iter().map(|(key, _, download)| (*key, download)));

        // If the run dies, no record may be left for a folder that now holds something else.
        let fetched = pending.iter().filter(|(_, _, download)| self.packages[&download.package].is_ok());
        let replaced: BTreeSet<_> = fetched.map(|(key, _, _)| *key).collect();
        self.installed.records()?.retain(|key, _| !replaced.contains(key));
        self.installed.write()?;
        for (target, staging) in staged {
            staging.publish(&target).map_err(failure("Cannot install the module", &target))?;
        }
        for (key, call, download) in pending {
            let record = self.place(key, call, download);
            if let Ok(record) = &record {
                let version = record.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
                say(&format!("- {key}: {}{version}", without_secrets(&record.source)));
                self.installed.records()?.insert(key.clone(), record.clone());
            }
            self.settled.insert(key.clone(), record.map(|record| record.found()));
        }
        self.installed.write()
    }

    /// Fetches each package that this run does not have yet, once, for the folder of the first call that needs it.
    /// Gives those folders, each with what is to take its place.
    fn fetch_packages<'c>(
        &mut self,
        needed: impl Iterator<Item = (&'c Str, &'c Download)>,
    ) -> Vec<(UserPath, Staging)> {
        let mut targets = BTreeMap::new();
        for (key, download) in needed {
            if !self.packages.contains_key(&download.package) {
                targets.entry(&download.package).or_insert_with(|| self.installed.folder.join(key.as_str()));
            }
        }
        let fetched = parallel::map(&targets, |(package, target)| {
            let staging = Staging::beside(target).map_err(failure("Cannot install the module", target))?;
            self.fetcher.fetch(package, &staging.path).map_err(|error| error.during("Failed to download module"))?;
            Ok(staging)
        });
        let mut staged = Vec::new();
        for ((package, target), result) in targets.into_iter().zip(fetched) {
            let folder = match result {
                Ok(staging) => {
                    staged.push((target.clone(), staging));
                    Ok(target)
                }
                Err(error) => Err(error),
            };
            self.packages.insert(package.clone(), folder);
        }
        staged
    }

    /// The download for each call, in their order. Calls that ask for the same thing share their requests.
    fn resolve(&self, calls: &BTreeMap<Str, Call>) -> Vec<Result<Download>> {
        let question = |call: &Call| (call.source.to_string(), call.wanted.as_ref().map(ToString::to_string));
        let distinct: BTreeMap<_, _> = calls.values().map(|call| (question(call), call)).collect();
        let answers = parallel::map(distinct, |(question, call)| (question, self.download_for(call)));
        let answers: BTreeMap<_, _> = answers.into_iter().collect();
        calls.values().map(|call| answers[&question(call)].clone()).collect()
    }

    fn download_for(&self, call: &Call) -> Result<Download> {
        let version = self.fetcher.select(&call.source, call.wanted.as_ref())?;
        let (package, subfolder) = self.fetcher.locate(&call.source, version.as_deref())?;
        // A registry may spell a version with a `v`, which the manifest does not have.
        let version = version.and_then(|text| Version::parse(&text).ok()).map(|version| version.to_string().into());
        Ok(Download { version, package, subfolder })
    }

    /// Each call has its own copy, since `path.module` is part of plans and states, and modules write there.
    fn place(&self, key: &Str, call: &Call, download: Download) -> Result<Record> {
        let package = self.packages[&download.package].clone()?;
        let target = self.installed.folder.join(key.as_str());
        if package != target {
            let copied = match package.read_link() {
                Ok(original) => files::link(&original, &target),
                Err(_) => Staging::beside(&target).and_then(|staging| {
                    files::copy_tree(&package, &staging.path, |name| !name.starts_with(".git"), files::copy)?;
                    staging.publish(&target)
                }),
            };
            copied.map_err(failure("Cannot install the module", &target))?;
        }
        let directory = find_subfolder(&target, &download.subfolder)?;
        let directory: PathBuf = directory.written().components().filter(|part| *part != Component::CurDir).collect();
        let directory = directory.to_string_lossy().into();
        Ok(Record { key: key.clone(), source: call.source.to_string(), version: download.version, directory })
    }

    /// Notes the local modules of a loaded tree, which the peers look up in the manifest too. `key` and `source` are
    /// those of the tree's root, and empty for the project's own.
    pub fn add_tree(&mut self, key: &str, source: &str, config: &Config) -> Result<()> {
        let records = self.installed.records()?;
        for node in &config.modules {
            let source = if node.parent.is_none() { source } else { &node.source };
            let names = [key].into_iter().filter(|key| !key.is_empty()).chain(node.path.0.iter().map(Str::as_str));
            let key: Str = names.collect::<Vec<_>>().join(".").into();
            let source = match clean(source) {
                _ if source.is_empty() => String::new(),
                _ if !is_local(source) => continue,
                path if path == ".." => "../".into(),
                path if path.starts_with("../") => path,
                path => format!("./{path}"),
            };
            records.insert(key.clone(), Record { key, source, version: None, directory: node.directory.clone() });
        }
        if records.len() > 1 { self.installed.write() } else { Ok(()) }
    }

    /// Copies a module's files into `target`, but not the hidden ones.
    pub fn copy_module(&self, source: &str, target: &Path) -> Result<()> {
        let context = &self.fetcher.config.context;
        let target = &context.path(target);
        let failed = failure("Cannot copy the module", without_secrets(source));
        let staging = Staging::beside(&target.join("package")).map_err(&failed)?;
        let folder = if is_local(source) {
            context.path(source)
        } else {
            let source = ModuleSource::parse(source)?;
            let (package, subfolder) = self.fetcher.locate(&source, self.fetcher.select(&source, None)?.as_deref())?;
            self.fetcher.fetch(&package, &staging.path)?;
            find_subfolder(&context.path(&staging.path), &subfolder)?
        };
        let is_visible = |name: &Path| !name.iter().any(|step| step.as_encoded_bytes().starts_with(b"."));
        let copy_new = |from: &Path, to: &Path| {
            if to.exists() {
                let shown = target.join(to.strip_prefix(target).unwrap_or(to));
                return Err(std::io::Error::other(format!("{shown} is in the way")));
            }
            files::copy(from, to)
        };
        files::copy_tree(&folder, target, is_visible, copy_new).map_err(failed)
    }
}

impl ModuleFinder for ModuleInstaller<'_> {
    fn find(&mut self, request: &ModuleRequest<'_>) -> Result<FoundModule> {
        if let Some(settled) = self.settled.get(&request.key()) {
            return settled.clone();
        }
        let source = ModuleSource::parse(request.source)?;
        match self.installed.record(&source, request).ok().cloned() {
            Some(present) if !self.upgrade => Ok(present.found()),
            present => {
                self.missing.insert(request.key(), Call { source, wanted: request.version.clone(), present });
                Err(Diagnostic::error("Module not installed", format!("{} is yet to be downloaded.", request.path)))
            }
        }
    }
}
