//! Service discovery: what a host offers.

use std::collections::BTreeMap;

use oxisol_context::Context;
use oxisol_net::Host;
use oxisol_syntax::Diagnostics;
use serde_json::{Map, Value as Json};
use url::Url;

use super::Network;
use super::http::{Service, parse_url};
use crate::{CliConfig, Result};

impl Network<'_> {
    /// Each service's URL, ending in a slash.
    pub(super) fn discover(&self, host: &str) -> Result<BTreeMap<String, Url>> {
        let (base, services) = self.list_services(host)?;
        let resolve = |url: &str| base.join(&format!("{}/", url.trim_end_matches('/'))).ok();
        Ok(services.into_iter().filter_map(|(name, url)| Some((name, resolve(url.as_str()?)?))).collect())
    }

    /// With the URL that relative ones start from. A `host` block takes the place of the host's own list.
    fn list_services(&self, host: &str) -> Result<(Url, Map<String, Json>)> {
        let url = parse_url(&format!("https://{host}/.well-known/terraform.json"))?;
        if let Some(services) = self.config.services.get(host) {
            return Ok((url, services.clone()));
        }
        let Some(document) = self.document(&url, Service::Registry(host))? else { return Ok((url, Map::new())) };
        document.json().map(|services| (document.url, services))
    }
}

/// Its warnings are left to the commands that install or run providers.
pub(super) fn settings(context: &Context) -> Result<CliConfig> {
    CliConfig::load(context, &mut Diagnostics::new())
}

pub fn find_host(context: &Context, name: &str) -> Result<Host> {
    let config = settings(context)?;
    let network = Network::new(&config);
    let (url, services) = network.list_services(name)?;
    Ok(Host { url: url.into(), services, token: network.token(name)? })
}
