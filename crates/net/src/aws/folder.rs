//! The objects under one prefix, for the workspace server.

use std::sync::Arc;

use bytes::Bytes;
use oxisol_context::Context;
use oxisol_syntax::Diagnostic;

use super::{Aws, Bucket, PutOptions};
use crate::urls::{self, Url};
use crate::{Arguments, Result};

const OWNER: &str = "server's storage";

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
    pub fn new(context: &Context, url: &str) -> Result<Self> {
        let invalid = |detail: String| Diagnostic::error("Invalid storage", detail);
        // The authority must be the bucket alone, with no login or port.
        let is_plain =
            |url: &Url| url.scheme() == "s3" && url.host_str() == Some(url.authority()) && url.fragment().is_none();
        let url = Url::parse(url).ok().filter(is_plain);
        let url = url.ok_or_else(|| invalid("Its form is s3://BUCKET/PREFIX.".into()))?;
        if url.query_pairs().any(|(name, _)| !OPTIONS.contains(&&*name)) {
            return Err(invalid(format!("Its only options are {}.", OPTIONS.join(", "))));
        }
        let path = urls::unescape(url.path());
        let prefix = path.split('/').filter(|step| !step.is_empty()).map(|step| format!("{step}/")).collect();

        // The defaults come first, so that the URL's own options replace them.
        let mut given = vec![("bucket".into(), url.authority().into()), ("max_retries".into(), "3".into())];
        given.extend(url.query_pairs());
        let aws = Aws::new(&Arguments::from_texts(context, OWNER, given.clone()))?;
        // Other stores seldom have a host name for each bucket.
        if !aws.endpoint("s3").contains(".amazonaws.") {
            given.insert(0, ("use_path_style".into(), "true".into()));
        }
        let bucket = Bucket::new(&Arguments::from_texts(context, OWNER, given), Arc::new(aws))?;
        Ok(Self { bucket, prefix })
    }

    /// With neither options nor credentials.
    pub fn location(&self) -> String {
        format!("s3://{}/{}", self.bucket.name(), self.prefix)
    }

    /// `None` only where the store says that the bucket has no such object.
    pub async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        self.bucket.get(&self.key(name)).await
    }

    pub async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        let options = PutOptions { content_type: "application/octet-stream", tags: "", only_if_absent: false };
        self.bucket.put(&self.key(name), bytes, options).await?.success()?;
        Ok(())
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        self.bucket.delete(&self.key(name)).await
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}
