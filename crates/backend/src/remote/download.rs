//! Reading from the web and from buckets, for the installer, which so shares the backends' proxies, TLS and
//! credentials.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use oxisol_value::Value;

use super::arguments::{Arguments, Environment};
use super::aws::Aws;
use super::client::Options;
use super::{explain, gcs, run, s3};
use crate::Result;

/// Makes one attempt at a request, and follows no redirect. Its errors are a few words that hold no URL.
pub struct Downloader {
    options: Options,
    client: OnceLock<Result<reqwest::Client, String>>,
}

/// An answer whose body is still to come.
pub struct Download {
    status: u16,
    headers: http::HeaderMap,
    body: Option<reqwest::Response>,
}

fn reason(error: reqwest::Error) -> String {
    explain(&error.without_url())
}

fn wait<T: Send + 'static>(work: impl Future<Output = reqwest::Result<T>> + Send + 'static) -> Result<T, String> {
    run(work).map_err(|error| error.detail.clone())?.map_err(reason)
}

impl Downloader {
    /// `timeout` is how long a server may be silent.
    pub fn new(timeout: Duration) -> Self {
        Self { options: Options { timeout, ..Options::new(&Environment::of_process()) }, client: OnceLock::new() }
    }

    pub fn get(&self, url: &str, authorization: Option<&str>) -> Result<Download, String> {
        let mut request = self.client.get_or_init(|| self.options.build().map_err(reason)).as_ref()?.get(url);
        if let Some(authorization) = authorization {
            request = request.header("authorization", authorization);
        }
        let response = wait(async { request.send().await })?;
        Ok(Download { status: response.status().as_u16(), headers: response.headers().clone(), body: Some(response) })
    }
}

impl Download {
    pub fn status(&self) -> u16 {
        self.status
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `None` at the end of the body.
    pub fn chunk(&mut self) -> Result<Option<Bytes>, String> {
        let Some(mut body) = self.body.take() else { return Ok(None) };
        let (chunk, body) = wait(async move { Ok((body.chunk().await?, body)) })?;
        self.body = Some(body);
        Ok(chunk)
    }
}

/// The objects of one bucket.
pub struct Objects(Bucket);

enum Bucket {
    S3(s3::Bucket),
    Gcs(gcs::Bucket),
}

fn arguments(given: Vec<(&str, String)>) -> Arguments {
    let values = Value::object(given.into_iter().map(|(name, text)| (name, Value::from(text.as_str()))));
    Arguments { owner: "module source".into(), values, environment: Environment::of_process() }
}

impl Objects {
    /// Takes arguments of the `s3` backend.
    pub fn s3(given: Vec<(&str, String)>) -> Result<Self> {
        let arguments = arguments(given);
        Ok(Self(Bucket::S3(s3::Bucket::new(&arguments, Arc::new(Aws::new(&arguments)?))?)))
    }

    pub fn gcs(bucket: &str) -> Result<Self> {
        Ok(Self(Bucket::Gcs(gcs::Bucket::new(&arguments(vec![("bucket", bucket.into())]))?)))
    }

    /// `version` is a version id in S3, and a generation in Cloud Storage.
    pub fn get(&self, key: &str, version: Option<&str>) -> Result<Bytes> {
        match &self.0 {
            Bucket::S3(bucket) => bucket.download(key, version),
            Bucket::Gcs(bucket) => bucket.download(key, version),
        }
    }

    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        match &self.0 {
            Bucket::S3(bucket) => bucket.list(prefix),
            Bucket::Gcs(bucket) => bucket.names(&[("prefix", prefix)]),
        }
    }
}
