//! Whom Google Cloud calls are made as.
//!
//! `google-cloud-auth` fetches and renews the tokens. It cannot be given an HTTP client or an environment, so it takes
//! these from the process: its proxies, its trust roots, `GCE_METADATA_HOST`, and what an external account's program
//! or AWS source needs. The source of credentials is chosen here, from the context.

use std::fmt;
use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::RsaKeyPair;
use base64::prelude::{BASE64_STANDARD, Engine};
use google_cloud_auth::credentials::service_account::AccessSpecifier;
use google_cloud_auth::credentials::{
    CacheableResource, Credentials, CredentialsProvider, EntityTag, external_account, external_account_authorized_user,
    impersonated, mds, service_account, user_account,
};
use google_cloud_auth::errors::CredentialsError;
use google_cloud_gax::exponential_backoff::{ExponentialBackoff, ExponentialBackoffBuilder};
use google_cloud_gax::retry_policy::{Aip194Strict, RetryPolicyExt};
use google_cloud_gax::retry_throttler::CircuitBreaker;
use http::header::AUTHORIZATION;
use http::{Extensions, HeaderMap, HeaderValue};
use oxisol_syntax::Diagnostic;
use rustls::pki_types::PrivatePkcs1KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use super::{DEFAULT_UNIVERSE, universe};
use crate::urls::{self, Url};
use crate::{Arguments, Options, Result, Retries, with_causes};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const GCLOUD_FILE: &str = ".config/gcloud/application_default_credentials.json";
/// The library sets no limit of its own. This one leaves time for a program that asks the user to sign in.
const TIMEOUT: Duration = Duration::from_secs(300);

/// Left to itself, the library makes one attempt. Its builders have the same methods, but no trait in common.
macro_rules! build_with_retries {
    ($builder:expr) => {
        $builder
            .with_retry_policy(Aip194Strict.with_attempt_limit(Retries::default().count + 1))
            .with_backoff_policy(pauses())
            // Errors cost nothing here. The default would add pauses that do not count as attempts.
            .with_retry_throttler(CircuitBreaker::clamp(1, 0, 0))
            .build()
    };
}

pub(super) struct Signer {
    arguments: Arguments,
    source: Source,
    /// The service account that the source acts as.
    impersonated: Option<String>,
    /// Built for the first request.
    credentials: OnceCell<Credentials>,
}

enum Source {
    Token(String),
    /// The contents of a credentials file.
    File(Json),
    /// The service account that is attached to this machine.
    Metadata,
}

impl Signer {
    /// Takes the arguments of the `gcs` backend, and the variables that stand in for them.
    pub(super) fn for_backend(arguments: &Arguments) -> Result<Self> {
        let given = arguments.text("credentials", &["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"]);
        Self::new(arguments, given, account_to_impersonate(arguments))
    }

    /// As for the backend, except that OpenTofu does not read `GOOGLE_BACKEND_CREDENTIALS` here.
    pub(super) fn for_key_provider(arguments: &Arguments) -> Result<Self> {
        Self::new(arguments, arguments.text("credentials", &["GOOGLE_CREDENTIALS"]), account_to_impersonate(arguments))
    }

    fn new(arguments: &Arguments, given: Option<String>, impersonated: Option<String>) -> Result<Self> {
        let source = match arguments.text("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
            Some(token) => Source::Token(token),
            None => match given.or_else(|| default_file(arguments)) {
                Some(given) => Source::File(read_credentials(arguments, given)?),
                None => Source::Metadata,
            },
        };
        Ok(Self { arguments: arguments.clone(), source, impersonated, credentials: OnceCell::new() })
    }

    /// The headers that authorise a request.
    pub(super) async fn headers(&self) -> Result<HeaderMap> {
        let credentials = self.credentials.get_or_try_init(|| async { self.build() }).await?;
        let answer = tokio::time::timeout(TIMEOUT, credentials.headers(Extensions::new())).await;
        let answer = answer.map_err(|_| no_credentials("No token was issued within 5 minutes"))?;
        let CacheableResource::New { data: mut headers, .. } = answer.map_err(|error| self.failure(&error))? else {
            return Err(no_credentials("No token was issued"));
        };
        if let Some(project) = self.arguments.variable(&["GOOGLE_CLOUD_QUOTA_PROJECT"])
            && let Ok(project) = project.try_into()
        {
            headers.insert("x-goog-user-project", project);
        }
        Ok(headers)
    }

