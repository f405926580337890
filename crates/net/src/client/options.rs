//! How a client connects: its timeouts, its proxies, and whom it trusts.

use std::time::Duration;

use oxisol_context::Context;
use reqwest::{Certificate, NoProxy, Proxy, redirect};
use rustls::RootCertStore;

use super::Retries;
use crate::arguments::first_variable;
use crate::urls::{self, Url};

/// This machine and its metadata services, which a proxy would take for its own.
const NEVER_PROXIED: &str = "localhost,127.0.0.0/8,::1,169.254.0.0/16,fd00:ec2::/32,metadata.google.internal";

/// Tests set this variable, so that a fault in a chain of credentials cannot reach a real metadata service.
const LOOPBACK_ONLY: &str = "OXISOL_TEST_LOOPBACK_ONLY";

#[derive(Clone)]
pub struct Options {
    pub retries: Retries,
    pub connect_timeout: Duration,
    /// How long a server may be silent. Zero for no limit.
    pub silence_timeout: Duration,
    pub proxies: Proxies,
    /// Trusted in place of the system's roots.
    pub roots: Option<Roots>,
    /// Accept any certificate.
    pub is_insecure: bool,
    pub identity: Option<Identity>,
    context: Context,
}

/// The default is to use none.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    /// The hosts that are reached directly, in the form of `NO_PROXY`.
    pub exceptions: Option<String>,
}

/// Certificates of authorities.
#[derive(Clone)]
pub struct Roots(Vec<Certificate>);

/// A client's certificate and its private key.
#[derive(Clone)]
pub struct Identity(reqwest::Identity);

impl Roots {
    /// `None` unless the text holds a certificate.
    pub fn from_pem(pem: &str) -> Option<Self> {
        Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty()).map(Self)
    }

    /// The roots that `SSL_CERT_FILE` and `SSL_CERT_DIR` name. The TLS library would look for these variables in the
    /// process, and not in the context. macOS has a store of its own, and ignores them.
    fn from_variables(context: &Context) -> Option<Self> {
        let file = context.non_empty_variable("SSL_CERT_FILE").map(|path| context.resolve(path));
        let folders = context.non_empty_variable("SSL_CERT_DIR").unwrap_or_default();
        if cfg!(target_os = "macos") || (file.is_none() && folders.is_empty()) {
            return None;
        }
        let mut found = rustls_native_certs::load_certs_from_paths(file.as_deref(), None).certs;
        for folder in folders.split(':').filter(|folder| !folder.is_empty()) {
            found.extend(rustls_native_certs::load_certs_from_paths(None, Some(&context.resolve(folder))).certs);
        }
        // A system's bundle often holds a few certificates that cannot be parsed, and one would fail the whole client.
        found.retain(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok());
        Some(Self(found.iter().filter_map(|certificate| Certificate::from_der(certificate).ok()).collect()))
    }
}

impl Identity {
    /// `None` unless the text holds both a certificate and a private key.
    pub fn from_pem(pem: &str) -> Option<Self> {
        reqwest::Identity::from_pem(pem.as_bytes()).ok().map(Self)
    }
}

impl Options {
    /// The defaults, with the proxies that the environment names.
    pub fn new(context: &Context) -> Self {
        Self {
            retries: Retries::default(),
            connect_timeout: Duration::from_secs(15),
            silence_timeout: Duration::from_secs(300),
            proxies: Proxies {
                http: first_variable(context, &["HTTP_PROXY", "http_proxy"]),
                https: first_variable(context, &["HTTPS_PROXY", "https_proxy"]),
                exceptions: first_variable(context, &["NO_PROXY", "no_proxy"]),
            },
            roots: None,
            is_insecure: false,
            identity: None,
            context: context.clone(),
        }
    }

    /// For a client that sends tokens to the one service at `url`. Refuses a URL to which they would travel in the
    /// clear. Unlike Terraform's own clients, it also heeds `ALL_PROXY`.
    pub fn confidential(context: &Context, url: &str) -> Result<Self, String> {
        let parsed = Url::parse(url).map_err(|error| format!("{url:?} is not a URL: {error}."))?;
        let mut options = Self::new(context);
        match parsed.scheme() {
            "https" => {
                let for_all = first_variable(context, &["ALL_PROXY", "all_proxy"]);
                options.proxies.https = options.proxies.https.or(for_all);
            }
            // The system's roots would only cost time and memory.
            "http" if parsed.host_str().is_some_and(urls::is_loopback) => options.roots = Some(Roots(Vec::new())),
            _ => return Err(format!("{url} must start with https://. Plain HTTP is only for loopback.")),
        }
        Ok(options)
    }

    pub(super) fn is_loopback_only(&self) -> bool {
        self.context.non_empty_variable(LOOPBACK_ONLY).is_some()
    }

    /// Loads the trust roots, which takes some milliseconds.
    pub(super) fn build(&self) -> reqwest::Result<reqwest::Client> {
        // A redirected write would be repeated as a GET, and its success taken for the write's.
        let mut builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .user_agent(concat!("oxisol/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(self.connect_timeout)
            .tls_danger_accept_invalid_certs(self.is_insecure)
            .no_proxy();
        if !self.silence_timeout.is_zero() {
            builder = builder.read_timeout(self.silence_timeout);
        }
        if let Some(Roots(roots)) = self.roots.clone().or_else(|| Roots::from_variables(&self.context)) {
            builder = builder.tls_certs_only(roots);
        }
        if let Some(Identity(identity)) = &self.identity {
            builder = builder.identity(identity.clone());
        }
        let exceptions = self.proxies.exceptions.as_deref().unwrap_or_default();
        let exceptions = NoProxy::from_string(&format!("{NEVER_PROXIED},{exceptions}"));
        if let Some(url) = &self.proxies.http {
            builder = builder.proxy(Proxy::http(url)?.no_proxy(exceptions.clone()));
        }
        if let Some(url) = &self.proxies.https {
            builder = builder.proxy(Proxy::https(url)?.no_proxy(exceptions));
        }
        builder.build()
    }
}
