"""Modules and providers from an OCI registry, with OpenTofu as the reference."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pytest

import harness.oci
from harness.oci import LOGIN, PASSWORD, USER, OciRegistry
from harness.project import Project
from harness.registry import PLATFORM
from harness.tools import Engine

LOCK = ".terraform.lock.hcl"


def packed(name: str, text: str) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, text)
    return content.getvalue()


@pytest.fixture
def oci(tmp_path: Path, environment: dict[str, str]) -> Iterator[OciRegistry]:
    with harness.oci.start(tmp_path / "oci") as registry:
        environment["SSL_CERT_FILE"] = str(tmp_path / "oci/certificate.pem")
        yield registry


@pytest.fixture
def pair(tmp_path: Path, environment: dict[str, str]) -> list[Project]:
    return [Project(tmp_path / str(engine), environment, engine) for engine in (Engine.OXISOL, Engine.TOFU)]


def test_each_plans_with_the_modules_that_the_other_installed(pair: list[Project], oci: OciRegistry) -> None:
    digest = oci.push_module("acme/net", "v1", packed("inner/main.tf", 'output "name" { value = "first" }'))
    oci.push_module("acme/web", "latest", packed("main.tf", 'output "name" { value = "second" }'))
    sources = {"a": "acme/net//inner?tag=v1", "b": f"acme/net//inner?digest={digest}", "c": "acme/web"}
    calls = "".join(f'module "{name}" {{ source = "oci://{oci.host}/{path}" }}\n' for name, path in sources.items())
    for project in pair:
        project.write(calls + 'output "all" { value = "${module.a.name} ${module.b.name} ${module.c.name}" }')
        assert "401" in project.run("init", expect=1).words

    home = Path(pair[0].environment["HOME"])
    (home / ".docker").mkdir()
    (home / ".docker/config.json").write_text(json.dumps({"auths": {oci.host: {"auth": LOGIN}}}))
    manifests = []
    for project, other in zip(pair, reversed(pair), strict=True):
        project.run("init")
        assert "first first second" in project.run("plan", by=other.engine).words
        records = json.loads(project.read(".terraform/modules/modules.json"))["Modules"]
        manifests.append(sorted(records, key=lambda record: record["Key"]))
    assert manifests[0] == manifests[1]


def test_a_mirror_gives_the_same_lock_file(pair: list[Project], oci: OciRegistry, tmp_path: Path) -> None:
    for tag in ["1.0.0", "1.1.0", "2.0.0", "latest"]:
        archives = {name: packed("terraform-provider-tool", f"{tag} {name}") for name in (PLATFORM, "plan9_mips")}
        oci.push_provider("registry.opentofu.org/acme/tool", tag, archives)
    helper = tmp_path / "bin/docker-credential-vault"
    helper.parent.mkdir()
    answer = json.dumps({"ServerURL": oci.host, "Username": USER, "Secret": PASSWORD})
    helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get https://{oci.host}' ] && echo '{answer}'")
    helper.chmod(0o755)
    environment = pair[0].environment
    environment["PATH"] += f":{helper.parent}"
    Path(environment["TF_CLI_CONFIG_FILE"]).write_text(f"""
        provider_installation {{
          oci_mirror {{ repository_template = "{oci.host}/${{hostname}}/${{namespace}}/${{type}}" }}
        }}
        oci_credentials "{oci.host}/registry.opentofu.org/other" {{
          username = "someone"
          password = "else"
        }}
        oci_credentials "{oci.host}" {{ docker_credentials_helper = "vault" }}""")
    for project in pair:
        project.write('terraform {\nrequired_providers {\ntool = { source = "acme/tool", version = "~> 1.0" }\n}\n}')
        project.run("init")
    ours, theirs = pair
    assert '"1.1.0"' in ours.read(LOCK)
    assert ours.read(LOCK) == theirs.read(LOCK)

    ours.run("providers", "lock", f"-oci-mirror={oci.host}/{{hostname}}/{{namespace}}/{{type}}", "-platform=plan9_mips")
    assert ours.read(LOCK).count("zh:") == 2
    ours.run("init", "-lockfile=readonly", by=Engine.TOFU)
