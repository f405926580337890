//! Dynamic credentials: gives a run signed identities, in the form in which each cloud's provider takes them. The
//! provider itself exchanges one for the cloud's credentials.

mod clouds;
#[cfg(test)]
mod tests;

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value as Json, json};

use self::clouds::{CLOUDS, Cloud};
use crate::Result;
use crate::environment::Environment;
use crate::protocol::{RunPhase, Variable};
use crate::task::Folder;

const BARE_AUDIENCE: &str = "TFC_WORKLOAD_IDENTITY_AUDIENCE";
const BARE_TOKEN: &str = "TFC_WORKLOAD_IDENTITY_TOKEN";
const MAX_IDENTITIES: usize = 100;
/// HCP Terraform's other kinds of dynamic credentials.
const UNSUPPORTED_SWITCHES: [&str; 6] = [
    "TFC_VAULT_PROVIDER_AUTH",
    "TFC_VAULT_BACKED_AWS_AUTH",
    "TFC_VAULT_BACKED_AZURE_AUTH",
    "TFC_VAULT_BACKED_GCP_AUTH",
    "TFC_HCP_PROVIDER_AUTH",
    "TFC_KUBERNETES_PROVIDER_AUTH",
];

#[derive(Default)]
pub(crate) struct Credentials {
    pub(crate) environment: Environment,
    /// Such as `tfc_aws_dynamic_credentials`.
    pub(crate) variables: Vec<Variable>,
    pub(crate) files: Vec<(PathBuf, String)>,
    pub(crate) tokens: Vec<String>,
}

/// The identities that a run's `env` variables ask for.
pub(crate) struct Requests<'a> {
    /// The tag and the audience of each token that is for no particular cloud.
    bare: Vec<(&'a str, &'a str)>,
    configurations: Vec<Configuration<'a>>,
}

/// One identity in one cloud.
struct Configuration<'a> {
    cloud: &'static Cloud,
    /// Empty for the default one.
    tag: &'a str,
    /// Whether its cloud has a configuration with a tag.
    has_aliases: bool,
    phase: RunPhase,
    environment: &'a Environment,
}

/// What one configuration gives the run.
struct Grant<'a> {
    /// How its files' names start, from the root and from the working directory.
    stems: [PathBuf; 2],
    files: &'a mut Vec<(PathBuf, String)>,
    /// Set only for the default configuration.
    environment: Vec<(&'static str, String)>,
    fields: Map<String, Json>,
}

impl<'a> Requests<'a> {
    pub(crate) fn new(environment: &'a Environment, phase: RunPhase) -> Result<Self> {
        refuse_unsupported(environment)?;
        let mut configurations = Vec::new();
        for cloud in CLOUDS {
            let tags = switched_on(environment, &format!("TFC_{}_PROVIDER_AUTH", cloud.name));
            let has_aliases = tags.iter().any(|tag| !tag.is_empty());
            for tag in tags {
                configurations.push(Configuration { cloud, tag, has_aliases, phase, environment });
            }
        }
        // A tag is part of files' names.
        let is_plain = |tag: &str| tag.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if let Some(odd) = configurations.iter().find(|configuration| !is_plain(configuration.tag)) {
            return Err(format!("The tag {:?} may hold only letters, digits, dashes and underscores.", odd.tag));
        }
        let bare = tagged(environment, BARE_AUDIENCE);
        if configurations.len() + bare.len() > MAX_IDENTITIES {
            return Err(format!("A run may have at most {MAX_IDENTITIES} dynamic credentials."));
        }
        Ok(Self { bare, configurations })
    }

    /// One for each token that [`Requests::grant`] takes.
    pub(crate) fn audiences(&self) -> Result<Vec<String>> {
        let bare = self.bare.iter().map(|(_, audience)| Ok((*audience).into()));
        bare.chain(self.configurations.iter().map(Configuration::audience)).collect()
    }

