use super::*;

fn grant(phase: RunPhase, variables: &[(&str, &str)]) -> Result<Credentials> {
    let environment = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let requests = Requests::new(&environment, phase)?;
    let tokens = requests.audiences()?.iter().map(|audience| format!("for {audience}")).collect();
    requests.grant(tokens, "run-1", Path::new("./live/prod"), &Folder("/job".into()))
}

fn file<'a>(credentials: &'a Credentials, path: &str) -> &'a str {
    &credentials.files.iter().find(|(name, _)| name == Path::new(path)).unwrap().1
}

#[test]
fn a_phase_s_own_role_wins_and_an_alias_gets_only_files() {
    let mut variables = vec![
        ("TFC_AWS_PROVIDER_AUTH", "true"),
        ("TFC_AWS_RUN_ROLE_ARN", "any"),
        ("TFC_AWS_APPLY_ROLE_ARN", "writer\r\n"),
        ("TFC_AWS_PROVIDER_AUTH_OFF", "false"),
    ];
    for (phase, role) in [(RunPhase::Plan, "any"), (RunPhase::Apply, "writer")] {
        let credentials = grant(phase, &variables).unwrap();
        assert_eq!(credentials.environment["AWS_ROLE_ARN"], role);
        let token = file(&credentials, &credentials.environment["AWS_WEB_IDENTITY_TOKEN_FILE"]);
        assert_eq!(token, "for aws.workload.identity");
    }
    variables.extend([
        ("TFC_AWS_PROVIDER_AUTH_B", "true"),
        ("TFC_DEFAULT_AWS_RUN_ROLE_ARN", "shared"),
        ("TFC_AWS_WORKLOAD_IDENTITY_AUDIENCE_B", "other"),
    ]);
    let credentials = grant(RunPhase::Apply, &variables).unwrap();
    assert_eq!(Vec::from_iter(credentials.environment.keys()), ["AWS_CONFIG_FILE"]);
    assert!(file(&credentials, "/job/input/aws_B.config").contains("role_arn = shared\n"));
    assert_eq!(file(&credentials, "/job/input/aws_B.token"), "for other");
    let fields = |name| json!({ "shared_config_file": format!("../../../input/{name}.config") });
    let input: Json = serde_json::from_str(&credentials.variables[0].value).unwrap();
    assert_eq!(input, json!({ "default": fields("aws"), "aliases": { "B": fields("aws_B") } }));
}

#[test]
fn gcp_takes_its_provider_whole_or_in_parts() {
    let parts = [
        ("TFC_GCP_PROVIDER_AUTH", "true"),
        ("TFC_GCP_PRINCIPAL_TYPE", "workload_pool"),
        ("TFC_GCP_PROJECT_NUMBER", "1"),
        ("TFC_GCP_WORKLOAD_POOL_ID", "p"),
        ("TFC_GCP_WORKLOAD_PROVIDER_ID", "q"),
        ("TFC_GCP_WORKLOAD_PROVIDER_NAME", "whole"),
    ];
    for (count, name) in [(5, "projects/1/locations/global/workloadIdentityPools/p/providers/q"), (6, "whole")] {
        let credentials = grant(RunPhase::Plan, &parts[..count]).unwrap();
        let account: Json = serde_json::from_str(file(&credentials, "/job/input/gcp.json")).unwrap();
        assert_eq!(account["audience"], format!("//iam.googleapis.com/{name}"));
        assert_eq!(account.get("service_account_impersonation_url"), None);
    }
}

#[test]
fn what_is_missing_or_would_not_stay_a_word_is_refused() {
    let refusal = |variables: &[_]| grant(RunPhase::Plan, variables).err().unwrap();
    assert_eq!(
        refusal(&[("TFC_AZURE_PROVIDER_AUTH_X", "true"), ("TFC_AZURE_APPLY_CLIENT_ID_X", "a")]),
        "TFC_AZURE_PROVIDER_AUTH_X is set, so the run also needs TFC_AZURE_RUN_CLIENT_ID_X."
    );
    assert!(refusal(&[("TFC_AWS_PROVIDER_AUTH", "true"), ("TFC_AWS_RUN_ROLE_ARN", "a\nb = c")]).contains("line break"));
    assert!(refusal(&[("TFC_AWS_PROVIDER_AUTH_/../x", "true")]).contains("tag"));
}

#[test]
fn a_kind_of_credentials_that_is_not_supported_fails_the_run() {
    for name in ["TFC_VAULT_PROVIDER_AUTH", "TFC_VAULT_BACKED_AWS_AUTH_PROD"] {
        let refusal = grant(RunPhase::Plan, &[(name, "true")]).err().unwrap();
        assert!(refusal.starts_with(&format!("{name} is not supported.")), "{refusal}");
        assert!(grant(RunPhase::Plan, &[(name, "false")]).is_ok());
    }
}
