//! Access tokens from Microsoft Entra ID, by the first way that the arguments allow, in Terraform's order.

use std::collections::HashMap;
use std::process::Command;
use std::time::{Duration, Instant};

use oxisol_syntax::Diagnostic;
use parking_lot::Mutex;

use crate::Result;
use crate::remote::arguments::Arguments;
use crate::remote::client::{self, Client, Response};

const MANAGED_IDENTITY_ENDPOINT: &str = "http://169.254.169.254/metadata/identity/oauth2/token";

/// Every source hands out tokens with five minutes or more left.
const REUSE: Duration = Duration::from_secs(4 * 60);

pub(super) struct Entra {
    arguments: Arguments,
    client: Client,
    /// By resource.
    tokens: Mutex<HashMap<String, (Instant, Token)>>,
}

#[derive(Clone)]
pub(super) struct Token {
    pub(super) text: String,
    /// The one selected in the Azure CLI.
    pub(super) subscription: Option<String>,
}

impl Entra {
    pub(super) fn new(arguments: &Arguments, client: &Client) -> Self {
        Self { arguments: arguments.clone(), client: client.clone(), tokens: Mutex::default() }
    }

    pub(super) fn token(&self, login: &str, resource: &str) -> Result<Token> {
        let mut tokens = self.tokens.lock();
        if let Some((_, token)) = tokens.get(resource).filter(|(issued, _)| issued.elapsed() < REUSE) {
            return Ok(token.clone());
        }
        let token = self.new_token(login, resource)?;
        tokens.insert(resource.to_owned(), (Instant::now(), token.clone()));
        Ok(token)
    }

    fn new_token(&self, login: &str, resource: &str) -> Result<Token> {
        if let Some(name) =
            ["client_certificate", "client_certificate_path"].into_iter().find(|it| self.text(it).is_some())
        {
            return Err(self.arguments.invalid(name, "is not supported").hint(
                "use OpenID Connect or a client secret, or sign in with `az login --service-principal --certificate`",
            ));
        }
        let response = if let Some(secret) = self.text_or_file("client_secret", &[])? {
            self.exchange(login, resource, &[("client_secret", &secret)])?
        } else if let Some(assertion) = self.federated_token()? {
            let kind = ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
            self.exchange(login, resource, &[kind, ("client_assertion", &assertion)])?
        } else if self.flag("use_msi", false)? {
            self.managed_identity(resource)?
        } else if self.flag("use_cli", true)? {
            return self.ask_cli(resource);
        } else {
            return Err(no_credentials("The azurerm backend has none, and \"use_cli\" is off.".into()));
        };
        Ok(Token { text: response.success()?.json_text("/access_token")?, subscription: None })
    }

    fn exchange(&self, login: &str, resource: &str, proof: &[(&str, &str)]) -> Result<Response> {
        let tenant = self.arguments.required("tenant_id", &["ARM_TENANT_ID", self.in_aks("AZURE_TENANT_ID")?])?;
        let client_id =
            self.client_id()?.map_or_else(|| self.arguments.required("client_id", &["ARM_CLIENT_ID"]), Ok)?;
        let scope = format!("{resource}/.default");
        let fields = [("grant_type", "client_credentials"), ("client_id", &client_id), ("scope", &scope)];
        let url = format!("{login}/{}/oauth2/v2.0/token", client::escape(&tenant));
        let body = client::form(fields.iter().chain(proof).copied());
        self.send("POST", &url, ("content-type", "application/x-www-form-urlencoded"), &body)
    }

