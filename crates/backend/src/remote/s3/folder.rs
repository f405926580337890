//! The objects under one prefix, for the workspace server.

use std::sync::Arc;

use bytes::Bytes;
use oxisol_syntax::Diagnostic;
use oxisol_value::{Str, Value};
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::Bucket;
use crate::Result;
use crate::remote::arguments::{Arguments, Environment};
use crate::remote::aws::Aws;

/// They mean what they do in the `s3` backend.
const OPTIONS: [&str; 8] = [
    "region",
    "endpoint",
    "profile",
    "use_path_style",
    "skip_s3_checksum",
    "custom_ca_bundle",
    "encrypt",
    "kms_key_id",
];

pub struct S3Folder {
    bucket: Bucket,
    /// Empty, or ending in a slash.
    prefix: String,
}

impl S3Folder {
    /// From `s3://bucket/prefix?option=value`. Sends nothing yet.
    pub fn new(url: &str) -> Result<Self> {
        let invalid = |detail: String| Diagnostic::error("Invalid storage", detail);
        let url = Url::parse(url)
            .ok()
            .filter(|url| url.scheme() == "s3" && url.host_str() == Some(url.authority()) && url.fragment().is_none());
        let url = url.ok_or_else(|| invalid("Its form is s3://BUCKET/PREFIX.".into()))?;
        if url.query_pairs().any(|(name, _)| !OPTIONS.contains(&&*name)) {
            return Err(invalid(format!("Its only options are {}.", OPTIONS.join(", "))));
        }
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        let prefix = path.split('/').filter(|step| !step.is_empty()).map(|step| format!("{step}/")).collect();

        let with = |uses_path: &str| {
            let defaults = [("bucket", url.authority()), ("max_retries", "3"), ("use_path_style", uses_path)];
            let given = defaults.map(|(name, text)| (name.into(), text.into())).into_iter().chain(url.query_pairs());
            let values = Value::object(given.map(|(name, text)| (Str::from(&*name), Value::from(&*text))));
            Arguments { owner: "server's storage".into(), values, environment: Environment::of_process() }
        };
        let aws = Arc::new(Aws::new(&with(""))?);
        // Other stores seldom have a host name for each bucket.
        let uses_path = !aws.endpoint("s3").contains(".amazonaws.");
        let mut bucket = Bucket::new(&with(&uses_path.to_string()), aws)?;
        bucket.content_type = "application/octet-stream";
        Ok(Self { bucket, prefix })
    }

    /// With neither options nor credentials.
    pub fn location(&self) -> String {
        format!("s3://{}/{}", self.bucket.name, self.prefix)
    }

    /// `None` only where the store says that the bucket has no such object.
    pub fn get(&self, name: &str) -> Result<Option<Bytes>> {
        self.bucket.get(&self.key(name))
    }

    pub fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.bucket.put(&self.key(name), bytes, "", false)?.success().map(drop)
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        self.bucket.delete(&self.key(name))
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}
