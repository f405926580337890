//! Objects in S3.

use std::net::IpAddr;
use std::sync::Arc;

use base64::Engine;
use bytes::Bytes;
use reqwest::Url;

use crate::Result;
use crate::remote::arguments::Arguments;
use crate::remote::aws::Aws;
use crate::remote::client::{self, Response};
use crate::remote::{BASE64, customer_key, md5, sha256};

type Headers = Vec<(&'static str, String)>;

pub(crate) struct Bucket {
    aws: Arc<Aws>,
    pub(super) name: String,
    /// Empty in AWS, where a bucket's name says it all; else ` at HOST`.
    pub(super) place: String,
    /// With no last slash.
    url: String,
    read_headers: Headers,
    write_headers: Headers,
    sends_checksum: bool,
    pub(super) content_type: &'static str,
}

impl Bucket {
    pub(crate) fn new(arguments: &Arguments, aws: Arc<Aws>) -> Result<Self> {
        arguments.exclusive("force_path_style", "use_path_style")?;
        let name = arguments.required("bucket", &[])?;
        let endpoint = aws.endpoint("s3");
        let (scheme, rest) = endpoint.split_once("://").unwrap_or_default();
        let host = Url::parse(&endpoint).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
        // A certificate's wildcard covers one label.
        let is_label =
            |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || (c == '.' && scheme == "http");
        let uses_path = arguments.flag("use_path_style", &[])?
            || arguments.flag("force_path_style", &[])?
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || !name.chars().all(is_label);
        let url = if uses_path {
            format!("{endpoint}/{}", client::escape(&name))
        } else {
            format!("{scheme}://{name}.{rest}")
        };

        let (mut read_headers, mut write_headers) = (Headers::new(), Headers::new());
        let encrypts = arguments.flag("encrypt", &[])?;
        match (arguments.text("kms_key_id", &[]), arguments.text("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"])) {
            (Some(_), Some(_)) => return Err(arguments.invalid("kms_key_id", "cannot be set with a customer's key")),
            (Some(key), None) if encrypts => write_headers.extend([
                ("x-amz-server-side-encryption", "aws:kms".into()),
                ("x-amz-server-side-encryption-aws-kms-key-id", key),
            ]),
            (None, Some(key)) if encrypts => {
                let key = customer_key(arguments, "sse_customer_key", &key)?;
                read_headers.extend([
                    ("x-amz-server-side-encryption-customer-algorithm", "AES256".into()),
                    ("x-amz-server-side-encryption-customer-key", BASE64.encode(key)),
                    ("x-amz-server-side-encryption-customer-key-md5", BASE64.encode(md5(&key))),
                ]);
            }
            _ => write_headers.extend(encrypts.then(|| ("x-amz-server-side-encryption", "AES256".into()))),
        }
        write_headers.extend(read_headers.clone());
        write_headers.extend(arguments.text("acl", &[]).map(|acl| ("x-amz-acl", acl)));
        let without_user = rest.rsplit('@').next().unwrap_or_default();
        let place = if host.contains(".amazonaws.") { String::new() } else { format!(" at {without_user}") };
        let sends_checksum = !arguments.flag("skip_s3_checksum", &[])?;
        Ok(Self {
            aws,
            name,
            place,
            url,
            read_headers,
            write_headers,
            sends_checksum,
            content_type: "application/json",
        })
    }

    pub(super) fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let response = self.send("GET", &client::escape_path(key), &self.read_headers, Bytes::new())?;
        // A missing bucket, or a server that is not S3, answers 404 too.
        if response.status == 404 && response.code() == "NoSuchKey" {
            return Ok(None);
        }
        Ok(Some(response.success()?.body))
    }

    pub(crate) fn download(&self, key: &str, version: Option<&str>) -> Result<Bytes> {
        let query = version.map(|id| format!("?versionId={}", client::escape(id))).unwrap_or_default();
        Ok(self.send("GET", &(client::escape_path(key) + &query), &[], Bytes::new())?.success()?.body)
    }

    pub(super) fn put(&self, key: &str, bytes: Bytes, tags: &str, only_if_absent: bool) -> Result<Response> {
        let mut headers = self.write_headers.clone();
        headers.push(("content-type", self.content_type.into()));
        headers.extend(self.sends_checksum.then(|| ("x-amz-checksum-sha256", BASE64.encode(sha256(&bytes)))));
        headers.extend((!tags.is_empty()).then(|| ("x-amz-tagging", tags.into())));
        headers.extend(only_if_absent.then(|| ("if-none-match", "*".into())));
        self.send("PUT", &client::escape_path(key), &headers, bytes)
    }

    pub(super) fn delete(&self, key: &str) -> Result<()> {
        self.send("DELETE", &client::escape_path(key), &[], Bytes::new())?.success().map(drop)
    }

    pub(crate) fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let (mut keys, mut next) = (Vec::new(), None::<String>);
        loop {
            let token = next.as_deref().map(|token| ("continuation-token", token));
            let query = client::form(token.into_iter().chain([("list-type", "2"), ("prefix", prefix)]));
            let response = self.send("GET", &format!("?{query}"), &[], Bytes::new())?;
            // As in Terraform, a role that may reach only its own state has only the default workspace.
            if prefix == "env:/" && response.code() == "AccessDenied" {
                return Ok(keys);
            }
            let response = response.success()?;
            keys.extend(response.elements("Key"));
            next = response.element("NextContinuationToken");
            if next.is_none() {
                return Ok(keys);
            }
        }
    }

    fn send(&self, method: &str, path: &str, headers: &[(&str, String)], body: Bytes) -> Result<Response> {
        let response =
            self.aws.send("s3", &client::request(method, &format!("{}/{path}", self.url), headers, body)?)?;
        match response.header("x-amz-bucket-region") {
            region if matches!(response.status, 301 | 400) && !region.is_empty() && region != self.aws.region => {
                Err(response.refusal().hint(format!("the bucket is in another region; set region = {region:?}")))
            }
            _ => Ok(response),
        }
    }
}
