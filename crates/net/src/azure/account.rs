//! Authorised requests to a storage account's blobs.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use bytes::Bytes;
use tokio::sync::OnceCell;

use super::entra::Entra;
use crate::client::HttpRequest;
use crate::digest::sha256;
use crate::urls::{self, Url};
use crate::{Arguments, Client, Options, Request, Response, Result};

const BLOB_VERSION: &str = "2023-11-03";
const MANAGER_VERSION: &str = "2023-01-01";

/// By names in lower case.
pub type Headers = BTreeMap<String, String>;

pub struct Account {
    name: String,
    client: Client,
    arguments: Arguments,
    entra: Entra,
    /// Found for the first request.
    access: OnceCell<Access>,
}

/// A request to the Blob service, in the parts that its signature covers.
#[derive(Default)]
pub struct BlobRequest<'a> {
    pub method: &'a str,
    /// The container, perhaps with a blob's name. It is escaped already.
    pub path: &'a str,
    pub query: &'a [(&'a str, &'a str)],
    pub headers: Headers,
    pub body: Bytes,
}

/// One Azure cloud's addresses.
struct Cloud {
    login: String,
    manager: String,
    /// What a token for the resource manager is issued for.
    manager_resource: String,
    storage_domain: String,
}

struct Access {
    endpoint: String,
    authorization: Authorization,
}

enum Authorization {
    SharedKey(Vec<u8>),
    /// A SAS token, which goes into the query.
    SharedAccessSignature(String),
    /// Tokens from Entra ID at this address.
    Entra {
        login: String,
    },
}

