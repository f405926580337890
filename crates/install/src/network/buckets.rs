//! Modules in S3 and in Google Cloud Storage: an archive, or the objects under a prefix.

use std::fs;
use std::path::Path;

use oxisol_backend::download::Objects;
use percent_encoding::percent_decode_str;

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

pub(super) fn file(kind: &str, request: &mut Request<'_>, target: &Path) -> Result<()> {
    let (objects, key, version) = open(kind, request)?;
    fs::write(target, objects.get(&key, version.as_deref())?).map_err(|error| request.error(format!("{error}.")))
}

pub(super) fn folder(kind: &str, mut request: Request<'_>, target: &Path) -> Result<()> {
    let (objects, key, _) = open(kind, &mut request)?;
    let failed = |error| request.error(format!("{error}."));
    let prefix = format!("{}/", key.trim_end_matches('/'));
    let keys = objects.list(&prefix)?;
    if keys.is_empty() {
        return Err(request.error("there are no objects under this prefix."));
    }
    let mut unpacker = Unpacker::new(target).map_err(failed)?;
    for key in keys.iter().filter(|key| !key.ends_with('/')) {
        unpacker.add_file(key.strip_prefix(&prefix).unwrap_or(key), &objects.get(key, None)?).map_err(failed)?;
    }
    Ok(())
}

/// The bucket, the key, and the version of the object.
fn open(kind: &str, request: &mut Request<'_>) -> Result<(Objects, String, Option<String>)> {
    let url = parse_url(request.base)?;
    let path = percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy();
    if kind == "gcs" {
        let ["storage", _, bucket, key] = path.splitn(4, '/').collect::<Vec<_>>()[..] else {
            return Err(request.error("write gcs::https://www.googleapis.com/storage/v1/BUCKET/PATH."));
        };
        return Ok((Objects::gcs(bucket)?, key.into(), url.fragment().map(str::to_owned)));
    }
    let aws = url.host_str().and_then(aws_host);
    let (bucket, key) = match aws {
        Some((Some(bucket), _)) => (bucket, &*path),
        _ => path
            .split_once('/')
            .ok_or_else(|| request.error("write s3::https://s3.REGION.amazonaws.com/BUCKET/KEY."))?,
    };
    let region = aws.and_then(|(_, region)| region.map(str::to_owned)).or_else(|| request.take("region"));
    let mut arguments = vec![("bucket", bucket.into()), ("region", region.unwrap_or_else(|| "us-east-1".into()))];
    arguments.extend(S3_ARGUMENTS.iter().filter_map(|(given, name)| Some((*name, request.take(given)?))));
    if aws.is_none() {
        arguments.extend([("endpoint", url.origin().ascii_serialization()), ("use_path_style", "true".into())]);
    }
    Ok((Objects::s3(arguments)?, key.into(), request.take("version")))
}

/// The bucket and the region in one of AWS's own host names.
fn aws_host(host: &str) -> Option<(Option<&str>, Option<&str>)> {
    let start = host.strip_suffix(".amazonaws.com").or_else(|| host.strip_suffix(".amazonaws.com.cn"))?;
    let is_service = |at: &usize| {
        start[*at..].starts_with("s3") && matches!(start[*at + 2..].chars().next(), None | Some('.' | '-'))
    };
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
