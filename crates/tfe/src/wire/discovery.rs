//! What a host says about its services in `/.well-known/terraform.json`.

use serde::{Deserialize, Serialize};

use super::lenient_structs;

/// OAuth's authorization code grant, as `login.v1` names it.
pub const CODE_GRANT: &str = "authz_code";

lenient_structs! {
    /// The service `login.v1`.
    pub struct LoginService {
        /// The OAuth client's id.
        pub client: Option<String>,
        /// Without them, the grant is [`CODE_GRANT`].
        #[serde(rename = "grant_types")]
        pub grant_types: Option<Vec<String>>,
        pub authz: Option<String>,
        pub token: Option<String>,
        /// The first and the last on which a command line may wait for the browser.
        pub ports: Vec<Port>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub scopes: Vec<String>,
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Port {
    Number(u16),
    /// A `host` block of the CLI configuration gives its numbers as text.
    Text(String),
}

impl Port {
    pub fn number(&self) -> u16 {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) => text.parse().unwrap_or(0),
        }
    }
}
