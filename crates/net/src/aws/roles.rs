//! Calls to STS. The role providers of `aws-config` take neither a source identity, transitive tags nor a token as text.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sdk_sts::config::{BehaviorVersion, IdentityCache, Region};
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_sts::types::{PolicyDescriptorType, Tag};
use oxisol_syntax::Diagnostic;

use super::identity::unusable;
use super::shared_files::Section;
use super::transport::Transport;
use super::{Aws, no_credentials};
use crate::{Arguments, Result, with_causes};

/// How many seconds STS lets a session last.
const DURATIONS: RangeInclusive<i32> = 15 * 60..=12 * 3600;

/// A role, with the other parameters of the call that assumes it.
#[derive(Clone, Default)]
pub(super) struct Role {
    arn: String,
    session_name: String,
    seconds: Option<i32>,
    policy: Option<String>,
    policy_arns: Vec<String>,
    external_id: Option<String>,
    source_identity: Option<String>,
    tags: BTreeMap<String, String>,
    transitive_tag_keys: Vec<String>,
}

pub(super) enum WebToken {
    Text(String),
    /// Read anew each time, since such files are rotated.
    File(String),
}

impl Role {
    pub(super) fn new(arn: String, session_name: Option<String>) -> Self {
        let session_name = session_name.unwrap_or_else(|| format!("oxisol-{}", jiff::Timestamp::now().as_second()));
        Self { arn, session_name, ..Self::default() }
    }

    pub(super) fn of_profile(name: &str, profile: &Section) -> Result<Option<Self>> {
        let text = |setting| profile.get(setting).map(str::to_owned);
        let sources = ["source_profile", "credential_source", "web_identity_token_file"];
        let source_count = sources.into_iter().filter_map(text).count();
        if source_count > 1 {
            return Err(unusable(name, &format!("may have only one of {}", sources.join(", "))));
        }
        let Some(arn) = text("role_arn") else {
            return if source_count == 0 { Ok(None) } else { Err(unusable(name, "needs a role_arn")) };
        };
        if profile.get("mfa_serial").is_some() {
            let hint = "pass in the keys from `aws configure export-credentials`";
            return Err(unusable(name, "needs an MFA code").hint(hint));
        }
        let mut role = Self::new(arn, text("role_session_name"));
        // Terraform passes over a duration that is too short.
        role.seconds = text("duration_seconds").and_then(|text| text.parse().ok()).filter(|it| it >= DURATIONS.start());
        role.external_id = text("external_id");
        Ok(Some(role))
    }

    /// From `assume_role_with_web_identity`, if that is set.
    pub(super) fn for_web_identity(arguments: &Arguments) -> Result<Option<Self>> {
        if arguments.get("assume_role_with_web_identity").is_none() {
            return Ok(None);
        }
        let name = |field: &str| format!("assume_role_with_web_identity.{field}");
        arguments.exclusive(&name("web_identity_token"), &name("web_identity_token_file"))?;
        Self::with_session(arguments, &name, &["AWS_ROLE_ARN"]).map(Some)
    }

    /// From `assume_role`, or from the arguments that it replaced, which OpenTofu still takes.
    pub(super) fn from_arguments(arguments: &Arguments) -> Result<Option<Self>> {
        let is_nested = arguments.get("assume_role").is_some();
        if !is_nested && arguments.get("role_arn").is_none() {
            return Ok(None);
        }
        let name = |field: &str| match field {
            _ if is_nested => format!("assume_role.{field}"),
            "role_arn" | "session_name" | "external_id" => field.to_owned(),
            "duration" => "assume_role_duration_seconds".to_owned(),
            _ => format!("assume_role_{field}"),
        };
        let mut role = Self::with_session(arguments, &name, &[])?;
        role.external_id = arguments.text(&name("external_id"), &[]);
        role.source_identity = arguments.text(&name("source_identity"), &[]);
        role.tags = arguments.map(&name("tags"));
        role.transitive_tag_keys = arguments.list(&name("transitive_tag_keys"));
        Ok(Some(role))
    }

    /// What both ways to assume a role take. `name` gives the argument for a field.
    fn with_session(arguments: &Arguments, name: &dyn Fn(&str) -> String, arn_variables: &[&str]) -> Result<Self> {
        let arn = arguments.required(&name("role_arn"), arn_variables)?;
        let mut role = Self::new(arn, arguments.text(&name("session_name"), &["AWS_ROLE_SESSION_NAME"]));
        role.policy = arguments.text(&name("policy"), &[]);
        role.policy_arns = arguments.list(&name("policy_arns"));
        if let Some(text) = arguments.text(&name("duration"), &[]) {
            let Some(seconds) = parse_seconds(&text).filter(|seconds| DURATIONS.contains(seconds)) else {
                return Err(arguments.invalid(&name("duration"), "must lie between \"15m\" and \"12h\""));
            };
            role.seconds = Some(seconds);
        }
        Ok(role)
    }

