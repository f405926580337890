//! libpq's levels of trust in a server's certificate.

use std::sync::Arc;

use oxisol_context::Context;
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::Rules;
use super::parameters::Parameters;
use crate::arguments::resolve_with_home;
use crate::client::{Identity, Roots, Trust};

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

    let mut trust = Trust::Anyone;
    // As in libpq, having a root certificate turns the backend's `require` into `verify-ca`.
    if mode.starts_with("verify-") || (rules == Rules::Backend && root.is_some()) {
        let mut roots = Vec::new();
        let file = root.filter(|root| root != "system");
        if let Some(path) = &file {
            roots.extend(read_certificates(context, path)?);
        }
        if file.is_none() || rules == Rules::WorkspaceServer {
            roots.extend(rustls_native_certs::load_native_certs().certs);
        }
        trust = Trust::Roots(Roots::new(roots));
    }
    let mut identity = None;
    if let Some(certificate) = certificate {
        let key = key.and_then(|path| PrivateKeyDer::from_pem_file(context.resolve(path)).ok());
        let key = key.ok_or("has an sslcert but no readable sslkey")?;
        identity = Some(Identity { chain: read_certificates(context, &certificate)?, key: Arc::new(key) });
    }
    let config = trust.into_config(mode == "verify-full", identity.as_ref());
    config.map_err(|error| format!("names certificates that cannot be used: {error}"))
}

fn read_certificates(context: &Context, path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(context.resolve(path)).and_then(Iterator::collect);
    read.map_err(|error| format!("names {path}, which cannot be read as certificates: {error}"))
}
