//! Whom AWS calls are made as. One source is chosen, in the order of AWS's SDKs; if it fails, no other is tried, since
//! that could be another account.

use std::collections::HashMap;
use std::pin::Pin;
use std::time::Duration;

use oxisol_syntax::Diagnostic;
use reqsign_aws_v4 as sources;
use reqsign_aws_v4::{Credential, Profile, SharedConfig};
use reqsign_core::ProvideCredential;
use reqsign_core::time::Timestamp;
use tokio::sync::Mutex;

use super::roles::Role;
use super::{Aws, Endpoints};
use crate::signing::{self, PATH_SEPARATOR, SigningContext, signing_context};
use crate::{Arguments, Client, Result};

const RENEWAL_MARGIN: Duration = Duration::from_secs(120);
const NO_CREDENTIALS: &str = "Cannot get AWS credentials";
const LONGEST_ROLE_CHAIN: usize = 16;
const CONTAINER_VARIABLES: [&str; 2] = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
const KEY_VARIABLES: [(&str, &str); 3] =
    [("access_key", "AWS_ACCESS_KEY_ID"), ("secret_key", "AWS_SECRET_ACCESS_KEY"), ("token", "AWS_SESSION_TOKEN")];

type BoxedFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

pub(super) struct Credentials {
    pub(super) signing: SigningContext,
    arguments: Arguments,
    profile: Profile,
    web_identity: Option<Role>,
    /// Assumed last, with the credentials of whichever source was chosen.
    role: Option<Role>,
    /// Locked while it is renewed, so that concurrent requests sign in once.
    cached: Mutex<Option<Credential>>,
}

impl Credentials {
    pub(super) fn new(arguments: &Arguments, client: &Client, endpoints: &Endpoints) -> Result<Self> {
        arguments.exclusive("allowed_account_ids", "forbidden_account_ids")?;
        arguments.exclusive("shared_credentials_file", "shared_credentials_files")?;
        arguments.exclusive("role_arn", "assume_role")?;
        if arguments.text("access_key", &[]).is_some() != arguments.text("secret_key", &[]).is_some() {
            return Err(arguments.invalid("access_key", "and \"secret_key\" must be set together"));
        }
        let signing = signing_context(client, &arguments.context, overriding_variables(arguments, endpoints)?);
        Ok(Self {
            profile: load_profile(SharedConfig::new(), &signing)?,
            web_identity: Role::for_web_identity(arguments)?,
            role: Role::from_arguments(arguments)?,
            signing,
            arguments: arguments.clone(),
            cached: Mutex::default(),
        })
    }

    pub(super) fn profile_endpoint(&self) -> Option<&str> {
        self.profile.endpoint_url()
    }

    pub(super) async fn current(&self, aws: &Aws) -> Result<Credential> {
        let mut cached = self.cached.lock().await;
        let soon = Timestamp::now().saturating_add(RENEWAL_MARGIN);
        if let Some(credential) = &*cached
            && credential.expires_in.is_none_or(|expiry| expiry > soon)
        {
            return Ok(credential.clone());
        }
        let mut credential = match &self.web_identity {
            Some(role) => role.assume_with_token(aws, &self.web_identity_token()?).await?,
            None => self.ask_default_chain(aws).await?,
        };
        if let Some(role) = &self.role {
            credential = role.assume(aws, &credential).await?;
        }
        self.check_account(aws, &credential).await?;
        *cached = Some(credential.clone());
        Ok(credential)
    }

