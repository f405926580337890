//! Authorised requests to a storage account's blobs.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use bytes::Bytes;
use parking_lot::Mutex;
use reqsign_core::time::Timestamp;
use reqwest::Url;

use super::entra::Entra;
use crate::Result;
use crate::remote::BASE64;
use crate::remote::arguments::Arguments;
use crate::remote::client::{self, Client, Options, Response};

const BLOB_VERSION: &str = "2023-11-03";
const MANAGER_VERSION: &str = "2023-01-01";
const STORAGE_RESOURCE: &str = "https://storage.azure.com";

/// By names in lower case.
pub(super) type Headers = BTreeMap<String, String>;

pub(super) struct Account {
    pub(super) name: String,
    client: Client,
    arguments: Arguments,
    entra: Entra,
    access: Mutex<Option<Access>>,
}

/// One Azure cloud's addresses.
#[derive(Clone)]
struct Cloud {
    login: String,
    manager: String,
    /// What a token for the resource manager is issued for.
    manager_resource: String,
    storage_domain: String,
}

#[derive(Clone)]
struct Access {
    endpoint: String,
    login: String,
    proof: Proof,
}

#[derive(Clone)]
enum Proof {
    Key(Vec<u8>),
    Signature(String),
    Token,
}

impl Account {
    pub(super) fn new(arguments: &Arguments) -> Result<Self> {
        let name = arguments.required("storage_account_name", &[])?;
        if !name.chars().all(|c| c.is_ascii_alphanumeric()) {
            return Err(arguments.invalid("storage_account_name", "may hold only letters and digits"));
        }
        let timeout = Duration::from_secs(arguments.number("timeout_seconds", &["ARM_TIMEOUT_SECONDS"], 300)?.into());
        let client = Client::new(Options { timeout, ..Options::new(&arguments.environment) });
        let entra = Entra::new(arguments, &client);
        Ok(Self { name, client, arguments: arguments.clone(), entra, access: Mutex::default() })
    }

