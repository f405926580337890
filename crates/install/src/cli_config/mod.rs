//! The user's settings: `~/.terraformrc` and its kin, and the environment variables that go with them.

mod decode;
mod oci;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use oxisol_context::{Context, UserPath};
use oxisol_model::{OPENTOFU_REGISTRY, ProviderSource, TERRAFORM_REGISTRY};
use oxisol_syntax::{Diagnostic, Diagnostics, Sources};
use oxisol_value::Str;

use self::oci::OciSettings;
#[cfg(feature = "remote")]
pub(crate) use self::oci::{OciCredential, OciLogin};
use crate::files::{self, failure, optional};
use crate::{RepositoryTemplate, Result};

/// It also carries the context to the installers that it is given to.
#[derive(Clone, Debug)]
pub struct CliConfig {
    pub(crate) context: Context,
    /// The `provider_installation` block.
    pub(crate) methods: Option<Vec<Method>>,
    /// The folders that serve as mirrors where there is no such block. Helpers are looked for there too.
    pub(crate) plugin_folders: Vec<PathBuf>,
    pub(crate) dev_overrides: BTreeMap<ProviderSource, PathBuf>,
    /// Providers that are already running, by `TF_REATTACH_PROVIDERS`.
    reattached: BTreeSet<ProviderSource>,
    pub(crate) plugin_cache: Option<PathBuf>,
    /// Whether the plugin cache serves providers that the lock file has no checksum for.
    pub(crate) trusts_plugin_cache: bool,
    pub(crate) tokens: BTreeMap<String, Secret>,
    /// The credentials helper's name and arguments.
    pub(crate) helper: Option<(String, Vec<String>)>,
    /// The `host` blocks, which take the place of service discovery.
    pub(crate) services: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
    pub(crate) oci: OciSettings,
}

#[derive(Clone)]
pub(crate) struct Secret(pub(crate) String);

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("(secret)")
    }
}

/// One block in `provider_installation`.
#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub(crate) source: MethodSource,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

#[derive(Clone, Debug)]
pub(crate) enum MethodSource {
    Direct,
    Folder(UserPath),
    Network(NetworkMirror),
    Oci(RepositoryTemplate),
}

#[derive(Clone, Debug)]
pub(crate) struct NetworkMirror {
    /// It may hold a password.
    pub(crate) url: Secret,
    /// Whether the checksums that it lists for all platforms go into the lock file.
    pub(crate) trusts_all_hashes: bool,
}

impl Method {
    pub(crate) fn for_all(source: MethodSource) -> Self {
        Self { source, include: Vec::new(), exclude: Vec::new() }
    }

    pub(crate) fn serves(&self, source: &ProviderSource) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(source));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }

    /// The host that `include` names for a provider. For a public one, that may be the other public registry.
    pub(crate) fn included_host(&self, source: &ProviderSource) -> Str {
        let matching = self.include.iter().filter(|pattern| pattern.matches(source));
        let hosts: Vec<_> = matching.map(|pattern| pattern.0[0].as_str()).collect();
        match hosts.first() {
            Some(host) if !hosts.contains(&"*") && !hosts.contains(&source.host.as_str()) => Str::from(*host),
            _ => source.host.clone(),
        }
    }

    /// Whether some pattern in `include` lets one part of a source vary: 0 is the host, 1 the namespace, 2 the name.
    fn has_wildcard(&self, part: usize) -> bool {
        self.include.is_empty() || self.include.iter().any(|pattern| pattern.0[part] == "*")
    }
}

/// Host, namespace and name, any of which may be `*`.
#[derive(Clone, Debug)]
struct Pattern([String; 3]);

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let parts = match text.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] => [&TERRAFORM_REGISTRY, namespace, name].map(host_key),
            [host, namespace, name] => [host, namespace, name].map(host_key),
            _ => return None,
        };
        let is_valid = |part: &String| part == "*" || (!part.is_empty() && !part.contains('*'));
        if parts.iter().all(is_valid) { Some(Self(parts)) } else { None }
    }

    fn matches(&self, source: &ProviderSource) -> bool {
        let [host, namespace, name] = &self.0;
        let fits = |pattern: &str, text: &str| pattern == "*" || pattern == text;
        let is_public = *host == *TERRAFORM_REGISTRY || *host == *OPENTOFU_REGISTRY;
        (fits(host, &source.host) || (is_public && source.is_public()))
            && fits(namespace, &source.namespace)
            && fits(name, &source.name)
    }
}

/// The form in which host names are compared.
pub(crate) fn host_key(host: &str) -> String {
    host.strip_suffix(":443").unwrap_or(host).to_lowercase()
}

impl CliConfig {
    /// `None` beside an error.
    pub fn of(context: &Context) -> (Option<Self>, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        let loaded = Self::load(context, &mut diagnostics);
        (diagnostics.take(loaded), diagnostics)
    }

    pub(crate) fn load(context: &Context, warnings: &mut Diagnostics) -> Result<Self> {
        const SUMMARY: &str = "Cannot read the CLI configuration";
        let mut config = Self::from_variables(context);
        for path in file_paths(context) {
            let Some(bytes) = optional(fs::read(&path)).map_err(failure(SUMMARY, &path))? else {
                warnings.push(Diagnostic::warning(SUMMARY, format!("{path} does not exist.")));
                continue;
            };
            // These texts hold tokens, so they stay out of the sources that diagnostics quote.
            let source = Sources::new().load(path.to_string(), &bytes).map_err(|error| error.at(None))?;
            decode::Decoder { source: &source, context }.decode(&mut config)?;
        }
        Ok(config)
    }

