//! Which proxy a request goes through, by the rules that Go programs follow.

use std::net::IpAddr;

use ipnet::IpNet;
use reqwest::Proxy;

use crate::urls::{self, Url};

/// This machine and its metadata services, which a proxy would take for its own.
const NEVER_PROXIED: &str = "localhost,127.0.0.0/8,::1,169.254.0.0/16,fd00:ec2::/32,metadata.google.internal";

/// The default is to use none.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    /// The hosts that are reached directly, in the form of `NO_PROXY`.
    pub exceptions: Option<String>,
}

/// One entry of `NO_PROXY`.
struct Exception {
    hosts: Hosts,
    /// `None` for any port.
    port: Option<u16>,
}

enum Hosts {
    All,
    Network(IpNet),
    /// `example.com`, which also covers its subdomains.
    Domain(String),
    /// `.example.com` or `*.example.com`.
    Subdomains(String),
}

impl Proxies {
    /// The hosts of the proxies themselves.
    pub(super) fn names(&self) -> Vec<String> {
        let urls = self.http.iter().chain(&self.https).filter_map(|text| proxy_url(text).ok());
        urls.filter_map(|url| url.host_str().map(str::to_lowercase)).collect()
    }

    /// `None` where no proxy is set.
    pub(super) fn build(&self) -> Result<Option<Proxy>, String> {
        if self.http.is_none() && self.https.is_none() {
            return Ok(None);
        }
        let http = self.http.as_deref().map(proxy_url).transpose()?;
        let https = self.https.as_deref().map(proxy_url).transpose()?;
        let exceptions = parse_exceptions(self.exceptions.as_deref().unwrap_or_default());
        Ok(Some(Proxy::custom(move |url| {
            if exceptions.iter().any(|exception| exception.covers(url)) {
                return None;
            }
            if url.scheme() == "https" { https.clone() } else { http.clone() }
        })))
    }
}

/// An error does not show the address, which may hold a password.
fn proxy_url(text: &str) -> Result<Url, String> {
    let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
    let scheme = match scheme.to_lowercase().as_str() {
        "http" => "http",
        "https" => "https",
        // Go leaves names to the proxy under either scheme. They often resolve only behind it.
        "socks5" | "socks5h" => "socks5h",
        _ => return Err("a proxy's address must start with http://, https:// or socks5://".into()),
    };
    let url = Url::parse(&format!("{scheme}://{rest}")).ok().filter(Url::has_host);
    url.ok_or_else(|| "the proxy's address is not a URL".into())
}

fn parse_exceptions(list: &str) -> Vec<Exception> {
    let entries = NEVER_PROXIED.split(',').chain(list.split(','));
    entries.filter_map(|entry| Exception::parse(&entry.trim().to_lowercase())).collect()
}

impl Exception {
    /// `None` for an entry that can match nothing.
    fn parse(entry: &str) -> Option<Self> {
        if entry == "*" {
            return Some(Self { hosts: Hosts::All, port: None });
        }
        // An IPv6 address has colons of its own, so it is tried before a port is looked for.
        if let Some(network) = entry.parse().ok().or_else(|| urls::address_of(entry).map(IpNet::from)) {
            return Some(Self { hosts: Hosts::Network(network), port: None });
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (entry, None),
        };
        // A URL spells an international name in Punycode.
        let ascii = |name: &str| url::Host::parse(name).ok().map(|name| name.to_string());
        let hosts = if let Some(address) = urls::address_of(host) {
            Hosts::Network(address.into())
        } else if let Some(domain) = host.strip_prefix("*.").or(host.strip_prefix('.')) {
            Hosts::Subdomains(ascii(domain)?)
        } else {
            Hosts::Domain(ascii(host)?)
        };
        Some(Self { hosts, port })
    }

    fn covers(&self, url: &Url) -> bool {
        if self.port.is_some() && self.port != url.port_or_known_default() {
            return false;
        }
        let host = url.host_str().unwrap_or_default();
        let is_under = |domain: &str| host.strip_suffix(domain).is_some_and(|start| start.ends_with('.'));
        match (&self.hosts, urls::address_of(host)) {
            (Hosts::All, _) => true,
            (Hosts::Network(network), Some(address)) => network.contains(&IpAddr::to_canonical(&address)),
            (Hosts::Domain(domain), None) => host == domain || is_under(domain),
            (Hosts::Subdomains(domain), None) => is_under(domain),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (list, url, is_direct) in [
            ("", "https://a.test", false),
            ("", "http://localhost:1", true),
            ("", "http://[::1]:1", true),
            ("*", "https://10.1.2.3", true),
            ("corp.test", "https://corp.test", true),
            ("corp.test", "https://git.corp.test", true),
            ("corp.test", "https://othercorp.test", false),
            ("*.corp.test", "https://git.corp.test", true),
            ("*.corp.test", "https://corp.test", false),
            (".corp.test", "https://corp.test", false),
            ("a.test, ,Corp.Test:443", "https://corp.test", true),
            ("corp.test:443", "https://corp.test:8443", false),
            ("*.corp.test:8443", "https://git.corp.test:8443", true),
            ("10.0.0.0/8", "http://10.1.2.3:81", true),
            ("10.0.0.0/8", "http://11.1.2.3", false),
            ("10.1.2.3:81", "http://10.1.2.3:81", true),
            ("10.1.2.3:81", "http://10.1.2.3", false),
            ("2001:db8::1", "http://[2001:db8::1]:81", true),
            ("[2001:db8::1]:81", "http://[2001:db8::1]:82", false),
            ("bücher.test", "https://bücher.test", true),
            (":443,.,a.test:x", "https://a.test", false),
        ] {
            let parsed = Url::parse(url).unwrap();
            assert_eq!(parse_exceptions(list).iter().any(|it| it.covers(&parsed)), is_direct, "{list} for {url}");
        }
    }

    #[test]
    fn a_proxy_needs_no_scheme_and_a_bad_one_is_not_shown() {
        assert_eq!(proxy_url("proxy.test:3128").unwrap().as_str(), "http://proxy.test:3128/");
        for text in ["ftp://me:secret@proxy.test", "http://me:secret@proxy.test:x"] {
            assert!(!proxy_url(text).unwrap_err().contains("secret"));
        }
    }
}
