//! Signature Version 4.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    self, PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningInstructions,
    SigningSettings, UriPathNormalizationMode,
};
use aws_sigv4::sign::v4::SigningParams;
use oxisol_syntax::Diagnostic;

use crate::client::HttpRequest;
use crate::digest::sha256;
use crate::{Request, Result, with_causes};

pub(super) fn sign(request: &Request, service: &str, region: &str, credentials: Credentials) -> Result<HttpRequest> {
    let invalid = |why: String| Diagnostic::error("Invalid request", format!("It cannot be signed: {why}."));
    let instructions = instructions(&request.to_http()?, service, region, credentials);
    let instructions = instructions.map_err(|error| invalid(with_causes(&*error)))?;
    // The library's own way to add these headers would panic on a key that holds a line break.
    request.clone().headers(&Vec::from_iter(instructions.headers())).to_http()
}

fn instructions(
    request: &HttpRequest,
    service: &str,
    region: &str,
    credentials: Credentials,
) -> Result<SigningInstructions, Box<dyn std::error::Error>> {
    let mut settings = SigningSettings::default();
    settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
    let mut url = request.uri().to_string();
    if service == "s3" {
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        // S3 checks the signature against the decoded key, which it escapes again with its slashes kept.
        url = url.replace("%2F", "/");
    }
    let identity = credentials.into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(service)
        .time(SystemTime::now())
        .settings(settings)
        .build()?;
    let mut headers = Vec::new();
    for (name, value) in request.headers() {
        headers.push((name.as_str(), std::str::from_utf8(value.as_bytes())?));
    }
    let body = SignableBody::Precomputed(hex::encode(sha256(request.body())));
    let signable = SignableRequest::new(request.method().as_str(), url, headers.into_iter(), body)?;
    Ok(http_request::sign(signable, &parameters.into())?.into_parts().0)
}
