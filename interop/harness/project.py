"""A folder with a configuration, in which any of the engines can run."""

import json
import os
import signal
import subprocess
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.tools import PROVIDER_MIRROR, SYSTEM_PATH, Engine

COMMAND_LIMIT_SECONDS = 300
Program = Engine | Path


def clean_environment(home: Path) -> dict[str, str]:
    """Inherits nothing, so that no test can find a real account, a registry or a metadata service."""
    home.mkdir()
    settings = home / "cli.tfrc"
    settings.write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{PROVIDER_MIRROR}" }}\n}}\n')
    return {
        "PATH": SYSTEM_PATH,
        "HOME": str(home),
        "TF_CLI_CONFIG_FILE": str(settings),
        "TF_INPUT": "0",
        "CHECKPOINT_DISABLE": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_REGION": "us-east-1",
    }


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def words(self) -> str:
        """The output on one line, however it was wrapped."""
        return " ".join(self.output.split())

    def json(self) -> Any:  # noqa: ANN401
        return json.loads(self.stdout)


@dataclass
class Project:
    folder: Path
    environment: dict[str, str]
    engine: Engine = Engine.OXISOL
    # A command that is given the engine's to run.
    wrapper: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.folder.mkdir()

    def write(self, text: str, name: str = "main.tf") -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = json.loads(self.read("terraform.tfstate"))
        return state

    @contextmanager
    def start(self, *arguments: str, by: Program | None = None, asks: bool = False) -> Iterator[subprocess.Popen[str]]:
        """Starts a command. Whatever is left of it afterwards is killed."""
        program = by if isinstance(by, Path) else (by or self.engine).value
        with subprocess.Popen(
            [*self.wrapper, program, *arguments],
            cwd=self.folder,
            env=self.environment | ({"TF_INPUT": "1"} if asks else {}),
            stdin=subprocess.PIPE if asks else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def run(
        self, *arguments: str, by: Program | None = None, expect: int | None = 0, typed: str | None = None
    ) -> Result:
        """Runs a command to its end. With `expect=None`, any exit code passes."""
        with self.start(*arguments, by=by, asks=typed is not None) as process:
            stdout, stderr = process.communicate(typed, timeout=COMMAND_LIMIT_SECONDS)
        result = Result(process.returncode, stdout, stderr)
        command = " ".join([str(by or self.engine), *arguments])
        assert expect in (None, result.code), f"`{command}` exited with {result.code}, not {expect}:\n{result.output}"
        return result

    def apply(self, *flags: str, expect: int = 0) -> Result:
        return self.run("apply", "-auto-approve", "-no-color", *flags, expect=expect)
