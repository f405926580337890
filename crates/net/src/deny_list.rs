//! The addresses that the server does not reach on a user's behalf.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// Where the clouds give out their machines' credentials.
const METADATA: [&str; 10] = [
    // Link-local, which most clouds use.
    "169.254.0.0/16",
    "fe80::/10",
    // AWS.
    "fd00:ec2::/32",
    // Google Cloud.
    "fd20:ce::254/128",
    // Azure's WireServer.
    "168.63.129.16/32",
    // Alibaba Cloud.
    "100.100.100.200/32",
    // Oracle Cloud.
    "192.0.0.192/32",
    "fd00:c1::a9fe:a9fe/128",
    // Akamai.
    "fd00:a9fe:a9fe::1/128",
    // Scaleway.
    "fd00:42::42/128",
];
/// A connection to an unspecified address reaches this machine too.
const THIS_MACHINE: [&str; 4] = ["127.0.0.0/8", "0.0.0.0/8", "::1/128", "::/128"];
/// Several clouds have their resolver at one of those addresses.
const DNS_PORT: u16 = 53;

/// An address that is both denied and allowed is allowed. The default denies nothing.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct DenyList {
    pub denied: Vec<IpNet>,
    pub allowed: Vec<IpNet>,
}

impl DenyList {
    /// Denies the clouds' metadata addresses as well as `denied`.
    pub fn with_metadata(denied: Vec<IpNet>, allowed: Vec<IpNet>) -> Self {
        Self { denied, allowed }.with(&METADATA)
    }

    #[must_use]
    pub fn with_loopback(self) -> Self {
        self.with(&THIS_MACHINE)
    }

    fn with(mut self, networks: &[&str]) -> Self {
        for network in networks {
            self.denied.push(network.parse().expect("the lists hold only networks"));
        }
        self
    }

    /// A network in CIDR notation, or one address.
    pub fn parse_network(text: &str) -> Result<IpNet, &'static str> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map_err(|_| "it is an IP address, or a network such as 169.254.170.0/24")
    }

    /// Whether it denies nothing, since all that it lists is allowed.
    pub fn is_empty(&self) -> bool {
        self.denied.iter().all(|denied| self.allowed.iter().any(|allowed| allowed.contains(denied)))
    }

    pub fn denies(&self, address: SocketAddr) -> bool {
        // An IPv6 socket reaches an IPv4 address as `::ffff:a.b.c.d`.
        let host = address.ip().to_canonical();
        let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&host));
        address.port() != DNS_PORT && is_in(&self.denied) && !is_in(&self.allowed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(denied: &[&str], allowed: &[&str]) -> DenyList {
        let networks = |texts: &[&str]| texts.iter().map(|text| DenyList::parse_network(text).unwrap()).collect();
        DenyList::with_metadata(networks(denied), networks(allowed))
    }

    #[test]
    fn metadata_addresses_are_denied_in_every_spelling_unless_they_are_allowed() {
        let list = list(&["10.0.0.0/8"], &["169.254.170.2", "10.1.0.0/16"]);
        for address in ["169.254.169.254:80", "[::ffff:169.254.169.254]:80", "[fd00:ec2::254]:80", "10.2.0.1:443"] {
            assert!(list.denies(address.parse().unwrap()), "{address}");
        }
        for address in ["169.254.170.2:80", "169.254.169.254:53", "10.1.0.1:443", "127.0.0.1:80", "[::1]:80"] {
            assert!(!list.denies(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn a_list_is_empty_only_if_it_allows_all_that_it_denies() {
        assert!(DenyList::default().is_empty());
        assert!(list(&[], &["0.0.0.0/0", "::/0"]).is_empty());
        assert!(!list(&[], &["0.0.0.0/0"]).is_empty());
    }
}
