//! Assuming a role through STS. This is not left to `reqsign`, which would go to AWS's own STS whatever endpoint is
//! configured.

use std::ops::RangeInclusive;

use reqsign_aws_v4::Credential;
use reqsign_core::time::Timestamp;

use super::Aws;
use crate::{Arguments, Result};

/// How many seconds STS lets a session last.
const DURATIONS: RangeInclusive<i64> = 15 * 60..=12 * 3600;

/// A role, with the other parameters of the call that assumes it.
#[derive(Clone)]
pub(super) struct Role(Vec<(String, String)>);

impl Role {
    pub(super) fn new(arn: String, session_name: Option<String>) -> Self {
        let session_name = session_name.unwrap_or_else(|| format!("oxisol-{}", Timestamp::now().as_second()));
        Self(vec![("RoleArn".into(), arn), ("RoleSessionName".into(), session_name)])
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
        role.set("ExternalId", arguments.text(&name("external_id"), &[]));
        role.set("SourceIdentity", arguments.text(&name("source_identity"), &[]));
        let tags = arguments.map(&name("tags"));
        role.set_list("Tags", ".Key", tags.keys().cloned());
        role.set_list("Tags", ".Value", tags.into_values());
        role.set_list("TransitiveTagKeys", "", arguments.list(&name("transitive_tag_keys")));
        Ok(Some(role))
    }

    /// What both ways to assume a role take. `name` gives the argument for a field.
    fn with_session(arguments: &Arguments, name: &dyn Fn(&str) -> String, arn_variables: &[&str]) -> Result<Self> {
        let arn = arguments.required(&name("role_arn"), arn_variables)?;
        let mut role = Self::new(arn, arguments.text(&name("session_name"), &["AWS_ROLE_SESSION_NAME"]));
        role.set("Policy", arguments.text(&name("policy"), &[]));
        if let Some(text) = arguments.text(&name("duration"), &[]) {
            let Some(seconds) = parse_seconds(&text).filter(|seconds| DURATIONS.contains(seconds)) else {
                return Err(arguments.invalid(&name("duration"), "must lie between \"15m\" and \"12h\""));
            };
            role.set("DurationSeconds", Some(seconds.to_string()));
        }
        role.set_list("PolicyArns", ".arn", arguments.list(&name("policy_arns")));
        Ok(role)
    }

    pub(super) fn set(&mut self, parameter: &str, value: Option<String>) {
        if let Some(value) = value {
            self.0.push((parameter.into(), value));
        }
    }

    /// STS numbers the members of a list from 1.
    fn set_list(&mut self, list: &str, field: &str, values: impl IntoIterator<Item = String>) {
        for (index, value) in values.into_iter().enumerate() {
            self.0.push((format!("{list}.member.{}{field}", index + 1), value));
        }
    }

    pub(super) async fn assume(&self, aws: &Aws, signer: &Credential) -> Result<Credential> {
        self.call(aws, "AssumeRole", Some(signer)).await
    }

    pub(super) async fn assume_with_token(&self, aws: &Aws, token: &str) -> Result<Credential> {
        let mut role = self.clone();
        role.set("WebIdentityToken", Some(token.into()));
        role.call(aws, "AssumeRoleWithWebIdentity", None).await
    }

    async fn call(&self, aws: &Aws, action: &str, signer: Option<&Credential>) -> Result<Credential> {
        let response = aws.call_sts(action, &self.0, signer).await?;
        let field = |name| response.element(name).ok_or_else(|| response.malformed(name));
        Ok(Credential {
            access_key_id: field("AccessKeyId")?,
            secret_access_key: field("SecretAccessKey")?,
            session_token: Some(field("SessionToken")?),
            expires_in: field("Expiration")?.parse().ok(),
        })
    }
}

/// Reads a number of seconds, or a duration such as `1h30m`.
fn parse_seconds(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| Some(text.parse::<jiff::SignedDuration>().ok()?.as_secs()))
}
