//! What the operator chooses.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use oxisol_net::DenyList;

use crate::Storage;

#[derive(Clone)]
pub struct Settings {
    pub listen: SocketAddr,
    /// The address under which users reach the server, with no last slash.
    pub url: Option<String>,
    pub tls: Option<Tls>,
    pub storage: Storage,
    pub admin_token: Option<String>,
    /// Reads the metrics, and nothing else.
    pub metrics_token: Option<String>,
    pub sign_in: SignIn,
    /// In bytes: for a configuration, a state or a plan.
    pub upload_limit: usize,
    /// For each phase.
    pub run_time_limit: Duration,
    pub lease: Duration,
    /// Of plan files and uploads.
    pub retention: Duration,
    /// How long it goes on serving once it has said that it is not ready.
    pub drain: Duration,
    pub logs_requests: bool,
    pub drift_interval: Duration,
    /// Of each repository.
    pub poll_interval: Duration,
    /// For the requests that it sends to addresses that users enter.
    pub deny_list: DenyList,
}

#[derive(Clone, Default)]
pub struct SignIn {
    pub provider: Option<IdentityProvider>,
    /// Those whose word on a client's address counts.
    pub proxies: Vec<ipnet::IpNet>,
}

/// One that speaks OpenID Connect.
#[derive(Clone)]
pub struct IdentityProvider {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// A verified email address in one of these gets an account.
    pub domains: Vec<String>,
}

/// Files in PEM.
#[derive(Clone)]
pub struct Tls {
    pub certificates: PathBuf,
    pub key: PathBuf,
}
