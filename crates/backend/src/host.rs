//! What a host offers, and the user's token for it. The CLI configuration, which knows, lies above this crate.

use crate::Result;

#[derive(Clone)]
pub struct Host {
    /// Where the list of services came from. Relative URLs in it start from here.
    pub url: String,
    pub services: serde_json::Map<String, serde_json::Value>,
    pub token: Option<String>,
}

pub type FindHost = fn(&str) -> Result<Host>;
