"""One story for every remote backend, with Terraform on the same store."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import Popen

import pytest

from harness import azurite, backends, gcs
from harness.backends import Backend, lock_id
from harness.project import Project
from harness.servers import wait_until
from harness.tools import Engine

CONFIGURATION = """
    variable "value" { default = "first é <&>" }
    variable "stalls" { default = 0 }
    resource "terraform_data" "a" { input = "${terraform.workspace} ${var.value}" }
    resource "terraform_data" "stall" {
      count      = var.stalls
      depends_on = [terraform_data.a]
      provisioner "local-exec" {
        command = "touch stalled; while [ ! -e release ] && kill -0 $PPID; do sleep 0.1; done"
      }
    }
    output "value" { value = terraform_data.a.output }
"""


@pytest.fixture(params=["s3-lock-file", "s3-dynamodb", "pg", "http", "azurerm", "gcs"])
def backend(request: pytest.FixtureRequest, environment: dict[str, str]) -> Backend:
    server = request.getfixturevalue
    match request.param:
        case "s3-lock-file":
            return backends.on_minio(server("minio"), server("moto"), use_lockfile=True, encrypt=True)
        case "s3-dynamodb":
            backends.create_table(server("moto"))
            return backends.on_minio(server("minio"), server("moto"), dynamodb_table=backends.TABLE)
        case "pg":
            address = f"postgres://127.0.0.1:{server('postgres').port}/postgres"
            return Backend("pg", lambda name: {"conn_str": address, "schema_name": name})
        case "http":
            return backends.http(server("http_state").url)
        case "azurerm":
            cloud = server("azurite")
            environment |= cloud.variables
            account = {"storage_account_name": azurite.ACCOUNT, "container_name": azurite.CONTAINER}
            account |= {"access_key": azurite.KEY, "metadata_host": cloud.metadata_host}
            return Backend("azurerm", lambda name: account | {"key": f"{name}.tfstate", "use_cli": False})
        case _:
            bucket = {"bucket": gcs.BUCKET, "access_token": gcs.TOKEN, "storage_custom_endpoint": server("gcs")}
            return Backend("gcs", lambda name: bucket | {"prefix": name})


@pytest.fixture
def colleague(tmp_path: Path, environment: dict[str, str], backend: Backend) -> Project:
    """Another folder, in which Terraform runs."""
    colleague = Project(tmp_path / "colleague", environment, Engine.TERRAFORM)
    colleague.write(CONFIGURATION)
    backend.configure(colleague)
    return colleague


def value(project: Project) -> str:
    return project.run("output", "-raw", "value").stdout


@contextmanager
def stalled(project: Project, *flags: str) -> Iterator[Popen[str]]:
    """An apply that holds the lock until the file `release` appears."""
    for name in ("stalled", "release"):
        (project.folder / name).unlink(missing_ok=True)
    with project.start("apply", "-auto-approve", "-var=stalls=1", *flags) as process:
        wait_until(lambda: (project.folder / "stalled").exists() or process.poll() is not None, "the provisioner")
        assert process.poll() is None, process.communicate()
        yield process


def test_states_move_in_are_shared_and_move_out(project: Project, colleague: Project, backend: Backend) -> None:
    has_workspaces = backend.kind != "http"
    project.write(CONFIGURATION)
    project.apply()
    if has_workspaces:
        project.run("workspace", "new", "blue")
        project.apply()
        project.run("workspace", "select", "default")

    project.write(f'terraform {{\nbackend "{backend.kind}" {{}}\n}}', "backend.tf")
    for name in ("main", "other"):
        project.write(backends.assignments(backend.arguments(name)), f"{name}.tfbackend")
    project.run("init", "-migrate-state", "-force-copy", "-backend-config=main.tfbackend")
    project.run("plan", "-detailed-exitcode", by=Engine.TERRAFORM)
    colleague.run("init")
    colleague.apply("-var=value=second")
    assert value(project) == "default second"
    project.run("plan", "-detailed-exitcode", "-var=value=second")

    if has_workspaces:
        colleague.run("workspace", "select", "blue")
        assert value(colleague) == "blue first é <&>"
        colleague.run("workspace", "new", "green")
        project.run("workspace", "new", "red")
        project.run("workspace", "select", "default")
        project.run("workspace", "delete", "blue", expect=1)
        project.run("workspace", "delete", "green")
        assert project.run("workspace", "list").words == "* default blue red"
        assert "default blue red" in colleague.run("workspace", "list").words
    else:
        project.run("workspace", "new", "blue", expect=1)

    project.run("init", "-backend-config=other.tfbackend", expect=1)
    project.run("init", "-reconfigure", "-backend-config=other.tfbackend")
    project.write(
        f"""
        data "terraform_remote_state" "main" {{
          backend   = "{backend.kind}"
          workspace = "{"blue" if has_workspaces else "default"}"
          config    = {json.dumps(backend.arguments())}
        }}
        output "read" {{ value = data.terraform_remote_state.main.outputs.value }}
        """,
        "reader.tf",
    )
    planned = project.run("plan").words
    assert "1 to add" in planned
    assert ('read = "blue first é <&>"' if has_workspaces else 'read = "default second"') in planned

    project.run("init", "-reconfigure", "-backend-config=main.tfbackend")
    for name in ("backend.tf", "reader.tf"):
        project.write("", name)
    project.run("init", "-migrate-state", "-force-copy")
    assert project.state()["outputs"]["value"]["value"] == "default second"


def test_each_engine_respects_the_others_lock(project: Project, colleague: Project, backend: Backend) -> None:
    # PostgreSQL's locks end with their connection, and have no id.
    outlasts_its_run = backend.kind != "pg"
    project.write(CONFIGURATION)
    backend.configure(project)
    project.run("init")
    colleague.run("init")

    with stalled(colleague) as holder:
        assert "state lock" in project.run("plan", "-lock-timeout=1s", expect=1).words
        with project.start("plan", "-lock-timeout=5m", "-detailed-exitcode", "-var=stalls=1") as waiter:
            colleague.write("", "release")
            assert (holder.wait(), waiter.wait()) == (0, 0), waiter.communicate()

    with stalled(project, "-replace=terraform_data.stall[0]", "-var=value=second"):
        refusal = colleague.run("plan", "-no-color", expect=1).output
        assert "state lock" in refusal
        # A snapshot, while the apply goes on.
        wait_until(lambda: "default second" in project.run("state", "pull").stdout, "a snapshot")
    if outlasts_its_run:
        assert "is gone" in project.run("plan", expect=1).words
        colleague.run("force-unlock", "-force", lock_id(refusal))
    assert "terraform_data.stall[0] (create)" in project.run("plan", "-lock-timeout=1m").words

    with stalled(colleague):
        refusal = project.run("plan", expect=1).output
    project.run("force-unlock", "-force", "00000000-0000-0000-0000-000000000000", expect=1)
    if outlasts_its_run:
        project.run("force-unlock", "-force", lock_id(refusal))
    project.apply("-lock-timeout=1m")
    colleague.run("plan", "-detailed-exitcode")


def test_force_unlock_stores_what_a_killed_apply_finished(
    project: Project, colleague: Project, backend: Backend
) -> None:
    project.write(
        """
        resource "terraform_data" "finished" {}
        resource "terraform_data" "fatal" {
          depends_on = [terraform_data.finished]
          provisioner "local-exec" { command = "kill -9 $PPID" }
        }
        """
    )
    backend.configure(project)
    project.run("init")
    colleague.run("init")
    with project.start("apply", "-auto-approve") as process:
        assert process.wait() == -9

    if backend.kind == "pg":
        # The lock ended with its connection, which the command says after it has stored the journal.
        said = project.run("force-unlock", "-force", "any-id", expect=1).words
    else:
        refusal = project.run("plan", "-no-color", expect=1).output
        project.run("force-unlock", "-force", "00000000-0000-0000-0000-000000000000", expect=1)
        assert "state lock" in colleague.run("plan", expect=1).words
        said = project.run("force-unlock", "-force", lock_id(refusal)).words
    assert "terraform_data.fatal (create)" in said
    assert not list(project.folder.rglob("*.journal"))
    assert colleague.run("state", "list").stdout.split() == ["terraform_data.fatal", "terraform_data.finished"]
    colleague.run("plan")
