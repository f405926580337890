//! Gets credentials from the one source that was chosen. If it fails, no other is tried, since that could be another
//! account.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use oxisol_syntax::Diagnostic;

use super::roles::{Role, WebToken};
use super::transport::Transport;
use super::{Aws, no_credentials};
use crate::runtime::run_program;
use crate::{Request, Result, with_causes};

pub(super) const CONTAINER_ADDRESSES: [&str; 2] =
    ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
const METADATA_DISABLED: &str = "AWS_EC2_METADATA_DISABLED";
/// As long as the library waits for the same service.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) enum Source {
    Keys(Credentials),
    WebIdentity(Role, WebToken),
    /// What `aws sso login` or `aws login` left in its cache. `config` is a config file with only that profile.
    Session {
        config: String,
        region: Option<String>,
    },
    /// A `credential_process`.
    Process(String),
    Container,
    Instance,
}

/// The environment variables that the library is shown.
type Variables = HashMap<String, String>;

impl Source {
    pub(super) async fn credentials(&self, aws: &Aws) -> Result<Credentials> {
        match self {
            Self::Keys(keys) => Ok(keys.clone()),
            Self::WebIdentity(role, token) => role.assume_with_token(aws, token).await,
            Self::Session { config, region } => {
                let region = region.as_ref().unwrap_or(&aws.region);
                let found = ask_library(aws, region, config, session_variables(aws)).await;
                found.map_err(|error| error.hint("sign in again with `aws sso login` or `aws login`"))
            }
            Self::Process(command) => run_process(aws, command).await,
            Self::Container => ask_library(aws, &aws.region, "", container_variables(aws)).await,
            Self::Instance => ask_instance(aws).await.map_err(|error| {
                error.hint("set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run `aws login`")
            }),
        }
    }
}

/// Runs the chain of `aws-config` on a config file and an environment that offer it one source and no other.
async fn ask_library(aws: &Aws, region: &str, config: &str, mut variables: Variables) -> Result<Credentials> {
    variables.entry(METADATA_DISABLED.into()).or_insert("true".into());
    let loaded = aws_config::defaults(BehaviorVersion::latest())
        .env(variables.into())
        .profile_files(EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, config).build())
        .region(Region::new(region.to_owned()))
        .use_fips(aws.uses_fips)
        .use_dual_stack(aws.uses_dual_stack)
        .retry_config(aws.retry_config())
        .http_client(Transport::new(&aws.client))
        .load()
        .await;
    let chain = loaded.credentials_provider().ok_or_else(|| no_credentials("None were found"))?;
    chain.provide_credentials().await.map_err(|error| no_credentials(&with_causes(&error)))
}

fn session_variables(aws: &Aws) -> Variables {
    let mut variables = paths_in(aws, &["HOME", "AWS_LOGIN_CACHE_DIRECTORY"]);
    for service in ["sso", "sso_oidc", "signin"] {
        if let Some(url) = aws.endpoints.get(service) {
            variables.insert(format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()), url.clone());
        }
    }
    variables
}

fn container_variables(aws: &Aws) -> Variables {
    let mut variables = paths_in(aws, &["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"]);
    for name in CONTAINER_ADDRESSES.into_iter().chain(["AWS_CONTAINER_AUTHORIZATION_TOKEN"]) {
        if let Some(value) = aws.arguments.variable(&[name]) {
            variables.insert(name.into(), value);
        }
    }
    variables
}

/// Those of the variables that are set, as absolute paths.
fn paths_in(aws: &Aws, names: &[&str]) -> Variables {
    let context = &aws.arguments.context;
    let mut variables = Variables::new();
    for name in names {
        if let Some(path) = context.non_empty_variable(name) {
            variables.insert((*name).into(), context.resolve(path).to_string_lossy().into_owned());
        }
    }
    variables
}

