"""Whom the `gcs` backend and `gcs::` modules sign in as, with Terraform or OpenTofu as the reference.

Go's library takes no address for renewing a `gcloud` login or for `impersonate_service_account`, so those two have no
reference.
"""

import json
from collections.abc import Iterator

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from harness import gcs
from harness.backends import Backend
from harness.logins import google as stand_in
from harness.logins.common import Tokens
from harness.logins.google import Google
from harness.project import Project
from harness.tools import Engine

BOTH = (Engine.TERRAFORM, Engine.OXISOL)
GCLOUD = "../home/.config/gcloud/application_default_credentials.json"
POOL = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/q"
JWT = "urn:ietf:params:oauth:token-type:jwt"
Json = dict[str, object]


@pytest.fixture
def google(project: Project) -> Iterator[Google]:
    with stand_in.start(Tokens(project)) as google:
        project.environment["OXISOL_TEST_LOOPBACK_ONLY"] = "1"
        project.write("from-file\n", "token")
        configure(google)
        yield google


@pytest.fixture(scope="module")
def key() -> str:
    private = rsa.generate_private_key(65537, 2048)
    pem = private.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return pem.decode()


def configure(google: Google, **more: object) -> None:
    arguments = {"bucket": gcs.BUCKET, "storage_custom_endpoint": f"{google.url}/storage/v1/"} | more
    Backend("gcs", lambda _: arguments).configure(google.tokens.project)


def service_account(google: Google, key: str, name: str) -> Json:
    account = {"type": "service_account", "client_email": f"{name}@example.test", "token_uri": f"{google.url}/token"}
    return account | {"private_key": key, "private_key_id": "1", "project_id": "p"}


def external(google: Google, source: Json) -> Json:
    account = {"type": "external_account", "audience": POOL, "subject_token_type": JWT}
    return account | {"token_url": f"{google.url}/token", "credential_source": source}


def user(google: Google, name: str) -> Json:
    client = {"client_id": "c", "client_secret": "s", "refresh_token": name}
    return client | {"type": "authorized_user", "token_uri": f"{google.url}/token"}


def impersonation(google: Google) -> Json:
    url = f"{google.url}/v1/projects/-/serviceAccounts/deploy@example.test:generateAccessToken"
    return {"service_account_impersonation_url": url}


def test_each_source_wins_over_those_before_it(project: Project, google: Google, key: str) -> None:
    def check(expected: str) -> None:
        assert [google.tokens.who_signs_in(engine) for engine in BOTH] == [expected] * 2

    check("attached")
    project.write(json.dumps(service_account(google, key, "gcloud")), GCLOUD)
    check("gcloud")
    for variable in ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_BACKEND_CREDENTIALS"):
        project.write(json.dumps(service_account(google, key, variable)), variable)
        project.environment[variable] = variable
        check(variable)
    configure(google, credentials=json.dumps(service_account(google, key, "argument")))
    check("argument")
    project.environment["GOOGLE_OAUTH_ACCESS_TOKEN"] = "token"
    check("token")


@pytest.mark.parametrize("name", ["from-file", "from-url", "from-program", "from-file.deploy", "key.deploy", "staff"])
def test_each_kind_of_credentials_file(project: Project, google: Google, key: str, name: str) -> None:
    answer = {"version": 1, "success": True, "token_type": JWT, "id_token": name, "expiration_time": 32472144000}
    project.write(json.dumps(answer), "answer")
    in_json = {"type": "json", "subject_token_field_name": "value"}
    from_url = {"url": f"{google.url}/subject", "headers": {"Authorization": name}, "format": in_json}
    impersonated = {"type": "impersonated_service_account", "source_credentials": service_account(google, key, "key")}
    workforce = {"type": "external_account_authorized_user", "token_url": f"{google.url}/token", "audience": POOL}
    files = {
        "from-file": external(google, {"file": "token"}),
        "from-url": external(google, from_url),
        "from-program": external(google, {"executable": {"command": "/bin/cat answer"}}),
        "from-file.deploy": external(google, {"file": "token"}) | impersonation(google),
        "key.deploy": impersonated | impersonation(google),
        "staff": user(google, name) | workforce,
    }
    project.write(json.dumps(files[name]), GCLOUD)
    project.environment["GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES"] = "1"
    assert [google.tokens.who_signs_in(engine) for engine in BOTH] == [name] * 2


