//! libpq's levels of trust in a server's certificate.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::parameters::Parameters;
use crate::remote::arguments::Environment;

#[derive(Debug)]
struct Verifier {
    /// `None` where any certificate will do.
    chain: Option<Arc<WebPkiServerVerifier>>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

/// Takes the parameters that name files. An error follows "the connection string".
pub(super) fn configure(
    mode: &str,
    parameters: &mut Parameters,
    environment: &Environment,
) -> Result<ClientConfig, String> {
    let mut file = |name: &str, default: &str| {
        let default = environment.expand_home(&format!("~/.postgresql/{default}"));
        let path = parameters.remove(name).or_else(|| std::path::Path::new(&default).exists().then_some(default));
        path.filter(|_| mode != "disable")
    };
    let (root, certificate, key) =
        (file("sslrootcert", "root.crt"), file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key"));
    let certificates = |path: &str| {
        let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        read.map_err(|error| format!("names {path}, which cannot be read as certificates: {error}"))
    };
    let unusable = |error: &dyn std::error::Error| format!("names certificates that cannot be used: {error}");

    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let mut chain = None;
    if root.is_some() || mode.starts_with("verify-") {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match root.filter(|root| root != "system") {
            Some(path) => certificates(&path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        let builder = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
        chain = Some(builder.build().map_err(|error| unusable(&error))?);
    }
    let verifier = Arc::new(Verifier { chain, checks_name: mode == "verify-full", provider: provider.clone() });
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| unusable(&error))?.dangerous().with_custom_certificate_verifier(verifier);
    let Some(certificate) = certificate else { return Ok(builder.with_no_client_auth()) };
    let key =
        key.and_then(|path| PrivateKeyDer::from_pem_file(path).ok()).ok_or("has an sslcert but no readable sslkey")?;
    builder.with_client_auth_cert(certificates(&certificate)?, key).map_err(|error| unusable(&error))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        match self.chain.as_ref().map(|chain| chain.verify_server_cert(certificate, intermediates, name, ocsp, now)) {
            // The name is checked last, after the chain.
            Some(Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })))
                if !self.checks_name =>
            {
                Ok(ServerCertVerified::assertion())
            }
            result => result.unwrap_or(Ok(ServerCertVerified::assertion())),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
