//! Checking that a host is the one that was meant.

use russh::Preferred;
use russh::keys::ssh_key::{self, certificate::CertType};
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

/// A host's own key, or that of an authority that vouches for it.
#[derive(Clone)]
pub(crate) struct TrustedKey {
    key: PublicKey,
    host: String,
}

impl TrustedKey {
    pub(crate) fn parse(text: &str, host: &str) -> ssh_key::Result<Self> {
        Ok(Self { key: PublicKey::from_openssh(text.trim())?, host: host.to_owned() })
    }

    /// A host has keys of several kinds, and presents the first that the client names.
    pub(crate) fn ask_for(&self, preferred: &mut Preferred) {
        let wanted = self.key.algorithm();
        let is_wanted = |algorithm: &Algorithm| match (algorithm, &wanted) {
            (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }) => true,
            _ => *algorithm == wanted,
        };
        preferred.key.to_mut().sort_by_key(|algorithm| !is_wanted(algorithm));
        preferred.host_key_certificates = preferred.key.clone();
    }

    pub(crate) fn accepts(&self, presented: &PublicKeyOrCertificate) -> bool {
        match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => key.key_data() == self.key.key_data(),
            PublicKeyOrCertificate::Certificate(certificate) => {
                certificate.public_key() == self.key.key_data() || self.vouches_for(certificate)
            }
        }
    }

    fn vouches_for(&self, certificate: &Certificate) -> bool {
        let names = certificate.valid_principals();
        certificate.cert_type() == CertType::Host
            && (names.is_empty() || names.contains(&self.host))
            && certificate.critical_options().is_empty()
            && certificate.validate([&self.key.fingerprint(HashAlg::Sha256)]).is_ok()
    }
}