    pub(crate) fn grant(
        &self,
        tokens: Vec<String>,
        run: &str,
        directory: &Path,
        folder: &Folder,
    ) -> Result<Credentials> {
        let mut credentials = Credentials::default();
        let (bare, others) = tokens.split_at(self.bare.len());
        for ((tag, _), token) in self.bare.iter().zip(bare) {
            credentials.environment.insert(with_tag(BARE_TOKEN, tag), token.clone());
        }
        // A plan holds the input variables, and its apply may be in another folder on another machine. So the paths in
        // them are relative to the working directory.
        let up = "../".repeat(1 + directory.components().filter(|part| matches!(part, Component::Normal(_))).count());
        let relative = Path::new(&up).join(folder.input().file_name().unwrap_or_default());
        let mut inputs = Map::new();
        for (configuration, token) in self.configurations.iter().zip(others) {
            let Configuration { cloud, tag, .. } = configuration;
            let name = cloud.name.to_lowercase();
            let stem = with_tag(&name, tag);
            let stems = [folder.input().join(&stem), relative.join(&stem)];
            let mut grant = Grant { stems, files: &mut credentials.files, environment: Vec::new(), fields: Map::new() };
            (cloud.grant)(configuration, token, run, &mut grant)?;
            let input = inputs.entry(format!("tfc_{name}_dynamic_credentials"));
            let input = input.or_insert_with(|| json!({ "default": null, "aliases": {} }));
            if tag.is_empty() {
                credentials.environment.extend(grant.environment.into_iter().map(|(name, value)| (name.into(), value)));
                input["default"] = grant.fields.into();
            } else {
                input["aliases"][*tag] = grant.fields.into();
            }
        }
        let variable =
            |(key, value): (_, Json)| Variable { key, value: value.to_string(), hcl: true, sensitive: false };
        credentials.variables = inputs.into_iter().map(variable).collect();
        credentials.tokens = tokens;
        Ok(credentials)
    }
}

/// A run that went on without these would use whatever other credentials it found.
fn refuse_unsupported(environment: &Environment) -> Result<()> {
    for name in UNSUPPORTED_SWITCHES {
        if let Some(tag) = switched_on(environment, name).first() {
            return Err(format!(
                "{} is not supported. Set {BARE_AUDIENCE} instead, and give the provider the token in {BARE_TOKEN}.",
                with_tag(name, tag)
            ));
        }
    }
    Ok(())
}

/// The tags with which the switch is on.
fn switched_on<'a>(environment: &'a Environment, name: &str) -> Vec<&'a str> {
    let is_on = |value: &str| value.eq_ignore_ascii_case("true") || value == "1";
    tagged(environment, name).into_iter().filter(|(_, value)| is_on(value)).map(|(tag, _)| tag).collect()
}

/// The tags and values of `NAME` and of each `NAME_TAG`.
fn tagged<'a>(environment: &'a Environment, name: &str) -> Vec<(&'a str, &'a str)> {
    let mut found = Vec::new();
    for (key, value) in environment {
        let Some(rest) = key.strip_prefix(name) else { continue };
        let tag = match rest.strip_prefix('_') {
            Some(tag) if !tag.is_empty() => tag,
            _ if rest.is_empty() => "",
            _ => continue,
        };
        if !value.trim().is_empty() {
            found.push((tag, value.trim()));
        }
    }
    found
}

fn with_tag(name: &str, tag: &str) -> String {
    if tag.is_empty() { name.into() } else { format!("{name}_{tag}") }
}

impl Configuration<'_> {
    fn variable(&self, setting: &str) -> String {
        with_tag(&format!("TFC_{}_{setting}", self.cloud.name), self.tag)
    }

    /// The first of these settings that this configuration has, or else that `TFC_DEFAULT_` gives.
    fn first(&self, settings: &[&str]) -> Option<&str> {
        let own = settings.iter().map(|setting| self.variable(setting));
        let shared = settings.iter().map(|setting| format!("TFC_DEFAULT_{}_{setting}", self.cloud.name));
        own.chain(shared).filter_map(|name| self.environment.get(&name)).map(|it| it.trim()).find(|it| !it.is_empty())
    }

    /// The value goes into files and URLs, where it must stay one word.
    fn require(&self, settings: &[&str]) -> Result<&str> {
        let name = self.variable(settings.last().unwrap_or(&""));
        let missing = || format!("{} is set, so the run also needs {name}.", self.variable("PROVIDER_AUTH"));
        let value = self.first(settings).ok_or_else(missing)?;
        if value.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(format!("The value of {name} cannot hold a space or a line break."));
        }
        Ok(value)
    }

    /// The identity for this phase, or else for the whole run.
    fn identity(&self, setting: &str) -> Result<&str> {
        let phase = if self.phase == RunPhase::Plan { "PLAN" } else { "APPLY" };
        self.require(&[&format!("{phase}_{setting}"), &format!("RUN_{setting}")])
    }

    fn audience(&self) -> Result<String> {
        match self.first(&["WORKLOAD_IDENTITY_AUDIENCE"]) {
            Some(own) => Ok(own.into()),
            None => (self.cloud.audience)(self),
        }
    }
}

impl Grant<'_> {
    /// Gives the file's whole path. `field` names it in the input variable.
    fn file(&mut self, extension: &str, text: String, field: Option<&str>) -> String {
        let [whole, relative] = self.stems.each_ref().map(|stem| format!("{}.{extension}", stem.display()));
        self.files.push((whole.clone().into(), text));
        if let Some(field) = field {
            self.fields.insert(field.into(), relative.into());
        }
        whole
    }
}
