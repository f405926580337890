//! How a client connects: its timeouts, its proxies, and whom it trusts.

use std::time::Duration;

use oxisol_context::Context;
use reqwest::redirect;

use super::guard::Guard;
use super::{Identity, Proxies, Retries, Roots, Trust, reason_for};
use crate::DenyList;
use crate::arguments::first_variable;
use crate::urls::{self, Url};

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
    /// The addresses that the client refuses to connect to.
    pub deny_list: Option<DenyList>,
    context: Context,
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
            deny_list: None,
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
            "http" if parsed.host_str().is_some_and(urls::is_loopback) => options.roots = Some(Roots::new(Vec::new())),
            _ => return Err(format!("{url} must start with https://. Plain HTTP is only for loopback.")),
        }
        Ok(options)
    }

    pub(crate) fn is_loopback_only(&self) -> bool {
        self.context.non_empty_variable(LOOPBACK_ONLY).is_some()
    }

    pub(super) fn guard(&self) -> Option<Guard> {
        Some(Guard { deny_list: self.deny_list.clone()?, proxy_names: self.proxies.names() })
    }

    /// May load the trust roots, which takes some milliseconds. An error is a few words that hold no URL.
    pub(super) fn build(&self) -> Result<reqwest::Client, String> {
        // A redirected write would be repeated as a GET, and its success taken for the write's.
        let mut builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .user_agent(concat!("oxisol/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(self.connect_timeout)
            .tls_backend_preconfigured(self.tls().map_err(|error| error.to_string())?)
            .no_proxy();
        if !self.silence_timeout.is_zero() {
            builder = builder.read_timeout(self.silence_timeout);
        }
        if let Some(proxy) = self.proxies.build()? {
            builder = builder.proxy(proxy);
        }
        if let Some(guard) = self.guard() {
            builder = builder.dns_resolver(guard);
        }
        builder.build().map_err(reason_for)
    }

    fn tls(&self) -> Result<rustls::ClientConfig, rustls::Error> {
        let trust = match &self.roots {
            _ if self.is_insecure => Trust::Insecure,
            Some(roots) => Trust::Roots(roots.clone()),
            None => Trust::of_system(&self.context)?,
        };
        let mut config = trust.into_config(true, self.identity.as_ref())?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config)
    }
}
