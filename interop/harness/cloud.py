"""A project that uses a workspace server, through any engine and either kind of block."""

import os
import select
import subprocess
import textwrap
from dataclasses import dataclass
from typing import Any

from harness.project import Project, Result
from harness.servers import WAIT_LIMIT_SECONDS
from harness.workspaces import ORGANIZATION, Server

CLOUD, REMOTE = "cloud", 'backend "remote"'


def block(host: str, kind: str = CLOUD, workspaces: str = 'name = "main"') -> str:
    arguments = f'hostname = "{host}"\norganization = "{ORGANIZATION}"\nworkspaces {{\n{workspaces}\n}}'
    return f"terraform {{\n{kind} {{\n{arguments}\n}}\n}}\n"


def read_until(process: subprocess.Popen[str], words: str) -> str:
    """What a running command has printed, once that holds the words. The rest is left for `communicate`."""
    assert process.stdout
    assert process.stderr
    seen = b""
    while words.encode() not in seen:
        assert select.select([process.stdout], [], [], WAIT_LIMIT_SECONDS)[0], f"No {words!r} in:\n{seen.decode()}"
        more = os.read(process.stdout.fileno(), 1 << 16)
        assert more, f"No {words!r} in:\n{seen.decode()}{process.stderr.read()}"
        seen += more
    return seen.decode()


@dataclass
class Client:
    project: Project
    server: Server
    kind: str = CLOUD

    def connect(self, workspaces: str = 'name = "main"') -> None:
        self.project.write(block(self.server.host, self.kind, workspaces), "server.tf")

    def init(self, configuration: str, workspaces: str = 'name = "main"') -> None:
        self.project.write(textwrap.dedent(configuration))
        self.connect(workspaces)
        self.run("init")

    def run(self, command: str, *arguments: str, expect: int | None = 0, typed: str | None = None) -> Result:
        return self.project.run(*command.split(), "-no-color", *arguments, expect=expect, typed=typed)

    def workspace(self, name: str = "main") -> str:
        return str(self.server.api.call("GET", f"organizations/{ORGANIZATION}/workspaces/{name}")["id"])

    def statuses(self) -> list[str]:
        """Of the workspace's runs, oldest first."""
        operations = "plan_only,plan_and_apply,save_plan,refresh_only,destroy"
        runs = self.server.api.call("GET", f"workspaces/{self.workspace()}/runs?filter[operation]={operations}")
        return [run["attributes"]["status"] for run in reversed(runs)]

    def outputs(self, name: str = "main") -> dict[str, Any]:
        """As the server has them."""
        outputs = self.server.api.state(self.workspace(name))["outputs"]
        return {name: output["value"] for name, output in outputs.items()}

    def resources(self, name: str = "main") -> list[str]:
        return [resource["name"] for resource in self.server.api.state(self.workspace(name))["resources"]]

    def is_locked(self) -> bool:
        return bool(self.server.api.attributes(f"workspaces/{self.workspace()}")["locked"])
