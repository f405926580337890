"""Dynamic credentials. Only the AWS provider is run, against an emulator."""

import json
from collections.abc import Iterator
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

import pytest
from joserfc import jwt
from joserfc.jwk import KeySet

from harness.runs import apply, shell
from harness.servers import LOOPBACK, serving
from harness.workspaces import ORGANIZATION, Json, Server

ROLE = "arn:aws:iam::123456789012:role"
SUBJECT = f"organization:{ORGANIZATION}:project:Default Project:workspace:main:run_phase"


def verified(server: Server, token: str) -> Json:
    """The token's claims, checked as a cloud would."""
    discovered = server.api.call("GET", f"{server.url}/.well-known/openid-configuration")
    keys = KeySet.import_key_set(server.api.call("GET", discovered["jwks_uri"]))
    claims = jwt.decode(token, keys, algorithms=["RS256"]).claims
    jwt.JWTClaimsRegistry(leeway=5, iss={"essential": True, "value": server.url}, exp={"essential": True}).validate(
        claims
    )
    return claims


@pytest.fixture
def sts(moto: str) -> Iterator[tuple[str, list[dict[str, str]]]]:
    """The emulator, which takes any token, behind a relay that notes each request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            requests.append(dict(parse_qsl(body.decode())))
            connection = HTTPConnection(moto.removeprefix("http://"))
            connection.request("POST", self.path, body, dict(self.headers))
            answer = connection.getresponse()
            self.send_response(answer.status)
            self.end_headers()
            self.wfile.write(answer.read())

    with serving(Handler) as port:
        yield f"http://{LOOPBACK}:{port}", requests


def test_the_aws_provider_assumes_a_role_for_each_phase_and_tag(
    server: Server, sts: tuple[str, list[dict[str, str]]]
) -> None:
    (url, requests), api = sts, server.api
    workspace = api.workspace()

    def assumed(variables: dict[str, str], text: str) -> set[tuple[str, ...]]:
        for key, value in variables.items():
            api.variable(workspace, key, value, "env")
        requests.clear()
        apply(api, workspace, text)
        exchanges = [it for it in requests if it["Action"] == "AssumeRoleWithWebIdentity"]
        claims = [verified(server, it["WebIdentityToken"]) for it in exchanges]
        return {(it["RoleArn"], its["sub"], its["aud"]) for it, its in zip(exchanges, claims, strict=True)}

    text = """
        variable "sts" {}
        # The exchange of a web identity does not heed AWS_ENDPOINT_URL.
        provider "aws" {
          endpoints { sts = var.sts }
        }
        data "aws_caller_identity" "own" { depends_on = [terraform_data.first] }
        resource "terraform_data" "first" { input = timestamp() }
        output "own" { value = data.aws_caller_identity.own.arn }
    """
    api.variable(workspace, "sts", url)
    variables = {"AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1", "TFC_AWS_PROVIDER_AUTH": "true"}
    variables |= {"TFC_AWS_RUN_ROLE_ARN": f"{ROLE}/reader", "TFC_AWS_APPLY_ROLE_ARN": f"{ROLE}/writer"}
    default = {
        (f"{ROLE}/reader", f"{SUBJECT}:plan", "aws.workload.identity"),
        (f"{ROLE}/writer", f"{SUBJECT}:apply", "aws.workload.identity"),
    }
    assert assumed(variables, text) == default
    assert "assumed-role/writer/run-" in api.state(workspace)["outputs"]["own"]["value"]

    text += """
        variable "tfc_aws_dynamic_credentials" {}
        provider "aws" {
          alias               = "b"
          shared_config_files = [var.tfc_aws_dynamic_credentials.aliases["B"].shared_config_file]
          endpoints { sts = var.sts }
        }
        data "aws_caller_identity" "b" {
          provider   = aws.b
          depends_on = [terraform_data.first]
        }
    """
    variables = {"TFC_AWS_PROVIDER_AUTH_B": "true", "TFC_AWS_RUN_ROLE_ARN_B": f"{ROLE}/b"}
    variables["TFC_AWS_WORKLOAD_IDENTITY_AUDIENCE_B"] = "other"
    tagged = {(f"{ROLE}/b", f"{SUBJECT}:{phase}", "other") for phase in ["plan", "apply"]}
    assert assumed(variables, text) == default | tagged


def test_gcp_azure_and_bare_tokens_are_laid_out_and_masked(server: Server) -> None:
    api = server.api
    workspace = api.workspace()
    variables = {
        "TFC_GCP_PROVIDER_AUTH": "true",
        "TFC_GCP_RUN_SERVICE_ACCOUNT_EMAIL": "me@example.invalid",
        "TFC_GCP_WORKLOAD_PROVIDER_NAME": "projects/1/pool",
        "TFC_AZURE_PROVIDER_AUTH": "true",
        "TFC_AZURE_RUN_CLIENT_ID": "client",
        "TFC_WORKLOAD_IDENTITY_AUDIENCE_VAULT": "vault",
    }
    for key, value in variables.items():
        api.variable(workspace, key, value, "env")
    names = "GOOGLE_APPLICATION_CREDENTIALS ARM_USE_OIDC ARM_CLIENT_ID ARM_OIDC_TOKEN TFC_WORKLOAD_IDENTITY_TOKEN_VAULT"
    text = """
        variable "tfc_gcp_dynamic_credentials" {}
        variable "tfc_azure_dynamic_credentials" {}
        data "local_file" "read" {
          for_each = merge(var.tfc_azure_dynamic_credentials.default, var.tfc_gcp_dynamic_credentials.default, {
            environment = "environment"
          })
          filename   = each.value
          depends_on = [terraform_data.script]
        }
        data "local_file" "gcp" {
          filename = jsondecode(data.local_file.read["credentials"].content).credential_source.file
        }
        output "read" {
          value = { for name, it in merge(data.local_file.read, { gcp = data.local_file.gcp }) : name => it.content }
        }
    """ + shell(f"printenv {names} | tee environment; test -s $GOOGLE_APPLICATION_CREDENTIALS")
    log = apply(api, workspace, text)
    read = api.state(workspace)["outputs"]["read"]["value"]
    _, uses_oidc, client, azure, bare = read["environment"].split()
    assert (uses_oidc, client, client, azure) == (
        "true",
        "client",
        read["client_id_file_path"],
        read["oidc_token_file_path"],
    )
    account = json.loads(read["credentials"])
    assert account["type"] == "external_account"
    assert account["service_account_impersonation_url"].endswith("/me@example.invalid:generateAccessToken")
    audiences = ["//iam.googleapis.com/projects/1/pool", "api://AzureADTokenExchange", "vault"]
    assert account["audience"] == audiences[0]
    for token, audience in zip([read["gcp"], azure, bare], audiences, strict=True):
        claims = verified(server, token)
        assert (claims["aud"], claims["sub"]) == (audience, f"{SUBJECT}:apply")
        assert token not in log


def test_a_switch_without_its_identity_fails_the_run(server: Server) -> None:
    workspace = server.api.workspace()
    server.api.variable(workspace, "TFC_AWS_PROVIDER_AUTH", "true", "env")
    run = server.api.start_run(workspace, {"main.tf": shell("true")})
    server.api.settle(run, "errored")
    assert "also needs TFC_AWS_RUN_ROLE_ARN" in server.api.log(run)
