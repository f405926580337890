//! The credential for a repository: from the CLI configuration, Docker-style files, and their credential helpers.

use std::collections::BTreeMap;
use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use oxisol_context::{Context, UserPath};
use oxisol_syntax::Diagnostic;
use serde::Deserialize;

use crate::Result;
use crate::cli_config::{OciCredential, OciLogin, Secret};
use crate::files::{failure, optional};
use crate::network::Network;
use crate::network::credentials::{HELPER_FAILED, output_with_input};
use crate::oci_repository::Repository;

const UNREADABLE: &str = "Cannot read the OCI credentials";
/// The helper protocol's answer for a registry that the user has not signed in to.
const NOT_FOUND: &str = "credentials not found in native keychain";
/// The helper protocol's user name for a secret that is a refresh token.
const TOKEN_USER: &str = "<token>";
/// The closeness of a helper that serves every registry.
const GLOBAL: usize = 0;

/// The format of `containers-auth.json`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DockerFile {
    auths: Option<BTreeMap<String, DockerEntry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DockerEntry {
    /// `USER:PASSWORD` in base64.
    auth: String,
    identitytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: String,
}

impl Network<'_> {
    /// The one whose prefix is closest to the repository. Among equals, the CLI configuration's comes first, and then
    /// those of the files in their order.
    pub(super) fn oci_credential(&self, repository: &Repository) -> Result<Option<OciCredential>> {
        let settings = &self.config.oci;
        let defaults = settings.defaults.clone().unwrap_or_default();
        let mut candidates = Vec::new();
        for (prefix, login) in &settings.logins {
            candidates.extend(prefix.closeness(repository).map(|closeness| (closeness, login.clone())));
        }
        candidates.extend(defaults.helper.map(|name| (GLOBAL, OciLogin::Helper(name))));
        let paths = match &defaults.files {
            Some(paths) => paths.iter().map(|path| self.context.path(path)).collect(),
            None => usual_files(self.context),
        };
        for path in paths {
            let text = fs::read_to_string(&path);
            // Only a file that the user has named must exist.
            let text = if defaults.files.is_some() { text.map(Some) } else { optional(text) };
            if let Some(text) = text.map_err(failure(UNREADABLE, &path))? {
                let logins = logins_in(&text, repository);
                candidates.extend(logins.map_err(|why| Diagnostic::error(UNREADABLE, format!("{path}: {why}.")))?);
            }
        }
        match candidates.into_iter().min_by_key(|(closeness, _)| std::cmp::Reverse(*closeness)) {
            Some((_, OciLogin::Credential(credential))) => Ok(Some(credential)),
            Some((_, OciLogin::Helper(name))) => {
                let registry = &repository.registry;
                let ask = || ask_helper(self.context, &name, registry);
                self.oci_logins.helper_answers.get(&format!("{name} {registry}"), ask)
            }
            None => Ok(None),
        }
    }
}

fn usual_files(context: &Context) -> Vec<UserPath> {
    let under = |variable, name| Some(context.path(context.non_empty_variable(variable)?).join(name));
    let in_home = under("HOME", ".config/containers/auth.json");
    let first =
        if cfg!(target_os = "macos") { in_home.clone() } else { under("XDG_RUNTIME_DIR", "containers/auth.json") };
    let second = under("XDG_CONFIG_HOME", "containers/auth.json").or(in_home);
    [first, second, under("HOME", ".docker/config.json"), under("HOME", ".dockercfg")].into_iter().flatten().collect()
}

/// What a Docker-style file has for a repository, each with its closeness. An error does not quote the file.
fn logins_in(text: &str, repository: &Repository) -> Result<Vec<(usize, OciLogin)>, String> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let file: DockerFile = serde_json::from_str(text)
        .map_err(|error| format!("line {} is not the JSON of a Docker configuration", error.line()))?;
    let closeness = |key: &str| {
        // Docker may write a URL, such as `https://index.docker.io/v1/`, whose path means nothing.
        let prefix = match key.split_once("://") {
            Some((_, rest)) => rest.split('/').next()?,
            None => key,
        };
        Repository::parse_prefix(prefix).ok()?.closeness(repository)
    };
    let mut logins = Vec::new();
    for (key, entry) in file.auths.unwrap_or_default() {
        let Some(closeness) = closeness(&key) else { continue };
        // An entry is empty where a helper holds its secret.
        let credential = if !entry.identitytoken.is_empty() {
            OciCredential::OAuth { access_token: None, refresh_token: Secret(entry.identitytoken) }
        } else if !entry.auth.is_empty() {
            decode_login(&entry.auth).ok_or_else(|| format!("the auth for {key} is not USER:PASSWORD in base64"))?
        } else {
            continue;
        };
        logins.push((closeness, OciLogin::Credential(credential)));
    }
    for (key, name) in file.cred_helpers.unwrap_or_default() {
        if !name.is_empty() {
            logins.extend(closeness(&key).map(|closeness| (closeness, OciLogin::Helper(name))));
        }
    }
    logins.extend(file.creds_store.filter(|name| !name.is_empty()).map(|name| (GLOBAL, OciLogin::Helper(name))));
    Ok(logins)
}

fn decode_login(encoded: &str) -> Option<OciCredential> {
    let text = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let (user, password) = text.split_once(':')?;
    Some(OciCredential::Password { user: user.into(), password: Secret(password.into()) })
}

fn ask_helper(context: &Context, name: &str, registry: &str) -> Result<Option<OciCredential>> {
    let program = format!("docker-credential-{name}");
    let failed = |why: &str| Diagnostic::error(HELPER_FAILED, format!("{program}, asked about {registry}: {why}"));
    // With a slash, the program would be looked for in the project's folder, which holds what others wrote.
    if name.contains('/') {
        return Err(failed("a helper's name cannot hold a slash."));
    }
    // `docker login` stores Docker Hub's credential under this old address.
    let server = if registry == "docker.io" { "index.docker.io/v1/" } else { registry };
    let mut command = context.command(&program);
    command.arg("get");
    let output = output_with_input(command, &format!("https://{server}"));
    let output =
        output.map_err(|error| failed(&format!("{error}.")).hint(format!("check that {program} is in PATH")))?;
    if !output.status.success() {
        // The protocol puts errors on the standard output.
        let printed = String::from_utf8_lossy(&output.stdout);
        if printed.trim() == NOT_FOUND {
            return Ok(None);
        }
        let complaint = if printed.trim_start().starts_with('{') { "" } else { printed.trim() };
        let complaint = format!("{complaint}\n{}", String::from_utf8_lossy(&output.stderr));
        return Err(failed(&format!("{}.\n{}", output.status, complaint.trim())));
    }
    let answer = serde_json::from_slice::<HelperAnswer>(&output.stdout);
    let HelperAnswer { username, secret } = answer.map_err(|_| failed("it did not print a Username and a Secret."))?;
    Ok(if secret.is_empty() {
        None
    } else if username == TOKEN_USER {
        Some(OciCredential::OAuth { access_token: None, refresh_token: Secret(secret) })
    } else {
        Some(OciCredential::Password { user: username, password: Secret(secret) })
    })
}