/// The library would hide what the program writes to standard error, which is where it asks for a second factor. It
/// would also give the program the environment of the process, and not that of the context.
async fn run_process(aws: &Aws, line: &str) -> Result<Credentials> {
    let mut command = aws.arguments.context.command("/bin/sh");
    command.args(["-c", line]).stdin(Stdio::inherit()).stderr(Stdio::inherit());
    // Neither the command nor its output is shown, since either may hold a secret.
    let failed = |why: &str| no_credentials(&format!("The profile's credential_process {why}"));
    let output = run_program(command).await.map_err(|error| failed(&format!("cannot be run: {error}")))?;
    if !output.status.success() {
        return Err(failed(&format!("failed with {}", output.status)));
    }
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    match parse_keys(&answer, "SessionToken") {
        Some(keys) if answer["Version"] == 1 => Ok(keys),
        _ => Err(failed("did not print credentials in version 1 of their JSON format")),
    }
}

async fn ask_instance(aws: &Aws) -> Result<Credentials> {
    let arguments = &aws.arguments;
    let is_true = |value: Option<String>| value.is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if arguments.flag("skip_metadata_api_check", &[])? || is_true(arguments.variable(&[METADATA_DISABLED])) {
        return Err(no_credentials(&format!("None were found for the {}", arguments.owner)));
    }
    let endpoint = metadata_endpoint(aws)?;
    let variables = Variables::from([
        (METADATA_DISABLED.into(), "false".into()),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT".into(), endpoint.clone()),
    ]);
    match ask_library(aws, &aws.region, "", variables).await {
        Ok(credentials) => Ok(credentials),
        Err(error) if is_true(aws.setting("ec2_metadata_v1_disabled", &["AWS_EC2_METADATA_V1_DISABLED"])) => Err(error),
        Err(_) => ask_instance_without_token(aws, &endpoint).await.map_err(|error| {
            let owner = &arguments.owner;
            no_credentials(&format!("None were found for the {owner}, nor on an EC2 instance: {}", error.detail))
        }),
    }
}

fn metadata_endpoint(aws: &Aws) -> Result<String> {
    const ENDPOINT: &str = "ec2_metadata_service_endpoint";
    const MODE: &str = "ec2_metadata_service_endpoint_mode";
    if let Some(url) = aws.setting(ENDPOINT, &["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_URL"]) {
        // The old variable often ends in the path that every request starts with.
        return Ok(aws.arguments.endpoint(ENDPOINT, &url)?.trim_end_matches("/latest").to_owned());
    }
    match aws.setting(MODE, &["AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"]).map(|mode| mode.to_lowercase()).as_deref() {
        None | Some("ipv4") => Ok("http://169.254.169.254".into()),
        Some("ipv6") => Ok("http://[fd00:ec2::254]".into()),
        Some(_) => Err(aws.arguments.invalid(MODE, "must be \"IPv4\" or \"IPv6\"")),
    }
}

/// IMDSv1, which the library lacks. With a hop limit of 1, the token that IMDSv2 needs never reaches a container.
async fn ask_instance_without_token(aws: &Aws, endpoint: &str) -> Result<Credentials> {
    let get = |url: String| async move {
        let response = aws.client.send_once(&Request::new("GET", url).timeout(METADATA_TIMEOUT)).await;
        response.map_err(Diagnostic::from)?.success()
    };
    let roles_url = format!("{endpoint}/latest/meta-data/iam/security-credentials/");
    let roles = get(roles_url.clone()).await?;
    let role = String::from_utf8_lossy(&roles.body).lines().next().unwrap_or_default().to_owned();
    let response = get(roles_url + &role).await?;
    parse_keys(&response.json(), "Token").ok_or_else(|| response.malformed("credentials"))
}

/// A process and an instance give the same JSON, except for the name of the session's token.
fn parse_keys(json: &serde_json::Value, token_name: &str) -> Option<Credentials> {
    let text = |name: &str| json[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let expiry = match text("Expiration") {
        Some(time) => Some(SystemTime::from(time.parse::<jiff::Timestamp>().ok()?)),
        None => None,
    };
    Some(Credentials::new(text("AccessKeyId")?, text("SecretAccessKey")?, text(token_name), expiry, "JSON"))
}
