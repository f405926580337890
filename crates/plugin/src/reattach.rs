//! `TF_REATTACH_PROVIDERS`: providers that are already running, under a debugger or a test harness.

use std::collections::BTreeMap;

use oxisol_context::Context;
use oxisol_model::ProviderSource;
use oxisol_syntax::Diagnostic;
use serde::Deserialize;

use crate::handshake::{Address, Endpoint};
use crate::wire::Protocol;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Running {
    #[serde(default)]
    protocol_version: u32,
    addr: Listener,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listener {
    network: String,
    string: String,
}

pub(crate) fn parse(context: &Context, json: &str) -> Result<Vec<(ProviderSource, Endpoint)>, Diagnostic> {
    if json.is_empty() {
        return Ok(Vec::new());
    }
    let invalid = |reason: String| {
        Diagnostic::error("Invalid TF_REATTACH_PROVIDERS", format!("The variable cannot be used: {reason}."))
            .hint("copy the value that the provider prints in debug mode, or unset the variable")
    };
    let all: BTreeMap<String, Running> = serde_json::from_str(json).map_err(|error| invalid(error.to_string()))?;
    all.into_iter()
        .map(|(source, running)| {
            // SDKs from before protocol 6 name no version.
            let protocol = match running.protocol_version {
                0 => Protocol::V5,
                version => Protocol::parse(&version.to_string())?,
            };
            let address = Address::new(&running.addr.network, &running.addr.string)?.resolve(context);
            Ok((ProviderSource::parse(&source)?, Endpoint { protocol, address, certificate: None }))
        })
        .collect::<Result<_, String>>()
        .map_err(invalid)
}
