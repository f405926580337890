//! The places that providers come from, asked in order, and the choice of a version.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use oxisol_context::UserPath;
use oxisol_model::{OPENTOFU_REGISTRY, ProviderSource, TERRAFORM_REGISTRY, Version};
use oxisol_syntax::{Diagnostic, Sources};
use oxisol_value::Str;

use super::requirements::Requirement;
use super::{Release, folder_mirror};
use crate::cli_config::{Method, MethodSource, NetworkMirror, Secret};
use crate::modules::source::without_secrets;
use crate::network::Network;
use crate::oci_repository::Blob;
use crate::{CliConfig, Locked, RepositoryTemplate, Result, files};

/// Where a command takes providers from.
pub enum ProviderOrigin {
    /// As the CLI configuration says.
    Configured,
    /// Each provider's own registry.
    Registry,
    Folders(Vec<PathBuf>),
    NetworkMirror(String),
    OciMirror(RepositoryTemplate),
}

/// A package, and what its origin says of it.
pub(crate) struct Offer {
    pub(crate) place: Place,
    /// It must match one of these checksums, unless there are none.
    pub(crate) expected: BTreeSet<String>,
    /// The checksums that the origin vouches for, for the lock file. They may be those of all platforms.
    pub(crate) all_platforms: BTreeSet<String>,
    /// For people, such as `signed by key 34365D9472D7468F`.
    pub(crate) trust: String,
}

pub(crate) enum Place {
    Folder(UserPath),
    Archive(UserPath),
    Url(String),
    Blob(Blob),
}

impl Offer {
    pub(crate) fn new(place: Place) -> Self {
        Self { place, expected: BTreeSet::new(), all_platforms: BTreeSet::new(), trust: "from a mirror".into() }
    }

    /// Checks a package by its checksums.
    pub(super) fn check(&self, release: Release<'_>, hashes: &[&String]) -> Result<()> {
        if self.expected.is_empty() || hashes.iter().any(|hash| self.expected.contains(*hash)) {
            return Ok(());
        }
        let detail =
            format!("{release}, from {}, does not have the checksum that is published for it.", self.location());
        Err(Diagnostic::error("The provider's download is corrupt", detail).hint("try again, then tell its publisher"))
    }

    pub(super) fn location(&self) -> String {
        match &self.place {
            Place::Folder(path) | Place::Archive(path) => path.to_string(),
            Place::Url(url) => without_secrets(url),
            Place::Blob(blob) => blob.repository.to_string(),
        }
    }
}

pub(super) struct Origins<'a> {
    pub(super) network: Network<'a>,
    config: &'a CliConfig,
    methods: Vec<Method>,
    /// With no `provider_installation` block, a provider that is found locally is not looked for elsewhere.
    prefers_folders: bool,
    /// The public registry that the lock file or the state names.
    usual_registry: Option<Str>,
}

impl<'a> Origins<'a> {
    pub(super) fn new(config: &'a CliConfig, origin: &ProviderOrigin, usual_registry: Option<Str>) -> Self {
        let folder = |path: &PathBuf| Method::for_all(MethodSource::Folder(config.context.path(path)));
        let folders = |paths: &[PathBuf]| paths.iter().map(folder).collect();
        let direct = vec![Method::for_all(MethodSource::Direct)];
        let methods = match (origin, &config.methods) {
            (ProviderOrigin::Configured, Some(methods)) => methods.clone(),
            (ProviderOrigin::Configured, None) => [folders(&config.plugin_folders), direct].concat(),
            (ProviderOrigin::Registry, _) => direct,
            (ProviderOrigin::Folders(paths), _) => folders(paths),
            (ProviderOrigin::NetworkMirror(url), _) => {
                let mirror = NetworkMirror { url: Secret(url.clone()), trusts_all_hashes: false };
                vec![Method::for_all(MethodSource::Network(mirror))]
            }
            (ProviderOrigin::OciMirror(template), _) => vec![Method::for_all(MethodSource::Oci(template.clone()))],
        };
        let prefers_folders = matches!(origin, ProviderOrigin::Configured) && config.methods.is_none();
        Self { network: Network::new(config), config, methods, prefers_folders, usual_registry }
    }

