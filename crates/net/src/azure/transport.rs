//! Sends the requests of `azure_identity` through our client, with its retries, its proxies and its trust.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use azure_core::cloud::CloudConfiguration;
use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind;
use azure_core::http::headers::Headers;
use azure_core::http::{AsyncRawResponse, ClientOptions, HttpClient, RetryOptions};
use bytes::Bytes;

use super::{Token, no_credentials};
use crate::{Client, Request, Result};

struct Transport {
    client: Client,
    /// Takes the place of the library's own URL.
    url: Option<String>,
}

/// `token_url` is for Entra ID. The library would drop the path that a private cloud's address for it may have.
pub(super) fn client_options(client: &Client, token_url: Option<String>) -> ClientOptions {
    let transport = Transport { client: client.clone(), url: token_url };
    ClientOptions {
        transport: Some(azure_core::http::Transport::new(Arc::new(transport))),
        retry: RetryOptions::none(),
        // With no cloud, the library would read `AZURE_AUTHORITY_HOST` from the process.
        cloud: Some(Arc::new(CloudConfiguration::AzurePublic)),
        ..ClientOptions::default()
    }
}

/// Asks what one of the library's constructors gave for a token.
pub(super) async fn ask_library(
    credential: azure_core::Result<Arc<impl TokenCredential>>,
    resource: &str,
) -> Result<Token> {
    // The lines after the first hold trace ids and a link to advice for programmers.
    let failure = |error: azure_core::Error| no_credentials(error.to_string().lines().next().unwrap_or_default());
    let scope = format!("{resource}/.default");
    let token = credential.map_err(failure)?.get_token(&[&scope], None).await.map_err(failure)?;
    Ok(Token { text: token.token.secret().to_owned(), expiry: SystemTime::from(token.expires_on), subscription: None })
}

impl fmt::Debug for Transport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Transport")
    }
}

#[async_trait::async_trait]
impl HttpClient for Transport {
    async fn execute_request(&self, given: &azure_core::http::Request) -> azure_core::Result<AsyncRawResponse> {
        let url = self.url.as_deref().unwrap_or(given.url().as_str());
        let mut request = Request::new(given.method().as_str(), url).body(Bytes::from(given.body()));
        for (name, value) in given.headers().iter() {
            // The client adds the length itself.
            if name.as_str() != "content-length" {
                request = request.header(name.as_str(), value.as_str());
            }
        }
        let mut answer = self.client.send(&request).await;
        // The library cannot read Entra ID's refusals, whose descriptions hold line breaks.
        if self.url.is_some() {
            answer = answer.and_then(crate::Response::success);
        }
        let answer =
            answer.map_err(|error| azure_core::Error::with_message(ErrorKind::Other, error.detail.to_string()))?;
        Ok(AsyncRawResponse::from_bytes(answer.status.into(), Headers::new(), answer.body))
    }
}
