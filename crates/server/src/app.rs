//! What every request shares.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::header;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use oxisol_context::Context;
use oxisol_worker::survey::Surveyor;
use tokio_util::sync::CancellationToken;

use crate::Settings;
use crate::access::{Links, tokens};
use crate::error::Result;
use crate::issuer::Issuer;
use crate::monitor::Metrics;
use crate::service::notifications;
use crate::service::runs::report::Reports;
use crate::service::secrets::Memory;
use crate::service::sign_in::Passwords;
use crate::service::vcs::Hosts;
use crate::service::vcs::roots::Surveyed;
use crate::store::{Blobs, Db, Keys};

pub(crate) struct App {
    pub(crate) context: Context,
    pub(crate) settings: Settings,
    /// The server's own idea of its address, and so the issuer of its identity tokens.
    pub(crate) url: String,
    pub(crate) db: Db,
    pub(crate) keys: Arc<Keys>,
    pub(crate) blobs: Blobs,
    pub(crate) links: Links,
    pub(crate) secrets: Memory,
    pub(crate) reports: Reports,
    pub(crate) issuer: Issuer,
    pub(crate) metrics: Metrics,
    pub(crate) passwords: Passwords,
    /// Sends the notifications.
    pub(crate) notifier: oxisol_net::Client,
    pub(crate) hosts: Hosts,
    /// The error says why this machine cannot look into repositories.
    pub(crate) surveyor: Result<Surveyor, String>,
    pub(crate) surveyed: Surveyed,
    pub(crate) admin_token_hash: Option<String>,
    /// With which this process's own executor claims jobs. It is stored nowhere.
    pub(crate) executor_token: String,
    /// Why the server executes no runs itself, if that is so.
    pub(crate) refusal_of_runs: Option<String>,
    /// Raised when the server is to take no more work.
    pub(crate) stop: CancellationToken,
}

impl App {
    /// `bound` is where it listens.
    pub(crate) async fn open(
        context: &Context,
        settings: Settings,
        bound: SocketAddr,
        refusal_of_runs: Option<String>,
        surveyor: Result<Surveyor, String>,
    ) -> Result<Arc<Self>> {
        let (db, keys) = settings.storage.open(context).await?;
        let keys = Arc::new(keys);
        Ok(Arc::new(Self {
            url: settings.url.clone().unwrap_or_else(|| format!("{}://{bound}", scheme(&settings))),
            context: context.clone(),
            passwords: Passwords::default(),
            notifier: notifications::client(context, &settings.deny_list),
            hosts: Hosts::new(context, &settings.deny_list),
            surveyor,
            surveyed: Surveyed::default(),
            blobs: Blobs::open(context, &db, keys.clone(), settings.storage.bucket.as_deref()).await?,
            metrics: Metrics::default(),
            links: Links::load(&db, &keys).await?,
            secrets: Memory::load(&db, &keys).await?,
            reports: Reports::default(),
            issuer: Issuer::default(),
            admin_token_hash: settings.admin_token.as_deref().map(tokens::hash),
            executor_token: tokens::new_secret(),
            stop: CancellationToken::new(),
            refusal_of_runs,
            settings,
            db,
            keys,
        }))
    }

    /// The server's address for links in the answer to a request. Unless the operator gave one, it is the one by which
    /// this client came, and it goes back only to that client.
    pub(crate) fn base_url(&self, request: &Parts) -> String {
        if self.settings.url.is_some() {
            return self.url.clone();
        }
        let host = request.headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        // HTTP/2 has the host in the request's URI.
        match host.or_else(|| request.uri.authority().cloned()) {
            Some(host) => format!("{}://{host}", scheme(&self.settings)),
            None => self.url.clone(),
        }
    }
}

fn scheme(settings: &Settings) -> &'static str {
    if settings.tls.is_some() { "https" } else { "http" }
}
