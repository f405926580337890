//! Tokens from the Azure CLI. `azure_identity` drops the selected subscription from the CLI's answer, which is needed
//! to look up a storage key, and it refuses a CLI before 2.54, such as Debian 12's.

use super::{Token, expiry_in, no_credentials};
use crate::runtime::run_program;
use crate::{Arguments, Result};

pub(super) async fn token(arguments: &Arguments, resource: &str) -> Result<Token> {
    let mut command = arguments.context.command("az");
    command.args(["account", "get-access-token", "--output=json", &format!("--scope={resource}/.default")]);
    // The CLI takes one or the other.
    if let Some(id) = arguments.text("subscription_id", &["ARM_SUBSCRIPTION_ID"]) {
        command.arg(format!("--subscription={id}"));
    } else if let Some(id) = arguments.text("tenant_id", &["ARM_TENANT_ID"]) {
        command.arg(format!("--tenant={id}"));
    }
    let output = run_program(command).await;
    let output = output.map_err(|error| no_credentials(&format!("The Azure CLI cannot be run: {error}")))?;
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let text = |name: &str| answer[name].as_str().map(str::to_owned);
    let refused = || no_credentials(&format!("The Azure CLI says: {}", String::from_utf8_lossy(&output.stderr)));
    let token = text("accessToken").ok_or_else(refused)?;
    Ok(Token { text: token, expiry: expiry_in(&answer), subscription: text("subscription") })
}
