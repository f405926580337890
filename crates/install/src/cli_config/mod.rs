//! The user's settings: `~/.terraformrc` and its kin, and the environment variables that go with them.

mod decode;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use oxisol_model::{OPENTOFU_REGISTRY, ProviderSource, TERRAFORM_REGISTRY};
use oxisol_syntax::{Diagnostic, Diagnostics, Sources};
use oxisol_value::Str;

use crate::Result;
use crate::files::{self, failure, optional};

/// Gives the variables that are set and not empty.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// An environment variable that is set and not empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|text| !text.is_empty())
}

#[derive(Clone, Debug, Default)]
pub struct CliConfig {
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
}

#[derive(Clone)]
pub(crate) struct Secret(pub(crate) String);

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("(secret)")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub(crate) kind: MethodKind,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

#[derive(Clone, Debug)]
pub(crate) enum MethodKind {
    Direct,
    Folder(PathBuf),
    /// The URL may hold a password.
    Network(Secret),
    Unsupported(&'static str),
}

impl Method {
    pub(crate) fn for_all(kind: MethodKind) -> Self {
        Self { kind, include: Vec::new(), exclude: Vec::new() }
    }

    pub(crate) fn serves(&self, source: &ProviderSource) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(source));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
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
        parts.iter().all(|part| part == "*" || !(part.is_empty() || part.contains('*'))).then_some(Self(parts))
    }

    fn matches(&self, source: &ProviderSource) -> bool {
        let [host, namespace, name] = &self.0;
        let fits = |pattern: &str, text: &str| pattern == "*" || pattern == text;
        let is_public = *host == *TERRAFORM_REGISTRY || *host == *OPENTOFU_REGISTRY;
        (fits(host, &source.host) || is_public && source.is_public())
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
    pub fn load() -> (Option<Self>, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        let loaded = Self::load_in(&variable, &mut diagnostics);
        (diagnostics.take(loaded), diagnostics)
    }

    pub(crate) fn load_in(environment: Environment<'_>, warnings: &mut Diagnostics) -> Result<Self> {
        const SUMMARY: &str = "Cannot read the CLI configuration";
        let reattached = environment("TF_REATTACH_PROVIDERS").and_then(|text| serde_json::from_str(&text).ok());
        let reattached: BTreeMap<String, serde::de::IgnoredAny> = reattached.unwrap_or_default();
        let mut config = Self {
            plugin_folders: plugin_folders(environment),
            reattached: reattached.keys().filter_map(|source| ProviderSource::parse(source).ok()).collect(),
            plugin_cache: environment("TF_PLUGIN_CACHE_DIR").map(PathBuf::from),
            trusts_plugin_cache: environment("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE")
                .is_some_and(|it| it != "0"),
            ..Self::default()
        };
        for path in file_paths(environment) {
            let Some(bytes) = optional(fs::read(&path)).map_err(failure(SUMMARY, &path))? else {
                warnings.push(Diagnostic::warning(SUMMARY, format!("{} does not exist.", path.display())));
                continue;
            };
            // These texts hold tokens, so they stay out of the sources that diagnostics quote.
            let source = Sources::new().load(path.to_string_lossy(), &bytes).map_err(|error| error.at(None))?;
            decode::Decoder { source: &source, environment }.decode(&mut config)?;
        }
        Ok(config)
    }

    /// The folders from which providers come, under the settings that `environment` leads to.
    pub fn provider_folders(environment: Environment<'_>) -> Result<Vec<PathBuf>> {
        let config = Self::load_in(environment, &mut Diagnostics::new())?;
        let mirrors = config.methods.into_iter().flatten().filter_map(|method| match method.kind {
            MethodKind::Folder(path) => Some(path),
            _ => None,
        });
        Ok(mirrors.chain(config.plugin_folders).chain(config.dev_overrides.into_values()).collect())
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
        let lines =
            self.dev_overrides.iter().map(|(source, path)| format!("\n  {} in {}", source.short(), path.display()));
        let detail = format!("These providers are not the ones in the lock file:{}", lines.collect::<String>());
        let warning = Diagnostic::warning("Development overrides are in effect", detail);
        (!self.dev_overrides.is_empty())
            .then(|| warning.hint("remove dev_overrides from the CLI configuration to end this"))
    }
}

/// A file that the environment names is the only one that is read.
fn file_paths(environment: Environment<'_>) -> Vec<PathBuf> {
    if let Some(path) = environment("TF_CLI_CONFIG_FILE").or_else(|| environment("TERRAFORM_CONFIG")) {
        return vec![path.into()];
    }
    let under = |variable, name| Some(Path::new(&environment(variable)?).join(name));
    let first = |paths: &[Option<PathBuf>]| paths.iter().flatten().find(|path| path.exists()).cloned();
    let main =
        first(&[under("HOME", ".tofurc"), under("HOME", ".terraformrc"), under("XDG_CONFIG_HOME", "opentofu/tofurc")]);
    let folder = settings_folder(environment);
    let others = folder.iter().flat_map(|folder| {
        let names = files::names(folder).unwrap_or_default().into_iter();
        names.filter(|name| name.ends_with(".tfrc") || name.ends_with(".tfrc.json")).map(|name| folder.join(name))
    });
    main.into_iter().chain(others).collect()
}

/// The first that exists, or else the one to create.
pub(crate) fn settings_folder(environment: Environment<'_>) -> Option<PathBuf> {
    let under = |variable, name| Some(Path::new(&environment(variable)?).join(name));
    let folders = [under("HOME", ".terraform.d"), under("XDG_CONFIG_HOME", "opentofu")];
    folders.iter().flatten().find(|folder| folder.exists()).or(folders[0].as_ref()).cloned()
}

fn plugin_folders(environment: Environment<'_>) -> Vec<PathBuf> {
    let home = environment("HOME").map(PathBuf::from);
    let mut folders = vec![PathBuf::from("terraform.d/plugins")];
    folders.extend(home.iter().map(|home| home.join(".terraform.d/plugins")));
    if cfg!(target_os = "macos") {
        let roots = home.into_iter().chain(["/".into()]);
        folders.extend(roots.map(|root| root.join("Library/Application Support/io.terraform/plugins")));
    } else {
        let own = environment("XDG_DATA_HOME").map(PathBuf::from).or_else(|| Some(home?.join(".local/share")));
        let shared = environment("XDG_DATA_DIRS").unwrap_or_else(|| "/usr/local/share:/usr/share".into());
        for root in own.into_iter().chain(env::split_paths(&shared)) {
            folders.extend([root.join("terraform/plugins"), root.join("opentofu/plugins")]);
        }
    }
    folders
}
