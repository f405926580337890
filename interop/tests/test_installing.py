"""Providers and modules from a registry, a network mirror and git."""

import base64
import json
import shutil
import subprocess
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest

from harness.project import Project
from harness.registry import PLATFORM, VERSION, Registry
from harness.servers import LOOPBACK
from harness.ssh import BIN, Sshd
from harness.tools import REPOSITORY, Engine

LOCK = ".terraform.lock.hcl"
RELEASE = f"terraform-provider-null_{VERSION}"


def requiring(host: str) -> str:
    return f"""
        terraform {{
          required_providers {{
            null = {{ source = "{host}/acme/null", version = "~> 3.0" }}
          }}
        }}"""


def calling(source: str, version: str = "") -> str:
    return f"""
        module "net" {{
          source = "{source}"
          {f'version = "{version}"' if version else ""}
        }}
        output "name" {{ value = module.net.name }}"""


def naming(name: str) -> str:
    return f'output "name" {{ value = "{name} in ${{path.module}}" }}'


def redirection(host: str) -> str:
    """Gives providers an address with no port, which the peers need in a mirror."""
    return f'host "{LOOPBACK}" {{\n  services = {{ "providers.v1" = "https://{host}/v1/providers/" }}\n}}\n'


def initialise_by_each(project: Project, text: str) -> list[Project]:
    """A folder for each engine, beside the project's."""
    projects = [Project(project.folder.with_name(str(engine)), project.environment, engine) for engine in Engine]
    for each in projects:
        each.write(text)
        each.run("init")
    return projects


def check_each_plans_in_each(projects: list[Project], name: str) -> None:
    manifests = [json.loads(it.read(".terraform/modules/modules.json"))["Modules"] for it in projects]
    for project, manifest in zip(projects, manifests, strict=True):
        assert sorted(manifest, key=lambda record: record["Key"]) == manifests[0], project.engine
        for engine in Engine:
            if Engine.OXISOL in (engine, project.engine):
                assert f'name = "{name}"' in project.run("plan", "-no-color", by=engine).words


def check_no_lock_file_is_rewritten(projects: list[Project]) -> None:
    for project in projects:
        # A rewrite drops a line at the end, even if all else comes out the same.
        locked = project.read(LOCK) + "# untouched\n"
        project.write(locked, LOCK)
        for engine in Engine:
            if Engine.OXISOL in (engine, project.engine):
                shutil.rmtree(project.folder / ".terraform")
                shutil.rmtree(Path(project.environment["HOME"], ".cache"), ignore_errors=True)
                project.run("init", by=engine)
                assert project.read(LOCK) == locked, f"{engine} rewrote the lock file of {project.engine}"


def selections(project: Project) -> str:
    """The lock file without its heading, which names the program."""
    return project.read(LOCK).split("\n\n", 1)[1]


def test_a_folder_initialised_by_one_engine_serves_the_others(project: Project, registry: Registry) -> None:
    registry.publish_provider(is_real=True)
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        release = f"modules/acme/net/aws/{version}"
        registry.write(calling("./inner") + requiring(LOOPBACK), f"{release}/main.tf")
        registry.write(naming(version), f"{release}/inner/main.tf")
        registry.write('resource "null_resource" "a" {}', f"{release}/resources.tf")
    with registry.running() as host:
        registry.configure(redirection(host))
        projects = initialise_by_each(project, calling(f"{host}/acme/net/aws", "~> 1.0"))
    check_each_plans_in_each(projects, "1.1.0 in .terraform/modules/net/inner")


def test_the_lock_file_from_a_registry_is_shared(project: Project, registry: Registry) -> None:
    registry.publish_provider()
    with registry.running() as host:
        projects = initialise_by_each(project, requiring(host))
        assert selections(projects[0]).count('"zh:') == 2
        assert len({selections(it) for it in projects}) == 1
        check_no_lock_file_is_rewritten(projects)


