//! Modules in S3 and in Google Cloud Storage: an archive, or the objects under a prefix.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use oxisol_context::Context;
use oxisol_net::aws::{self, Aws};
use oxisol_net::{Arguments, block_on, google, urls};
use url::Url;

use super::http::parse_url;
use super::packages::Request;
use crate::Result;
use crate::archive::Unpacker;

/// A source's arguments, and the names that the `s3` backend has for them.
const S3_ARGUMENTS: [(&str, &str); 4] = [
    ("aws_access_key_id", "access_key"),
    ("aws_access_key_secret", "secret_key"),
    ("aws_access_token", "token"),
    ("aws_profile", "profile"),
];

const OWNER: &str = "module source";

enum Bucket {
    S3(aws::Bucket),
    Gcs(google::Bucket),
}

/// What a source names.
struct Location {
    bucket: Bucket,
    key: String,
    /// A version id in S3, and a generation in Cloud Storage.
    version: Option<String>,
}

impl Bucket {
    fn download(&self, key: &str, version: Option<&str>) -> Result<Vec<u8>> {
        let bytes = match self {
            Self::S3(bucket) => block_on(bucket.download(key, version))?,
            Self::Gcs(bucket) => block_on(bucket.download(key, version))?,
        };
        Ok(bytes.into())
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        match self {
            Self::S3(bucket) => block_on(bucket.list(prefix)),
            Self::Gcs(bucket) => block_on(bucket.list(&[("prefix", prefix)])),
        }
    }
}

/// Downloads one object. `kind` is `s3` or `gcs`.
pub(super) fn file(context: &Context, kind: &str, request: &mut Request<'_>, target: &Path) -> Result<()> {
    let Location { bucket, key, version } = locate(context, kind, request)?;
    fs::write(target, bucket.download(&key, version.as_deref())?).map_err(|error| request.error(format!("{error}.")))
}

/// Downloads every object under a prefix.
pub(super) fn folder(context: &Context, kind: &str, mut request: Request<'_>, target: &Path) -> Result<()> {
    let Location { bucket, key, .. } = locate(context, kind, &mut request)?;
    let failed = |error| request.error(format!("{error}."));
    let prefix = format!("{}/", key.trim_end_matches('/'));
    let keys = bucket.list(&prefix)?;
    if keys.is_empty() {
        return Err(request.error("there are no objects under this prefix."));
    }
    let mut unpacker = Unpacker::new(target).map_err(failed)?;
    for key in keys.iter().filter(|key| !key.ends_with('/')) {
        unpacker.add_file(key.strip_prefix(&prefix).unwrap_or(key), &bucket.download(key, None)?).map_err(failed)?;
    }
    Ok(())
}

fn locate(context: &Context, kind: &str, request: &mut Request<'_>) -> Result<Location> {
    let url = parse_url(request.base)?;
    let path = urls::unescape(url.path().trim_start_matches('/'));
    if kind == "s3" {
        return locate_in_s3(context, &url, &path, request);
    }
    let ["storage", _, bucket, key] = path.splitn(4, '/').collect::<Vec<_>>()[..] else {
        return Err(request.error("write gcs::https://www.googleapis.com/storage/v1/BUCKET/PATH."));
    };
    let bucket = google::Bucket::new(&Arguments::from_texts(context, OWNER, [("bucket", bucket)]))?;
    Ok(Location { bucket: Bucket::Gcs(bucket), key: key.into(), version: url.fragment().map(str::to_owned) })
}

fn locate_in_s3(context: &Context, url: &Url, path: &str, request: &mut Request<'_>) -> Result<Location> {
    let in_aws = url.host_str().and_then(aws_host);
    let (bucket_in_host, region_in_host) = in_aws.unwrap_or_default();
    let (bucket, key) = match (bucket_in_host, path.split_once('/')) {
        (Some(bucket), _) => (bucket, path),
        (None, Some(bucket_and_key)) => bucket_and_key,
        (None, None) => return Err(request.error("write s3::https://s3.REGION.amazonaws.com/BUCKET/KEY.")),
    };
    let region = region_in_host.map(str::to_owned).or_else(|| request.take("region"));
    let mut given = vec![("bucket", bucket.into()), ("region", region.unwrap_or_else(|| "us-east-1".into()))];
    for (in_source, name) in S3_ARGUMENTS {
        if let Some(value) = request.take(in_source) {
            given.push((name, value));
        }
    }
    if in_aws.is_none() {
        given.extend([("endpoint", url.origin().ascii_serialization()), ("use_path_style", "true".into())]);
    }
    let arguments = Arguments::from_texts(context, OWNER, given);
    let bucket = aws::Bucket::new(&arguments, Arc::new(Aws::new(&arguments)?))?;
    Ok(Location { bucket: Bucket::S3(bucket), key: key.into(), version: request.take("version") })
}

/// The bucket and the region in one of AWS's own host names, which are `[BUCKET.]s3[.REGION or -REGION].amazonaws.com`.
fn aws_host(host: &str) -> Option<(Option<&str>, Option<&str>)> {
    let start = host.strip_suffix(".amazonaws.com").or_else(|| host.strip_suffix(".amazonaws.com.cn"))?;
    let is_service = |at: &usize| {
        start[*at..].starts_with("s3") && matches!(start[*at + 2..].chars().next(), None | Some('.' | '-'))
    };
    // A bucket's name may hold dots, and even a label like the service's, so the search goes from the right.
    let at = start.rmatch_indices('.').map(|(at, _)| at + 1).chain([0]).find(is_service)?;
    let region = start.get(at + 3..).and_then(|rest| rest.rsplit('.').next());
    Some((at.checked_sub(1).map(|end| &start[..end]), region))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_name_gives_the_bucket_and_the_region() {
        for (host, expected) in [
            ("s3.amazonaws.com", Some((None, None))),
            ("s3-eu-west-1.amazonaws.com", Some((None, Some("eu-west-1")))),
            ("s3.dualstack.eu-west-1.amazonaws.com", Some((None, Some("eu-west-1")))),
            ("s3-logs.s3.amazonaws.com", Some((Some("s3-logs"), None))),
            ("a.b.s3.cn-north-1.amazonaws.com.cn", Some((Some("a.b"), Some("cn-north-1")))),
            ("s3.example.test", None),
        ] {
            assert_eq!(aws_host(host), expected, "{host}");
        }
    }
}
