//! Objects in Cloud Storage, through its JSON API.

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use bytes::Bytes;

use super::credentials::Signer;
use super::universe;
use crate::client::HttpRequest;
use crate::digest::sha256;
use crate::{Arguments, Client, Options, Request, Response, Result, urls};

pub struct Bucket {
    client: Client,
    /// `None` for an emulator.
    signer: Option<Signer>,
    /// What comes before `/storage/v1`.
    endpoint: String,
    name: String,
    /// These give the customer's own encryption key, if there is one.
    key_headers: Vec<(&'static str, String)>,
    kms_key: Option<String>,
}

pub struct Object {
    pub bytes: Bytes,
    /// Changes with every write. Empty if the server does not tell.
    pub generation: String,
}

impl Bucket {
    /// Takes the arguments of the `gcs` backend.
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let emulator = arguments.variable(&["STORAGE_EMULATOR_HOST"]);
        let endpoint = endpoint(arguments, emulator.as_deref())?;

        let kms_key = arguments.text("kms_encryption_key", &["GOOGLE_KMS_ENCRYPTION_KEY"]);
        let mut key_headers = Vec::new();
        if let Some(given) = arguments.text("encryption_key", &["GOOGLE_ENCRYPTION_KEY"]) {
            if kms_key.is_some() {
                return Err(arguments.invalid("encryption_key", "cannot be set with \"kms_encryption_key\""));
            }
            let key = arguments.customer_key("encryption_key", &arguments.file_or_text("encryption_key", given)?)?;
            key_headers = vec![
                ("x-goog-encryption-algorithm", "AES256".into()),
                ("x-goog-encryption-key", BASE64.encode(key)),
                ("x-goog-encryption-key-sha256", BASE64.encode(sha256(&key))),
            ];
        }
        let client = Client::new(Options::new(&arguments.context));
        let signer = if emulator.is_some() { None } else { Some(Signer::for_backend(arguments)?) };
        let name = arguments.required("bucket", &[])?;
        Ok(Self { client, signer, endpoint, name, key_headers, kms_key })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `None` only where the bucket exists and has no such object.
    pub async fn get(&self, object: &str) -> Result<Option<Object>> {
        self.get_with(object, &[]).await
    }

    /// As [`Self::get`], for what [`Self::put_encrypted`] wrote.
    pub async fn get_encrypted(&self, object: &str) -> Result<Option<Object>> {
        self.get_with(object, &self.key_headers).await
    }

    /// An object that must exist, perhaps in an earlier generation.
    pub async fn download(&self, object: &str, generation: Option<&str>) -> Result<Bytes> {
        let mut path = format!("/{}?alt=media", urls::escape(object));
        if let Some(generation) = generation {
            path += &format!("&generation={}", urls::escape(generation));
        }
        Ok(self.send(self.request("GET", &path)).await?.success()?.body)
    }

    /// Writes JSON under the encryption key that the arguments give, or else under the bucket's own.
    pub async fn put_encrypted(&self, object: &str, json: Bytes) -> Result<()> {
        let kms_key = self.kms_key.as_deref().map(|key| ("kmsKeyName", key));
        self.send(self.upload(object, kms_key, json).headers(&self.key_headers)).await?.success()?;
        Ok(())
    }

    /// Writes JSON unless the object exists, and says whether it did.
    pub async fn put_if_absent(&self, object: &str, json: Bytes) -> Result<bool> {
        let response = self.send(self.upload(object, Some(("ifGenerationMatch", "0")), json)).await?;
        if response.status == 412 {
            return Ok(false);
        }
        response.success()?;
        Ok(true)
    }

    /// An object that is missing counts as deleted. With a `generation`, any other one is refused.
    pub async fn delete(&self, object: &str, generation: Option<&str>) -> Result<()> {
        let mut path = format!("/{}", urls::escape(object));
        if let Some(generation) = generation {
            path += &format!("?ifGenerationMatch={}", urls::escape(generation));
        }
        let response = self.send(self.request("DELETE", &path)).await?;
        if response.status != 404 {
            response.success()?;
        }
        Ok(())
    }

    /// The names of the objects that `query`, such as a `prefix`, selects.
    pub async fn list(&self, query: &[(&str, &str)]) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let mut token = String::new();
        loop {
            let page = self.page(&[query, &[("pageToken", &token)]].concat()).await?;
            let items = page["items"].as_array().into_iter().flatten();
            names.extend(items.filter_map(|item| item["name"].as_str()).map(String::from));
            match page["nextPageToken"].as_str() {
                None | Some("") => return Ok(names),
                Some(next) => token = next.to_owned(),
            }
        }
    }

    async fn get_with(&self, object: &str, headers: &[(&str, String)]) -> Result<Option<Object>> {
        let request = self.request("GET", &format!("/{}?alt=media", urls::escape(object))).headers(headers);
        let response = self.send(request).await?;
        if response.status == 404 {
            // A missing bucket has the same answer, but cannot be listed.
            self.page(&[("maxResults", "1"), ("prefix", object)]).await?;
            return Ok(None);
        }
        let response = response.success()?;
        Ok(Some(Object { generation: response.header("x-goog-generation").to_owned(), bytes: response.body }))
    }

    async fn page(&self, query: &[(&str, &str)]) -> Result<serde_json::Value> {
        let request = self.request("GET", &format!("?{}", urls::form(query.iter().copied())));
        Ok(self.send(request).await?.success()?.json())
    }

    /// `path` follows the URL of the bucket's objects.
    fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, format!("{}/storage/v1/b/{}/o{path}", self.endpoint, urls::escape(&self.name)))
    }

    fn upload(&self, object: &str, option: Option<(&str, &str)>, json: Bytes) -> Request {
        let query = urls::form([("uploadType", "media"), ("name", object)].into_iter().chain(option));
        let url = format!("{}/upload/storage/v1/b/{}/o?{query}", self.endpoint, urls::escape(&self.name));
        Request::new("POST", url).header("content-type", "application/json").body(json)
    }

    async fn send(&self, request: Request) -> Result<Response> {
        self.client.send_signed(|| self.sign(&request)).await
    }

    async fn sign(&self, request: &Request) -> Result<HttpRequest> {
        let mut request = request.to_http()?;
        if let Some(signer) = &self.signer {
            request.headers_mut().extend(signer.headers().await?);
        }
        Ok(request)
    }
}

fn endpoint(arguments: &Arguments, emulator: Option<&str>) -> Result<String> {
    let variables = ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"];
    let given = match (arguments.text("storage_custom_endpoint", &variables), emulator) {
        (Some(custom), _) => custom,
        (None, Some(url)) if url.contains("://") => url.to_owned(),
        (None, Some(host)) => format!("http://{host}"),
        (None, None) => format!("storage.{}", universe(arguments)?),
    };
    let url = arguments.endpoint("storage_custom_endpoint", &given)?;
    // A custom endpoint is usually written with the API's path, which uploads must put something before.
    Ok(url.split("/storage/v1").next().unwrap_or_default().to_owned())
}
