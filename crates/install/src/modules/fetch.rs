//! From a source to the files of its package.

use std::path::Path;

use oxisol_context::UserPath;
use oxisol_model::VersionConstraints;
use oxisol_syntax::Diagnostic;

use super::source::{Address, HostedPackage, ModuleLocation, ModuleSource, clean, split_query};
use crate::files::{self, failure};
use crate::network::Network;
use crate::{CliConfig, Result};

/// How many servers may each name another source.
const MAX_REFERRALS: usize = 10;
/// In a module's source, this means the server of the configuration's workspace.
const OWN_SERVER: &str = "localterraform.com";

/// What one download gives. Calls that need the same package share it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Package {
    /// The URL in a source, with its prefix and its arguments.
    Remote(String),
    Hosted(HostedPackage),
}

pub(super) struct Fetcher<'a> {
    pub(super) config: &'a CliConfig,
    network: Network<'a>,
    /// The host that [`OWN_SERVER`] stands for.
    pub(super) server: Option<String>,
}

impl<'a> Fetcher<'a> {
    pub(super) fn new(config: &'a CliConfig) -> Self {
        Self { config, network: Network::new(config), server: None }
    }

    /// The newest allowed version, as the registry spells it. Only a registry has versions.
    pub(super) fn select(&self, source: &ModuleSource, wanted: Option<&VersionConstraints>) -> Result<Option<String>> {
        let Address::Registry { host, path } = &source.package else {
            let error = Diagnostic::error(
                "Invalid registry module source address",
                "Only a module from a registry has versions.",
            );
            let error =
                error.hint("remove the version argument; a git source takes ?ref=TAG, and an OCI source ?tag=TAG");
            return if wanted.is_some_and(|wanted| !wanted.is_empty()) { Err(error) } else { Ok(None) };
        };
        let versions = self.network.module_versions(&self.host(host), path);
        let mut versions = versions.map_err(|error| error.during("Error accessing remote module registry"))?;
        versions.sort_by(|a, b| b.cmp(a));
        let wanted = wanted.cloned().unwrap_or_default();
        if let Some((_, text)) = versions.iter().find(|(version, _)| wanted.allows(version)) {
            return Ok(Some(text.clone()));
        }
        if versions.is_empty() {
            let error = Diagnostic::error("Module not found", format!("{} has no module {path}.", self.host(host)));
            return Err(error.hint("check the spelling; a private registry may also need a token"));
        }
        let newest: Vec<_> = versions.iter().take(5).map(|(_, text)| text.as_str()).collect();
        let detail = format!("No release of {path} fits \"{wanted}\". The newest versions are {}.", newest.join(", "));
        Err(Diagnostic::error("Unresolvable module version constraint", detail))
    }

    fn host(&self, host: &Option<String>) -> String {
        match (host, &self.server) {
            (Some(host), Some(server)) if host == OWN_SERVER => server.clone(),
            (Some(host), _) => host.clone(),
            (None, _) => self.config.default_registry().to_string(),
        }
    }

    /// The package, and the module's folder in it.
    pub(super) fn locate(&self, source: &ModuleSource, version: Option<&str>) -> Result<(Package, String)> {
        let (host, path) = match &source.package {
            Address::Remote(url) => return Ok((Package::Remote(url.clone()), source.subfolder.clone())),
            Address::Registry { host, path } => (self.host(host), path),
        };
        match self.network.module_location(&host, path, version.unwrap_or_default())? {
            ModuleLocation::Hosted(package) => Ok((Package::Hosted(package), source.subfolder.clone())),
            ModuleLocation::Source(location) => {
                let (url, outer) = remote(location)?;
                Ok((Package::Remote(url), clean(&format!("{outer}/{}", source.subfolder))))
            }
        }
    }

    /// Makes `target`, which must not exist, a folder of the package's files or a link to one.
    pub(super) fn fetch(&self, package: &Package, target: &Path) -> Result<()> {
        match package {
            Package::Remote(url) => self.follow(url, target, 0),
            Package::Hosted(package) => self.network.fetch_hosted_package(package, target),
        }
    }

    fn follow(&self, url: &str, target: &Path, referrals: usize) -> Result<()> {
        let unwritable = failure("Cannot install the module", target.display());
        let context = &self.config.context;
        if let Some(path) = split_query(url).0.strip_prefix("file://").filter(|path| !path.is_empty())
            && context.resolve(path).is_dir()
        {
            return files::link(&context.resolve(path), target).map_err(unwritable);
        }
        let Some(next) = self.network.fetch_package(url, target)? else { return Ok(()) };
        if referrals == MAX_REFERRALS {
            return Err(Diagnostic::error("Too many referrals", "The module's server keeps naming another source."));
        }
        let (url, subfolder) = remote(next)?;
        if subfolder.is_empty() {
            return self.follow(&url, target, referrals + 1);
        }
        let whole = files::Staging::beside(target).map_err(&unwritable)?;
        self.follow(&url, &whole.path, referrals + 1)?;
        let module = find_subfolder(&context.path(&whole.path), &subfolder)?;
        files::copy_tree(&module, target, |_| true, files::copy).map_err(unwritable)
    }
}

fn remote(source: ModuleSource) -> Result<(String, String)> {
    match source.package {
        Address::Remote(url) => Ok((url, source.subfolder)),
        Address::Registry { .. } => {
            Err(Diagnostic::error("Invalid module location", "A server named a registry address, not a URL."))
        }
    }
}

/// A step may hold a `*`, which must stand for exactly one folder.
pub(super) fn find_subfolder(package: &UserPath, subfolder: &str) -> Result<UserPath> {
    let error = |why| Diagnostic::error("Module folder not found", format!("The package has {why} {subfolder:?}."));
    let mut folder = package.clone();
    for step in subfolder.split('/').filter(|step| !step.is_empty()) {
        let mut names = files::names(&folder).map_err(failure("Cannot read the module's package", &folder))?;
        names.retain(|name| folder.join(name).is_dir());
        let fits = |name: &&String| match step.split_once('*') {
            Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => *name == step,
        };
        folder = match names.iter().filter(fits).collect::<Vec<_>>()[..] {
            [name] => folder.join(name),
            [] => return Err(error("no folder").suggest(step, names.iter().map(String::as_str))),
            _ => return Err(error("more than one folder like")),
        };
    }
    Ok(folder)
}