    /// The settings before any file is read.
    fn from_variables(context: &Context) -> Self {
        let variable = |name| context.non_empty_variable(name);
        let reattached = variable("TF_REATTACH_PROVIDERS").and_then(|text| serde_json::from_str(text).ok());
        let reattached: BTreeMap<String, serde::de::IgnoredAny> = reattached.unwrap_or_default();
        Self {
            context: context.clone(),
            methods: None,
            plugin_folders: plugin_folders(context),
            dev_overrides: BTreeMap::new(),
            reattached: reattached.keys().filter_map(|source| ProviderSource::parse(source).ok()).collect(),
            plugin_cache: variable("TF_PLUGIN_CACHE_DIR").map(PathBuf::from),
            trusts_plugin_cache: variable("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE").is_some_and(|it| it != "0"),
            tokens: BTreeMap::new(),
            helper: None,
            services: BTreeMap::new(),
            oci: OciSettings::default(),
        }
    }

    /// The folders from which providers come under the settings of `context`, as those settings write them.
    pub fn provider_folders(context: &Context) -> Result<Vec<PathBuf>> {
        let config = Self::load(context, &mut Diagnostics::new())?;
        let mut folders = Vec::new();
        for method in config.methods.unwrap_or_default() {
            if let MethodSource::Folder(path) = method.source {
                folders.push(path.written().to_owned());
            }
        }
        folders.extend(config.plugin_folders);
        folders.extend(config.dev_overrides.into_values());
        Ok(folders)
    }

    /// The public registry for a source with no host: OpenTofu's, unless a `host` block redirects only Terraform's.
    pub(crate) fn default_registry(&self) -> Str {
        let is_redirected = |host: Str| self.services.contains_key(host.as_str());
        if is_redirected(TERRAFORM_REGISTRY) && !is_redirected(OPENTOFU_REGISTRY) {
            TERRAFORM_REGISTRY
        } else {
            OPENTOFU_REGISTRY
        }
    }

    /// Whether a provider comes from outside the lock file: from a developer's build or debugger.
    pub(crate) fn is_overridden(&self, source: &ProviderSource) -> bool {
        self.dev_overrides.contains_key(source) || self.reattached.contains(source)
    }

    /// For the commands that install or run providers.
    pub fn overrides_warning(&self) -> Option<Diagnostic> {
        if self.dev_overrides.is_empty() {
            return None;
        }
        let mut detail = "These providers are not the ones in the lock file:".to_owned();
        for (source, path) in &self.dev_overrides {
            detail += &format!("\n  {} in {}", source.short(), path.display());
        }
        let warning = Diagnostic::warning("Provider development overrides are in effect", detail);
        Some(warning.hint("remove dev_overrides from the CLI configuration to end this"))
    }
}

/// `name` in the folder that `variable` gives, if that is set.
fn under(context: &Context, variable: &str, name: &str) -> Option<UserPath> {
    Some(context.path(context.non_empty_variable(variable)?).join(name))
}

/// A file that the environment names is the only one that is read.
fn file_paths(context: &Context) -> Vec<UserPath> {
    let named = context.non_empty_variable("TF_CLI_CONFIG_FILE").or(context.non_empty_variable("TERRAFORM_CONFIG"));
    if let Some(path) = named {
        return vec![context.path(path)];
    }
    let main_files = [("HOME", ".tofurc"), ("HOME", ".terraformrc"), ("XDG_CONFIG_HOME", "opentofu/tofurc")];
    let mut main_files = main_files.into_iter().filter_map(|(variable, name)| under(context, variable, name));
    let mut paths = Vec::from_iter(main_files.find(|path| path.exists()));
    if let Some(folder) = settings_folder(context) {
        for name in files::names(&folder).unwrap_or_default() {
            if name.ends_with(".tfrc") || name.ends_with(".tfrc.json") {
                paths.push(folder.join(name));
            }
        }
    }
    paths
}

/// The first that exists, or else the one to create.
pub(crate) fn settings_folder(context: &Context) -> Option<UserPath> {
    let terraform = under(context, "HOME", ".terraform.d");
    let opentofu = under(context, "XDG_CONFIG_HOME", "opentofu");
    let exists = |folder: &Option<UserPath>| folder.as_ref().is_some_and(|folder| folder.exists());
    if !exists(&terraform) && exists(&opentofu) { opentofu } else { terraform }
}

fn plugin_folders(context: &Context) -> Vec<PathBuf> {
    let home = context.home();
    let mut folders = vec![PathBuf::from("terraform.d/plugins")];
    folders.extend(home.map(|home| home.join(".terraform.d/plugins")));
    if cfg!(target_os = "macos") {
        let roots = home.into_iter().chain([Path::new("/")]);
        folders.extend(roots.map(|root| root.join("Library/Application Support/io.terraform/plugins")));
    } else {
        let own = context.non_empty_variable("XDG_DATA_HOME").map(PathBuf::from);
        let own = own.or_else(|| Some(home?.join(".local/share")));
        let shared = context.non_empty_variable("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share");
        for root in own.into_iter().chain(shared.split(':').map(PathBuf::from)) {
            folders.extend([root.join("terraform/plugins"), root.join("opentofu/plugins")]);
        }
    }
    folders
}
