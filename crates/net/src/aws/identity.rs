//! Chooses whom AWS calls are made as: one source of credentials, and the roles to assume from there.
//!
//! `aws-config` has a chain of its own, but it would sign in as someone else than Terraform does. It knows neither
//! `AWS_DEFAULT_PROFILE` nor `AWS_ACCESS_KEY`, prefers a profile to a web identity, and prefers a profile's SSO or
//! process to its keys. It also goes on to the machine's role if a named profile does not exist.

use std::collections::HashSet;

use aws_credential_types::Credentials;
use oxisol_syntax::Diagnostic;

use super::roles::{Role, WebToken};
use super::shared_files::{Section, SharedFiles, expand_variables};
use super::sources::{CONTAINER_ADDRESSES, Source};
use super::{NO_CREDENTIALS, no_credentials};
use crate::{Arguments, Result};

pub(super) struct Identity {
    pub(super) source: Source,
    /// Each is assumed with the credentials of the one before.
    pub(super) roles: Vec<Role>,
}

/// The name of the selected profile.
pub(super) fn profile_name(arguments: &Arguments) -> String {
    arguments.text("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]).unwrap_or("default".into())
}

/// Finds the mistakes in the arguments that say whom to act as.
pub(super) fn check(arguments: &Arguments) -> Result<()> {
    arguments.exclusive("allowed_account_ids", "forbidden_account_ids")?;
    arguments.exclusive("shared_credentials_file", "shared_credentials_files")?;
    arguments.exclusive("role_arn", "assume_role")?;
    if arguments.text("access_key", &[]).is_some() != arguments.text("secret_key", &[]).is_some() {
        return Err(arguments.invalid("access_key", "and \"secret_key\" must be set together"));
    }
    Role::for_web_identity(arguments)?;
    Role::from_arguments(arguments)?;
    Ok(())
}

impl Identity {
    pub(super) fn choose(arguments: &Arguments, files: &SharedFiles) -> Result<Self> {
        let mut identity = match source_before_profiles(arguments)? {
            Some(source) => Self { source, roles: Vec::new() },
            None => Self::of_profile(arguments, files)?,
        };
        identity.roles.extend(Role::from_arguments(arguments)?);
        Ok(identity)
    }

    /// Follows `source_profile` from the selected profile to one that has a source of its own.
    fn of_profile(arguments: &Arguments, files: &SharedFiles) -> Result<Self> {
        let selected = profile_name(arguments);
        let mut name = selected.as_str();
        let mut seen = HashSet::new();
        let mut roles = Vec::new();
        let source = loop {
            let is_selected = seen.is_empty();
            let Some(profile) = files.section("profile", name) else {
                // Terraform insists only on a profile that `profile` or `AWS_PROFILE` names.
                if is_selected && (name == "default" || arguments.text("profile", &["AWS_PROFILE"]).is_none()) {
                    break machine_source(arguments);
                }
                return Err(unusable(name, "is not in the shared files"));
            };
            // A profile may be its own source. Its role is then assumed once, with its other credentials.
            if !seen.insert(name) {
                let source = own_source(files, name, profile)?;
                break source.ok_or_else(|| unusable(name, "is in a cycle of source profiles"))?;
            }
            let role = Role::of_profile(name, profile)?;
            let has_keys = profile.get("aws_access_key_id").is_some();
            if let Some(next) = profile.get("source_profile")
                && (is_selected || !has_keys)
            {
                roles.extend(role);
                name = next;
                continue;
            }
            if !has_keys && let (Some(role), Some(path)) = (&role, profile.get("web_identity_token_file")) {
                break Source::WebIdentity(role.clone(), WebToken::File(path.into()));
            }
            roles.extend(role);
            if !has_keys && let Some(source) = profile.get("credential_source") {
                break named_source(arguments, name, source)?;
            }
            match own_source(files, name, profile)? {
                Some(source) => break source,
                None if is_selected => break machine_source(arguments),
                None => return Err(unusable(name, "has no credentials")),
            }
        };
        roles.reverse();
        Ok(Self { source, roles })
    }
}

/// The source that the arguments or the environment give, if it wins over the selected profile.
fn source_before_profiles(arguments: &Arguments) -> Result<Option<Source>> {
    let text = |name| arguments.text(name, &[]);
    if let Some(keys) = keys(text("access_key"), text("secret_key"), text("token")) {
        return Ok(Some(keys));
    }
    if let Some(role) = Role::for_web_identity(arguments)? {
        let token = match text("assume_role_with_web_identity.web_identity_token") {
            Some(token) => WebToken::Text(token),
            None => {
                let name = "assume_role_with_web_identity.web_identity_token_file";
                let path = arguments.required(name, &["AWS_WEB_IDENTITY_TOKEN_FILE"])?;
                WebToken::File(expand_variables(&arguments.context, &path))
            }
        };
        return Ok(Some(Source::WebIdentity(role, token)));
    }
    if text("profile").is_some() {
        return Ok(None);
    }
    if let Some(keys) = keys_in_environment(arguments) {
        return Ok(Some(keys));
    }
    let Some(path) = arguments.variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]) else { return Ok(None) };
    let Some(arn) = arguments.variable(&["AWS_ROLE_ARN"]) else {
        return Err(no_credentials("AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not"));
    };
    let role = Role::new(arn, arguments.variable(&["AWS_ROLE_SESSION_NAME"]));
    Ok(Some(Source::WebIdentity(role, WebToken::File(path))))
}