impl Account {
    /// Takes the arguments of the `azurerm` backend.
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let name = arguments.required("storage_account_name", &[])?;
        if !name.chars().all(|c| c.is_ascii_alphanumeric()) {
            return Err(arguments.invalid("storage_account_name", "may hold only letters and digits"));
        }
        let mut options = Options::new(&arguments.context);
        let seconds = arguments.number("timeout_seconds", &["ARM_TIMEOUT_SECONDS"], 300)?;
        options.silence_timeout = Duration::from_secs(seconds.into());
        let client = Client::new(options);
        let entra = Entra::new(arguments, &client);
        Ok(Self { name, client, arguments: arguments.clone(), entra, access: OnceCell::new() })
    }

    /// The headers that give the Blob service a key or a scope to encrypt with: those for reads, and those for writes.
    pub fn encryption_headers(&self) -> Result<(Headers, Headers)> {
        const KEY: &str = "customer_provided_key";
        let key = self.arguments.text(KEY, &["ARM_CUSTOMER_PROVIDED_KEY"]);
        match (key, self.arguments.text("encryption_scope", &["ARM_ENCRYPTION_SCOPE"])) {
            (None, None) => Ok((Headers::new(), Headers::new())),
            (None, Some(scope)) => Ok((Headers::new(), Headers::from([("x-ms-encryption-scope".into(), scope)]))),
            (Some(key), None) => {
                let key = self.arguments.customer_key(KEY, &key)?;
                let headers = Headers::from([
                    ("x-ms-encryption-algorithm".into(), "AES256".into()),
                    ("x-ms-encryption-key".into(), BASE64.encode(key)),
                    ("x-ms-encryption-key-sha256".into(), BASE64.encode(sha256(&key))),
                ]);
                Ok((headers.clone(), headers))
            }
            (Some(_), Some(_)) => Err(self.arguments.invalid(KEY, "cannot be set with \"encryption_scope\"")),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub async fn send(&self, request: &BlobRequest<'_>) -> Result<Response> {
        let access = self.access.get_or_try_init(|| self.find_access()).await?;
        self.client.send_signed(|| self.authorize(access, request)).await
    }

    async fn authorize(&self, access: &Access, request: &BlobRequest<'_>) -> Result<HttpRequest> {
        let blob_url = format!("{}/{}", access.endpoint, request.path);
        let mut query = urls::form(request.query.iter().copied());
        let mut headers = request.headers.clone();
        headers.insert("x-ms-version".into(), BLOB_VERSION.into());
        headers.insert("x-ms-date".into(), jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string());
        match &access.authorization {
            Authorization::SharedKey(key) => {
                let text = self.text_to_sign(request, &blob_url, &headers);
                let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes());
                headers.insert("authorization".into(), format!("SharedKey {}:{}", self.name, BASE64.encode(signature)));
            }
            Authorization::Entra { login } => {
                let token = self.entra.storage_token(login).await?;
                headers.insert("authorization".into(), format!("Bearer {}", token.text));
            }
            Authorization::SharedAccessSignature(signature) if query.is_empty() => query.clone_from(signature),
            Authorization::SharedAccessSignature(signature) => query += &format!("&{signature}"),
        }
        let url = if query.is_empty() { blob_url } else { format!("{blob_url}?{query}") };
        Request::new(request.method, url).headers(&Vec::from_iter(headers)).body(request.body.clone()).to_http()
    }

    /// As "Authorize with Shared Key" in the Blob service's reference lays it out. The empty lines stand for standard
    /// headers that are never sent.
    fn text_to_sign(&self, request: &BlobRequest<'_>, url: &str, headers: &Headers) -> String {
        let header = |name| headers.get(name).map_or("", String::as_str);
        let length = if request.body.is_empty() { String::new() } else { request.body.len().to_string() };
        let mut text = format!(
            "{}\n\n\n{length}\n\n{}\n\n\n\n{}\n\n\n",
            request.method,
            header("content-type"),
            header("if-none-match")
        );
        let mut service_headers: Vec<_> = headers.iter().filter(|(name, _)| name.starts_with("x-ms-")).collect();
        // The service sorts an underscore before digits.
        service_headers.sort_by_cached_key(|(name, _)| name.replace('_', " "));
        for (name, value) in service_headers {
            text += &format!("{name}:{value}\n");
        }
        text += &format!("/{}{}", self.name, Url::parse(url).as_ref().map_or("", Url::path));
        for (name, value) in BTreeMap::from_iter(request.query.iter().copied()) {
            text += &format!("\n{name}:{value}");
        }
        text
    }

    async fn find_access(&self) -> Result<Access> {
        let arguments = &self.arguments;
        let cloud = self.cloud().await?;
        let authorization = if let Some(key) = arguments.text("access_key", &["ARM_ACCESS_KEY"]) {
            self.shared_key(&key)?
        } else if let Some(signature) = arguments.text("sas_token", &["ARM_SAS_TOKEN"]) {
            Authorization::SharedAccessSignature(signature.trim_start_matches('?').to_owned())
        } else if arguments.flag("use_azuread_auth", &["ARM_USE_AZUREAD"])? {
            Authorization::Entra { login: cloud.login.clone() }
        } else {
            self.shared_key(&self.ask_manager(&cloud, "POST", "/listKeys").await?.json_text("/keys/0/value")?)?
        };
        let endpoint = match arguments.variable(&["AZURE_STORAGE_SERVICE_ENDPOINT"]) {
            Some(endpoint) => endpoint,
            None if arguments.flag("lookup_blob_endpoint", &["ARM_USE_DNS_ZONE_ENDPOINT"])? => {
                self.ask_manager(&cloud, "GET", "").await?.json_text("/properties/primaryEndpoints/blob")?
            }
            None => format!("{}.blob.{}", self.name, cloud.storage_domain),
        };
        Ok(Access { endpoint: arguments.endpoint("storage_account_name", &endpoint)?, authorization })
    }

    fn shared_key(&self, text: &str) -> Result<Authorization> {
        let key = BASE64.decode(text).map_err(|_| self.arguments.invalid("access_key", "must be in base64"))?;
        Ok(Authorization::SharedKey(key))
    }

    async fn cloud(&self) -> Result<Cloud> {
        let arguments = &self.arguments;
        if let Some(host) = arguments.text("metadata_host", &["ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"]) {
            return self.discover_cloud(&host).await;
        }
        let name = arguments.text("environment", &["ARM_ENVIRONMENT"]).unwrap_or_default().to_lowercase();
        let (login, manager, storage_domain) = match name.as_str() {
            "" | "public" | "global" => ("login.microsoftonline.com", "management.azure.com", "core.windows.net"),
            "usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod" => {
                ("login.microsoftonline.us", "management.usgovcloudapi.net", "core.usgovcloudapi.net")
            }
            "china" => ("login.chinacloudapi.cn", "management.chinacloudapi.cn", "core.chinacloudapi.cn"),
            _ => return Err(arguments.invalid("environment", "must be \"public\", \"usgovernment\" or \"china\"")),
        };
        Ok(Cloud {
            login: format!("https://{login}"),
            manager: format!("https://{manager}"),
            manager_resource: format!("https://{manager}"),
            storage_domain: storage_domain.into(),
        })
    }

    async fn discover_cloud(&self, host: &str) -> Result<Cloud> {
        let url = self.arguments.endpoint("metadata_host", host)? + "/metadata/endpoints?api-version=2022-09-01";
        let response = self.client.send(&Request::new("GET", url)).await?.success()?;
        let text = |pointer| response.json_text(pointer).map(|text| text.trim_end_matches('/').to_owned());
        let manager = text("/resourceManager")?;
        Ok(Cloud {
            login: text("/authentication/loginEndpoint")?,
            manager_resource: text("/authentication/audiences/0").unwrap_or(manager.clone()),
            manager,
            storage_domain: text("/suffixes/storage")?,
        })
    }

    /// Asks the resource manager about the account.
    async fn ask_manager(&self, cloud: &Cloud, method: &str, action: &str) -> Result<Response> {
        let group = self.arguments.required("resource_group_name", &[]).map_err(|error| {
            error.hint("give it a value so that the account's key can be looked up, or set use_azuread_auth = true")
        })?;
        let token = self.entra.manager_token(&cloud.login, &cloud.manager_resource).await?;
        let subscription = self.arguments.required("subscription_id", &["ARM_SUBSCRIPTION_ID"]);
        let subscription = subscription.or_else(|error| token.subscription.ok_or(error))?;
        let url = format!(
            "{}/subscriptions/{}/resourceGroups/{}/providers/Microsoft.Storage/storageAccounts/{}{action}\
             ?api-version={MANAGER_VERSION}",
            cloud.manager,
            urls::escape(&subscription),
            urls::escape(&group),
            self.name
        );
        self.client.send(&Request::new(method, url).bearer(&token.text)).await?.success()
    }
}