    async fn ask_default_chain(&self, aws: &Aws) -> Result<Credential> {
        let variable = |name: &str| self.signing.env_var(name);
        if variable("AWS_ACCESS_KEY_ID").is_some() {
            return self.ask(sources::EnvCredentialProvider::new()).await;
        }
        if let Some(arn) = variable("AWS_ROLE_ARN")
            && let Some(path) = variable("AWS_WEB_IDENTITY_TOKEN_FILE")
        {
            return self.assume_with_token_file(aws, &Role::new(arn, variable("AWS_ROLE_SESSION_NAME")), &path).await;
        }
        if let Some(credential) = self.ask_profile(aws, &self.profile, 0).await? {
            return Ok(credential);
        }
        // A profile may set only a region, and leave the credentials to the machine. One with no settings at all is
        // most likely misspelt, and going on would sign in as someone else.
        let is_named = variable("AWS_PROFILE").is_some_and(|name| name != "default");
        if is_named && self.profile.get("region").is_none() && self.profile.get("output").is_none() {
            return Err(empty_profile(self.profile.name()));
        }
        if CONTAINER_VARIABLES.into_iter().any(|name| variable(name).is_some()) {
            return self.ask(sources::ECSCredentialProvider::new()).await;
        }
        // This source asks nothing where AWS_EC2_METADATA_DISABLED says so.
        self.ask(sources::IMDSv2CredentialProvider::new()).await
    }

    /// `None` for a profile that names no source. `depth` counts the profiles that led here through `source_profile`,
    /// and the future is boxed because of that recursion.
    fn ask_profile<'a>(
        &'a self,
        aws: &'a Aws,
        profile: &'a Profile,
        depth: usize,
    ) -> BoxedFuture<'a, Option<Credential>> {
        Box::pin(async move {
            let keys = keys_of(profile);
            // As the source of a role, a profile's own keys come before its role. So a profile may be its own source.
            if let Some(arn) = profile.get("role_arn")
                && (depth == 0 || keys.is_none())
            {
                return self.assume_profile_role(aws, profile, arn, depth).await.map(Some);
            }
            if keys.is_some() {
                return Ok(keys);
            }
            if profile.get("sso_session").is_some() || profile.get("sso_start_url").is_some() {
                return self.ask(sources::SSOCredentialProvider::new().with_profile(profile.name())).await.map(Some);
            }
            let Some(command) = profile.get("credential_process") else { return Ok(None) };
            self.ask(sources::ProcessCredentialProvider::new().with_command(command.to_owned())).await.map(Some)
        })
    }

    async fn assume_profile_role(&self, aws: &Aws, profile: &Profile, arn: &str, depth: usize) -> Result<Credential> {
        let text = |key: &str| profile.get(key).map(str::to_owned);
        let unusable =
            |why: &str| Diagnostic::error(NO_CREDENTIALS, format!("The profile {:?} {why}.", profile.name()));
        if profile.get("mfa_serial").is_some() {
            return Err(unusable("needs an MFA code").hint("pass in the keys from `aws configure export-credentials`"));
        }
        let mut role = Role::new(arn.into(), text("role_session_name"));
        role.set("DurationSeconds", text("duration_seconds"));
        let signer = match (text("source_profile"), profile.get("credential_source"), text("web_identity_token_file")) {
            (Some(name), None, _) if depth < LONGEST_ROLE_CHAIN => {
                let source = load_profile(SharedConfig::new().with_profile(&name), &self.signing)?;
                self.ask_profile(aws, &source, depth + 1).await?.ok_or_else(|| empty_profile(&name))?
            }
            (Some(_), None, _) => return Err(unusable("is in a cycle of source profiles")),
            (None, Some("Environment"), _) => {
                // Naming a profile hid the environment's keys, which are the very ones that this profile asks for.
                let without_overrides = signing_context(&aws.client, &self.arguments.context, HashMap::new());
                self.ask_in(&without_overrides, sources::EnvCredentialProvider::new()).await?
            }
            (None, Some("EcsContainer"), _) => self.ask(sources::ECSCredentialProvider::new()).await?,
            (None, Some("Ec2InstanceMetadata"), _) => self.ask(sources::IMDSv2CredentialProvider::new()).await?,
            (None, None, Some(path)) => return self.assume_with_token_file(aws, &role, &path).await,
            _ => return Err(unusable("must have one source_profile, credential_source or web_identity_token_file")),
        };
        role.set("ExternalId", text("external_id"));
        role.assume(aws, &signer).await
    }

    async fn ask(&self, source: impl ProvideCredential<Credential = Credential>) -> Result<Credential> {
        self.ask_in(&self.signing, source).await
    }

    async fn ask_in(
        &self,
        signing: &SigningContext,
        source: impl ProvideCredential<Credential = Credential>,
    ) -> Result<Credential> {
        let error = match source.provide_credential(signing).await {
            Ok(Some(credential)) => return Ok(credential),
            Ok(None) => Diagnostic::error(NO_CREDENTIALS, format!("None were found for the {}.", self.arguments.owner)),
            Err(error) => signing::no_credentials("AWS", &error),
        };
        Err(error.hint("set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for SSO, run `aws sso login`"))
    }

    async fn assume_with_token_file(&self, aws: &Aws, role: &Role, path: &str) -> Result<Credential> {
        let token = self.arguments.read_file("web_identity_token_file", path)?;
        role.assume_with_token(aws, token.trim()).await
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

    async fn check_account(&self, aws: &Aws, credential: &Credential) -> Result<()> {
        let allowed = self.arguments.list("allowed_account_ids");
        let forbidden = self.arguments.list("forbidden_account_ids");
        if allowed.is_empty() && forbidden.is_empty() {
            return Ok(());
        }
        let response = aws.call_sts("GetCallerIdentity", &[], Some(credential)).await?;
        let account = response.element("Account").ok_or_else(|| response.malformed("Account"))?;
        let is_allowed = allowed.is_empty() || allowed.contains(&account);
        if !is_allowed || forbidden.contains(&account) {
            let owner = &self.arguments.owner;
            let detail = format!("The credentials are for the account {account}, which the {owner} rules out.");
            return Err(Diagnostic::error("Wrong AWS account", detail));
        }
        Ok(())
    }
}

