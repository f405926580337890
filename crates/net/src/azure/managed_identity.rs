//! Tokens for the identity of the machine or the service that Oxisol runs on.
//!
//! `azure_identity` serves virtual machines, App Service and Container Apps, and tells them apart by the `IDENTITY_`
//! variables of the process. It has neither Cloud Shell nor Terraform's `msi_endpoint`.

use azure_identity::{ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId};

use super::transport::{ask_library, client_options};
use super::{Token, expiry_in, no_credentials};
use crate::{Arguments, Client, Request, Result, urls};

/// `client_id` selects an identity that the user assigned.
pub(super) async fn token(
    arguments: &Arguments,
    client: &Client,
    client_id: Option<String>,
    resource: &str,
) -> Result<Token> {
    let request = if let Some(endpoint) = arguments.text("msi_endpoint", &["ARM_MSI_ENDPOINT"]) {
        let mut query = vec![("api-version", "2018-02-01"), ("resource", resource)];
        if let Some(id) = &client_id {
            query.push(("client_id", id));
        }
        Request::new("GET", format!("{endpoint}?{}", urls::form(query)))
    } else if let Some(endpoint) = cloud_shell_endpoint(arguments) {
        if client_id.is_some() {
            return Err(no_credentials("Cloud Shell has only the signed-in user, but \"client_id\" asks for another"));
        }
        Request::new("POST", endpoint).form([("resource", resource)])
    } else {
        let options = ManagedIdentityCredentialOptions {
            user_assigned_id: client_id.map(UserAssignedId::ClientId),
            client_options: client_options(client, None),
        };
        return ask_library(ManagedIdentityCredential::new(Some(options)), resource).await;
    };
    let response = client.send(&request.header("metadata", "true")).await?.success()?;
    Ok(Token { text: response.json_text("/access_token")?, expiry: expiry_in(&response.json()), subscription: None })
}

/// Other services set `MSI_ENDPOINT` too, but with a secret beside it.
fn cloud_shell_endpoint(arguments: &Arguments) -> Option<String> {
    if arguments.variable(&["MSI_SECRET", "IDENTITY_HEADER"]).is_some() {
        return None;
    }
    arguments.variable(&["MSI_ENDPOINT"])
}
