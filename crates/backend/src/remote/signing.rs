//! What `reqsign`, which finds credentials and signs requests, needs of its host.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use aws_lc_rs::{digest, hmac, rand};
use bytes::Bytes;
use oxisol_syntax::Diagnostic;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Env, Error, FileRead, HttpSend, Result};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use super::arguments::Environment;
use super::client::{Client, Request};
use super::explain;

/// Joins the paths of files that are read as one.
pub(super) const PATH_SEPARATOR: &str = "\0";

#[derive(Clone)]
struct Host {
    client: Client,
    environment: Environment,
}

/// Its futures block, and are ready when first polled.
pub(super) fn context(client: &Client, environment: Environment) -> Context {
    let host = Host { client: client.clone(), environment };
    let context = Context::new().with_env(host.clone()).with_file_read(host.clone()).with_http_send(host.clone());
    context.with_command_execute(host.clone()).with_crypto(host)
}

pub(super) fn no_credentials(cloud: &str, error: &Error) -> Diagnostic {
    Diagnostic::error(format!("Cannot get {cloud} credentials"), format!("{}.", explain(error).trim_end_matches('.')))
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Host")
    }
}

impl Env for Host {
    fn var(&self, key: &str) -> Option<String> {
        self.environment.first(&[key])
    }

    fn vars(&self) -> HashMap<String, String> {
        self.environment.0.clone().into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    fn home_dir(&self) -> Option<PathBuf> {
        self.var("HOME").map(PathBuf::from)
    }
}

impl FileRead for Host {
    async fn file_read(&self, paths: &str) -> Result<Vec<u8>> {
        let read = |path| std::fs::read(self.environment.expand_home(path)).map_err(|error| (path, error));
        let (texts, failures): (Vec<_>, Vec<_>) = paths.split(PATH_SEPARATOR).map(read).partition(|it| it.is_ok());
        match failures.into_iter().find_map(|failure| failure.err()) {
            Some((path, error)) if texts.is_empty() => {
                Err(Error::unexpected(format!("cannot read {path}")).with_source(error))
            }
            _ => Ok(texts.into_iter().flatten().collect::<Vec<_>>().join(&b'\n')),
        }
    }
}

impl HttpSend for Host {
    async fn http_send(&self, request: Request) -> Result<http::Response<Bytes>> {
        let answer = self.client.send(|| Ok(request.clone())).map_err(|error| Error::unexpected(&error.detail))?;
        let mut response = http::Response::builder().status(answer.status).body(answer.body)?;
        *response.headers_mut() = answer.headers;
        Ok(response)
    }
}

impl CommandExecute for Host {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        // Such programs may ask for a second factor on the terminal.
        let output = Command::new(program).args(arguments).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
        let output = output.map_err(|error| Error::command_unavailable(format!("cannot run {program}: {error}")))?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

impl CryptoProvider for Host {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(super::sha256(input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let key = match PrivateKeyDer::from_pem_slice(pem) {
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            _ => None,
        };
        let sign = |key: RsaKeyPair| {
            let mut signature = vec![0; key.public_modulus_len()];
            key.sign(&RSA_PKCS1_SHA256, &rand::SystemRandom::new(), message, &mut signature).ok().map(|()| signature)
        };
        key.and_then(sign).ok_or_else(|| Error::credential_invalid("the private key is not an RSA key in PEM"))
    }
}

fn sized<const N: usize>(bytes: impl AsRef<[u8]>) -> Result<[u8; N]> {
    bytes.as_ref().try_into().map_err(|_| Error::unexpected("a digest has the wrong length"))
}
