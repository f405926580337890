"""Encrypted states, both ways with OpenTofu."""

import pytest

from harness import minio
from harness.project import Project
from harness.servers import wait_until
from harness.tools import Engine
from harness.vault import KEY, TOKEN

CONFIGURATION = """
    variable "value" {}
    resource "terraform_data" "a" { input = "classified ${var.value}" }
"""
PASSPHRASE = 'key_provider "pbkdf2" "{0}" {{\npassphrase = "the {0} of two passphrases"\niterations = 200000\n}}\n'


def encrypt(project: Project, key: str, *methods: str) -> None:
    """`key` declares `new`. The methods are `new`, `old` and `open`: the first writes, and a second is its fallback."""
    names = {"new": "method.aes_gcm.new", "old": "method.aes_gcm.old", "open": "method.unencrypted.open"}
    first, *others = (f"method = {names[method]}" for method in methods)
    fallback = "".join(f"fallback {{ {other} }}" for other in others)
    kind = key.split('"')[1]
    project.write(
        f"""terraform {{
          encryption {{
            {key}
            {PASSPHRASE.format("old")}
            method "aes_gcm" "new" {{ keys = key_provider.{kind}.new }}
            method "aes_gcm" "old" {{ keys = key_provider.pbkdf2.old }}
            method "unencrypted" "open" {{}}
            state {{
              {first}
              {fallback}
            }}
            plan {{ method = method.aes_gcm.new }}
          }}
        }}""",
        "encryption.tf",
    )


def open_files(project: Project) -> list[str]:
    files = (path for path in project.folder.rglob("*") if path.is_file() and path.suffix != ".tf")
    return [path.name for path in files if b"classified" in path.read_bytes()]


def openbao_key(address: str, more: str = "") -> str:
    return f'key_provider "openbao" "new" {{\naddress = "{address}"\ntoken = "{TOKEN}"\nkey_name = "{KEY}"\n{more}\n}}'


@pytest.fixture(params=["pbkdf2", "aws_kms", "openbao"])
def key(request: pytest.FixtureRequest) -> str:
    if request.param == "pbkdf2":
        return PASSPHRASE.format("new")
    if request.param == "openbao":
        return openbao_key(request.getfixturevalue("vault"))
    key_id = minio.client("kms", request.getfixturevalue("moto")).create_key()["KeyMetadata"]["KeyId"]
    return f'key_provider "aws_kms" "new" {{\nkms_key_id = "{key_id}"\nkey_spec = "AES_256"\nregion = "us-east-1"\n}}'


def test_each_engine_opens_the_others_state_through_a_change_of_keys(project: Project, key: str) -> None:
    project.write(CONFIGURATION)
    project.run("apply", "-auto-approve", "-var=value=0", by=Engine.TOFU)
    encrypt(project, key, "old")
    assert "is not encrypted" in project.run("plan", "-var=value=0", expect=1).words

    encrypt(project, key, "old", "open")
    project.apply("-var=value=0")
    assert open_files(project) == []
    encrypt(project, key, "new")
    assert "Cannot decrypt" in project.run("plan", "-var=value=0", expect=1).words

    encrypt(project, key, "new", "old")
    project.run("apply", "-auto-approve", "-var=value=1", by=Engine.TOFU)
    encrypt(project, key, "new")
    project.run("plan", "-detailed-exitcode", "-var=value=1")
    project.run("plan", "-var=value=2", "-out=saved")
    project.apply("saved")
    assert open_files(project) == []
    project.run("plan", "-detailed-exitcode", "-var=value=2", by=Engine.TOFU)

    encrypt(project, key, "open", "new")
    project.apply("-var=value=2")
    assert "terraform.tfstate" in open_files(project)


def test_the_journal_is_encrypted_and_recovered(project: Project, key: str) -> None:
    project.write(CONFIGURATION)
    project.write(
        """
        resource "terraform_data" "classified" {
          depends_on = [terraform_data.a]
          provisioner "local-exec" { command = "touch stalled; while kill -0 $PPID; do sleep 0.1; done" }
        }
        """,
        "stall.tf",
    )
    encrypt(project, key, "new")
    with project.start("apply", "-auto-approve", "-var=value=0"):
        wait_until((project.folder / "stalled").exists, "the provisioner")
    assert len(list(project.folder.glob(".*.journal"))) == 1
    assert open_files(project) == []
    assert "terraform_data.classified (create)" in project.run("plan", "-var=value=0").words
    assert "terraform_data.a" in project.run("state", "list", "-var=value=0", by=Engine.TOFU).stdout


def test_a_key_that_the_server_could_not_decrypt_is_never_used(project: Project, vault: str) -> None:
    """This release of Vault ignores associated data when it makes a key, but not when it decrypts one."""
    project.write('resource "terraform_data" "a" {\nprovisioner "local-exec" { command = "touch created" }\n}')
    encrypt(project, openbao_key(vault, 'associated_data = "dGVhbQ=="'), "new")
    assert "associated_data" in project.apply(expect=1).words
    encrypt(project, openbao_key(vault).replace(TOKEN, "wrong"), "new")
    assert "403" in project.apply(expect=1).words
    assert not (project.folder / "created").exists()