    /// The token that a CI system or a cluster issued for this run.
    fn federated_token(&self) -> Result<Option<String>> {
        if !self.flag("use_oidc", false)? && !self.flag("use_aks_workload_identity", false)? {
            return Ok(None);
        }
        if let Some(token) = self.text_or_file("oidc_token", &[self.in_aks("AZURE_FEDERATED_TOKEN_FILE")?])? {
            return Ok(Some(token));
        }
        let arguments = &self.arguments;
        let urls = ["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"];
        let tokens = ["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"];
        let Some(url) = arguments.text("oidc_request_url", &urls) else { return Ok(None) };
        let bearer = format!("Bearer {}", arguments.required("oidc_request_token", &tokens)?);
        let connections = [
            "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
            "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
            "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
        ];
        let (method, query, field) = match &arguments.text("ado_pipeline_service_connection_id", &connections) {
            Some(id) => ("POST", client::form([("api-version", "7.1"), ("serviceConnectionId", id)]), "/oidcToken"),
            None => ("GET", client::form([("audience", "api://AzureADTokenExchange")]), "/value"),
        };
        let url = format!("{url}{}{query}", if url.contains('?') { '&' } else { '?' });
        let headers = [("authorization", bearer.as_str()), ("content-type", "application/json")];
        self.client.send(|| client::request(method, &url, &headers, ""))?.success()?.json_text(field).map(Some)
    }

    fn managed_identity(&self, resource: &str) -> Result<Response> {
        let endpoint = self.text("msi_endpoint").unwrap_or(MANAGED_IDENTITY_ENDPOINT.into());
        let client_id = self.client_id()?;
        let query = [("api-version", "2018-02-01"), ("resource", resource)];
        let query = client::form(query.into_iter().chain(client_id.as_deref().map(|id| ("client_id", id))));
        self.send("GET", &format!("{endpoint}?{query}"), ("metadata", "true"), "")
    }

    fn ask_cli(&self, resource: &str) -> Result<Token> {
        let mut command = Command::new("az");
        command.args(["account", "get-access-token", "--output=json", &format!("--scope={resource}/.default")]);
        // The CLI takes one or the other.
        let subscription = self.text("subscription_id").map(|id| format!("--subscription={id}"));
        command.args(subscription.or(self.text("tenant_id").map(|id| format!("--tenant={id}"))));
        let output =
            command.output().map_err(|error| no_credentials(format!("The Azure CLI cannot be run: {error}.")))?;
        let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let text = |name: &str| answer[name].as_str().map(str::to_owned);
        let refused =
            || no_credentials(format!("The Azure CLI says: {}", String::from_utf8_lossy(&output.stderr).trim()));
        Ok(Token { text: text("accessToken").ok_or_else(refused)?, subscription: text("subscription") })
    }

    fn send(&self, method: &str, url: &str, header: (&str, &str), body: &str) -> Result<Response> {
        self.client.send(|| client::request(method, url, &[header], body.to_owned()))
    }

    fn client_id(&self) -> Result<Option<String>> {
        Ok(self
            .text_or_file("client_id", &[])?
            .or(self.arguments.environment.first(&[self.in_aks("AZURE_CLIENT_ID")?])))
    }

    /// A variable that counts only under a cluster's workload identity; else a name that none has.
    fn in_aks(&self, variable: &'static str) -> Result<&'static str> {
        Ok(if self.flag("use_aks_workload_identity", false)? { variable } else { "" })
    }

    fn text(&self, name: &str) -> Option<String> {
        self.arguments.text(name, &[&variable_for(name)])
    }

    fn flag(&self, name: &str, default: bool) -> Result<bool> {
        self.arguments.flag_or(name, &[&variable_for(name)], default)
    }

    fn text_or_file(&self, name: &str, path_variables: &[&str]) -> Result<Option<String>> {
        let file = format!("{name}_file_path");
        match (self.text(name), self.text(&file).or(self.arguments.environment.first(path_variables))) {
            (None, Some(path)) => Ok(Some(self.arguments.read_file(&file, &path)?.trim().to_owned())),
            (text, _) => Ok(text),
        }
    }
}

fn variable_for(name: &str) -> String {
    format!("ARM_{}", name.to_uppercase())
}

fn no_credentials(detail: String) -> Diagnostic {
    Diagnostic::error("Cannot get Azure credentials", detail)
        .hint("run `az login`, or set ARM_ACCESS_KEY, ARM_SAS_TOKEN, ARM_CLIENT_SECRET, ARM_USE_OIDC or ARM_USE_MSI")
}
