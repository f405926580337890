//! Which servers' certificates are accepted, and which certificate a client shows.

use std::sync::{Arc, OnceLock};

use oxisol_context::Context;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::ext::pkix::ExtendedKeyUsage;

/// Trusted certificates: those of authorities, or a server's own.
#[derive(Clone, Debug)]
pub struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
}

/// A client's certificate and its private key.
#[derive(Clone)]
pub struct Identity {
    pub(crate) chain: Vec<CertificateDer<'static>>,
    pub(crate) key: Arc<PrivateKeyDer<'static>>,
}

#[derive(Debug)]
pub(crate) enum Trust {
    /// Nothing is checked. The TLS library could not even read a certificate of version 1, which old servers have.
    Insecure,
    /// Any certificate will do, if the server has its key.
    Anyone,
    Roots(Roots),
    /// Loaded at the first handshake, so plain HTTP needs no certificates on the machine.
    System(OnceLock<Roots>),
    /// macOS keeps its roots, and the user's rules about them, to itself.
    Keychain(rustls_platform_verifier::Verifier),
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

impl Roots {
    /// A system's bundle often holds a few certificates that cannot be parsed. Those are left out.
    pub(crate) fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().cloned());
        Self { certificates, store }
    }

    /// `None` unless the text holds a certificate.
    pub fn from_pem(pem: &str) -> Option<Self> {
        let roots = Self::new(certificates_in(pem)?);
        if roots.store.is_empty() { None } else { Some(roots) }
    }

    /// The roots that `SSL_CERT_FILE` and `SSL_CERT_DIR` name. The TLS library would look for these variables in the
    /// process, and not in the context.
    fn from_variables(context: &Context) -> Option<Self> {
        let file = context.non_empty_variable("SSL_CERT_FILE").map(|path| context.resolve(path));
        let folders = context.non_empty_variable("SSL_CERT_DIR").unwrap_or_default();
        if file.is_none() && folders.is_empty() {
            return None;
        }
        let mut found = rustls_native_certs::load_certs_from_paths(file.as_deref(), None).certs;
        for folder in folders.split(':').filter(|folder| !folder.is_empty()) {
            found.extend(rustls_native_certs::load_certs_from_paths(None, Some(&context.resolve(folder))).certs);
        }
        Some(Self::new(found))
    }
}

impl Identity {
    /// `None` unless the text holds both a certificate and a private key.
    pub fn from_pem(pem: &str) -> Option<Self> {
        let chain = certificates_in(pem).filter(|chain| !chain.is_empty())?;
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()?;
        Some(Self { chain, key: Arc::new(key) })
    }
}

fn certificates_in(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    let pem = pem.trim_start_matches('\u{feff}');
    CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().ok()
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(crypto::aws_lc_rs::default_provider())
}

impl Trust {
    /// As in Terraform, macOS ignores `SSL_CERT_FILE` and `SSL_CERT_DIR`.
    pub(super) fn of_system(context: &Context) -> Result<Self, Error> {
        if cfg!(target_os = "macos") {
            return rustls_platform_verifier::Verifier::new(provider()).map(Self::Keychain);
        }
        match Roots::from_variables(context) {
            Some(roots) => Ok(Self::Roots(roots)),
            None => Ok(Self::System(OnceLock::new())),
        }
    }

    pub(crate) fn into_config(self, checks_name: bool, identity: Option<&Identity>) -> Result<ClientConfig, Error> {
        let provider = provider();
        let verifier = Arc::new(Verifier { trust: self, checks_name, provider: provider.clone() });
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
        match identity {
            Some(identity) => builder.with_client_auth_cert(identity.chain.clone(), identity.key.clone_key()),
            None => Ok(builder.with_no_client_auth()),
        }
    }
}

/// For a server whose own certificate is among the roots, so that there is no chain to build.
///
/// Plain `openssl req -x509` marks a certificate as an authority's. The TLS library refuses such a certificate from a
/// server, while Go and libpq accept it. Its dates and its purpose must hold all the same.
fn check_terms(certificate: &CertificateDer<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let parsed = x509_cert::Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let terms = &parsed.tbs_certificate;
    if now.as_secs() < terms.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > terms.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    if let Some((_, ExtendedKeyUsage(purposes))) = terms.get().map_err(|_| CertificateError::BadEncoding)?
        && !purposes.contains(&ID_KP_SERVER_AUTH)
        && !purposes.contains(&ANY_EXTENDED_KEY_USAGE)
    {
        return Err(CertificateError::InvalidPurpose);
    }
    Ok(())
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
        let roots = match &self.trust {
            Trust::Insecure | Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::Keychain(keychain) => {
                return keychain.verify_server_cert(certificate, intermediates, name, ocsp, now);
            }
            Trust::Roots(roots) => roots,
            Trust::System(roots) => roots.get_or_init(|| Roots::new(rustls_native_certs::load_native_certs().certs)),
        };
        if roots.store.is_empty() {
            let why = "no certificate is trusted; install the system's CA certificates, or set SSL_CERT_FILE";
            return Err(Error::General(why.into()));
        }
        let parsed = ParsedCertificate::try_from(certificate)?;
        if roots.certificates.contains(certificate) {
            check_terms(certificate, now)?;
        } else {
            let algorithms = self.provider.signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots.store, intermediates, now, algorithms)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if matches!(self.trust, Trust::Insecure) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if matches!(self.trust, Trust::Insecure) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
