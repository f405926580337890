//! Signed calls to AWS, and objects in S3.

mod bucket;
mod folder;
mod identity;
mod roles;
mod shared_files;
mod signature;
mod sources;
mod transport;

use std::collections::HashMap;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_smithy_types::retry::RetryConfig;
use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_syntax::Diagnostic;
use oxisol_value::Type;

pub use self::bucket::{Bucket, PutOptions};
pub use self::folder::S3Folder;
use self::identity::Identity;
use self::shared_files::{Section, SharedFiles, expand_variables};
use crate::renewal::Renewing;
use crate::{Arguments, Client, Options, Request, Response, Result, Retries, optional_arguments as optional};

const NO_CREDENTIALS: &str = "Cannot get AWS credentials";

/// Each service, and the argument for its endpoint that `endpoints` replaced, if there was one.
const SERVICES: [(&str, &str); 7] = [
    ("s3", "endpoint"),
    ("dynamodb", "dynamodb_endpoint"),
    ("sts", "sts_endpoint"),
    ("sso", ""),
    ("sso_oidc", ""),
    ("signin", ""),
    ("kms", ""),
];

/// Where AWS is reached, and as whom.
pub struct Aws {
    client: Client,
    retries: Retries,
    arguments: Arguments,
    files: SharedFiles,
    /// The selected profile. It is empty if the files have no such profile.
    profile: Section,
    credentials: Renewing<Credentials>,
    region: String,
    sts_region: String,
    endpoints: Endpoints,
    uses_fips: bool,
    uses_dual_stack: bool,
}

/// The URLs that take the place of AWS's own, by service.
type Endpoints = HashMap<&'static str, String>;

/// The schema of the arguments that [`Aws::new`] reads.
pub fn members() -> Vec<Member> {
    let set = Type::set(Type::String);
    let mut session = optional(Type::String, "role_arn duration policy session_name");
    session.extend(optional(set.clone(), "policy_arns"));

    let mut role = session.clone();
    role.extend(optional(Type::String, "external_id source_identity"));
    role.extend(optional(set.clone(), "transitive_tag_keys"));
    role.extend(optional(Type::map(Type::String), "tags"));

    let mut web_identity = session;
    web_identity.extend(optional(Type::String, "web_identity_token web_identity_token_file"));

    let texts = "access_key secret_key token profile region sts_region retry_mode custom_ca_bundle http_proxy \
                 https_proxy no_proxy ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode";
    let flags = "insecure skip_credentials_validation skip_metadata_api_check skip_region_validation \
                 skip_requesting_account_id use_dualstack_endpoint use_fips_endpoint";
    let mut members = optional(Type::String, texts);
    members.extend(optional(Type::Bool, flags));
    members.extend(optional(Type::Number, "max_retries"));
    members.extend(optional(
        set,
        "allowed_account_ids forbidden_account_ids shared_config_files shared_credentials_files",
    ));
    members.push(optional_object("endpoints", optional(Type::String, "dynamodb iam s3 sso sts")));
    members.push(optional_object("assume_role", role));
    members.push(optional_object("assume_role_with_web_identity", web_identity));
    members
}

fn optional_object(name: &str, members: Vec<Member>) -> Member {
    let nested = Nested { nesting: Nesting::Single, block: BlockSchema::new(members), min_items: 0, max_items: 0 };
    Member::nested_attribute(name, nested).optional()
}

