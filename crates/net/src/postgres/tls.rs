//! libpq's levels of trust in a server's certificate.

use std::sync::Arc;

use oxisol_context::Context;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::Rules;
use super::parameters::Parameters;
use crate::arguments::resolve_with_home;

#[derive(Debug)]
struct Verifier {
    /// `None` where any certificate will do.
    chain: Option<Arc<WebPkiServerVerifier>>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

/// Takes the parameters that name files. An error follows "the connection string".
pub(super) fn configure(
    context: &Context,
    mode: &str,
    parameters: &mut Parameters,
    rules: Rules,
) -> Result<ClientConfig, String> {
    let mut take_file = |name: &str, default: &str| {
        let given = parameters.remove(name);
        if mode == "disable" {
            return None;
        }
        let default = resolve_with_home(context, &format!("~/.postgresql/{default}"));
        match given {
            None if rules == Rules::Backend && default.exists() => Some(default.display().to_string()),
            given => given,
        }
    };
    let root = take_file("sslrootcert", "root.crt");
    let certificate = take_file("sslcert", "postgresql.crt");
    let key = take_file("sslkey", "postgresql.key");

    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let mut chain = None;
    // As in libpq, having a root certificate turns the backend's `require` into `verify-ca`.
    if mode.starts_with("verify-") || (rules == Rules::Backend && root.is_some()) {
        let mut roots = RootCertStore::empty();
        let file = root.filter(|root| root != "system");
        if let Some(path) = &file {
            roots.add_parsable_certificates(read_certificates(context, path)?);
        }
        if file.is_none() || rules == Rules::WorkspaceServer {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let builder = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
        chain = Some(builder.build().map_err(unusable)?);
    }
    let verifier = Arc::new(Verifier { chain, checks_name: mode == "verify-full", provider: provider.clone() });
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(unusable)?.dangerous().with_custom_certificate_verifier(verifier);

    let Some(certificate) = certificate else { return Ok(builder.with_no_client_auth()) };
    let key = key.and_then(|path| PrivateKeyDer::from_pem_file(context.resolve(path)).ok());
    let key = key.ok_or("has an sslcert but no readable sslkey")?;
    builder.with_client_auth_cert(read_certificates(context, &certificate)?, key).map_err(unusable)
}

fn read_certificates(context: &Context, path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(context.resolve(path)).and_then(Iterator::collect);
    read.map_err(|error| format!("names {path}, which cannot be read as certificates: {error}"))
}

fn unusable(error: impl std::error::Error) -> String {
    format!("names certificates that cannot be used: {error}")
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
        let Some(chain) = &self.chain else { return Ok(ServerCertVerified::assertion()) };
        match chain.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The name is checked last, so this error shows that the chain is good.
            Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) if !self.checks_name => {
                Ok(ServerCertVerified::assertion())
            }
            result => result,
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
