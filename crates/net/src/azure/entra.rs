//! Access tokens from Microsoft Entra ID, by the first way that the arguments allow, in Terraform's order.

use std::fmt;

use azure_core::http::ClientMethodOptions;
use azure_identity::{
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions,
};

use super::certificate::Certificate;
use super::transport::{ask_library, client_options};
use super::{Token, cli, managed_identity, no_credentials};
use crate::renewal::Renewing;
use crate::{Arguments, Client, Request, Result, urls};

const STORAGE_RESOURCE: &str = "https://storage.azure.com";

pub(super) struct Entra {
    arguments: Arguments,
    client: Client,
    /// The library's own cache would fail five minutes before a token expires, if it cannot be renewed.
    storage: Renewing<Token>,
}

/// An application that is registered with Entra ID.
struct Application {
    tenant: String,
    client_id: String,
    token_url: String,
}

/// A signed token that proves who an application is.
struct Assertion(String);

impl Entra {
    pub(super) fn new(arguments: &Arguments, client: &Client) -> Self {
        Self { arguments: arguments.clone(), client: client.clone(), storage: Renewing::default() }
    }

    /// `login` is the address of Entra ID.
    pub(super) async fn storage_token(&self, login: &str) -> Result<Token> {
        let sign_in = || async {
            let token = self.new_token(login, STORAGE_RESOURCE).await?;
            let expiry = token.expiry;
            Ok((token, Some(expiry)))
        };
        self.storage.get(sign_in).await
    }

    /// It is not kept, since the resource manager is asked only before the first request to the storage.
    pub(super) async fn manager_token(&self, login: &str, resource: &str) -> Result<Token> {
        Box::pin(self.new_token(login, resource)).await
    }

    async fn new_token(&self, login: &str, resource: &str) -> Result<Token> {
        if let Some(certificate) = Certificate::from_arguments(&self.arguments)? {
            let application = self.application(login)?;
            let assertion = certificate.assertion(&application.client_id, &application.token_url)?;
            self.exchange_assertion(application, assertion, resource).await
        } else if let Some(secret) = self.text_or_file("client_secret", None)? {
            let Application { tenant, client_id, token_url } = self.application(login)?;
            let options =
                ClientSecretCredentialOptions { client_options: client_options(&self.client, Some(token_url)) };
            ask_library(ClientSecretCredential::new(&tenant, client_id, secret.into(), Some(options)), resource).await
        } else if let Some(assertion) = self.federated_token().await? {
            self.exchange_assertion(self.application(login)?, assertion, resource).await
        } else if self.flag("use_msi", false)? {
            managed_identity::token(&self.arguments, &self.client, self.client_id()?, resource).await
        } else if self.flag("use_cli", true)? {
            cli::token(&self.arguments, resource).await
        } else {
            Err(no_credentials("The azurerm backend has none, and \"use_cli\" is off"))
        }
    }

    fn application(&self, login: &str) -> Result<Application> {
        let mut tenant_variables = vec!["ARM_TENANT_ID"];
        if self.uses_workload_identity()? {
            tenant_variables.push("AZURE_TENANT_ID");
        }
        let tenant = self.arguments.required("tenant_id", &tenant_variables)?;
        let client_id = match self.client_id()? {
            Some(id) => id,
            None => self.arguments.required("client_id", &["ARM_CLIENT_ID"])?,
        };
        let token_url = format!("{login}/{}/oauth2/v2.0/token", urls::escape(&tenant));
        Ok(Application { tenant, client_id, token_url })
    }

    async fn exchange_assertion(&self, application: Application, assertion: String, resource: &str) -> Result<Token> {
        let Application { tenant, client_id, token_url } = application;
        let options =
            ClientAssertionCredentialOptions { client_options: client_options(&self.client, Some(token_url)) };
        let credential = ClientAssertionCredential::new(tenant, client_id, Assertion(assertion), Some(options));
        ask_library(credential, resource).await
    }

    /// The token that a CI system or a cluster issued for this run. The library has no source for GitHub Actions, and
    /// takes the address of Azure Pipelines only from the process's environment.
    async fn federated_token(&self) -> Result<Option<String>> {
        if !self.flag("use_oidc", false)? && !self.uses_workload_identity()? {
            return Ok(None);
        }
        let cluster_file = self.workload_identity_variable("AZURE_FEDERATED_TOKEN_FILE")?;
        if let Some(token) = self.text_or_file("oidc_token", cluster_file)? {
            return Ok(Some(token));
        }
        let arguments = &self.arguments;
        let url_variables = ["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"];
        let token_variables = ["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"];
        let Some(url) = arguments.text("oidc_request_url", &url_variables) else { return Ok(None) };
        let token = arguments.required("oidc_request_token", &token_variables)?;
        let connections = [
            "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
            "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
            "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
        ];
        // Terraform and OpenTofu each have their own name for the argument.
        let connection = arguments.text("ado_service_connection_id", &[]);
        let connection = connection.or_else(|| arguments.text("ado_pipeline_service_connection_id", &connections));
        // Azure Pipelines and GitHub Actions each have their own form of the request.
        let (method, query, field) = match &connection {
            Some(id) => ("POST", urls::form([("api-version", "7.1"), ("serviceConnectionId", id)]), "/oidcToken"),
            None => ("GET", urls::form([("audience", "api://AzureADTokenExchange")]), "/value"),
        };
        let separator = if url.contains('?') { '&' } else { '?' };
        let request = Request::new(method, format!("{url}{separator}{query}"));
        let request = request.bearer(&token).header("content-type", "application/json");
        self.client.send(&request).await?.success()?.json_text(field).map(Some)
    }

    fn client_id(&self) -> Result<Option<String>> {
        Ok(self.text_or_file("client_id", None)?.or(self.workload_identity_variable("AZURE_CLIENT_ID")?))
    }

    fn uses_workload_identity(&self) -> Result<bool> {
        self.flag("use_aks_workload_identity", false)
    }

    /// A variable that a cluster sets, which counts only under `use_aks_workload_identity`.
    fn workload_identity_variable(&self, name: &str) -> Result<Option<String>> {
        Ok(if self.uses_workload_identity()? { self.arguments.variable(&[name]) } else { None })
    }

    fn text(&self, name: &str) -> Option<String> {
        self.arguments.text(name, &[&variable_for(name)])
    }

    fn flag(&self, name: &str, default: bool) -> Result<bool> {
        self.arguments.flag_or(name, &[&variable_for(name)], default)
    }

    /// The argument `name`, or else the contents of the file that `NAME_file_path` or `default_path` names.
    fn text_or_file(&self, name: &str, default_path: Option<String>) -> Result<Option<String>> {
        if let Some(text) = self.text(name) {
            return Ok(Some(text));
        }
        let path_argument = format!("{name}_file_path");
        let Some(path) = self.text(&path_argument).or(default_path) else { return Ok(None) };
        Ok(Some(self.arguments.read_file(&path_argument, &path)?.trim().to_owned()))
    }
}

fn variable_for(name: &str) -> String {
    format!("ARM_{}", name.to_uppercase())
}

impl fmt::Debug for Assertion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Assertion")
    }
}

#[async_trait::async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.clone())
    }
}
