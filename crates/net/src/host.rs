//! What service discovery found out about a host. `install` finds it, since that takes the CLI configuration.

#[derive(Clone)]
pub struct Host {
    /// Where the list of services came from. Relative URLs in it start from here.
    pub url: String,
    pub services: serde_json::Map<String, serde_json::Value>,
    /// The user's token for the host.
    pub token: Option<String>,
}
