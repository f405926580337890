//! Signed calls to AWS, for the `s3` backend and the `aws_kms` key provider.

mod credentials;

use std::collections::HashMap;

use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_value::Type;
use reqsign_aws_v4::{Credential, RequestSigner};
use reqsign_core::SignRequest;

use self::credentials::Credentials;
use super::arguments::Arguments;
use super::client::{self, Client, Options, Request, Response};
use super::{optional, sha256, signing};
use crate::Result;

const CONTENT_DIGEST: http::HeaderName = http::HeaderName::from_static("x-amz-content-sha256");

pub(crate) struct Aws {
    client: Client,
    credentials: Credentials,
    pub(super) region: String,
    sts_region: String,
    /// By service, where one is given.
    endpoints: HashMap<&'static str, String>,
    uses_fips: bool,
    uses_dual_stack: bool,
}

/// The arguments that say how to reach AWS, and as whom.
pub(crate) fn members() -> Vec<Member> {
    let object = |name, members: &[Vec<Member>]| {
        let block = BlockSchema::new(members.concat());
        vec![
            Member::nested_attribute(name, Nested { nesting: Nesting::Single, block, min_items: 0, max_items: 0 })
                .optional(),
        ]
    };
    let (set, map) = (Type::set(Type::String), Type::map(Type::String));
    let role = [optional(Type::String, "role_arn duration policy session_name"), optional(set.clone(), "policy_arns")]
        .concat();
    let texts = "access_key secret_key token profile region sts_region retry_mode custom_ca_bundle http_proxy \
                 https_proxy no_proxy ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode";
    let flags = "insecure skip_credentials_validation skip_metadata_api_check skip_region_validation \
                 skip_requesting_account_id use_dualstack_endpoint use_fips_endpoint";
    [
        optional(Type::String, texts),
        optional(Type::Bool, flags),
        optional(Type::Number, "max_retries"),
        optional(set.clone(), "allowed_account_ids forbidden_account_ids shared_config_files shared_credentials_files"),
        object("endpoints", &[optional(Type::String, "dynamodb iam s3 sso sts")]),
        object(
            "assume_role",
            &[
                role.clone(),
                optional(Type::String, "external_id source_identity"),
                optional(set, "transitive_tag_keys"),
                optional(map, "tags"),
            ],
        ),
        object(
            "assume_role_with_web_identity",
            &[role, optional(Type::String, "web_identity_token web_identity_token_file")],
        ),
    ]
    .concat()
}

impl Aws {
    pub(crate) fn new(arguments: &Arguments) -> Result<Self> {
        let environment = &arguments.environment;
        let defaults = Options::new(environment);
        let mut options = Options {
            retries: arguments.number("max_retries", &[], defaults.retries)?,
            is_insecure: arguments.flag("insecure", &[])?,
            http_proxy: arguments.text("http_proxy", &[]).or(defaults.http_proxy.clone()),
            // As in Terraform, the one proxy of older releases also serves HTTPS.
            https_proxy: (arguments.text("https_proxy", &[]).or(defaults.https_proxy.clone()))
                .or(arguments.text("http_proxy", &[])),
            no_proxy: arguments.text("no_proxy", &[]).or(defaults.no_proxy.clone()),
            ..defaults
        };
        if let Some(path) = arguments.text("custom_ca_bundle", &["AWS_CA_BUNDLE"]) {
            options.trust(arguments, "custom_ca_bundle", &arguments.read_file("custom_ca_bundle", &path)?)?;
        }
        if arguments.text("retry_mode", &["AWS_RETRY_MODE"]).is_some_and(|it| it != "standard" && it != "adaptive") {
            return Err(arguments.invalid("retry_mode", "must be \"standard\" or \"adaptive\""));
        }
        let client = Client::new(options);

        let region = arguments.required("region", &["AWS_REGION", "AWS_DEFAULT_REGION"])?;
        let sts_region = arguments.text("sts_region", &[]).unwrap_or(region.clone());
        // A region becomes part of a host name.
        let is_label = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        if !is_label(&region) || !is_label(&sts_region) {
            return Err(arguments.invalid("region", "must be the name of a region, such as \"eu-west-1\""));
        }
        let mut endpoints = HashMap::new();
        for (service, old_name) in
            [("s3", "endpoint"), ("dynamodb", "dynamodb_endpoint"), ("sts", "sts_endpoint"), ("sso", ""), ("kms", "")]
        {
            let (name, upper) = (format!("endpoints.{service}"), service.to_uppercase());
            arguments.exclusive(old_name, &name)?;
            let variables =
                [&format!("AWS_ENDPOINT_URL_{upper}"), &format!("AWS_{upper}_ENDPOINT"), "AWS_ENDPOINT_URL"];
            if let Some(url) = arguments.text(&name, &[]).or_else(|| arguments.text(old_name, &variables)) {
                endpoints.insert(service, client::endpoint(arguments, &name, &url)?);
            }
        }
        let credentials = Credentials::new(arguments, &client, &endpoints)?;
        if let Some(url) = credentials.profile_endpoint() {
            let url = client::endpoint(arguments, "profile", url)?;
            for service in ["s3", "dynamodb", "sts", "kms"] {
                endpoints.entry(service).or_insert_with(|| url.clone());
            }
        }
        let uses_fips = arguments.flag("use_fips_endpoint", &["AWS_USE_FIPS_ENDPOINT"])?;
        let uses_dual_stack = arguments.flag("use_dualstack_endpoint", &["AWS_USE_DUALSTACK_ENDPOINT"])?;
        Ok(Self { client, credentials, region, sts_region, endpoints, uses_fips, uses_dual_stack })
    }

    /// With no last slash.
    pub(super) fn endpoint(&self, service: &str) -> String {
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

    pub(super) fn send(&self, service: &str, request: &Request) -> Result<Response> {
        self.client.send(|| self.sign(service, request.clone(), &self.credentials.current(self)?))
    }

    /// Calls a service with a JSON protocol. `target` is `PREFIX.Operation`.
    pub(crate) fn call(&self, service: &str, target: &str, input: &serde_json::Value) -> Result<Response> {
        let version = if service == "dynamodb" { "1.0" } else { "1.1" };
        let headers = [("content-type", &*format!("application/x-amz-json-{version}")), ("x-amz-target", target)];
        self.send(service, &client::request("POST", &(self.endpoint(service) + "/"), &headers, input.to_string())?)
    }

    fn call_sts(&self, action: &str, input: &[(String, String)], signer: Option<&Credential>) -> Result<Response> {
        let input = input.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let body = client::form([("Action", action), ("Version", "2011-06-15")].into_iter().chain(input));
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        let request = client::request("POST", &(self.endpoint("sts") + "/"), &headers, body)?;
        let make = || signer.map_or_else(|| Ok(request.clone()), |signer| self.sign("sts", request.clone(), signer));
        self.client.send(make)?.success()
    }

    fn region_of(&self, service: &str) -> &str {
        if service == "sts" { &self.sts_region } else { &self.region }
    }

    fn sign(&self, service: &str, request: Request, credential: &Credential) -> Result<Request> {
        let (mut head, body) = request.into_parts();
        head.headers.extend(hex::encode(sha256(&body)).try_into().map(|it| (CONTENT_DIGEST, it)));
        let signer = RequestSigner::new(service, self.region_of(service));
        pollster::block_on(signer.sign_request(&self.credentials.context, &mut head, Some(credential), None))
            .map_err(|error| signing::no_credentials("AWS", &error))?;
        Ok(Request::from_parts(head, body))
    }
}
