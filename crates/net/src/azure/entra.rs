//! Access tokens from Microsoft Entra ID, by the first way that the arguments allow, in Terraform's order.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use oxisol_syntax::Diagnostic;
use tokio::sync::Mutex;

use crate::runtime::run_program;
use crate::{Arguments, Client, Request, Response, Result, urls};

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

    pub(super) async fn token(&self, login: &str, resource: &str) -> Result<Token> {
        let mut tokens = self.tokens.lock().await;
        if let Some((issued, token)) = tokens.get(resource)
            && issued.elapsed() < REUSE
        {
            return Ok(token.clone());
        }
        let token = self.new_token(login, resource).await?;
        tokens.insert(resource.to_owned(), (Instant::now(), token.clone()));
        Ok(token)
    }

    async fn new_token(&self, login: &str, resource: &str) -> Result<Token> {
        for name in ["client_certificate", "client_certificate_path"] {
            if self.text(name).is_some() {
                return Err(self.arguments.invalid(name, "is not supported").hint(
                    "use OpenID Connect or a client secret, or sign in with `az login --service-principal --certificate`",
                ));
            }
        }
        let response = if let Some(secret) = self.text_or_file("client_secret", None)? {
            self.exchange(login, resource, &[("client_secret", &secret)]).await?
        } else if let Some(assertion) = self.federated_token().await? {
            let kind = ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
            self.exchange(login, resource, &[kind, ("client_assertion", &assertion)]).await?
        } else if self.flag("use_msi", false)? {
            self.managed_identity(resource).await?
        } else if self.flag("use_cli", true)? {
            return self.ask_cli(resource).await;
        } else {
            return Err(no_credentials("The azurerm backend has none, and \"use_cli\" is off.".into()));
        };
        Ok(Token { text: response.success()?.json_text("/access_token")?, subscription: None })
    }

    /// Trades the application's `proof` of who it is for a token.
    async fn exchange(&self, login: &str, resource: &str, proof: &[(&str, &str)]) -> Result<Response> {
        let mut tenant_variables = vec!["ARM_TENANT_ID"];
        if self.uses_workload_identity()? {
            tenant_variables.push("AZURE_TENANT_ID");
        }
        let tenant = self.arguments.required("tenant_id", &tenant_variables)?;
        let client_id = match self.client_id()? {
            Some(id) => id,
            None => self.arguments.required("client_id", &["ARM_CLIENT_ID"])?,
        };
        let scope = format!("{resource}/.default");
        let mut form = vec![("grant_type", "client_credentials"), ("client_id", &client_id), ("scope", &scope)];
        form.extend_from_slice(proof);
        let url = format!("{login}/{}/oauth2/v2.0/token", urls::escape(&tenant));
        self.client.send(&Request::new("POST", url).form(form)).await
    }

    /// The token that a CI system or a cluster issued for this run.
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
        // Azure Pipelines and GitHub Actions each have their own form of the request.
        let (method, query, field) = match &arguments.text("ado_pipeline_service_connection_id", &connections) {
            Some(id) => ("POST", urls::form([("api-version", "7.1"), ("serviceConnectionId", id)]), "/oidcToken"),
            None => ("GET", urls::form([("audience", "api://AzureADTokenExchange")]), "/value"),
        };
        let separator = if url.contains('?') { '&' } else { '?' };
        let request = Request::new(method, format!("{url}{separator}{query}"));
        let request = request.bearer(&token).header("content-type", "application/json");
        self.client.send(&request).await?.success()?.json_text(field).map(Some)
    }

    async fn managed_identity(&self, resource: &str) -> Result<Response> {
        let endpoint = self.text("msi_endpoint").unwrap_or(MANAGED_IDENTITY_ENDPOINT.into());
        let client_id = self.client_id()?;
        let mut query = vec![("api-version", "2018-02-01"), ("resource", resource)];
        if let Some(id) = &client_id {
            query.push(("client_id", id));
        }
        let request = Request::new("GET", format!("{endpoint}?{}", urls::form(query))).header("metadata", "true");
        self.client.send(&request).await
    }

    async fn ask_cli(&self, resource: &str) -> Result<Token> {
        let mut command = self.arguments.context.command("az");
        command.args(["account", "get-access-token", "--output=json", &format!("--scope={resource}/.default")]);
        // The CLI takes one or the other.
        if let Some(id) = self.text("subscription_id") {
            command.arg(format!("--subscription={id}"));
        } else if let Some(id) = self.text("tenant_id") {
            command.arg(format!("--tenant={id}"));
        }
        let output = run_program(command).await;
        let output = output.map_err(|error| no_credentials(format!("The Azure CLI cannot be run: {error}.")))?;
        let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let text = |name: &str| answer[name].as_str().map(str::to_owned);
        let refused =
            || no_credentials(format!("The Azure CLI says: {}", String::from_utf8_lossy(&output.stderr).trim()));
        Ok(Token { text: text("accessToken").ok_or_else(refused)?, subscription: text("subscription") })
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

fn no_credentials(detail: String) -> Diagnostic {
    Diagnostic::error("Cannot get Azure credentials", detail)
        .hint("run `az login`, or set ARM_ACCESS_KEY, ARM_SAS_TOKEN, ARM_CLIENT_SECRET, ARM_USE_OIDC or ARM_USE_MSI")
}
