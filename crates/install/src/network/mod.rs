//! Everything that is downloaded.

mod buckets;
mod credentials;
mod git;
mod hosts;
mod http;
mod login;
mod mirror;
mod oci;
mod packages;
mod registry;
mod signature;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use indicatif::MultiProgress;
use oxisol_context::Context;
use oxisol_net::Client;
use oxisol_syntax::Diagnostics;
use parking_lot::Mutex;

pub use self::hosts::find_host;
pub use self::login::{Forgotten, forget_token, store_token};
use crate::{CliConfig, Result};

/// Reaches nothing until it is asked to.
pub(crate) struct Network<'a> {
    config: &'a CliConfig,
    context: &'a Context,
    client: Client,
    bars: MultiProgress,
    /// By host: its services' URLs, and its token.
    services: Memo<Result<BTreeMap<String, url::Url>>>,
    tokens: Memo<Result<Option<String>>>,
    oci_logins: oci::OciLogins,
    warnings: Mutex<Diagnostics>,
}

/// Finds each answer once, however many threads ask at the same time.
struct Memo<T>(Mutex<HashMap<String, Arc<OnceLock<T>>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    fn get(&self, key: &str, find: impl FnOnce() -> T) -> T {
        let cell = self.0.lock().entry(key.into()).or_default().clone();
        cell.get_or_init(find).clone()
    }
}

impl<'a> Network<'a> {
    pub(crate) fn new(config: &'a CliConfig) -> Self {
        Self {
            config,
            client: http::client(&config.context),
            context: &config.context,
            bars: MultiProgress::new(),
            services: Memo::default(),
            tokens: Memo::default(),
            oci_logins: oci::OciLogins::default(),
            warnings: Mutex::default(),
        }
    }

    pub(crate) fn take_warnings(&self) -> Diagnostics {
        std::mem::take(&mut self.warnings.lock())
    }
}