    /// What to ask, and under which address: a mirror may hold a public provider under either registry's name.
    fn queries(&self, source: &ProviderSource) -> Result<Vec<(&MethodSource, ProviderSource)>> {
        let other_registry = if source.host == TERRAFORM_REGISTRY { OPENTOFU_REGISTRY } else { TERRAFORM_REGISTRY };
        let mut queries = Vec::new();
        let mut is_in_a_folder = false;
        for method in self.methods.iter().filter(|method| method.serves(source)) {
            let with_host = |host| ProviderSource { host, ..source.clone() };
            let addresses = match &method.source {
                // Many OCI registries refuse a request for a repository that does not exist, so no name is guessed.
                MethodSource::Oci(_) => vec![with_host(method.included_host(source))],
                MethodSource::Folder(_) | MethodSource::Network(_) if source.is_public() => {
                    vec![source.clone(), with_host(other_registry.clone())]
                }
                _ => vec![source.clone()],
            };
            let method = &method.source;
            for address in addresses {
                if self.prefers_folders && matches!(method, MethodSource::Folder(_)) {
                    if !self.versions(method, &address)?.is_empty() {
                        is_in_a_folder = true;
                        queries.push((method, address));
                    }
                } else if !is_in_a_folder {
                    queries.push((method, address));
                }
            }
        }
        Ok(queries)
    }

    fn versions(&self, method: &MethodSource, source: &ProviderSource) -> Result<Vec<Version>> {
        match method {
            MethodSource::Direct => self.network.registry_versions(source),
            MethodSource::Folder(root) => folder_mirror::versions(root, source),
            MethodSource::Network(mirror) => self.network.mirror_versions(mirror, source),
            MethodSource::Oci(template) => self.network.oci_versions(template, source),
        }
    }

    /// For a new provider whose source has no host.
    fn host(&self, source: &ProviderSource) -> Result<Str> {
        if let Some(host) = &self.usual_registry {
            return Ok(host.clone());
        }
        let queries = self.queries(&ProviderSource { host: TERRAFORM_REGISTRY, ..source.clone() })?;
        for (method, source) in queries {
            // Only OpenTofu has OCI mirrors, so they give no reason to use Terraform's registry.
            let tells_host = matches!(method, MethodSource::Folder(_) | MethodSource::Network(_));
            if tells_host && !self.versions(method, &source)?.is_empty() {
                return Ok(source.host);
            }
        }
        Ok(self.config.default_registry())
    }

    /// The version to use, with the checksums that are already locked for it.
    pub(super) fn select(
        &self,
        (source, requirement): (&ProviderSource, &Requirement),
        old: Option<&Locked>,
        upgrade: bool,
        sources: &Sources,
    ) -> Result<Locked> {
        if source.host == ProviderSource::BUILT_IN.host && source.namespace == ProviderSource::BUILT_IN.namespace {
            let detail = format!("The only built-in provider is {}.", ProviderSource::BUILT_IN);
            return Err(Diagnostic::error("Provider not found", detail).at(requirement.span));
        }
        let host = old.map(|old| old.source.host.clone()).or_else(|| requirement.host.clone());
        let source = ProviderSource { host: host.map_or_else(|| self.host(source), Ok)?, ..source.clone() };
        let version = match old {
            Some(old) if !upgrade => {
                requirement.check_locked(&source, &old.version)?;
                old.version.clone()
            }
            _ => self.newest(&source, requirement, sources)?,
        };
        let hashes = old.filter(|old| old.version == version).map(|old| old.hashes.clone()).unwrap_or_default();
        Ok(Locked { source, version, constraints: requirement.constraints.to_string(), hashes })
    }

