//! What each cloud's provider needs to sign in with a web identity.

use serde_json::json;

use super::{Configuration, Grant};
use crate::Result;

pub(super) struct Cloud {
    /// As in the variables' names.
    pub(super) name: &'static str,
    pub(super) audience: fn(&Configuration<'_>) -> Result<String>,
    /// Takes the token and the run's id.
    pub(super) grant: fn(&Configuration<'_>, &str, &str, &mut Grant<'_>) -> Result<()>,
}

pub(super) const CLOUDS: &[Cloud] = &[
    Cloud { name: "AWS", audience: |_| Ok("aws.workload.identity".into()), grant: aws },
    Cloud { name: "GCP", audience: gcp_provider, grant: gcp },
    Cloud { name: "AZURE", audience: |_| Ok("api://AzureADTokenExchange".into()), grant: azure },
];

fn aws(configuration: &Configuration<'_>, token: &str, run: &str, grant: &mut Grant<'_>) -> Result<()> {
    let role = configuration.identity("ROLE_ARN")?;
    let token = grant.file("token", token.into(), None);
    let profile =
        format!("[default]\nrole_arn = {role}\nweb_identity_token_file = {token}\nrole_session_name = {run}\n");
    let profile = grant.file("config", profile, Some("shared_config_file"));
    // The SDK prefers these variables to any profile, so with them every alias would get the default role.
    if !configuration.has_aliases {
        grant.environment = vec![
            ("AWS_ROLE_ARN", role.into()),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", token),
            ("AWS_ROLE_SESSION_NAME", run.into()),
        ];
    } else {
        grant.environment = vec![("AWS_CONFIG_FILE", profile)];
    }
    Ok(())
}

fn gcp_provider(configuration: &Configuration<'_>) -> Result<String> {
    const NAME: &[&str] = &["WORKLOAD_PROVIDER_NAME"];
    let name = if configuration.first(NAME).is_none() && configuration.first(&["PROJECT_NUMBER"]).is_some() {
        let project = configuration.require(&["PROJECT_NUMBER"])?;
        let pool = configuration.require(&["WORKLOAD_POOL_ID"])?;
        let provider = configuration.require(&["WORKLOAD_PROVIDER_ID"])?;
        format!("projects/{project}/locations/global/workloadIdentityPools/{pool}/providers/{provider}")
    } else {
        configuration.require(NAME)?.into()
    };
    Ok(format!("//iam.googleapis.com/{name}"))
}

fn gcp(configuration: &Configuration<'_>, token: &str, _: &str, grant: &mut Grant<'_>) -> Result<()> {
    let mut account = json!({
        "type": "external_account",
        "audience": gcp_provider(configuration)?,
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "https://sts.googleapis.com/v1/token",
        "credential_source": { "file": grant.file("token", token.into(), None) },
    });
    match configuration.first(&["PRINCIPAL_TYPE"]).unwrap_or("service_account") {
        "service_account" => {
            let email = configuration.identity("SERVICE_ACCOUNT_EMAIL")?;
            let accounts = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts";
            account["service_account_impersonation_url"] = format!("{accounts}/{email}:generateAccessToken").into();
        }
        "workload_pool" => {}
        _ => return Err(format!("{} is service_account or workload_pool.", configuration.variable("PRINCIPAL_TYPE"))),
    }
    let path = grant.file("json", account.to_string(), Some("credentials"));
    grant.environment = vec![("GOOGLE_APPLICATION_CREDENTIALS", path)];
    Ok(())
}

fn azure(configuration: &Configuration<'_>, token: &str, _: &str, grant: &mut Grant<'_>) -> Result<()> {
    let client = configuration.identity("CLIENT_ID")?;
    let client_file = grant.file("client", client.into(), Some("client_id_file_path"));
    let token_file = grant.file("token", token.into(), Some("oidc_token_file_path"));
    grant.environment = vec![("ARM_USE_OIDC", "true".into())];
    // The provider refuses a file that disagrees with these variables, as an alias's would.
    if !configuration.has_aliases {
        grant.environment.extend([("ARM_CLIENT_ID", client.into()), ("ARM_OIDC_TOKEN", token.into())]);
    } else {
        grant.environment.extend([("ARM_CLIENT_ID_FILE_PATH", client_file), ("ARM_OIDC_TOKEN_FILE_PATH", token_file)]);
    }
    Ok(())
}
