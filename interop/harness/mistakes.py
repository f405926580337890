"""Reads the tables in `interop/mistakes`, and takes an engine through one of their cases.

interop/README.md describes the format.
"""

import re
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.project import Project, Result
from harness.tools import REPOSITORY, Engine

TABLES = REPOSITORY / "interop/mistakes"
FILE = re.compile(r"([\w./-]+):(?: |$)(.*)")
# Stands for the summaries of a command that reports none.
NOTHING = "(nothing)"


@dataclass
class Mistake:
    # The table and the line, such as `syntax:12`.
    name: str
    reference: Engine
    steps: list[str] = field(default_factory=list)
    # What the reference engine reports.
    summaries: list[str] = field(default_factory=list)
    # What Oxisol reports, where it is meant to differ.
    own_summaries: list[str] = field(default_factory=list)

    def make(self, project: Project) -> Result:
        """Takes the steps, and gives the result of the last command."""
        *preparations, last = self.steps if self.steps[-1].startswith("$ ") else [*self.steps, "$ validate"]
        written: set[str] = set()
        for step in preparations:
            if step.startswith("$ "):
                _run(project, step)
                written.clear()
            elif step.startswith("! "):
                subprocess.run(step[2:], shell=True, check=True, cwd=project.folder, env=project.environment)
            else:
                _write(project, step, written)
        return _run(project, last)


def _run(project: Project, step: str) -> Result:
    words = shlex.split(step[2:])
    # Unlike a flag among the arguments, this one needs no knowledge of where a subcommand's name ends.
    environment = project.environment | {"TF_CLI_ARGS": "-no-color"}
    while "=" in words[0] and words[0][0].isupper():
        name, value = words.pop(0).split("=", 1)
        environment[name] = value
    usual = project.environment
    project.environment = environment
    result = project.run(*words, expect=None)
    project.environment = usual
    return result


def _write(project: Project, step: str, written: set[str]) -> None:
    named = FILE.fullmatch(step)
    name, text = named.groups() if named else ("main.tf", step)
    text = text.replace("{ ", "{\n").replace(" }", "\n}").replace("; ", "\n") + "\n"
    project.write(project.read(name) + text if name in written else text, name)
    written.add(name)


def read_table(path: Path) -> Iterator[Mistake]:
    reference = Engine.TOFU if path.stem == "opentofu" else Engine.TERRAFORM
    mistake = None
    for number, line in enumerate([*path.read_text().splitlines(), ""], start=1):
        if line.startswith("#"):
            continue
        if not line:
            if mistake:
                yield mistake
            mistake = None
            continue
        mistake = mistake or Mistake(f"{path.stem}:{number}", reference)
        if line.startswith("> "):
            mistake.summaries.append(line[2:])
        elif line.startswith("< "):
            mistake.own_summaries.append(line[2:])
        else:
            mistake.steps.append(line)


def read_all() -> list[Mistake]:
    return [mistake for path in sorted(TABLES.glob("*.txt")) for mistake in read_table(path)]