    fn failure(&self, error: &CredentialsError) -> Diagnostic {
        // The library wraps a cause in several layers of general advice.
        let mut cause: &dyn std::error::Error = error;
        let mut innermost = cause;
        while let Some(next) = cause.source() {
            cause = next;
            if cause.is::<CredentialsError>() {
                innermost = cause;
            }
        }
        let reason = with_causes(innermost);
        match self.source {
            Source::Metadata => no_credentials(&format!("None are configured, and this machine has none: {reason}")),
            _ => no_credentials(&reason),
        }
    }

    fn build(&self) -> Result<Credentials> {
        let source = match &self.source {
            Source::Token(token) => {
                let header = format!("Bearer {}", token.trim()).try_into();
                FixedToken(header.map_err(|_| self.arguments.invalid("access_token", "is not a token"))?).into()
            }
            Source::File(json) => {
                self.check_addresses_in(json)?;
                from_file(json.clone())?
            }
            Source::Metadata => self.attached_account()?,
        };
        let Some(account) = &self.impersonated else { return Ok(source) };
        let universe = universe(&self.arguments)?;
        self.check_address(&format!("https://iamcredentials.{universe}"))?;
        let delegates = self.arguments.list("impersonate_service_account_delegates");
        let builder = impersonated::Builder::from_source_credentials(source)
            .with_target_principal(account)
            .with_delegates(delegates.iter().map(|email| format!("projects/-/serviceAccounts/{email}")))
            .with_universe_domain(universe);
        builder.build().map_err(|error| no_credentials(&with_causes(&error)))
    }

    fn attached_account(&self) -> Result<Credentials> {
        let host = self.arguments.variable(&["GCE_METADATA_HOST"]).unwrap_or("metadata.google.internal".into());
        let endpoint = format!("http://{host}");
        self.check_address(&endpoint)?;
        // The library panics if it cannot build its client, as on a system with no certificates.
        if let Err(error) = reqwest::Client::builder().no_proxy().build() {
            return Err(no_credentials(&format!("The metadata service cannot be asked: {}", with_causes(&error))));
        }
        let built = build_with_retries!(mds::Builder::default().with_endpoint(endpoint));
        built.map_err(|error| no_credentials(&with_causes(&error)))
    }

    /// Checks every address that a credentials file sends the library to.
    fn check_addresses_in(&self, json: &Json) -> Result<()> {
        let addresses: &[&str] = match json["type"].as_str() {
            // The library signs such an account's tokens itself.
            Some("service_account") => &[],
            Some("authorized_user") => &["/token_uri"],
            Some("impersonated_service_account") => {
                self.check_addresses_in(&json["source_credentials"])?;
                &["/service_account_impersonation_url"]
            }
            _ => &["/token_url"],
        };
        for pointer in addresses {
            // An address that is left out is Google's own.
            self.check_address(json.pointer(pointer).and_then(Json::as_str).unwrap_or("https://googleapis.com"))?;
        }
        let source = &json["credential_source"];
        let optional = [&source["url"], &source["region_url"], &source["imdsv2_session_token_url"]];
        for url in optional.into_iter().chain([&json["service_account_impersonation_url"]]).filter_map(Json::as_str) {
            self.check_address(url)?;
        }
        Ok(())
    }

    /// Holds the library to the rule that our own client follows in tests.
    fn check_address(&self, url: &str) -> Result<()> {
        let is_loopback = Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(urls::is_loopback));
        if !is_loopback && Options::new(&self.arguments.context).is_loopback_only() {
            return Err(no_credentials(&format!("{}: a test may reach only loopback", urls::without_secrets(url))));
        }
        Ok(())
    }
}