    pub(super) async fn assume(&self, aws: &Aws, signer: Credentials) -> Result<Credentials> {
        let mut call = sts(aws, Some(signer))
            .assume_role()
            .role_arn(&self.arn)
            .role_session_name(&self.session_name)
            .set_duration_seconds(self.seconds)
            .set_policy(self.policy.clone())
            .set_policy_arns(self.policies())
            .set_external_id(self.external_id.clone())
            .set_source_identity(self.source_identity.clone());
        for (key, value) in &self.tags {
            let tag = Tag::builder().key(key).value(value).build();
            call = call.tags(tag.map_err(|error| no_credentials(&error.to_string()))?);
        }
        for key in &self.transitive_tag_keys {
            call = call.transitive_tag_keys(key);
        }
        let answer = call.send().await.map_err(|error| failure(&format!("assume {}", self.arn), &error))?;
        issued(answer.credentials)
    }

    pub(super) async fn assume_with_token(&self, aws: &Aws, token: &WebToken) -> Result<Credentials> {
        let token = match token {
            WebToken::Text(text) => text.clone(),
            WebToken::File(path) => aws.arguments.read_file("web_identity_token_file", path)?,
        };
        let call = sts(aws, None)
            .assume_role_with_web_identity()
            .web_identity_token(token.trim())
            .role_arn(&self.arn)
            .role_session_name(&self.session_name)
            .set_duration_seconds(self.seconds)
            .set_policy(self.policy.clone())
            .set_policy_arns(self.policies());
        let answer = call.send().await.map_err(|error| failure(&format!("assume {}", self.arn), &error))?;
        issued(answer.credentials)
    }

    fn policies(&self) -> Option<Vec<PolicyDescriptorType>> {
        if self.policy_arns.is_empty() {
            return None;
        }
        Some(self.policy_arns.iter().map(|arn| PolicyDescriptorType::builder().arn(arn).build()).collect())
    }
}

/// Applies `allowed_account_ids` and `forbidden_account_ids`.
pub(super) async fn check_account(aws: &Aws, credentials: &Credentials) -> Result<()> {
    let allowed = aws.arguments.list("allowed_account_ids");
    let forbidden = aws.arguments.list("forbidden_account_ids");
    if allowed.is_empty() && forbidden.is_empty() {
        return Ok(());
    }
    let answer = sts(aws, Some(credentials.clone())).get_caller_identity().send().await;
    let answer = answer.map_err(|error| failure("find the account", &error))?;
    let account = answer.account.ok_or_else(|| no_credentials("The answer of STS names no account"))?;
    let is_allowed = allowed.is_empty() || allowed.contains(&account);
    if !is_allowed || forbidden.contains(&account) {
        let owner = &aws.arguments.owner;
        let detail = format!("The credentials are for the account {account}, which the {owner} rules out.");
        return Err(Diagnostic::error("Wrong AWS account", detail));
    }
    Ok(())
}

fn sts(aws: &Aws, signer: Option<Credentials>) -> aws_sdk_sts::Client {
    let mut config = aws_sdk_sts::Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(aws.sts_region.clone()))
        .endpoint_url(aws.endpoint("sts"))
        .identity_cache(IdentityCache::no_cache())
        .retry_config(aws.retry_config())
        .http_client(Transport::new(&aws.client));
    if let Some(credentials) = signer {
        config = config.credentials_provider(credentials);
    }
    aws_sdk_sts::Client::from_conf(config.build())
}

fn issued(credentials: Option<aws_sdk_sts::types::Credentials>) -> Result<Credentials> {
    let issued = credentials.ok_or_else(|| no_credentials("The answer of STS has none"))?;
    let expiry = SystemTime::try_from(issued.expiration).ok();
    Ok(Credentials::new(issued.access_key_id, issued.secret_access_key, Some(issued.session_token), expiry, "STS"))
}

fn failure<E: ProvideErrorMetadata + std::error::Error + 'static>(action: &str, error: &SdkError<E>) -> Diagnostic {
    let reason = match error.code() {
        Some(code) => format!("{code}: {}", error.message().unwrap_or_default()),
        None => with_causes(error),
    };
    no_credentials(&format!("Cannot {action}: {reason}"))
}

/// Reads a number of seconds, or a duration such as `1h30m`.
fn parse_seconds(text: &str) -> Option<i32> {
    text.parse().ok().or_else(|| text.parse::<jiff::SignedDuration>().ok()?.as_secs().try_into().ok())
}
