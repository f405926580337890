//! Whom AWS calls are made as. One source is chosen, in the order of AWS's SDKs; if it fails, no other is tried, since
//! that could be another account.

use std::collections::HashMap;
use std::time::Duration;

use oxisol_syntax::Diagnostic;
use parking_lot::Mutex;
use reqsign_aws_v4 as sources;
use reqsign_aws_v4::{Credential, Profile, SharedConfig};
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, ProvideCredential};

use super::Aws;
use crate::Result;
use crate::remote::arguments::{Arguments, Environment};
use crate::remote::client::Client;
use crate::remote::signing::{self, PATH_SEPARATOR};

const RENEWAL_MARGIN: Duration = Duration::from_secs(120);
const NO_CREDENTIALS: &str = "Cannot get AWS credentials";
const LONGEST_ROLE_CHAIN: usize = 16;
const CONTAINER_VARIABLES: [&str; 2] = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
const KEY_VARIABLES: [(&str, &str); 3] =
    [("access_key", "AWS_ACCESS_KEY_ID"), ("secret_key", "AWS_SECRET_ACCESS_KEY"), ("token", "AWS_SESSION_TOKEN")];

/// The parameters of a call to STS.
type Parameters = Vec<(String, String)>;

pub(super) struct Credentials {
    pub(super) context: Context,
    arguments: Arguments,
    profile: Profile,
    web_identity: Option<Parameters>,
    role: Option<Parameters>,
    cached: Mutex<Option<Credential>>,
}

impl Credentials {
    pub(super) fn new(arguments: &Arguments, client: &Client, endpoints: &HashMap<&str, String>) -> Result<Self> {
        arguments.exclusive("allowed_account_ids", "forbidden_account_ids")?;
        arguments.exclusive("shared_credentials_file", "shared_credentials_files")?;
        arguments.exclusive("role_arn", "assume_role")?;
        if arguments.text("access_key", &[]).is_some() != arguments.text("secret_key", &[]).is_some() {
            return Err(arguments.invalid("access_key", "and \"secret_key\" must be set together"));
        }
        let context = signing::context(client, environment(arguments, endpoints)?);
        let profile = load(SharedConfig::new(), &context)?;
        let web_identity =
            arguments.get("assume_role_with_web_identity").map(|_| web_identity(arguments)).transpose()?;
        let role = arguments.get("assume_role").or(arguments.get("role_arn")).map(|_| role(arguments)).transpose()?;
        Ok(Self { context, arguments: arguments.clone(), profile, web_identity, role, cached: Mutex::default() })
    }

    pub(super) fn profile_endpoint(&self) -> Option<&str> {
        self.profile.endpoint_url()
    }

    pub(super) fn current(&self, aws: &Aws) -> Result<Credential> {
        let mut cached = self.cached.lock();
        let soon = Timestamp::now().saturating_add(RENEWAL_MARGIN);
        if let Some(credential) = cached.as_ref().filter(|it| it.expires_in.is_none_or(|expiry| expiry > soon)) {
            return Ok(credential.clone());
        }
        let mut credential = match &self.web_identity {
            Some(parameters) => assume_with_token(aws, parameters.clone(), &self.web_identity_token()?)?,
            None => self.ambient(aws)?,
        };
        if let Some(parameters) = &self.role {
            credential = assume(aws, "AssumeRole", parameters, Some(&credential))?;
        }
        self.check_account(aws, &credential)?;
        Ok(cached.insert(credential).clone())
    }

