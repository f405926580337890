"""Whom the `azurerm` backend signs in as, with Terraform or OpenTofu on the same stand-in as the reference."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from harness.backends import Backend
from harness.logins import azure as stand_in
from harness.logins.azure import ACCOUNT, SUBSCRIPTION, TENANT, Azure
from harness.logins.common import Tokens
from harness.project import Project
from harness.tools import Engine

APPLICATION = {"tenant_id": TENANT, "client_id": "app"}
OIDC = APPLICATION | {"use_oidc": True}
MANAGED = {"use_msi": True}
LOOKED_UP = {"use_azuread_auth": False, "resource_group_name": "group"}
PIPELINE = {"SYSTEM_OIDCREQUESTURI": "URL/pipelines", "SYSTEM_ACCESSTOKEN": "job"}
APP_SERVICE = {"IDENTITY_ENDPOINT": "URL/app-service", "IDENTITY_HEADER": "app-service"}
CLUSTER = {"AZURE_CLIENT_ID": "pod", "AZURE_TENANT_ID": TENANT, "AZURE_FEDERATED_TOKEN_FILE": "token"}


@dataclass
class Case:
    # `None` if signing in must fail. An Azure CLI is signed in, so falling through would show.
    expected: str | None
    arguments: dict[str, object]
    variables: dict[str, str] = field(default_factory=dict)
    # Terraform knows only a virtual machine's managed identity.
    reference: Engine | None = Engine.TERRAFORM


CASES = {
    "access-key": Case("key", {"access_key": "a2V5", "sas_token": "sig=sas"}),
    "sas": Case("sas", {"sas_token": "?sv=2023-11-03&sig=sas"}),
    "secret": Case("app.secret", OIDC | {"client_secret": "secret", "oidc_token": "unused"}),
    "secret-in-file": Case("app.filed", APPLICATION, {"ARM_CLIENT_SECRET_FILE_PATH": "token"}),
    "revoked-secret": Case(None, APPLICATION | {"client_secret": "revoked"}),
    "oidc-token": Case("app.fixed", OIDC | MANAGED, {"ARM_OIDC_TOKEN": "fixed", "ARM_MSI_ENDPOINT": "URL/machine"}),
    "oidc-file": Case("app.filed", OIDC | {"oidc_token_file_path": "token"}),
    "github": Case(
        "app.github-job",
        OIDC,
        {"ACTIONS_ID_TOKEN_REQUEST_URL": "URL/github?a=b", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "job"},
    ),
    "pipelines": Case("app.link-job", OIDC | {"ado_pipeline_service_connection_id": "link"}, PIPELINE),
    "pipelines-in-opentofu-1.12": Case("app.link-job", OIDC | {"ado_service_connection_id": "link"}, PIPELINE, None),
    "aks": Case("pod.filed", {"use_aks_workload_identity": True}, CLUSTER),
    "msi-endpoint": Case("app.machine", MANAGED | APPLICATION, {"ARM_MSI_ENDPOINT": "URL/machine"}),
    "app-service": Case("system.app-service", MANAGED, APP_SERVICE, Engine.TOFU),
    "app-service-assigned": Case("app.app-service", MANAGED | APPLICATION, APP_SERVICE, Engine.TOFU),
    "cloud-shell": Case("system.cloud-shell", MANAGED, {"MSI_ENDPOINT": "URL/cloud-shell"}, Engine.TOFU),
    "cli": Case("cli", {}, CLUSTER),
    "no-cli": Case(None, {"use_cli": False}),
    "key-through-cli": Case(f"key-of-cli-in-{SUBSCRIPTION}", LOOKED_UP),
    "key-through-secret": Case(
        "key-of-app.secret-in-other", APPLICATION | LOOKED_UP | {"client_secret": "secret", "subscription_id": "other"}
    ),
}


@pytest.fixture
def azure(project: Project) -> Iterator[Azure]:
    with stand_in.start(Tokens(project)) as azure:
        yield azure


def configure(azure: Azure, **more: object) -> None:
    blob = {"storage_account_name": ACCOUNT, "container_name": "states", "key": "state"}
    arguments = blob | {"metadata_host": azure.host, "use_azuread_auth": True} | more
    Backend("azurerm", lambda _: arguments).configure(azure.tokens.project)


@pytest.mark.parametrize("name", CASES)
def test_the_identity_is_the_references(project: Project, azure: Azure, name: str) -> None:
    case = CASES[name]
    project.write("filed\n", "token")
    for variable, value in case.variables.items():
        project.environment[variable] = value.replace("URL", azure.url)
    configure(azure, **case.arguments)
    for engine in filter(None, (case.reference, Engine.OXISOL)):
        assert azure.tokens.who_signs_in(engine) == case.expected, engine


def test_a_certificate_signs_in_from_a_modern_or_a_legacy_archive(project: Project, azure: Azure) -> None:
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=app")
    validity = (datetime(2020, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC))
    azure.certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *validity).sign(key, hashes.SHA256())
    legacy = serialization.PrivateFormat.PKCS12.encryption_builder().hmac_hash(hashes.SHA1())
    legacy = legacy.key_cert_algorithm(pkcs12.PBES.PBESv1SHA1And3KeyTripleDESCBC)

    def archive(encryption: serialization.KeySerializationEncryption) -> bytes:
        return pkcs12.serialize_key_and_certificates(None, key, azure.certificate, None, encryption)

    (project.folder / "app.pfx").write_bytes(archive(legacy.build(b"open")))
    modern = base64.b64encode(archive(serialization.BestAvailableEncryption(b"open"))).decode()
    for given in ({"client_certificate_path": "app.pfx"}, {"client_certificate": modern}):
        configure(azure, **APPLICATION, **given, client_certificate_password="open", client_secret="unused")
        for engine in (Engine.TERRAFORM, Engine.OXISOL):
            assert azure.tokens.who_signs_in(engine) == "app.certificate"

    configure(azure, **APPLICATION, client_certificate=modern, client_certificate_password="mistyped")
    refusal = project.run("init", "-reconfigure", expect=1).words
    assert "client_certificate_password" in refusal
    assert "mistyped" not in refusal


def test_a_refusal_gives_entra_ids_reason(project: Project, azure: Azure) -> None:
    configure(azure, **APPLICATION, client_secret="revoked")
    assert "AADSTS700024" in project.run("init", expect=1).words


@pytest.mark.parametrize("engine", [Engine.TERRAFORM, Engine.OXISOL], ids=str)
def test_an_apply_outlasts_its_token(azure: Azure, engine: Engine) -> None:
    configure(azure, **APPLICATION, client_secret="secret")
    azure.tokens.outlast(engine)
    assert azure.tokens.callers == {"app.secret"}


def test_a_token_is_kept_after_the_oidc_token_that_bought_it_expires(project: Project, azure: Azure) -> None:
    configure(azure, **OIDC, oidc_token="fixed")
    project.write('resource "terraform_data" "a" {}')
    project.run("init")
    # From the start, the token is as close to its end as at the close of a long apply.
    azure.tokens.lifetime = 290
    azure.assertions_expire = True
    azure.assertions.clear()
    project.apply()
    assert b"terraform_data" in (azure.blob or b"")
    assert azure.lease is None