fn account_to_impersonate(arguments: &Arguments) -> Option<String> {
    let variables = ["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];
    arguments.text("impersonate_service_account", &variables)
}

/// The path of the application default credentials, unless they are left to the machine.
fn default_file(arguments: &Arguments) -> Option<String> {
    if let Some(path) = arguments.variable(&["GOOGLE_APPLICATION_CREDENTIALS"]) {
        return Some(path);
    }
    let path = arguments.context.resolve(arguments.context.home()?.join(GCLOUD_FILE));
    if path.exists() { Some(path.to_string_lossy().into_owned()) } else { None }
}

/// `given` is a credentials file's path or its contents.
fn read_credentials(arguments: &Arguments, given: String) -> Result<Json> {
    let text = arguments.file_or_text("credentials", given)?;
    let parsed = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok().filter(Json::is_object);
    let mut json = parsed.ok_or_else(|| {
        no_credentials(&format!("Those of the {} are neither JSON nor the path of a JSON file", arguments.owner))
    })?;
    // A token for one universe must not be shown to another.
    let own_universe = json["universe_domain"].as_str().or(json["source_credentials"]["universe_domain"].as_str());
    let own_universe = own_universe.filter(|name| !name.is_empty()).unwrap_or(DEFAULT_UNIVERSE);
    if own_universe != universe(arguments)? {
        return Err(arguments.invalid("universe_domain", &format!("must be {own_universe:?}, as in the credentials")));
    }
    // The library would look for a relative path in the folder of the process.
    if let Some(Json::String(path)) = json.pointer_mut("/credential_source/file") {
        *path = arguments.context.resolve(&*path).to_string_lossy().into_owned();
    }
    Ok(json)
}

/// The library picks the builder by a file's type only for the file that the process's environment names.
fn from_file(json: Json) -> Result<Credentials> {
    let built = match json["type"].as_str().unwrap_or_default() {
        "service_account" => service_account::Builder::new(complete_key(json))
            .with_access_specifier(AccessSpecifier::from_scopes([SCOPE]))
            .build(),
        "authorized_user" => build_with_retries!(user_account::Builder::new(json)),
        "external_account" => build_with_retries!(external_account::Builder::new(json)),
        "external_account_authorized_user" => build_with_retries!(external_account_authorized_user::Builder::new(json)),
        "impersonated_service_account" => impersonated::Builder::new(json).build(),
        other => return Err(no_credentials(&format!("Credentials of the type {other:?} are not supported"))),
    };
    built.map_err(|error| no_credentials(&with_causes(&error)))
}

/// Terraform also takes a key that was put together by hand: one with no ids, or in the older form of PKCS #1.
fn complete_key(mut json: Json) -> Json {
    for name in ["private_key_id", "project_id"] {
        if json[name].is_null() {
            json[name] = "".into();
        }
    }
    if let Ok(old) = PrivatePkcs1KeyDer::from_pem_slice(json["private_key"].as_str().unwrap_or_default().as_bytes())
        && let Ok(key) = RsaKeyPair::from_der(old.secret_pkcs1_der())
        && let Ok(new) = key.as_der()
    {
        let encoded = BASE64_STANDARD.encode(new.as_ref());
        json["private_key"] = format!("-----BEGIN PRIVATE KEY-----\n{encoded}\n-----END PRIVATE KEY-----\n").into();
    }
    json
}

fn pauses() -> ExponentialBackoff {
    let Retries { first_pause, longest_pause, .. } = Retries::default();
    ExponentialBackoffBuilder::new().with_initial_delay(first_pause).with_maximum_delay(longest_pause).clamp()
}

fn no_credentials(detail: &str) -> Diagnostic {
    Diagnostic::error("Cannot get Google Cloud credentials", format!("{}.", detail.trim_end_matches('.')))
        .hint("run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS")
}

/// An access token that the user has already. The library has no such kind of credentials.
struct FixedToken(HeaderValue);

impl fmt::Debug for FixedToken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("FixedToken")
    }
}

impl CredentialsProvider for FixedToken {
    async fn headers(&self, _: Extensions) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        let data = HeaderMap::from_iter([(AUTHORIZATION, self.0.clone())]);
        Ok(CacheableResource::New { entity_tag: EntityTag::new(), data })
    }
}
