//! Keeps a client from the addresses on a deny list, for URLs that users enter.
//!
//! A name is checked as it is resolved for the connection, so it cannot lead elsewhere afterwards. A name that goes to
//! a proxy is the proxy's to check.

use std::net::{IpAddr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::DenyList;
use crate::urls::{self, Url};

const DENIED: &str = "its address is on the server's deny list";

#[derive(Clone)]
pub(super) struct Guard {
    pub(super) deny_list: DenyList,
    /// The operator chose these, so they may resolve to any address.
    pub(super) proxy_names: Vec<String>,
}

impl Guard {
    /// For the hosts that are never resolved, or are resolved unchecked.
    pub(super) fn check(&self, url: &Url) -> Result<(), String> {
        let host = url.host_str().unwrap_or_default();
        let is_denied = match urls::address_of(host) {
            Some(address) => self.denies(address),
            None => self.is_proxy(host),
        };
        if is_denied { Err(DENIED.into()) } else { Ok(()) }
    }

    fn is_proxy(&self, name: &str) -> bool {
        self.proxy_names.iter().any(|proxy| proxy == name)
    }

    /// Whatever the port is, since no request is one to a DNS resolver.
    fn denies(&self, address: IpAddr) -> bool {
        self.deny_list.denies(SocketAddr::new(address, 0))
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let name = name.as_str();
            let mut addresses: Vec<_> = tokio::net::lookup_host((name, 0)).await?.collect();
            if !guard.is_proxy(name) {
                addresses.retain(|address| !guard.denies(address.ip()));
            }
            if addresses.is_empty() {
                return Err(DENIED.into());
            }
            let addresses: Addrs = Box::new(addresses.into_iter());
            Ok(addresses)
        })
    }
}