    fn newest(&self, source: &ProviderSource, requirement: &Requirement, sources: &Sources) -> Result<Version> {
        let mut versions = BTreeSet::new();
        let mut answered = None;
        for (method, source) in self.queries(source)? {
            // A mirror's other name for the provider counts only if the first gives nothing.
            if !answered.is_some_and(|answered| std::ptr::eq(answered, method)) {
                let listed = self.versions(method, &source)?;
                answered = if listed.is_empty() { None } else { Some(method) };
                versions.extend(listed);
            }
        }
        if let Some(version) = requirement.constraints.newest(&versions) {
            return Ok(version.clone());
        }
        if versions.is_empty() {
            return Err(self.unknown(source, requirement));
        }
        let newest: Vec<_> = versions.iter().rev().take(5).map(Version::to_string).collect();
        let newest = newest.join(", ");
        let name = source.short();
        let detail =
            format!("No release of {name} fits. The newest versions are {newest}.{}", requirement.describe(sources));
        let hint = if versions.iter().all(Version::is_prerelease) {
            "a prerelease is chosen only by its exact version"
        } else {
            "loosen a constraint"
        };
        Err(Diagnostic::error("No version of the provider fits", detail).at(requirement.span).hint(hint))
    }

    fn unknown(&self, source: &ProviderSource, requirement: &Requirement) -> Diagnostic {
        let name = &source.name;
        let short = source.short();
        let error = Diagnostic::error("Provider not found", format!("{short} is not in {}.", self.describe(source)));
        let neighbours = self.methods.iter().flat_map(|method| match &method.source {
            MethodSource::Folder(root) => neighbours(root, source),
            _ => Vec::new(),
        });
        let error = error.suggest(name, neighbours.collect::<Vec<_>>().iter().map(String::as_str)).at(requirement.span);
        match (requirement.is_declared, requirement.span) {
            (true, _) => error.hint("check the spelling of the source"),
            (false, Some(_)) => {
                error.hint(format!("give its source in required_providers: {name} = {{ source = \"OWNER/{name}\" }}"))
            }
            (false, None) => error
                .hint(format!("the state needs it; if it has moved, run `oxisol state replace-provider {source} NEW`")),
        }
    }

    pub(super) fn offer(&self, release: Release<'_>) -> Result<Offer> {
        for (method, source) in self.queries(release.source)? {
            let release = Release { source: &source, ..release };
            let offer = match method {
                MethodSource::Direct => self.network.registry_offer(release)?,
                MethodSource::Folder(root) => folder_mirror::offer(root, release)?,
                MethodSource::Network(mirror) => self.network.mirror_offer(mirror, release)?,
                MethodSource::Oci(template) => self.network.oci_offer(template, release)?,
            };
            if let Some(offer) = offer {
                return Ok(offer);
            }
        }
        let detail = format!("{release} for {} is not in {}.", release.platform, self.describe(release.source));
        let error = Diagnostic::error("Provider package not found", detail);
        Err(error.hint("another version may be there: change the constraint, and run `oxisol init -upgrade`"))
    }

    fn describe(&self, source: &ProviderSource) -> String {
        let describe = |(method, address)| match method {
            &MethodSource::Direct => source.host.to_string(),
            MethodSource::Folder(root) => root.display().to_string(),
            MethodSource::Network(mirror) => without_secrets(&mirror.url.0),
            MethodSource::Oci(template) => template.address(&address),
        };
        let mut places: Vec<String> = self.queries(source).unwrap_or_default().into_iter().map(describe).collect();
        places.dedup();
        if places.is_empty() {
            "any place that provider_installation allows for it".into()
        } else {
            places.join(" or ")
        }
    }
}

/// The other providers of the same owner in a mirror.
fn neighbours(root: &Path, source: &ProviderSource) -> Vec<String> {
    let hosts = [source.host.clone(), TERRAFORM_REGISTRY];
    hosts
        .iter()
        .flat_map(|host| files::names(&root.join(format!("{host}/{}", source.namespace))).unwrap_or_default())
        .collect()
}