@pytest.mark.parametrize("writer", [Engine.OXISOL, Engine.TERRAFORM], ids=str)
def test_a_written_mirror_serves_from_the_web(project: Project, registry: Registry, writer: Engine) -> None:
    registry.publish_provider()
    project.write(requiring(LOOPBACK))
    with registry.running() as host:
        registry.configure(redirection(host))
        project.run("providers", "mirror", str(registry.folder / "web/mirror"), by=writer)
    shutil.rmtree(registry.folder / "providers")
    with registry.running() as host:
        registry.configure(f'provider_installation {{\n  network_mirror {{ url = "https://{host}/mirror/" }}\n}}\n')
        projects = initialise_by_each(project, requiring(LOOPBACK))
        assert len({selections(it) for it in projects}) == 1
        check_no_lock_file_is_rewritten(projects)


@pytest.mark.parametrize(
    ("file", "our_words", "their_words"),
    [
        (f"{RELEASE}_{PLATFORM}.zip", "download is corrupt", "incorrect checksum"),
        (f"{RELEASE}_SHA256SUMS.sig", "not signed by any of its keys", "signature"),
    ],
    ids=["archive", "signature"],
)
def test_a_tampered_release_installs_nothing(
    project: Project, registry: Registry, file: str, our_words: str, their_words: str
) -> None:
    registry.publish_provider()
    path = registry.folder / "web/files" / file
    path.parent.mkdir(parents=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("terraform-provider-null", "tampered")
    else:
        shutil.copy(REPOSITORY / "crates/install/src/network/signature/samples/rsa.sig", path)
    with registry.running() as host:
        project.write(requiring(host))
        for engine in Engine:
            words = project.run("init", "-no-color", by=engine, expect=1).words
            assert (our_words if engine is Engine.OXISOL else their_words) in words
            assert not (project.folder / LOCK).exists()
            assert not list(project.folder.rglob("terraform-provider-*"))


@pytest.fixture
def repository(project: Project) -> Path:
    """The tag `release/1` is one commit behind the branch."""

    def git(*arguments: str) -> None:
        command = ["git", "-c", "user.name=Tester", "-c", "user.email=tester@example.test", *arguments]
        subprocess.run(command, cwd=project.folder, env=project.environment, check=True)

    git("init", "--quiet")
    project.write(calling("../inner"), "modules/net/main.tf")
    for number in (1, 2):
        project.write(naming(f"release {number}"), "modules/inner/main.tf")
        git("add", ".")
        git("commit", "--quiet", f"--message=Release {number}")
        git("tag", f"release/{number}")
    return project.folder


def test_a_git_module_by_its_tag_and_folder(project: Project, repository: Path) -> None:
    projects = initialise_by_each(project, calling(f"git::file://{repository}//modules/net?ref=release/1"))
    check_each_plans_in_each(projects, "release 1 in .terraform/modules/net/modules/inner")


def test_a_git_module_over_ssh(project: Project, repository: Path, sshd: Sshd) -> None:
    served = shutil.copytree(repository, sshd.home / "net.git")
    # Under root, the server's account does not own the copy.
    (sshd.home / ".gitconfig").write_text("[safe]\ndirectory = *\n")
    known = sshd.folder / "known"
    known.write_text(f"[{LOOPBACK}]:{sshd.port} {sshd.read('host.pub')}")
    options = f"-F none -o BatchMode=yes -o IdentityFile=none -o UserKnownHostsFile={known}"
    project.environment["GIT_SSH_COMMAND"] = f"{BIN / 'ssh'} {options}"
    source = f"git::ssh://{sshd.user}@{LOOPBACK}:{sshd.port}{served}//modules/net?depth=1&ref=release/1"
    project.write(calling(source))
    assert "Permission denied" in project.run("init", expect=1).words

    key = base64.b64encode(sshd.read("user").encode()).decode()
    projects = initialise_by_each(project, calling(f"{source}&sshkey={quote(key)}"))
    check_each_plans_in_each(projects, "release 1 in .terraform/modules/net/modules/inner")
