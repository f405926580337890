//! The `gcs` backend: objects in Google Cloud Storage, locked by an object that only one writer can create.

use std::sync::Arc;

use base64::Engine;
use bytes::Bytes;
use oxisol_model::BlockSchema;
use oxisol_value::Type;
use reqsign_core::{ProvideCredential, Signer};
use reqsign_google as google;

use super::arguments::Arguments;
use super::client::{self, Client, Options, Request, Response};
use super::{BASE64, arguments_of, check_holder, customer_key, optional, sha256, signing};
use crate::kind::Kind;
use crate::store::Workspaces;
use crate::{LockError, LockInfo, Result, StateStore};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub(super) const KIND: Kind = Kind {
    name: "gcs",
    schema,
    only_terraform: "",
    only_opentofu: "universe_domain",
    configure: |values| configure(&arguments_of("gcs", values)),
};

pub(super) struct Bucket {
    client: Client,
    /// `None` for an emulator.
    signer: Option<Signer<google::Credential>>,
    /// What comes before `/storage/v1`.
    endpoint: String,
    name: String,
    /// Empty, or ending in a slash.
    prefix: String,
    /// For states only, as in Terraform.
    key_headers: Vec<(&'static str, String)>,
    kms_key: Option<String>,
}

struct Store {
    bucket: Arc<Bucket>,
    state: String,
    lock: String,
    held: Option<String>,
}

fn schema() -> BlockSchema {
    let texts = "bucket prefix credentials access_token impersonate_service_account encryption_key kms_encryption_key \
                 storage_custom_endpoint universe_domain";
    let delegates = optional(Type::list(Type::String), "impersonate_service_account_delegates");
    BlockSchema::new([optional(Type::String, texts), delegates].concat())
}

pub(super) fn configure(arguments: &Arguments) -> Result<Box<dyn Workspaces>> {
    Ok(Box::new(Arc::new(Bucket::new(arguments)?)))
}

impl Bucket {
    pub(super) fn new(arguments: &Arguments) -> Result<Self> {
        let client = Client::new(Options::new(&arguments.environment));
        let custom = ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"];
        let universe =
            arguments.text("universe_domain", &["GOOGLE_BACKEND_UNIVERSE_DOMAIN", "GOOGLE_CLOUD_UNIVERSE_DOMAIN"]);
        if universe.is_some_and(|domain| domain != "googleapis.com") {
            return Err(arguments.invalid("universe_domain", "is not supported, other than \"googleapis.com\""));
        }
        let emulator = arguments.environment.first(&["STORAGE_EMULATOR_HOST"]);
        let emulator = emulator.map(|host| if host.contains("://") { host } else { format!("http://{host}") });
        let endpoint = arguments.text("storage_custom_endpoint", &custom).or(emulator.clone());
        let endpoint = client::endpoint(
            arguments,
            "storage_custom_endpoint",
            endpoint.as_deref().unwrap_or("storage.googleapis.com"),
        )?;
        let endpoint = endpoint.split("/storage/v1").next().unwrap_or_default().to_owned();

        let kms_key = arguments.text("kms_encryption_key", &["GOOGLE_KMS_ENCRYPTION_KEY"]);
        let mut key_headers = Vec::new();
        if let Some(key) = arguments.text("encryption_key", &["GOOGLE_ENCRYPTION_KEY"]) {
            if kms_key.is_some() {
                return Err(arguments.invalid("encryption_key", "cannot be set with \"kms_encryption_key\""));
            }
            let key = customer_key(arguments, "encryption_key", &file_or_text(arguments, "encryption_key", key)?)?;
            key_headers.extend([
                ("x-goog-encryption-algorithm", "AES256".into()),
                ("x-goog-encryption-key", BASE64.encode(key)),
                ("x-goog-encryption-key-sha256", BASE64.encode(sha256(&key))),
            ]);
        }
        let prefix = arguments.text("prefix", &[]).unwrap_or_default();
        let prefix =
            prefix.split('/').filter(|step| !matches!(*step, "" | ".")).map(|step| format!("{step}/")).collect();
        let signer = emulator.is_none().then(|| signer(arguments, &client)).transpose()?;
        let name = arguments.required("bucket", &[])?;
        Ok(Self { client, signer, endpoint, name, prefix, key_headers, kms_key })
    }
}

fn file_or_text(arguments: &Arguments, name: &str, given: String) -> Result<String> {
    let is_file = std::path::Path::new(&arguments.environment.expand_home(&given)).is_file();
    if is_file { arguments.read_file(name, &given) } else { Ok(given) }
}

fn signer(arguments: &Arguments, client: &Client) -> Result<Signer<google::Credential>> {
    if let Some(token) = arguments.text("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
        return Ok(acting_as(arguments, client, google::TokenCredentialProvider::new(token)));
    }
    let variables = ["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"];
    let Some(given) = arguments.text("credentials", &variables) else {
        let default =
            google::ServiceAccountTokenCredentialProvider::from_provider(google::DefaultCredentialProvider::new());
        return Ok(acting_as(arguments, client, default.with_scope(SCOPE)));
    };
    let text = file_or_text(arguments, "credentials", given)?;
    let invalid = || arguments.invalid("credentials", "must be credentials in JSON, or the path of a file with them");
    let json: serde_json::Value = serde_json::from_str(&text).map_err(|_| invalid())?;
    let source = google::StaticCredentialProvider::new(text).with_scope(SCOPE);
    let mut source = google::ServiceAccountTokenCredentialProvider::from_provider(source).with_scope(SCOPE);
    if let Some(url) = json["token_uri"].as_str() {
        source = source.with_token_uri(url).map_err(|_| invalid())?;
    }
    Ok(acting_as(arguments, client, source))
}

fn acting_as(
    arguments: &Arguments,
    client: &Client,
    source: impl ProvideCredential<Credential = google::Credential>,
) -> Signer<google::Credential> {
    let (context, signer) =
        (signing::context(client, arguments.environment.clone()), google::RequestSigner::new("storage"));
    let variables = ["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];
    let Some(account) = arguments.text("impersonate_service_account", &variables) else {
        return Signer::new(context, source, signer);
    };
    let delegates = arguments.list("impersonate_service_account_delegates");
    let grant = google::ServiceAccountImpersonationGrant::new(account, [SCOPE]).with_delegates(delegates);
    Signer::new(context, google::ServiceAccountImpersonationCredentialProvider::new(source, grant), signer)
}

impl Bucket {
    /// `path` follows the URL of the bucket's objects.
    fn send(&self, method: &str, path: &str, headers: &[(&str, String)], body: Bytes) -> Result<Response> {
        let upload = if method == "POST" { "/upload" } else { "" };
        let url = format!("{}{upload}/storage/v1/b/{}/o{path}", self.endpoint, client::escape(&self.name));
        self.client.send(|| {
            let (mut head, body) = client::request(method, &url, headers, body.clone())?.into_parts();
            if let Some(signer) = &self.signer {
                pollster::block_on(signer.sign(&mut head, None)).map_err(|error| {
                    signing::no_credentials("Google Cloud", &error)
                        .hint("run `gcloud auth application-default login`, or set GOOGLE_CREDENTIALS")
                })?;
            }
            Ok(Request::from_parts(head, body))
        })
    }

    fn get(&self, object: &str, headers: &[(&str, String)]) -> Result<Option<Response>> {
        let response = self.send("GET", &format!("/{}?alt=media", client::escape(object)), headers, Bytes::new())?;
        if response.status == 404 {
            // A missing bucket has the same answer, but cannot be listed.
            return self.page(&[("maxResults", "1"), ("prefix", object)]).map(|_| None);
        }
        response.success().map(Some)
    }

    fn put(
        &self,
        object: &str,
        option: Option<(&str, &str)>,
        headers: &[(&str, String)],
        body: Bytes,
    ) -> Result<Response> {
        let query = client::form([("uploadType", "media"), ("name", object)].into_iter().chain(option));
        self.send(
            "POST",
            &format!("?{query}"),
            &[headers, &[("content-type", "application/json".into())]].concat(),
            body,
        )
    }

    fn remove(&self, object: &str, query: &str) -> Result<()> {
        let response = self.send("DELETE", &format!("/{}{query}", client::escape(object)), &[], Bytes::new())?;
        if response.status == 404 { Ok(()) } else { response.success().map(drop) }
    }

    pub(super) fn download(&self, object: &str, generation: Option<&str>) -> Result<Bytes> {
        let query = client::form([("alt", "media")].into_iter().chain(generation.map(|it| ("generation", it))));
        Ok(self.send("GET", &format!("/{}?{query}", client::escape(object)), &[], Bytes::new())?.success()?.body)
    }

    pub(super) fn names(&self, query: &[(&str, &str)]) -> Result<Vec<String>> {
        let (mut names, mut token) = (Vec::new(), String::new());
        loop {
            let page = self.page(&[query, &[("pageToken", &token)]].concat())?;
            let items = page["items"].as_array().into_iter().flatten();
            names.extend(items.filter_map(|item| item["name"].as_str()).map(String::from));
            let Some(next) = page["nextPageToken"].as_str().filter(|next| !next.is_empty()) else { return Ok(names) };
            token = next.to_owned();
        }
    }

    fn page(&self, query: &[(&str, &str)]) -> Result<serde_json::Value> {
        Ok(self.send("GET", &format!("?{}", client::form(query.iter().copied())), &[], Bytes::new())?.success()?.json())
    }
}

impl Workspaces for Arc<Bucket> {
    fn list(&self) -> Result<Vec<String>> {
        let objects = self.names(&[("delimiter", "/"), ("prefix", &self.prefix)])?;
        Ok(objects
            .iter()
            .filter_map(|it| it.strip_prefix(&self.prefix)?.strip_suffix(".tfstate"))
            .map(String::from)
            .collect())
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        let [state, lock] = ["tfstate", "tflock"].map(|suffix| format!("{}{workspace}.{suffix}", self.prefix));
        Ok(Box::new(Store { bucket: self.clone(), state, lock, held: None }))
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        self.remove(&format!("{}{workspace}.tfstate", self.prefix), "")
    }
}

impl Store {
    /// With the lock object's generation.
    fn holder(&self) -> Result<(Option<Box<LockInfo>>, String)> {
        let found = self.bucket.get(&self.lock, &[])?;
        Ok(found
            .map(|it| (LockInfo::from_json(&it.body), it.header("x-goog-generation").to_owned()))
            .unwrap_or_default())
    }

    /// Terraform shows the generation as the lock's id, so either will do.
    fn release(&self, id: &str) -> Result<()> {
        let (holder, generation) = self.holder()?;
        if generation.is_empty() || generation != id {
            check_holder(holder.as_deref(), id)?;
        }
        let condition = Some(generation).filter(|it| !it.is_empty()).map(|it| format!("?ifGenerationMatch={it}"));
        self.bucket.remove(&self.lock, &condition.unwrap_or_default())
    }
}

impl StateStore for Store {
    fn location(&self) -> String {
        format!("gs://{}/{}", self.bucket.name, self.state)
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        Ok(self.bucket.get(&self.state, &self.bucket.key_headers)?.map(|it| it.body).filter(|body| !body.is_empty()))
    }

    fn write(&mut self, bytes: Bytes) -> Result<()> {
        let kms_key = self.bucket.kms_key.as_deref().map(|key| ("kmsKeyName", key));
        self.bucket.put(&self.state, kms_key, &self.bucket.key_headers, bytes)?.success().map(drop)
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        let response = self.bucket.put(&self.lock, Some(("ifGenerationMatch", "0")), &[], info.to_json().into())?;
        if response.status == 412 {
            info.check_is(self.holder()?.0)?;
        } else {
            response.success()?;
        }
        self.held = Some(info.id.clone());
        Ok(())
    }

    fn unlock(&mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), |id| self.release(&id))
    }

    fn force_unlock(&mut self, id: &str) -> Result<()> {
        self.release(id)
    }
}
