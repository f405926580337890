"""Whom the `s3` backend acts as, and what it asks of the bucket."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import backends, web
from harness import minio as bucket
from harness.project import Project
from harness.servers import LOOPBACK, serving
from harness.tools import Engine

CONFIGURATION = 'resource "terraform_data" "a" {}'
ACCOUNT = "111111111111"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/deploy"
PORTAL = f"http://{LOOPBACK}/start"
FAR_FUTURE = "2999-01-01T00:00:00Z"


@pytest.fixture
def keys(moto: str) -> list[str]:
    """Of the one account that has the bucket and the table."""
    issued = bucket.client("sts", moto).assume_role(RoleArn=ROLE, RoleSessionName="setup")["Credentials"]
    keys = [issued[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
    bucket.client("s3", moto, *keys).create_bucket(Bucket=bucket.BUCKET)
    backends.create_table(moto, *keys)
    return keys


@pytest.fixture
def sso(keys: list[str]) -> Iterator[str]:
    class Handler(web.Handler):
        def do_GET(self) -> None:
            asked = (self.route, self.headers["x-amz-sso_bearer_token"], self.query)
            if asked != ("/federation/credentials", "signed-in", {"account_id": ACCOUNT, "role_name": "deploy"}):
                return self.answer(401)
            issued = dict(zip(["accessKeyId", "secretAccessKey", "sessionToken"], keys, strict=True))
            self.answer(200, {"roleCredentials": issued | {"expiration": 32472144000000}})

    with serving(Handler) as port:
        yield f"http://{LOOPBACK}:{port}"


def write_profiles(home: Path, keys: list[str]) -> None:
    cache = home / ".aws/sso/cache"
    cache.mkdir(parents=True)
    token = json.dumps({"accessToken": "signed-in", "expiresAt": FAR_FUTURE})
    (cache / f"{hashlib.sha1(b'company').hexdigest()}.json").write_text(token)
    (home / ".aws/credentials").write_text(
        "[outsider]\naws_access_key_id = testing\naws_secret_access_key = testing\n"
        "[keys]\naws_access_key_id = {}\naws_secret_access_key = {}\naws_session_token = {}\n".format(*keys)
    )
    (home / ".aws/config").write_text(
        f"[profile role]\nrole_arn = {ROLE}\nsource_profile = outsider\n"
        f"[profile sso]\nsso_session = company\nsso_account_id = {ACCOUNT}\nsso_role_name = deploy\n"
        f"[sso-session company]\nsso_start_url = {PORTAL}\nsso_region = us-east-1\n"
    )


@pytest.mark.parametrize(
    "identity",
    [
        {"profile": "keys"},
        {"profile": "role"},
        {"profile": "sso"},
        {"assume_role": {"role_arn": ROLE, "external_id": "outside", "duration": "1h"}},
        {"assume_role_with_web_identity": {"role_arn": ROLE, "web_identity_token": "issued-by-ci"}},
    ],
    ids=["profile", "profile-role", "sso", "assume-role", "web-identity"],
)
def test_both_engines_act_as_the_same_account(
    project: Project, moto: str, keys: list[str], sso: str, identity: dict[str, object]
) -> None:
    write_profiles(Path(project.environment["HOME"]), keys)
    project.write(CONFIGURATION)
    backends.s3(moto, moto, allowed_account_ids=[ACCOUNT]).configure(project)
    assert "Wrong AWS account" in project.run("init", expect=1).words

    project.environment["AWS_ENDPOINT_URL_SSO"] = sso
    endpoints = dict.fromkeys(["dynamodb", "iam", "s3", "sts"], moto) | {"sso": sso}
    more = {"allowed_account_ids": [ACCOUNT], "dynamodb_table": backends.TABLE, "endpoints": endpoints}
    backends.s3(moto, moto, **more | identity).configure(project)
    project.run("init")
    project.apply()
    project.run("plan", "-detailed-exitcode", by=Engine.TERRAFORM)


@pytest.mark.parametrize(
    ("arguments", "method"), [({}, "AES256"), ({"kms_key_id": f"arn:aws:kms:{bucket.KMS_KEY}"}, "aws:kms")]
)
def test_the_server_encrypts(project: Project, minio: str, moto: str, arguments: dict[str, str], method: str) -> None:
    backend = backends.on_minio(minio, moto, encrypt=True, **arguments)
    backend.configure(project)
    project.write(CONFIGURATION)
    project.run("init")
    project.apply()
    head = bucket.client("s3", minio).head_object(Bucket=bucket.BUCKET, Key=backend.arguments()["key"])
    assert head["ServerSideEncryption"] == method


def test_a_refusal_is_no_empty_state_and_shows_no_credential(project: Project, minio: str, moto: str) -> None:
    backends.s3(minio, moto).configure(project)
    project.write(CONFIGURATION)
    project.environment |= {"AWS_SECRET_ACCESS_KEY": bucket.PASSWORD, "TF_LOG": "trace"}
    project.run("init")
    output = project.run("plan", "-out=saved").output
    files = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    assert bucket.PASSWORD.encode() not in files + output.encode()

    project.environment["AWS_SECRET_ACCESS_KEY"] = "mistyped-secret"
    refusal = project.run("plan", expect=1).words
    assert "SignatureDoesNotMatch" in refusal
    assert "mistyped-secret" not in refusal


def test_opentofu_releases_our_lock_in_dynamodb(project: Project, moto: str) -> None:
    bucket.client("s3", moto).create_bucket(Bucket=bucket.BUCKET)
    backends.create_table(moto)
    # Go escapes the ampersand in the lock's description.
    backends.s3(moto, moto, dynamodb_table=backends.TABLE, key="a&b", endpoints=None).configure(project)
    project.write('resource "terraform_data" "a" {\nprovisioner "local-exec" { command = "kill -9 $PPID" }\n}')
    project.run("init")
    project.apply(expect=-9)
    project.run("init", "-reconfigure", by=Engine.TOFU)
    refusal = project.run("plan", "-no-color", by=Engine.TOFU, expect=1).output
    project.run("force-unlock", "-force", backends.lock_id(refusal), by=Engine.TOFU)
    project.run("plan", by=Engine.TOFU)


def test_a_missing_table_stops_only_locking(project: Project, moto: str) -> None:
    bucket.client("s3", moto).create_bucket(Bucket=bucket.BUCKET)
    backends.s3(moto, moto, dynamodb_table="missing").configure(project)
    project.write(CONFIGURATION)
    project.run("init")
    assert "ResourceNotFoundException" in project.apply(expect=1).words
    project.apply("-lock=false")
    for engine in (Engine.TERRAFORM, Engine.OXISOL):
        project.run("plan", "-lock=false", "-detailed-exitcode", by=engine)