/// `reqsign` takes its settings from environment variables, so the arguments are given to it under those names.
fn overriding_variables(arguments: &Arguments, endpoints: &Endpoints) -> Result<HashMap<String, String>> {
    let text = |name| arguments.text(name, &[]);
    let mut overrides = HashMap::new();
    // Keys or a profile in the arguments win over all credentials in the environment.
    if text("access_key").is_some() || text("profile").is_some() {
        overrides.insert("AWS_WEB_IDENTITY_TOKEN_FILE".into(), String::new());
        for (name, variable) in KEY_VARIABLES {
            overrides.insert(variable.into(), text(name).unwrap_or_default());
        }
    }
    if arguments.flag("skip_metadata_api_check", &[])? {
        overrides.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
    }
    let files = |name| Some(arguments.list(name).join(PATH_SEPARATOR)).filter(|paths| !paths.is_empty());
    let settings = [
        ("AWS_PROFILE", text("profile")),
        ("AWS_CONFIG_FILE", files("shared_config_files").or(arguments.variable(&["AWS_SHARED_CONFIG_FILE"]))),
        ("AWS_SHARED_CREDENTIALS_FILE", files("shared_credentials_files").or(text("shared_credentials_file"))),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", text("ec2_metadata_service_endpoint")),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", text("ec2_metadata_service_endpoint_mode")),
        ("AWS_SSO_ENDPOINT", endpoints.get("sso").map(|url| format!("{url}/federation/credentials"))),
    ];
    for (variable, value) in settings {
        if let Some(value) = value {
            overrides.insert(variable.into(), value);
        }
    }
    Ok(overrides)
}

/// Needs no runtime: it only reads files, which [`signing_context`] does without waiting.
fn load_profile(files: SharedConfig, signing: &SigningContext) -> Result<Profile> {
    pollster::block_on(files.load(signing)).map_err(|error| signing::no_credentials("AWS", &error))
}

fn keys_of(profile: &Profile) -> Option<Credential> {
    Some(Credential {
        access_key_id: profile.get("aws_access_key_id")?.to_owned(),
        secret_access_key: profile.get("aws_secret_access_key")?.to_owned(),
        session_token: profile.get("aws_session_token").map(str::to_owned),
        expires_in: None,
    })
}

fn empty_profile(name: &str) -> Diagnostic {
    let detail = format!("The profile {name:?} is not in the shared files, or has no credentials.");
    Diagnostic::error(NO_CREDENTIALS, detail)
}
