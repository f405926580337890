"""Whom the `s3` backend signs in as, with Terraform or OpenTofu on the same stand-in as the reference."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness import backends
from harness.logins import aws as stand_in
from harness.logins.aws import Aws
from harness.logins.common import Tokens, make_certificate, serving_tls
from harness.project import Project
from harness.servers import LOOPBACK
from harness.tools import Engine

ARN = "arn:aws:iam::111111111111:role/"
POLICY = "arn:aws:iam::111111111111:policy/p"
PORTAL = f"http://{LOOPBACK}/start"
LOGIN = "arn:aws:iam::111111111111:user/ada"
FUTURE, PAST = "2999-01-01T00:00:00Z", "2001-01-01T00:00:00Z"
KEYS = {"AWS_ACCESS_KEY_ID": "variables", "AWS_SECRET_ACCESS_KEY": "s"}
WEB = {"AWS_ROLE_ARN": f"{ARN}web", "AWS_WEB_IDENTITY_TOKEN_FILE": "token"}
CONTAINER = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "URL/container"}
STATIC = {"access_key": "static", "secret_key": "s"}
WEB_ROLE = {"assume_role_with_web_identity": {"role_arn": f"{ARN}web", "web_identity_token": "inline"}}
SSO = "sso_account_id = 111111111111\nsso_role_name = dev\n"
SSO_PORTAL = f"sso_start_url = {PORTAL}\nsso_region = us-east-1\n"
PROCESS = "credential_process = cat ~/keys.json | cat\n"


def keys(heading: str, name: str = "") -> str:
    return f"[{heading}]\naws_access_key_id = {name or heading}\naws_secret_access_key = s\n"


def role(heading: str, name: str, source: str) -> str:
    return f"[{heading}]\nrole_arn = {ARN}{name}\n{source}\n"


@dataclass
class Case:
    # `None` if signing in must fail. The stand-in is also an EC2 instance, so falling through would show.
    expected: str | None
    config: str = ""
    credentials: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    arguments: dict[str, object] = field(default_factory=dict)


CASES = {
    "arguments": Case("static", variables=KEYS, arguments=STATIC | WEB_ROLE),
    "variables": Case("variables", "", keys("dev"), KEYS | WEB | {"AWS_PROFILE": "dev"}),
    "old-variables": Case("old", "", keys("default"), {"AWS_ACCESS_KEY": "old", "AWS_SECRET_KEY": "s"}),
    "half-of-the-variables": Case("default", "", keys("default"), {"AWS_ACCESS_KEY_ID": "half"}),
    "profile-argument": Case("dev", "", keys("dev"), KEYS | WEB, {"profile": "dev"}),
    "profile-variable": Case("a", "", keys("a") + keys("b"), {"AWS_PROFILE": "a", "AWS_DEFAULT_PROFILE": "b"}),
    "default-profile-variable": Case("dev", "", keys("default") + keys("dev"), {"AWS_DEFAULT_PROFILE": "dev"}),
    "misspelt-profile": Case(None, "", keys("default"), {"AWS_PROFILE": "misspelt"}),
    "empty-profile": Case("instance-v2", "[profile empty]\n", keys("default"), {"AWS_PROFILE": "empty"}),
    "untidy-files": Case(
        "mine",
        "stray\n[profile unused]\nstray\n  indented = 1\n[default]\nregion: us-east-1\ns3 =\n  role_arn = nested\n",
        '[default] ; ours\r\n  AWS_ACCESS_KEY_ID = "mine"\r\n\taws_secret_access_key: s # why',
    ),
    "both-files": Case("credentials", keys("default", "config"), keys("default", "credentials")),
    "long-default": Case("long", keys("profile default", "long") + role("default", "short", "")),
    "wrong-headings": Case(None, keys("dev"), keys("profile dev", "dev"), {"AWS_PROFILE": "dev"}),
    "listed-files": Case("other", arguments={"shared_credentials_files": ["~/absent", "$HOME/other"]}),
    "file-variable": Case("other", "", keys("default"), {"AWS_SHARED_CREDENTIALS_FILE": "HOME/other"}),
    "process": Case("process", f"[default]\n{PROCESS}"),
    "failing-process": Case(None, "[default]\ncredential_process = false\n"),
    "keys-before-process": Case("default", f"[default]\n{PROCESS}", keys("default")),
    "role-beside-keys": Case("default.r", role("default", "r", ""), keys("default")),
    "role-on-the-machine": Case("instance-v2.r", role("default", "r", "")),
    "own-source": Case("default.r", role("default", "r", "source_profile = default"), keys("default")),
    "chain-of-roles": Case(
        "b.inner.outer",
        role("default", "outer", "source_profile = a") + role("profile a", "inner", "source_profile = b"),
        keys("default") + keys("b"),
    ),
    "source-with-keys-and-role": Case(
        "a.inner.outer",
        role("default", "outer", "source_profile = a") + role("profile a", "inner", "source_profile = b"),
        keys("a") + keys("b"),
    ),
    "cycle": Case(
        None, role("default", "r", "source_profile = a") + role("profile a", "r", "source_profile = default")
    ),
    "source-in-variables": Case(
        "variables.r", role("profile p", "r", "credential_source = Environment"), "", KEYS, {"profile": "p"}
    ),
    "source-in-container": Case("container.r", role("default", "r", "credential_source = EcsContainer"), "", CONTAINER),
    "source-in-instance": Case("instance-v2.r", role("default", "r", "credential_source = Ec2InstanceMetadata")),
    "web-identity-profile": Case("ci.r", role("default", "r", "web_identity_token_file = token")),
    "web-identity-variables": Case("ci.web", "", keys("default"), WEB),
    "web-identity-argument": Case("inline.web.r", "", "", KEYS, WEB_ROLE | {"assume_role": {"role_arn": f"{ARN}r"}}),
    "forbidden-role": Case(None, variables=KEYS, arguments={"assume_role": {"role_arn": f"{ARN}forbidden"}}),
    "sso": Case("cached.dev", f"[default]\n{SSO}{SSO_PORTAL}{PROCESS}"),
    "sso-session": Case("renewed.dev", f"[default]\n{SSO}sso_session = work\n[sso-session work]\n{SSO_PORTAL}"),
    "sso-signed-out": Case(None, f"[default]\n{SSO}sso_session = out\n[sso-session out]\n{SSO_PORTAL}"),
    "login": Case("login", f"[default]\nlogin_session = {LOGIN}\n"),
    "login-renewed": Case("renewed-login", f"[default]\nlogin_session = {LOGIN}-expired\n"),
    "container": Case("pod", variables=CONTAINER | {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "pod"}),
    "instance": Case("instance-v2"),
    "instance-ruled-out": Case(None, arguments={"skip_metadata_api_check": True}),
}


@pytest.fixture
def aws(project: Project) -> Iterator[Aws]:
    with stand_in.start(Tokens(project)) as aws:
        yield aws


def configure(aws: Aws, **more: object) -> None:
    skipped = dict.fromkeys(["skip_credentials_validation", "skip_requesting_account_id", "skip_s3_checksum"], True)
    backends.s3(aws.url, aws.url, **skipped | {"key": "state", "max_retries": 2} | more).configure(aws.tokens.project)


def write_home(project: Project, case: Case) -> None:
    """With the caches that `aws sso login` and `aws login` leave."""
    home = project.environment["HOME"]
    project.write(case.config, f"{home}/.aws/config")
    project.write(case.credentials, f"{home}/.aws/credentials")
    project.write(keys("default", "other"), f"{home}/other")
    project.write(json.dumps({"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "s"}), f"{home}/keys.json")
    project.write("ci", "token")
    project.write("pod", "pod")

    client = {"clientId": "c", "clientSecret": "s", "registrationExpiresAt": FUTURE, "refreshToken": "renewed"}
    for name, expiry in [(PORTAL, FUTURE), ("work", PAST)]:
        token = json.dumps(client | {"accessToken": "cached", "expiresAt": expiry})
        project.write(token, f"{home}/.aws/sso/cache/{hashlib.sha1(name.encode()).hexdigest()}.json")

    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    session = {"clientId": "c", "refreshToken": "renewed-login", "dpopKey": key.decode(), "tokenType": "aws_sigv4"}
    for name, expiry in [(LOGIN, FUTURE), (f"{LOGIN}-expired", PAST)]:
        issued = {"accessKeyId": "login", "secretAccessKey": "s", "sessionToken": "t", "accountId": "111111111111"}
        token = json.dumps(session | {"accessToken": issued | {"expiresAt": expiry}})
        project.write(token, f"{home}/.aws/login/cache/{hashlib.sha256(name.encode()).hexdigest()}.json")


@pytest.mark.parametrize("name", CASES)
def test_the_identity_is_terraforms(project: Project, aws: Aws, name: str) -> None:
    case = CASES[name]
    for variable, value in case.variables.items():
        project.environment[variable] = value.replace("URL", aws.url).replace("HOME", project.environment["HOME"])
    configure(aws, **case.arguments)
    for engine in (Engine.TERRAFORM, Engine.OXISOL):
        write_home(project, case)
        assert aws.tokens.who_signs_in(engine) == case.expected, engine


@pytest.mark.parametrize("engine", [Engine.TERRAFORM, Engine.OXISOL], ids=str)
def test_a_container_gets_past_faults_of_its_machine(project: Project, aws: Aws, engine: Engine) -> None:
    configure(aws)
    aws.loses_metadata_tokens = True
    assert aws.tokens.who_signs_in(engine) == "instance-v1"

    project.environment["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{aws.url}/container"
    aws.container_failures = 1
    assert aws.tokens.who_signs_in(engine) == "container"


def test_a_role_is_assumed_with_terraforms_parameters(project: Project, aws: Aws) -> None:
    session = {"role_arn": f"{ARN}r", "session_name": "ours", "duration": "1h30m", "policy_arns": [POLICY]}
    more = {"external_id": "outside", "source_identity": "ada", "tags": {"a": "b"}, "transitive_tag_keys": ["a"]}
    configure(aws, **STATIC, assume_role=session | more | {"policy": "{}"})
    forms = []
    for engine in (Engine.TERRAFORM, Engine.OXISOL):
        assert aws.tokens.who_signs_in(engine) == "static.r"
        forms.append(aws.assumed[-1])
    assert forms[0] == forms[1]


def test_a_profile_gives_the_endpoint_and_its_certificate(project: Project, aws: Aws, tmp_path: Path) -> None:
    certificate = make_certificate(tmp_path)
    with serving_tls(stand_in.handler(aws), certificate) as port:
        services = f"services = own\n[services own]\ns3 =\n  endpoint_url = https://{LOOPBACK}:{port}\n"
        nowhere = f"endpoint_url = http://{LOOPBACK}:1\n"
        write_home(project, Case("", f"[default]\nca_bundle = {certificate}\n{nowhere}{services}", keys("default")))
        del project.environment["AWS_ENDPOINT_URL"]
        configure(aws, endpoints={"sts": aws.url})
        for engine in (Engine.TERRAFORM, Engine.OXISOL):
            assert aws.tokens.who_signs_in(engine) == "default"


def test_a_process_may_ask_the_user(project: Project, aws: Aws) -> None:
    asking = "credential_process = echo Your code: >&2; read code; sed s/process/$code/ ~/keys.json\n"
    write_home(project, Case("", f"[default]\n{asking.replace('; ', ' && ')}"))
    configure(aws)
    assert "Your code:" in project.run("init", typed="123456\n" * 9).stderr
    assert aws.tokens.callers == {"123456"}


@pytest.mark.parametrize("engine", [Engine.TERRAFORM, Engine.OXISOL], ids=str)
def test_an_apply_outlasts_its_credentials(project: Project, aws: Aws, engine: Engine) -> None:
    configure(aws, use_lockfile=True, assume_role={"role_arn": f"{ARN}r"})
    aws.tokens.outlast(engine)
    assert aws.tokens.callers == {"instance-v2.r"}


def test_a_key_with_dots_names_terraforms_objects(project: Project, aws: Aws) -> None:
    configure(aws, **STATIC, key="./a/../state", use_lockfile=True)
    project.write('resource "terraform_data" "a" {}')
    project.run("init")
    for workspace in ("default", "blue"):
        project.run("workspace", "select", "-or-create", workspace)
        project.apply()
        project.run("plan", "-detailed-exitcode", by=Engine.TERRAFORM)
    assert set(aws.objects) == {"./a/../state", "env:/blue/state"}
    assert project.run("workspace", "list").words == "default * blue"