    fn ambient(&self, aws: &Aws) -> Result<Credential> {
        let variable = |name| self.context.env_var(name);
        let is_named = variable("AWS_PROFILE").is_some_and(|name| name != "default");
        if variable("AWS_ACCESS_KEY_ID").is_some() {
            self.ask(sources::EnvCredentialProvider::new())
        } else if let Some((role, file)) = variable("AWS_ROLE_ARN").zip(variable("AWS_WEB_IDENTITY_TOKEN_FILE")) {
            self.assume_with_token_file(aws, role_and_session(role, variable("AWS_ROLE_SESSION_NAME")), &file)
        } else if let Some(credential) = self.of_profile(aws, &self.profile, 0)? {
            Ok(credential)
        } else if is_named && self.profile.get("region").or(self.profile.get("output")).is_none() {
            Err(empty_profile(self.profile.name()))
        } else if CONTAINER_VARIABLES.into_iter().any(|name| variable(name).is_some()) {
            self.ask(sources::ECSCredentialProvider::new())
        } else {
            // This one asks nothing where AWS_EC2_METADATA_DISABLED says so.
            self.ask(sources::IMDSv2CredentialProvider::new())
        }
    }

    /// `None` for a profile that names no source. Roles are assumed here, since `reqsign` would go to AWS's own STS
    /// whatever endpoint is configured.
    fn of_profile(&self, aws: &Aws, profile: &Profile, depth: usize) -> Result<Option<Credential>> {
        let (name, text) = (profile.name(), |key| profile.get(key).map(str::to_owned));
        let keys = text("aws_access_key_id").zip(text("aws_secret_access_key"));
        // As the source of a role, a profile's own keys come first; so it may be its own source.
        let Some(role) = text("role_arn").filter(|_| depth == 0 || keys.is_none()) else {
            return if let Some((access_key_id, secret_access_key)) = keys {
                let session_token = text("aws_session_token");
                Ok(Some(Credential { access_key_id, secret_access_key, session_token, expires_in: None }))
            } else if text("sso_session").or(text("sso_start_url")).is_some() {
                self.ask(sources::SSOCredentialProvider::new().with_profile(name)).map(Some)
            } else {
                let run = |command| self.ask(sources::ProcessCredentialProvider::new().with_command(command));
                text("credential_process").map(run).transpose()
            };
        };
        let unusable = |why: &str| Diagnostic::error(NO_CREDENTIALS, format!("The profile {name:?} {why}."));
        if text("mfa_serial").is_some() {
            return Err(unusable("needs an MFA code").hint("pass in the keys from `aws configure export-credentials`"));
        }
        let mut parameters = role_and_session(role, text("role_session_name"));
        parameters.extend(text("duration_seconds").map(|seconds| ("DurationSeconds".into(), seconds)));
        let signer = match (text("source_profile"), profile.get("credential_source"), text("web_identity_token_file")) {
            (Some(source), None, _) if depth < LONGEST_ROLE_CHAIN => {
                let profile = load(SharedConfig::new().with_profile(&source), &self.context)?;
                self.of_profile(aws, &profile, depth + 1)?.ok_or_else(|| empty_profile(&source))?
            }
            (Some(_), None, _) => return Err(unusable("is in a cycle of source profiles")),
            (None, Some("Environment"), _) => {
                let unchanged = signing::context(&aws.client, self.arguments.environment.clone());
                self.ask_in(&unchanged, sources::EnvCredentialProvider::new())?
            }
            (None, Some("EcsContainer"), _) => self.ask(sources::ECSCredentialProvider::new())?,
            (None, Some("Ec2InstanceMetadata"), _) => self.ask(sources::IMDSv2CredentialProvider::new())?,
            (None, None, Some(file)) => return self.assume_with_token_file(aws, parameters, &file).map(Some),
            _ => return Err(unusable("must have one source_profile, credential_source or web_identity_token_file")),
        };
        parameters.extend(text("external_id").map(|id| ("ExternalId".into(), id)));
        assume(aws, "AssumeRole", &parameters, Some(&signer)).map(Some)
    }

    fn ask(&self, source: impl ProvideCredential<Credential = Credential>) -> Result<Credential> {
        self.ask_in(&self.context, source)
    }