impl Aws {
    /// Checks the arguments and reads the shared files. Credentials are found for the first request.
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let region = arguments.required("region", &["AWS_REGION", "AWS_DEFAULT_REGION"])?;
        let sts_region = arguments.text("sts_region", &[]).unwrap_or(region.clone());
        // A region becomes part of a host name.
        let is_label = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        if !is_label(&region) || !is_label(&sts_region) {
            return Err(arguments.invalid("region", "must be the name of a region, such as \"eu-west-1\""));
        }
        identity::check(arguments)?;
        let files = SharedFiles::read(arguments)?;
        let profile = files.section("profile", &identity::profile_name(arguments)).cloned().unwrap_or_default();
        let options = client_options(arguments, &profile)?;
        Ok(Self {
            retries: options.retries,
            client: Client::new(options),
            arguments: arguments.clone(),
            endpoints: given_endpoints(arguments, &files, &profile)?,
            files,
            profile,
            credentials: Renewing::default(),
            region,
            sts_region,
            uses_fips: arguments.flag("use_fips_endpoint", &["AWS_USE_FIPS_ENDPOINT"])?,
            uses_dual_stack: arguments.flag("use_dualstack_endpoint", &["AWS_USE_DUALSTACK_ENDPOINT"])?,
        })
    }

    /// Calls a service with a JSON protocol. `target` is `PREFIX.Operation`.
    pub async fn call(&self, service: &str, target: &str, input: &serde_json::Value) -> Result<Response> {
        let version = if service == "dynamodb" { "1.0" } else { "1.1" };
        let request = Request::new("POST", self.endpoint(service) + "/")
            .header("content-type", format!("application/x-amz-json-{version}"))
            .header("x-amz-target", target)
            .body(input.to_string());
        self.send(service, &request).await
    }

    /// With no last slash.
    fn endpoint(&self, service: &str) -> String {
        if let Some(url) = self.endpoints.get(service) {
            return url.clone();
        }
        let region = self.region_of(service);
        let (domain, dual_stack_domain) = match region.split('-').collect::<Vec<_>>()[..] {
            ["cn", ..] => ("amazonaws.com.cn", "api.amazonwebservices.com.cn"),
            ["eusc", ..] => ("amazonaws.eu", "api.amazonwebservices.eu"),
            ["us", "iso", ..] => ("c2s.ic.gov", "api.aws.ic.gov"),
            ["us", "isob", ..] => ("sc2s.sgov.gov", "api.aws.scloud"),
            _ => ("amazonaws.com", "api.aws"),
        };
        // In GovCloud, the plain endpoints of these two are the FIPS ones.
        let is_fips_already = region.starts_with("us-gov-") && matches!(service, "sts" | "dynamodb");
        let fips = if self.uses_fips && !is_fips_already { "-fips" } else { "" };
        match (self.uses_dual_stack, service) {
            (true, "s3") => format!("https://s3{fips}.dualstack.{region}.{domain}"),
            (true, _) => format!("https://{service}{fips}.{region}.{dual_stack_domain}"),
            (false, _) => format!("https://{service}{fips}.{region}.{domain}"),
        }
    }

    async fn send(&self, service: &str, request: &Request) -> Result<Response> {
        let sign = || async {
            let credentials = self.credentials.get(|| self.sign_in()).await?;
            signature::sign(request, service, self.region_of(service), credentials)
        };
        self.client.send_signed(sign).await
    }

    async fn sign_in(&self) -> Result<(Credentials, Option<SystemTime>)> {
        let identity = Identity::choose(&self.arguments, &self.files)?;
        let mut credentials = identity.source.credentials(self).await?;
        for role in &identity.roles {
            credentials = role.assume(self, credentials).await?;
        }
        roles::check_account(self, &credentials).await?;
        let expiry = credentials.expiry();
        Ok((credentials, expiry))
    }

    fn region_of(&self, service: &str) -> &str {
        if service == "sts" { &self.sts_region } else { &self.region }
    }

    /// An argument, or else one of the variables, or else the selected profile's setting of the same name.
    fn setting(&self, name: &str, variables: &[&str]) -> Option<String> {
        self.arguments.text(name, variables).or_else(|| self.profile.get(name).map(str::to_owned))
    }

    /// The client's retries, for the requests that AWS's libraries repeat themselves.
    fn retry_config(&self) -> RetryConfig {
        RetryConfig::standard()
            .with_max_attempts(self.retries.count.saturating_add(1))
            .with_initial_backoff(self.retries.first_pause)
            .with_max_backoff(self.retries.longest_pause)
    }
}

fn no_credentials(detail: &str) -> Diagnostic {
    Diagnostic::error(NO_CREDENTIALS, format!("{}.", detail.trim_end_matches('.')))
}

fn client_options(arguments: &Arguments, profile: &Section) -> Result<Options> {
    let mut options = Options::new(&arguments.context);
    options.retries.count = arguments.number("max_retries", &[], options.retries.count)?;
    options.is_insecure = arguments.flag("insecure", &[])?;

    let proxies = &mut options.proxies;
    let http_proxy = arguments.text("http_proxy", &[]);
    // As in Terraform, the one proxy of older releases also serves HTTPS.
    proxies.https = arguments.text("https_proxy", &[]).or(proxies.https.take()).or(http_proxy.clone());
    proxies.http = http_proxy.or(proxies.http.take());
    proxies.exceptions = arguments.text("no_proxy", &[]).or(proxies.exceptions.take());

    let bundle = arguments.text("custom_ca_bundle", &["AWS_CA_BUNDLE"]);
    if let Some(path) = bundle.as_deref().or(profile.get("ca_bundle")) {
        let pem = arguments.read_file("custom_ca_bundle", &expand_variables(&arguments.context, path))?;
        options.roots = Some(arguments.roots("custom_ca_bundle", &pem)?);
    }
    if arguments.text("retry_mode", &["AWS_RETRY_MODE"]).is_some_and(|mode| mode != "standard" && mode != "adaptive") {
        return Err(arguments.invalid("retry_mode", "must be \"standard\" or \"adaptive\""));
    }
    Ok(options)
}

/// The endpoints that the arguments, the environment or the selected profile give.
fn given_endpoints(arguments: &Arguments, files: &SharedFiles, profile: &Section) -> Result<Endpoints> {
    let services = profile.get("services").and_then(|name| files.section("services", name));
    let mut endpoints = Endpoints::new();
    for (service, old_name) in SERVICES {
        let name = format!("endpoints.{service}");
        arguments.exclusive(old_name, &name)?;
        let upper = service.to_uppercase();
        let variables = [&format!("AWS_ENDPOINT_URL_{upper}"), &format!("AWS_{upper}_ENDPOINT"), "AWS_ENDPOINT_URL"];
        let given = arguments.text(&name, &[]).or_else(|| arguments.text(old_name, &variables));
        let in_services = services.and_then(|services| services.get(&format!("{service}.endpoint_url")));
        if let Some(url) = given.as_deref().or(in_services).or(profile.get("endpoint_url")) {
            endpoints.insert(service, arguments.endpoint(&name, url)?);
        }
    }
    Ok(endpoints)
}
