//! What `reqsign`, which finds credentials and signs requests, needs of its host.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::process::Stdio;

use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use aws_lc_rs::{digest, hmac, rand};
use bytes::Bytes;
use oxisol_context::Context;
use oxisol_syntax::Diagnostic;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Env, Error, FileRead, HttpSend, Result};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use crate::arguments::resolve_with_home;
use crate::client::{Client, HttpRequest};
use crate::runtime::run_program;
use crate::with_causes;

/// Joins the paths of files that are read as one. `reqsign` takes one shared file of each kind, and Terraform a list.
pub(crate) const PATH_SEPARATOR: &str = "\0";

/// Everything that `reqsign` can see and do.
pub(crate) type SigningContext = reqsign_core::Context;

#[derive(Clone)]
struct Services {
    client: Client,
    context: Context,
    /// Seen in place of the context's variables. An empty value hides one.
    overrides: HashMap<String, String>,
}

/// `overrides` are seen only by `reqsign`, and not by the programs that it starts.
pub(crate) fn signing_context(
    client: &Client,
    context: &Context,
    overrides: HashMap<String, String>,
) -> SigningContext {
    let services = Services { client: client.clone(), context: context.clone(), overrides };
    SigningContext::new()
        .with_env(services.clone())
        .with_file_read(services.clone())
        .with_http_send(services.clone())
        .with_command_execute(services.clone())
        .with_crypto(services)
}

pub(crate) fn no_credentials(cloud: &str, error: &Error) -> Diagnostic {
    let detail = format!("{}.", with_causes(error).trim_end_matches('.'));
    Diagnostic::error(format!("Cannot get {cloud} credentials"), detail)
}

/// The variables hold secrets.
impl fmt::Debug for Services {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Services")
    }
}

impl Env for Services {
    fn var(&self, name: &str) -> Option<String> {
        let value = self.overrides.get(name).map(String::as_str).or_else(|| self.context.variable(name));
        value.filter(|value| !value.is_empty()).map(str::to_owned)
    }

    fn vars(&self) -> HashMap<String, String> {
        let own = self.context.variables().filter_map(|(name, _)| name.to_str());
        let names = own.chain(self.overrides.keys().map(String::as_str));
        names.filter_map(|name| Some((name.to_owned(), self.var(name)?))).collect()
    }

    fn home_dir(&self) -> Option<PathBuf> {
        self.context.home().map(PathBuf::from)
    }
}

impl FileRead for Services {
    /// Fails only if none of the files can be read.
    async fn file_read(&self, paths: &str) -> Result<Vec<u8>> {
        let mut texts = Vec::new();
        let mut first_failure = None;
        for path in paths.split(PATH_SEPARATOR) {
            match std::fs::read(resolve_with_home(&self.context, path)) {
                Ok(text) => texts.push(text),
                Err(error) => {
                    first_failure.get_or_insert(Error::unexpected(format!("cannot read {path}")).with_source(error));
                }
            }
        }
        match first_failure {
            Some(failure) if texts.is_empty() => Err(failure),
            _ => Ok(texts.join(&b'\n')),
        }
    }
}

impl HttpSend for Services {
    async fn http_send(&self, request: HttpRequest) -> Result<http::Response<Bytes>> {
        let answer = self.client.send_signed(|| std::future::ready(Ok(request.clone()))).await;
        let answer = answer.map_err(|error| Error::unexpected(&error.detail))?;
        let mut response = http::Response::builder().status(answer.status).body(answer.body)?;
        *response.headers_mut() = answer.headers;
        Ok(response)
    }
}

impl CommandExecute for Services {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let mut command = self.context.command(program);
        // Such programs may ask for a second factor on the terminal.
        command.args(arguments).stdin(Stdio::inherit()).stderr(Stdio::inherit());
        let output = run_program(command).await;
        let output = output.map_err(|error| Error::command_unavailable(format!("cannot run {program}: {error}")))?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

impl CryptoProvider for Services {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(crate::digest::sha256(input))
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
        let invalid = || Error::credential_invalid("the private key is not an RSA key in PEM");
        let key = key.ok_or_else(invalid)?;
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &rand::SystemRandom::new(), message, &mut signature).map_err(|_| invalid())?;
        Ok(signature)
    }
}

fn sized<const N: usize>(bytes: impl AsRef<[u8]>) -> Result<[u8; N]> {
    bytes.as_ref().try_into().map_err(|_| Error::unexpected("a digest has the wrong length"))
}