    fn ask_in(&self, context: &Context, source: impl ProvideCredential<Credential = Credential>) -> Result<Credential> {
        let none = || Diagnostic::error(NO_CREDENTIALS, format!("None were found for the {}.", self.arguments.owner));
        let found = pollster::block_on(source.provide_credential(context));
        found.map_err(|error| signing::no_credentials("AWS", &error)).and_then(|it| it.ok_or_else(none)).map_err(
            |error| {
                error.hint(
                    "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for SSO, run `aws sso login`",
                )
            },
        )
    }

    fn assume_with_token_file(&self, aws: &Aws, parameters: Parameters, path: &str) -> Result<Credential> {
        assume_with_token(aws, parameters, self.arguments.read_file("web_identity_token_file", path)?.trim())
    }

    /// Read anew each time, since such files are rotated.
    fn web_identity_token(&self) -> Result<String> {
        const FILE: &str = "assume_role_with_web_identity.web_identity_token_file";
        if let Some(token) = self.arguments.text("assume_role_with_web_identity.web_identity_token", &[]) {
            return Ok(token);
        }
        let path = self.arguments.required(FILE, &["AWS_WEB_IDENTITY_TOKEN_FILE"])?;
        Ok(self.arguments.read_file(FILE, &path)?.trim().to_owned())
    }

    fn check_account(&self, aws: &Aws, credential: &Credential) -> Result<()> {
        let [allowed, forbidden] = ["allowed_account_ids", "forbidden_account_ids"].map(|it| self.arguments.list(it));
        if allowed.is_empty() && forbidden.is_empty() {
            return Ok(());
        }
        let response = aws.call_sts("GetCallerIdentity", &[], Some(credential))?;
        let account = response.element("Account").ok_or_else(|| response.malformed("Account"))?;
        if forbidden.contains(&account) || !(allowed.is_empty() || allowed.contains(&account)) {
            let detail =
                format!("The credentials are for the account {account}, which the {} rules out.", self.arguments.owner);
            return Err(Diagnostic::error("Wrong AWS account", detail));
        }
        Ok(())
    }
}

/// The process's variables, with the arguments in place of those that they override.
fn environment(arguments: &Arguments, endpoints: &HashMap<&str, String>) -> Result<Environment> {
    let mut variables = arguments.environment.0.clone();
    let text = |name| arguments.text(name, &[]);
    if text("access_key").or(text("profile")).is_some() {
        variables.remove("AWS_WEB_IDENTITY_TOKEN_FILE");
        variables.extend(KEY_VARIABLES.map(|(name, variable)| (variable.into(), text(name).unwrap_or_default())));
    }
    let files = |name| Some(arguments.list(name).join(PATH_SEPARATOR)).filter(|paths| !paths.is_empty());
    let skips_metadata = arguments.flag("skip_metadata_api_check", &[])?;
    let overrides = [
        ("AWS_PROFILE", text("profile")),
        ("AWS_CONFIG_FILE", files("shared_config_files").or(arguments.environment.first(&["AWS_SHARED_CONFIG_FILE"]))),
        ("AWS_SHARED_CREDENTIALS_FILE", files("shared_credentials_files").or(text("shared_credentials_file"))),
        ("AWS_EC2_METADATA_DISABLED", skips_metadata.then(|| "true".to_owned())),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", text("ec2_metadata_service_endpoint")),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", text("ec2_metadata_service_endpoint_mode")),
        ("AWS_SSO_ENDPOINT", endpoints.get("sso").map(|url| format!("{url}/federation/credentials"))),
    ];
    variables.extend(overrides.into_iter().filter_map(|(variable, value)| Some((variable.to_owned(), value?))));
    Ok(Environment(variables))
}

fn web_identity(arguments: &Arguments) -> Result<Parameters> {
    let name = |field: &str| format!("assume_role_with_web_identity.{field}");
    arguments.exclusive(&name("web_identity_token"), &name("web_identity_token_file"))?;
    session(arguments, &name, &["AWS_ROLE_ARN"])
}

