//! Whether a webhook's request came from the host. Its body is never read for anything else.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use http::HeaderMap;

use crate::Host;

impl Host {
    /// `secret` is the one that the webhook was added with.
    pub fn has_sent(self, headers: &HeaderMap, body: &[u8], secret: &[u8]) -> bool {
        let header = |name: &str| headers.get(name).map_or(&[][..], |value| value.as_bytes());
        let signature = match self {
            Self::GitLab => return verify_slices_are_equal(header("x-gitlab-token"), secret).is_ok(),
            Self::GitHub => header("x-hub-signature-256").strip_prefix(b"sha256=").unwrap_or_default(),
            // Forgejo sends this header too.
            Self::Gitea => header("x-gitea-signature"),
        };
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret);
        hex::decode(signature).is_ok_and(|signature| hmac::verify(&key, body, &signature).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The test values of GitHub's "Validating webhook deliveries".
    #[test]
    fn only_the_right_signature_of_the_very_body_is_taken() {
        let secret = b"It's a Secret to Everybody";
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let mut headers = HeaderMap::new();
        for host in [Host::GitHub, Host::GitLab, Host::Gitea] {
            assert!(!host.has_sent(&headers, b"Hello, World!", secret));
        }
        headers.insert("x-hub-signature-256", signature.parse().unwrap());
        assert!(Host::GitHub.has_sent(&headers, b"Hello, World!", secret));
        assert!(!Host::GitHub.has_sent(&headers, b"Hello, World?", secret));
        assert!(!Host::GitHub.has_sent(&headers, b"Hello, World!", b"another"));
    }
}
