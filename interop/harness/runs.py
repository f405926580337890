"""Configurations that tests of remote runs share, and agents."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.servers import wait_until
from harness.tools import Engine
from harness.workspaces import ORGANIZATION, Api, Server, document


def shell(script: str, name: str = "script", after: str = "") -> str:
    """A resource whose creation runs the script."""
    command = json.dumps(script).replace("${", "$${")
    return f"""
resource "terraform_data" "{name}" {{
  depends_on = [{after}]
  provisioner "local-exec" {{ command = {command} }}
}}
"""


def apply(api: Api, workspace: str, text: str, expect: str = "applied") -> str:
    """Gives the apply's log."""
    run = api.start_run(workspace, {"main.tf": text}, auto_apply=True)
    api.settle(run, expect)
    return api.log(run, "apply")


def finished(api: Api, workspace: str) -> set[str]:
    """The names of the resources that the stored state holds whole."""
    if api.send("GET", f"workspaces/{workspace}/current-state-version")[0] != 200:
        return set()
    return {it["name"] for it in api.state(workspace)["resources"] if "status" not in it["instances"][0]}


def is_alive(process: int) -> bool:
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    return False


@dataclass
class Gate:
    """Holds an apply between its resources `first` and `last`. It leaves a daemon behind."""

    folder: Path

    def __post_init__(self) -> None:
        self.folder.mkdir()
        self.flag = f"-run-writable={self.folder}"
        wait = "setsid sleep 600 >/dev/null 2>&1 & echo $! >new; mv new daemon; until test -e open; do sleep 0.05; done"
        self.files = {
            "main.tf": shell(f"echo once >>{self.folder}/count", "first")
            + shell(f"cd {self.folder}; {wait}", "held", after="terraform_data.first")
            + shell("true", "last", after="terraform_data.held")
        }

    def hold(self, api: Api, workspace: str) -> str:
        run = api.start_run(workspace, self.files, auto_apply=True)
        wait_until(lambda: (self.folder / "daemon").exists() or api.status(run) == "errored", "the apply")
        api.settle(run, "applying")
        return run

    def open(self) -> None:
        (self.folder / "open").touch()

    def check_left_nothing(self) -> None:
        wait_until(lambda: not is_alive(int((self.folder / "daemon").read_text())), "the run's daemon to end")
        assert (self.folder / "count").read_text() == "once\n"


@dataclass
class Agent:
    """Has a pool of its own."""

    server: Server

    def __post_init__(self) -> None:
        api, self.data = self.server.api, self.server.folder / "agent"
        self.pool = api.create(f"organizations/{ORGANIZATION}/agent-pools", {"name": "pool"})
        made = api.call("POST", f"agent-pools/{self.pool}/authentication-tokens", document({"description": "test"}))
        self.environment = self.server.environment | {"OXISOL_AGENT_TOKEN": made["attributes"]["token"]}
        self.command = [str(Engine.OXISOL.value), "agent", f"-url={self.server.url}", f"-data={self.data}"]

    def workspace(self) -> str:
        return self.server.api.workspace("remote", execution_mode="agent", agent_pool_id=self.pool)

    @contextmanager
    def running(self, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
        with subprocess.Popen([*self.command, *flags], env=self.environment) as process:
            try:
                yield process
            finally:
                process.kill()
