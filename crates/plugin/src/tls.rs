//! Mutual TLS as go-plugin arranges it: each side makes a certificate, and trusts only the other's.

use std::sync::{Arc, LazyLock};

use p256::ecdsa::{DerSignature, SigningKey, signature::Signer};
use p256::{Sec1Point, elliptic_curve::Generate, pkcs8::EncodePrivateKey};
use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::connection::Stream;

/// Unless AWS-LC was built as `.cargo/config.toml` says, which `cargo install --git` ignores, its first random bytes
/// take about as long as a provider takes to start. So they are asked for meanwhile.
pub(crate) async fn seed_randomness() {
    // Other providers start first.
    tokio::task::yield_now().await;
    aws_lc_rs::default_provider().secure_random.fill(&mut [0]).ok();
}

/// Not AWS-LC's, since a provider needs our certificate to start, and that must not wait for [`seed_randomness`].
struct Key {
    secret: SigningKey,
    public: Sec1Point,
}

impl rcgen::PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        self.public.as_bytes()
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}

impl rcgen::SigningKey for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        Ok(Signer::<DerSignature>::sign(&self.secret, message).as_bytes().into())
    }
}

/// Our side's certificate. Its key lives only in this process's memory.
pub(crate) struct Identity {
    certificate: rcgen::Certificate,
    key: SigningKey,
}

impl Identity {
    pub(crate) fn get() -> Result<&'static Self, String> {
        static IDENTITY: LazyLock<Result<Identity, rcgen::Error>> = LazyLock::new(Identity::generate);
        IDENTITY.as_ref().map_err(|error| format!("no certificate could be made for the connection: {error}"))
    }

    /// P-256 takes microseconds on both sides, and unlike Ed25519 the oldest providers know it.
    fn generate() -> Result<Self, rcgen::Error> {
        let secret = SigningKey::try_generate().map_err(|_| rcgen::Error::KeyGenerationUnavailable)?;
        let key = Key { public: secret.verifying_key().to_sec1_point(false), secret };
        let mut parameters = CertificateParams::new(["localhost".to_owned()])?;
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Ok(Self { certificate: parameters.self_signed(&key)?, key: key.secret })
    }

    pub(crate) fn certificate_pem(&self) -> String {
        self.certificate.pem()
    }

    /// Succeeds only if the peer holds the key of `expected`.
    pub(crate) async fn secure<S: Stream>(&self, stream: S, expected: Vec<u8>) -> std::io::Result<TlsStream<S>> {
        let config = self.config(expected.into()).map_err(std::io::Error::other)?;
        let name = ServerName::try_from("localhost").map_err(std::io::Error::other)?;
        TlsConnector::from(Arc::new(config)).connect(name, stream).await
    }

    fn config(&self, expected: CertificateDer<'static>) -> Result<ClientConfig, Error> {
        let provider = aws_lc_rs::default_provider();
        let verifier = Pinned { expected, algorithms: provider.signature_verification_algorithms };
        let key = self.key.to_pkcs8_der().map_err(|error| Error::General(error.to_string()))?;
        let key = PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into());
        let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_auth_cert(vec![self.certificate.der().clone()], key)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}

/// go-plugin's certificate is marked as an authority, which ordinary path validation refuses for a server.
#[derive(Debug)]
struct Pinned {
    expected: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if *presented == self.expected {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
