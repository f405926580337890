"""A full disk, a store that fails, and a state that changed under a journal."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import backends
from harness.cloud import read_until
from harness.disk import mounted
from harness.http_state import HttpState
from harness.project import Project
from harness.servers import wait_until
from harness.tools import Engine

STALL = """
    resource "terraform_data" "early" {}
    resource "terraform_data" "stall" {
      depends_on = [terraform_data.early]
      provisioner "local-exec" {
        command = "touch stalled; while [ ! -e release ] && kill -0 $PPID; do sleep 0.1; done"
      }
    }
"""


def follow_hint(project: Project, output: str) -> None:
    command = re.search(r"`oxisol (state push [^`]+)`", " ".join(output.split()))
    assert command, output
    project.run(*command[1].split())


def addresses(project: Project, by: Engine | None = None) -> list[str]:
    return project.run("state", "list", by=by).stdout.replace("terraform_data.", "").split()


@pytest.fixture
def small_disk(project: Project) -> Iterator[Project]:
    """A project in a folder of 1 MiB."""
    folder = project.folder / "disk"
    with mounted(folder, "1m") as disk:
        project.environment["TMPDIR"] = project.environment["HOME"]
        project.folder, project.wrapper = disk.seen_from_here, (*disk.enter, "env", f"--chdir={folder}")
        yield project


def test_a_full_disk_loses_nothing(small_disk: Project) -> None:
    project = small_disk
    project.write("""
        variable "count_of" {}
        resource "terraform_data" "row" {
          count = var.count_of
          input = format("%02000d", count.index)
          provisioner "local-exec" { command = "touch $HOME/made-${count.index}" }
        }
    """)
    project.apply("-var=count_of=2")
    project.write("x" * 950_000, "ballast")
    failed = project.apply("-var=count_of=20", "-parallelism=2", expect=1)
    assert "No space left" in failed.words
    assert len(project.state()["resources"][0]["instances"]) >= 2
    reported = re.findall(r"terraform_data\.(\S+): Creation complete", failed.stdout)
    assert 0 < len(reported) < 18
    assert set(reported) <= set(addresses(project))

    (project.folder / "ballast").unlink()
    follow_hint(project, failed.output)
    made = subprocess.check_output(["ls", project.environment["HOME"]], text=True)
    assert {f"row[{index}]" for index in re.findall(r"made-(\d+)", made)} <= set(addresses(project))
    assert "Warning" not in project.apply("-var=count_of=5").output
    project.run("plan", "-detailed-exitcode", "-var=count_of=5")


@pytest.mark.parametrize("recovery", ["push", "plan"])
def test_a_store_that_fails_starts_nothing_new(project: Project, http_state: HttpState, recovery: str) -> None:
    backends.http(http_state.url).configure(project)
    project.write(STALL + 'resource "terraform_data" "late" { depends_on = [terraform_data.stall] }')
    project.run("init")
    http_state.is_full = True
    project.environment["TF_LOG_CORE"], project.environment["TF_LOG_PATH"] = "warn", "log"
    with project.start("apply", "-auto-approve") as process:
        wait_until(lambda: (project.folder / "stalled").exists() and "507" in project.read("log"), "a refused snapshot")
        project.write("", "release")
        output = "".join(process.communicate())
    assert process.returncode == 1
    assert "terraform_data.stall: Creation complete" in output
    assert "terraform_data.late: Creating" not in output
    assert (project.folder / "errored.tfstate").stat().st_mode & 0o077 == 0

    http_state.is_full = False
    if recovery == "push":
        follow_hint(project, output)
    assert "1 to add, 0 to change, 0 to destroy" in project.run("plan").words
    assert addresses(project, Engine.TERRAFORM) == ["early", "stall"]
    assert not list(project.folder.rglob("*.journal"))


def test_a_journal_is_not_replayed_over_a_colleagues_work(project: Project, http_state: HttpState) -> None:
    backends.http(http_state.url).configure(project)
    project.write(STALL + 'resource "terraform_data" "theirs" {}')
    project.run("init")
    http_state.is_full = True
    with project.start("apply", "-auto-approve", "-target=terraform_data.stall"):
        wait_until((project.folder / "stalled").exists, "the provisioner")
    http_state.is_full = False
    # The colleague breaks the lock from a folder that has no journal. Here, `force-unlock` would store it first.
    http_state.locks.clear()
    project.run("apply", "-auto-approve", "-target=terraform_data.theirs", by=Engine.TERRAFORM)

    warning = project.run("plan").output
    assert "terraform_data.early (created or changed)" in warning
    assert addresses(project) == ["theirs"]
    follow_hint(project, warning)
    assert addresses(project, Engine.TERRAFORM) == ["early", "stall", "theirs"]
    assert "not replayed" not in project.run("plan").output


def test_the_persist_interval_saves_writes(project: Project, http_state: HttpState) -> None:
    backends.http(http_state.url).configure(project)
    # That is longer than the usual pause between snapshots.
    project.write(STALL.replace("touch stalled", "sleep 2; touch release"))
    project.run("init")
    project.environment["TF_STATE_PERSIST_INTERVAL"] = "3000"
    project.apply()
    assert http_state.write_count == 1


def test_an_interrupt_ends_the_persist_interval(project: Project, http_state: HttpState) -> None:
    backends.http(http_state.url).configure(project)
    project.write("""
        resource "terraform_data" "early" { input = "1h" }
        resource "time_sleep" "slow" { create_duration = terraform_data.early.output }""")
    project.run("init")
    project.environment["TF_STATE_PERSIST_INTERVAL"] = "3000"
    with project.start("apply", "-auto-approve", "-no-color") as process:
        read_until(process, "time_sleep.slow: Creating")
        # A frozen provider stands for an operation that does not heed the interrupt.
        for children in Path(f"/proc/{process.pid}/task").glob("*/children"):
            for child in children.read_text().split():
                os.kill(int(child), signal.SIGSTOP)
        process.send_signal(signal.SIGINT)
        wait_until(lambda: http_state.write_count > 0, "a snapshot")
    assert b'"early"' in next(iter(http_state.states.values()))