fn keys(id: Option<String>, secret: Option<String>, token: Option<String>) -> Option<Source> {
    Some(Source::Keys(Credentials::new(id?, secret?, token, None, "keys")))
}

fn keys_in_environment(arguments: &Arguments) -> Option<Source> {
    let id = arguments.variable(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"]);
    let secret = arguments.variable(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"]);
    keys(id, secret, arguments.variable(&["AWS_SESSION_TOKEN"]))
}

/// The credentials that a profile has without any role.
fn own_source(files: &SharedFiles, name: &str, profile: &Section) -> Result<Option<Source>> {
    let text = |setting| profile.get(setting).map(str::to_owned);
    if profile.get("aws_access_key_id").is_some() != profile.get("aws_secret_access_key").is_some() {
        return Err(unusable(name, "has only one of aws_access_key_id and aws_secret_access_key"));
    }
    if let Some(keys) = keys(text("aws_access_key_id"), text("aws_secret_access_key"), text("aws_session_token")) {
        return Ok(Some(keys));
    }
    if ["sso_session", "sso_start_url", "sso_region", "sso_account_id", "sso_role_name"].map(text)
        != [const { None }; 5]
    {
        return sso_source(files, name, profile).map(Some);
    }
    if let Some(session) = profile.get("login_session") {
        let region = text("region");
        return Ok(Some(Source::Session { config: format!("[default]\nlogin_session = {session}\n"), region }));
    }
    Ok(text("credential_process").map(Source::Process))
}

fn sso_source(files: &SharedFiles, name: &str, profile: &Section) -> Result<Source> {
    let copy = |section: &Section, settings: [&str; 2]| {
        let mut lines = String::new();
        for setting in settings {
            let value = section.get(setting).ok_or_else(|| unusable(name, &format!("uses SSO without {setting}")))?;
            lines += &format!("{setting} = {value}\n");
        }
        Ok::<_, Diagnostic>(lines)
    };
    let mut config = format!("[default]\n{}", copy(profile, ["sso_account_id", "sso_role_name"])?);
    let mut portal = profile;
    if let Some(session) = profile.get("sso_session") {
        let missing = || unusable(name, &format!("names the sso-session {session:?}, which does not exist"));
        portal = files.section("sso-session", session).ok_or_else(missing)?;
        config += &format!("sso_session = {session}\n[sso-session {session}]\n");
    }
    config += &copy(portal, ["sso_start_url", "sso_region"])?;
    Ok(Source::Session { config, region: None })
}

/// What a profile's `credential_source` stands for.
fn named_source(arguments: &Arguments, profile: &str, source: &str) -> Result<Source> {
    match source {
        "Environment" => keys_in_environment(arguments)
            .ok_or_else(|| unusable(profile, "takes its keys from the environment, which has none")),
        "EcsContainer" => Ok(Source::Container),
        "Ec2InstanceMetadata" => Ok(Source::Instance),
        _ => Err(unusable(profile, "must have Environment, EcsContainer or Ec2InstanceMetadata as credential_source")),
    }
}

fn machine_source(arguments: &Arguments) -> Source {
    if arguments.variable(&CONTAINER_ADDRESSES).is_some() { Source::Container } else { Source::Instance }
}

pub(super) fn unusable(profile: &str, why: &str) -> Diagnostic {
    Diagnostic::error(NO_CREDENTIALS, format!("The profile {profile:?} {why}."))
}