    /// `path` is escaped already.
    pub(super) fn send(
        &self,
        method: &str,
        path: &str,
        query: &[(&str, &str)],
        headers: Headers,
        body: Bytes,
    ) -> Result<Response> {
        let Access { endpoint, login, proof } = {
            let mut access = self.access.lock();
            let found = access.clone().map_or_else(|| self.find_access(), Ok)?;
            access.insert(found).clone()
        };
        let blob = format!("{endpoint}/{path}");
        self.client.send(|| {
            let (mut headers, mut parameters) = (headers.clone(), vec![client::form(query.iter().copied())]);
            headers.insert("x-ms-version".into(), BLOB_VERSION.into());
            headers.insert("x-ms-date".into(), Timestamp::now().format_http_date());
            let authorization = match &proof {
                Proof::Key(key) => {
                    let text = self.text_to_sign(method, &blob, query, &headers, body.len());
                    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes());
                    Some(format!("SharedKey {}:{}", self.name, BASE64.encode(signature)))
                }
                Proof::Token => Some(format!("Bearer {}", self.entra.token(&login, STORAGE_RESOURCE)?.text)),
                Proof::Signature(signature) => {
                    parameters.push(signature.clone());
                    None
                }
            };
            headers.extend(authorization.map(|it| ("authorization".into(), it)));
            let url = format!("{blob}?{}", parameters.join("&").trim_start_matches('&'));
            client::request(method, url.trim_end_matches('?'), &Vec::from_iter(headers), body.clone())
        })
    }

    /// As "Authorize with Shared Key" in the Blob service's reference lays it out.
    fn text_to_sign(
        &self,
        method: &str,
        url: &str,
        query: &[(&str, &str)],
        headers: &Headers,
        length: usize,
    ) -> String {
        let get = |name| headers.get(name).map_or("", String::as_str);
        let length = if length == 0 { String::new() } else { length.to_string() };
        let mut text =
            format!("{method}\n\n\n{length}\n\n{}\n\n\n\n{}\n\n\n", get("content-type"), get("if-none-match"));
        // The service sorts an underscore before digits.
        let mut own: Vec<_> = headers.iter().filter(|(name, _)| name.starts_with("x-ms-")).collect();
        own.sort_by_cached_key(|(name, _)| name.replace('_', " "));
        own.iter().for_each(|(name, value)| text += &format!("{name}:{value}\n"));
        text += &format!("/{}{}", self.name, Url::parse(url).as_ref().map_or("", Url::path));
        BTreeMap::from_iter(query.iter().copied())
            .iter()
            .for_each(|(name, value)| text += &format!("\n{name}:{value}"));
        text
    }

    fn find_access(&self) -> Result<Access> {
        let (arguments, cloud) = (&self.arguments, self.cloud()?);
        let key = |text: String| {
            BASE64.decode(text).map(Proof::Key).map_err(|_| arguments.invalid("access_key", "must be in base64"))
        };
        let proof = if let Some(text) = arguments.text("access_key", &["ARM_ACCESS_KEY"]) {
            key(text)?
        } else if let Some(signature) = arguments.text("sas_token", &["ARM_SAS_TOKEN"]) {
            Proof::Signature(signature.trim_start_matches('?').to_owned())
        } else if arguments.flag("use_azuread_auth", &["ARM_USE_AZUREAD"])? {
            Proof::Token
        } else {
            key(self.ask_manager(&cloud, "POST", "/listKeys")?.json_text("/keys/0/value")?)?
        };
        let endpoint = match arguments.environment.first(&["AZURE_STORAGE_SERVICE_ENDPOINT"]) {
            Some(endpoint) => endpoint,
            None if arguments.flag("lookup_blob_endpoint", &["ARM_USE_DNS_ZONE_ENDPOINT"])? => {
                self.ask_manager(&cloud, "GET", "")?.json_text("/properties/primaryEndpoints/blob")?
            }
            None => format!("{}.blob.{}", self.name, cloud.storage_domain),
        };
        Ok(Access {
            endpoint: client::endpoint(arguments, "storage_account_name", &endpoint)?,
            login: cloud.login,
            proof,
        })
    }

    fn cloud(&self) -> Result<Cloud> {
        let arguments = &self.arguments;
        if let Some(host) = arguments.text("metadata_host", &["ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"]) {
            let url =
                client::endpoint(arguments, "metadata_host", &host)? + "/metadata/endpoints?api-version=2022-09-01";
            let response = self.client.send(|| client::request::<&str, &str>("GET", &url, &[], ""))?.success()?;
            let text = |pointer| response.json_text(pointer).map(|text| text.trim_end_matches('/').to_owned());
            let manager = text("/resourceManager")?;
            return Ok(Cloud {
                login: text("/authentication/loginEndpoint")?,
                manager_resource: text("/authentication/audiences/0").unwrap_or(manager.clone()),
                manager,
                storage_domain: text("/suffixes/storage")?,
            });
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
        let (login, manager) = (format!("https://{login}"), format!("https://{manager}"));
        Ok(Cloud { login, manager_resource: manager.clone(), manager, storage_domain: storage_domain.into() })
    }

    /// Asks the resource manager about the account.
    fn ask_manager(&self, cloud: &Cloud, method: &str, action: &str) -> Result<Response> {
        let group = self.arguments.required("resource_group_name", &[]).map_err(|error| {
            error.hint("give it a value so that the account's key can be looked up, or set use_azuread_auth = true")
        })?;
        let token = self.entra.token(&cloud.login, &cloud.manager_resource)?;
        let subscription = self.arguments.required("subscription_id", &["ARM_SUBSCRIPTION_ID"]);
        let subscription = subscription.or_else(|error| token.subscription.ok_or(error))?;
        let url = format!(
            "{}/subscriptions/{}/resourceGroups/{}/providers/Microsoft.Storage/storageAccounts/{}{action}\
             ?api-version={MANAGER_VERSION}",
            cloud.manager,
            client::escape(&subscription),
            client::escape(&group),
            self.name
        );
        let headers = [("authorization", format!("Bearer {}", token.text))];
        self.client.send(|| client::request(method, &url, &headers, ""))?.success()
    }
}