fn role(arguments: &Arguments) -> Result<Parameters> {
    // OpenTofu still takes the arguments that `assume_role` replaced.
    let name = |field: &str| match field {
        _ if arguments.get("assume_role").is_some() => format!("assume_role.{field}"),
        "role_arn" | "session_name" | "external_id" => field.to_owned(),
        "duration" => "assume_role_duration_seconds".to_owned(),
        _ => format!("assume_role_{field}"),
    };
    let mut parameters = session(arguments, &name, &[])?;
    for (parameter, field) in [("ExternalId", "external_id"), ("SourceIdentity", "source_identity")] {
        parameters.extend(arguments.text(&name(field), &[]).map(|value| (parameter.into(), value)));
    }
    let tags = arguments.map(&name("tags"));
    parameters.extend(members("Tags", ".Key", tags.keys().cloned()));
    parameters.extend(members("Tags", ".Value", tags.into_values()));
    parameters.extend(members("TransitiveTagKeys", "", arguments.list(&name("transitive_tag_keys"))));
    Ok(parameters)
}

/// What both ways to assume a role take. `name` gives the argument for a field.
fn session(arguments: &Arguments, name: &dyn Fn(&str) -> String, role_variables: &[&str]) -> Result<Parameters> {
    let session_name = arguments.text(&name("session_name"), &["AWS_ROLE_SESSION_NAME"]);
    let mut parameters = role_and_session(arguments.required(&name("role_arn"), role_variables)?, session_name);
    parameters.extend(arguments.text(&name("policy"), &[]).map(|policy| ("Policy".into(), policy)));
    if let Some(text) = arguments.text(&name("duration"), &[]) {
        let seconds = text.parse().ok().or_else(|| text.parse().ok().map(|it: jiff::SignedDuration| it.as_secs()));
        let seconds = seconds.filter(|seconds| (15 * 60..=12 * 3600).contains(seconds));
        let seconds =
            seconds.ok_or_else(|| arguments.invalid(&name("duration"), "must lie between \"15m\" and \"12h\""))?;
        parameters.push(("DurationSeconds".into(), seconds.to_string()));
    }
    parameters.extend(members("PolicyArns", ".arn", arguments.list(&name("policy_arns"))));
    Ok(parameters)
}

fn role_and_session(role: String, session_name: Option<String>) -> Parameters {
    let session_name = session_name.unwrap_or_else(|| format!("oxisol-{}", Timestamp::now().as_second()));
    vec![("RoleArn".into(), role), ("RoleSessionName".into(), session_name)]
}

fn load(files: SharedConfig, context: &Context) -> Result<Profile> {
    pollster::block_on(files.load(context)).map_err(|error| signing::no_credentials("AWS", &error))
}

fn empty_profile(name: &str) -> Diagnostic {
    Diagnostic::error(
        NO_CREDENTIALS,
        format!("The profile {name:?} is not in the shared files, or has no credentials."),
    )
}

fn assume_with_token(aws: &Aws, mut parameters: Parameters, token: &str) -> Result<Credential> {
    parameters.push(("WebIdentityToken".into(), token.into()));
    assume(aws, "AssumeRoleWithWebIdentity", &parameters, None)
}

fn members(list: &str, field: &str, values: impl IntoIterator<Item = String>) -> Parameters {
    (1..).zip(values).map(|(number, value): (u32, _)| (format!("{list}.member.{number}{field}"), value)).collect()
}

fn assume(aws: &Aws, action: &str, parameters: &[(String, String)], signer: Option<&Credential>) -> Result<Credential> {
    let response = aws.call_sts(action, parameters, signer)?;
    let field = |name| response.element(name).ok_or_else(|| response.malformed(name));
    Ok(Credential {
        access_key_id: field("AccessKeyId")?,
        secret_access_key: field("SecretAccessKey")?,
        session_token: Some(field("SessionToken")?),
        expires_in: field("Expiration")?.parse().ok(),
    })
}
