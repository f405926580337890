//! Sends the requests of AWS's libraries through our client, with its proxies and its trust.

use std::fmt;
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;
use oxisol_syntax::Diagnostic;

use crate::{Client, Request};

/// Makes one attempt for each request, since the libraries know which of their requests to repeat.
#[derive(Clone)]
pub(super) struct Transport {
    client: Client,
    /// The libraries set a short one for metadata services.
    timeout: Option<Duration>,
}

impl Transport {
    pub(super) fn new(client: &Client) -> Self {
        Self { client: client.clone(), timeout: None }
    }

    async fn send(self, given: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let mut request = Request::new(given.method(), given.uri());
        for (name, value) in given.headers() {
            // The client adds the length itself.
            if name != "content-length" {
                request = request.header(name, value);
            }
        }
        request = request.body(given.body().bytes().unwrap_or_default().to_vec());
        if let Some(timeout) = self.timeout {
            request = request.timeout(timeout);
        }
        let answer = self.client.send_once(&request).await;
        let answer = answer.map_err(|error| ConnectorError::io(Diagnostic::from(error).detail.to_string().into()))?;
        let response = http::Response::builder().status(answer.status).body(SdkBody::from(answer.body));
        let mut response = response.map_err(|error| ConnectorError::other(error.into(), None))?;
        *response.headers_mut() = answer.headers;
        HttpResponse::try_from(response).map_err(|error| ConnectorError::other(error.into(), None))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Transport")
    }
}

impl HttpClient for Transport {
    fn http_connector(&self, settings: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        let timeout = settings.read_timeout().map(|read| read + settings.connect_timeout().unwrap_or_default());
        SharedHttpConnector::new(Self { client: self.client.clone(), timeout })
    }
}

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send(request))
    }
}
