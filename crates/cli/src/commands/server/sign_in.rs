//! The flags that say how people sign in.

use std::net::IpAddr;

use oxisol_context::Context;
use oxisol_net::Options;
use oxisol_server::{IdentityProvider, IpNet, SignIn};

use super::storage::setting;

#[derive(clap::Args)]
pub(super) struct SignInFlags {
    /// Let people sign in at this OpenID Connect provider. OXISOL_OIDC_CLIENT_SECRET holds the client's secret.
    #[arg(long, value_name = "URL", requires_all = ["oidc_client_id", "url"], value_parser = parse_issuer)]
    oidc_issuer: Option<String>,
    /// The server's client ID at that provider.
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// Give an account to anyone with a verified email address in this domain. May be repeated.
    #[arg(long, value_name = "DOMAIN", requires = "oidc_issuer")]
    oidc_domain: Vec<String>,
    /// Believe the X-Forwarded-For header from this address or network. May be repeated.
    #[arg(long, value_name = "CIDR", value_parser = parse_network)]
    trusted_proxy: Vec<IpNet>,
}

fn parse_issuer(text: &str) -> Result<String, String> {
    // Only the URL is checked here, which no environment changes.
    Options::confidential(&Context::new("/"), text)?;
    Ok(text.into())
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "it is an IP address, or a network such as 10.0.0.0/8")
}

impl SignInFlags {
    pub(super) fn resolve(self, context: &Context) -> SignIn {
        let provider = self.oidc_issuer.zip(self.oidc_client_id).map(|(issuer, client_id)| IdentityProvider {
            issuer,
            client_id,
            client_secret: setting(context, "OXISOL_OIDC_CLIENT_SECRET"),
            domains: self.oidc_domain,
        });
        SignIn { provider, proxies: self.trusted_proxy }
    }
}