def test_a_key_may_be_put_together_by_hand(google: Google, key: str) -> None:
    old_form = serialization.load_pem_private_key(key.encode(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    account = service_account(google, old_form.decode(), "bare")
    del account["private_key_id"], account["project_id"]
    configure(google, credentials=json.dumps(account))
    assert [google.tokens.who_signs_in(engine) for engine in BOTH] == ["bare"] * 2


def test_a_gcloud_login_works_until_it_is_revoked(project: Project, google: Google) -> None:
    project.write(json.dumps(user(google, "ada") | {"quota_project_id": "billed"}), GCLOUD)
    google.token_failures = 2
    assert google.tokens.who_signs_in(Engine.OXISOL) == "ada"
    assert google.quota_project == "billed"

    impersonated = {"type": "impersonated_service_account", "source_credentials": user(google, "ada")}
    project.write(json.dumps(impersonated | impersonation(google)), GCLOUD)
    assert google.tokens.who_signs_in(Engine.OXISOL) == "ada.deploy"

    project.write(json.dumps(user(google, "revoked")), GCLOUD)
    refusal = project.run("init", "-reconfigure", expect=1).words
    assert "invalid_grant" in refusal
    assert "gcloud auth application-default login" in refusal


def test_a_module_is_downloaded_with_the_backends_credentials(project: Project, google: Google, key: str) -> None:
    project.write(f'module "m" {{ source = "gcs::{google.url}/storage/v1/{gcs.BUCKET}/absent" }}')
    project.write(json.dumps(user(google, "ada")), GCLOUD)
    project.environment["GOOGLE_STORAGE_CUSTOM_ENDPOINT"] = google.url
    assert "no objects under this prefix" in project.run("get", expect=1).words
    assert google.tokens.callers == {"ada"}

    project.environment["GOOGLE_CREDENTIALS"] = json.dumps(service_account(google, key, "backend"))
    assert "no objects under this prefix" in project.run("get", expect=1).words
    assert google.tokens.callers == {"ada", "backend"}


def test_a_sovereign_cloud_has_its_own_services(project: Project, google: Google, key: str) -> None:
    # The cloud's names lead to loopback through a proxy, which the guard cannot know.
    del project.environment["OXISOL_TEST_LOOPBACK_ONLY"]
    sovereign = {"universe_domain": google.universe, "storage_custom_endpoint": None}
    account = service_account(google, key, "key")
    configure(google, **sovereign, credentials=json.dumps(account))
    assert "universe_domain" in project.run("init", expect=1).words

    credentials = json.dumps(account | {"universe_domain": google.universe})
    configure(google, **sovereign, credentials=credentials)
    assert [google.tokens.who_signs_in(engine) for engine in (Engine.TOFU, Engine.OXISOL)] == ["key"] * 2

    sovereign["impersonate_service_account"] = "deploy@example.test"
    delegates = {"impersonate_service_account_delegates": ["middle@example.test"]}
    for source, expected in [
        ({"credentials": credentials} | delegates, "key.middle.deploy"),
        ({"access_token": "token"}, "token.deploy"),
        ({}, "attached.deploy"),
    ]:
        configure(google, **sovereign, **source)
        assert google.tokens.who_signs_in(Engine.OXISOL) == expected


def test_the_guard_of_the_tests_holds_the_library_too(project: Project, google: Google) -> None:
    """Without the guard, these names would lead to the stand-in, and signing in would work."""
    elsewhere = user(google, "ada") | {"token_uri": f"https://storage.{google.universe}/token"}
    project.write(json.dumps(elsewhere), GCLOUD)
    assert "a test may reach only loopback" in project.run("init", expect=1).words
    assert not google.tokens.issued


def test_a_system_without_certificates_gets_an_error(project: Project, google: Google) -> None:
    project.write("", "empty")
    project.environment["SSL_CERT_FILE"] = "empty"
    assert "Cannot get Google Cloud credentials" in project.run("init", expect=1).words


@pytest.mark.parametrize("engine", BOTH, ids=str)
def test_an_apply_outlasts_its_token(project: Project, google: Google, engine: Engine) -> None:
    project.write(json.dumps(external(google, {"file": "token"})), GCLOUD)
    google.tokens.outlast(engine)
    assert google.tokens.callers == {"from-file"}
