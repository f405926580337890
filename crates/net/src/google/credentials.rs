//! Whom Google Cloud calls are made as.

use std::collections::HashMap;

use reqsign_core::{ProvideCredential, Signer};
use reqsign_google as google;

use crate::signing::signing_context;
use crate::{Arguments, Client, Result};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub(super) type GoogleSigner = Signer<google::Credential>;

/// Signs with an access token, else with given credentials, else with the application's default ones.
pub(super) fn signer(arguments: &Arguments, client: &Client) -> Result<GoogleSigner> {
    if let Some(token) = arguments.text("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
        return Ok(with_impersonation(arguments, client, google::TokenCredentialProvider::new(token)));
    }
    let variables = ["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"];
    let Some(given) = arguments.text("credentials", &variables) else {
        let source = google::DefaultCredentialProvider::new();
        let source = google::ServiceAccountTokenCredentialProvider::from_provider(source).with_scope(SCOPE);
        return Ok(with_impersonation(arguments, client, source));
    };
    let text = arguments.file_or_text("credentials", given)?;
    let invalid = || arguments.invalid("credentials", "must be credentials in JSON, or the path of a file with them");
    let json: serde_json::Value = serde_json::from_str(&text).map_err(|_| invalid())?;
    let source = google::StaticCredentialProvider::new(text).with_scope(SCOPE);
    let mut source = google::ServiceAccountTokenCredentialProvider::from_provider(source).with_scope(SCOPE);
    if let Some(url) = json["token_uri"].as_str() {
        source = source.with_token_uri(url).map_err(|_| invalid())?;
    }
    Ok(with_impersonation(arguments, client, source))
}

/// Signs as `source`, or as the service account that the arguments ask it to impersonate.
fn with_impersonation(
    arguments: &Arguments,
    client: &Client,
    source: impl ProvideCredential<Credential = google::Credential>,
) -> GoogleSigner {
    let signing = signing_context(client, &arguments.context, HashMap::new());
    let signer = google::RequestSigner::new("storage");
    let variables = ["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];
    let Some(account) = arguments.text("impersonate_service_account", &variables) else {
        return Signer::new(signing, source, signer);
    };
    let delegates = arguments.list("impersonate_service_account_delegates");
    let grant = google::ServiceAccountImpersonationGrant::new(account, [SCOPE]).with_delegates(delegates);
    Signer::new(signing, google::ServiceAccountImpersonationCredentialProvider::new(source, grant), signer)
}
