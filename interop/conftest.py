"""The suite's fixtures. README.md describes them."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import Browser, Page

import harness.azurite
import harness.browser
import harness.fence
import harness.forges.gitea
import harness.gcs
import harness.http_state
import harness.minio
import harness.moto
import harness.postgres
import harness.registry
import harness.rest
import harness.ssh
import harness.vault
import harness.workspaces
from harness.comparison import Comparison
from harness.project import Project, clean_environment
from harness.tools import Engine


@pytest.fixture
def environment(tmp_path: Path) -> Iterator[dict[str, str]]:
    with harness.fence.start() as proxies:
        yield clean_environment(tmp_path / "home") | proxies


@pytest.fixture
def project(tmp_path: Path, environment: dict[str, str]) -> Project:
    return Project(tmp_path / "project", environment)


@pytest.fixture
def terraform(tmp_path: Path, environment: dict[str, str]) -> Comparison:
    return Comparison(tmp_path, environment, Engine.TERRAFORM)


@pytest.fixture
def tofu(tmp_path: Path, environment: dict[str, str]) -> Comparison:
    return Comparison(tmp_path, environment, Engine.TOFU)


@pytest.fixture
def stopped_sshd() -> Iterator[harness.ssh.Sshd]:
    with harness.ssh.prepare("deploy") as server:
        yield server


@pytest.fixture
def sshd(stopped_sshd: harness.ssh.Sshd) -> Iterator[harness.ssh.Sshd]:
    with stopped_sshd.running():
        yield stopped_sshd


@pytest.fixture
def postgres(environment: dict[str, str]) -> Iterator[harness.postgres.Postgres]:
    """A new server, which the environment's PG variables name."""
    with harness.postgres.start() as server:
        environment |= server.variables
        yield server


@pytest.fixture(scope="session")
def shared_postgres() -> Iterator[harness.postgres.Postgres]:
    with harness.postgres.start() as server:
        yield server


@pytest.fixture(scope="session")
def shared_moto() -> Iterator[str]:
    with harness.moto.start() as url:
        yield url


@pytest.fixture
def moto(shared_moto: str, environment: dict[str, str]) -> str:
    """The URL of an empty emulator, to which the environment sends every AWS call."""
    build_opener(ProxyHandler({})).open(f"{shared_moto}/moto-api/reset", data=b"").close()
    environment["AWS_ENDPOINT_URL"] = shared_moto
    return shared_moto


@pytest.fixture
def registry(tmp_path: Path, environment: dict[str, str]) -> harness.registry.Registry:
    return harness.registry.Registry(tmp_path / "registry", environment)


@pytest.fixture
def rest() -> Iterator[harness.rest.Rest]:
    with harness.rest.start() as server:
        yield server


@pytest.fixture(scope="session")
def minio() -> Iterator[str]:
    with harness.minio.start() as url:
        yield url


@pytest.fixture(scope="session")
def azurite() -> Iterator[harness.azurite.Azurite]:
    with harness.azurite.start() as server:
        yield server


@pytest.fixture(scope="session")
def vault() -> Iterator[str]:
    with harness.vault.start() as url:
        yield url


@pytest.fixture(scope="session")
def gitea() -> Iterator[harness.forges.gitea.Gitea]:
    with harness.forges.gitea.start() as server:
        yield server


@pytest.fixture
def gcs() -> Iterator[str]:
    with harness.gcs.start() as url:
        yield url


@pytest.fixture
def http_state() -> Iterator[harness.http_state.HttpState]:
    with harness.http_state.start() as server:
        yield server


@pytest.fixture
def stopped_server(
    tmp_path: Path, environment: dict[str, str], request: pytest.FixtureRequest
) -> harness.workspaces.Server:
    """A workspace server that the environment trusts and has the administrator's token for."""
    server = harness.workspaces.Server(tmp_path / "server", environment)
    if getattr(request, "param", os.environ.get("OXISOL_INTEROP_DATABASE")) == "postgres":
        postgres = request.getfixturevalue("shared_postgres")
        server.use_services(postgres.url(postgres.new_database()), request.getfixturevalue("minio"))
    environment |= server.client_variables
    return server


@pytest.fixture
def server(stopped_server: harness.workspaces.Server) -> Iterator[harness.workspaces.Server]:
    with stopped_server.running():
        yield stopped_server


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with harness.browser.start() as chromium:
        yield chromium


@pytest.fixture
def page(browser: Browser, server: harness.workspaces.Server) -> Iterator[Page]:
    """Signed in as the administrator, `ada`."""
    with harness.browser.tab(browser, server) as tab:
        harness.browser.become_administrator(tab, server)
        yield tab
