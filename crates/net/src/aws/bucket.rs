//! Objects in S3.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use bytes::Bytes;

use super::Aws;
use crate::digest::{md5, sha256};
use crate::urls::{self, Url};
use crate::{Arguments, Request, Response, Result};

type Headers = Vec<(&'static str, String)>;

/// The `s3` backend's default for `workspace_key_prefix`, with its slash.
const DEFAULT_WORKSPACE_PREFIX: &str = "env:/";

pub struct Bucket {
    aws: Arc<Aws>,
    name: String,
    /// `None` in AWS itself, where a bucket's name says it all.
    server: Option<String>,
    /// With no last slash.
    url: String,
    read_headers: Headers,
    write_headers: Headers,
    sends_checksum: bool,
}

#[derive(Clone, Copy)]
pub struct PutOptions<'a> {
    pub content_type: &'a str,
    /// In the form of a query. Empty for none.
    pub tags: &'a str,
    /// The store answers 412 if the object exists.
    pub only_if_absent: bool,
}

impl Bucket {
    /// Takes the arguments of the `s3` backend.
    pub fn new(arguments: &Arguments, aws: Arc<Aws>) -> Result<Self> {
        arguments.exclusive("force_path_style", "use_path_style")?;
        let name = arguments.required("bucket", &[])?;
        let endpoint = aws.endpoint("s3");
        let (scheme, rest) = endpoint.split_once("://").unwrap_or_default();
        let host = Url::parse(&endpoint).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
        // A certificate's wildcard covers one label, so over HTTPS a name with dots cannot be part of the host.
        let fits_host =
            |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || (c == '.' && scheme == "http");
        let uses_path = arguments.flag("use_path_style", &[])?
            || arguments.flag("force_path_style", &[])?
            || urls::address_of(&host).is_some()
            || !name.chars().all(fits_host);
        let url =
            if uses_path { format!("{endpoint}/{}", urls::escape(&name)) } else { format!("{scheme}://{name}.{rest}") };
        let without_login = rest.rsplit('@').next().unwrap_or_default();
        let server = if host.contains(".amazonaws.") { None } else { Some(without_login.to_owned()) };

        let (read_headers, mut write_headers) = encryption_headers(arguments)?;
        if let Some(acl) = arguments.text("acl", &[]) {
            write_headers.push(("x-amz-acl", acl));
        }
        let sends_checksum = !arguments.flag("skip_s3_checksum", &[])?;
        Ok(Self { aws, name, server, url, read_headers, write_headers, sends_checksum })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The host, port and path of a store that is not AWS's own.
    pub fn server(&self) -> Option<&str> {
        self.server.as_deref()
    }

    /// `None` only where the store says that the bucket has no such object.
    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let response = self.send(self.request("GET", &escape_key(key)).headers(&self.read_headers)).await?;
        // A missing bucket, or a server that is not S3, answers 404 too.
        if response.status == 404 && response.code() == "NoSuchKey" {
            return Ok(None);
        }
        Ok(Some(response.success()?.body))
    }

    /// An object that must exist, perhaps in an earlier version.
    pub async fn download(&self, key: &str, version: Option<&str>) -> Result<Bytes> {
        let mut path = escape_key(key);
        if let Some(version) = version {
            path += &format!("?versionId={}", urls::escape(version));
        }
        Ok(self.send(self.request("GET", &path)).await?.success()?.body)
    }

    /// The caller checks the answer, since a refused condition is no failure.
    pub async fn put(&self, key: &str, bytes: Bytes, options: PutOptions<'_>) -> Result<Response> {
        let mut request = self.request("PUT", &escape_key(key)).headers(&self.write_headers);
        request = request.header("content-type", options.content_type);
        if self.sends_checksum {
            request = request.header("x-amz-checksum-sha256", BASE64.encode(sha256(&bytes)));
        }
        if !options.tags.is_empty() {
            request = request.header("x-amz-tagging", options.tags);
        }
        if options.only_if_absent {
            request = request.header("if-none-match", "*");
        }
        self.send(request.body(bytes)).await
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        self.send(self.request("DELETE", &escape_key(key))).await?.success()?;
        Ok(())
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        let mut next_page: Option<String> = None;
        loop {
            let mut query = vec![("list-type", "2"), ("prefix", prefix)];
            if let Some(token) = &next_page {
                query.insert(0, ("continuation-token", token));
            }
            let response = self.send(self.request("GET", &format!("?{}", urls::form(query)))).await?;
            // As in Terraform, a role that may reach only its own state has only the default workspace.
            if prefix == DEFAULT_WORKSPACE_PREFIX && response.code() == "AccessDenied" {
                return Ok(keys);
            }
            let response = response.success()?;
            keys.extend(response.elements("Key"));
            next_page = response.element("NextContinuationToken");
            if next_page.is_none() {
                return Ok(keys);
            }
        }
    }

    /// `path` is escaped already.
    fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, format!("{}/{path}", self.url))
    }

    async fn send(&self, request: Request) -> Result<Response> {
        let response = self.aws.send("s3", &request).await?;
        let region = response.header("x-amz-bucket-region");
        if matches!(response.status, 301 | 400) && !region.is_empty() && region != self.aws.region {
            return Err(response.refusal().hint(format!("the bucket is in another region; set region = {region:?}")));
        }
        Ok(response)
    }
}

/// The HTTP client would fold the steps `.` and `..` away, and so name another object. It leaves them alone between
/// escaped slashes, which S3 takes for the same key.
fn escape_key(key: &str) -> String {
    if key.split('/').any(|step| matches!(step, "." | "..")) { urls::escape(key) } else { urls::escape_path(key) }
}

/// The headers for reads and those for writes. Only a customer's own key is needed again to read.
fn encryption_headers(arguments: &Arguments) -> Result<(Headers, Headers)> {
    let encrypts = arguments.flag("encrypt", &[])?;
    let kms_key = arguments.text("kms_key_id", &[]);
    let customer_key = arguments.text("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]);
    let write_headers = match (kms_key, customer_key) {
        (Some(_), Some(_)) => return Err(arguments.invalid("kms_key_id", "cannot be set with a customer's key")),
        _ if !encrypts => Headers::new(),
        (None, None) => vec![("x-amz-server-side-encryption", "AES256".into())],
        (Some(key), None) => vec![
            ("x-amz-server-side-encryption", "aws:kms".into()),
            ("x-amz-server-side-encryption-aws-kms-key-id", key),
        ],
        (None, Some(key)) => {
            let key = arguments.customer_key("sse_customer_key", &key)?;
            let headers = vec![
                ("x-amz-server-side-encryption-customer-algorithm", "AES256".into()),
                ("x-amz-server-side-encryption-customer-key", BASE64.encode(key)),
                ("x-amz-server-side-encryption-customer-key-md5", BASE64.encode(md5(&key))),
            ];
            return Ok((headers.clone(), headers));
        }
    };
    Ok((Headers::new(), write_headers))
}
