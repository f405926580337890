"""One engine's plan and apply of a case.

To start Terraform is most of what a comparison costs. So a command runs only when its result is first asked for.
"""

import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.generated.case import STATE, Case, read_if_present
from harness.generated.hcl import PROVISIONER_LOG
from harness.project import Project, Result
from harness.tools import Engine
from harness.views import Json

SAVED_PLAN = "saved.plan"
LIMIT_SECONDS = 120
# The status that `timeout` gives. No engine exits with it, so a hang is reported as any other difference is.
TIMED_OUT = 124


class Run:
    def __init__(self, program: Path, case: Case, folder: Path, environment: dict[str, str]) -> None:
        self.case = case
        self._program = program
        self._project = Project(folder, environment)
        case.write(folder)

    @cached_property
    def plan(self) -> Result:
        flags = ["-no-color", "-detailed-exitcode", f"-out={SAVED_PLAN}", *self.case.flags]
        return self._command("plan.log", "plan", *flags)

    @property
    def has_plan(self) -> bool:
        return self.plan.code in (0, 2)

    @cached_property
    def plan_json(self) -> Json:
        """Empty if there is no plan, or if the engine cannot show it."""
        if not self.has_plan:
            return {}
        shown = self._command("plan.json", "show", "-json", SAVED_PLAN)
        return shown.json() if shown.code == 0 else {}

    @cached_property
    def apply(self) -> Result | None:
        if not self.has_plan:
            return None
        return self._command("apply.log", "apply", "-no-color", SAVED_PLAN)

    @cached_property
    def state(self) -> str:
        """The state after the apply."""
        if self.apply is None:
            return self.case.state
        return read_if_present(self._project.folder / STATE)

    @property
    def provisioner_lines(self) -> list[str]:
        if self.apply is None:
            return []
        return read_if_present(self._project.folder / PROVISIONER_LOG).splitlines()

    @cached_property
    def graph(self) -> str:
        """The graph of the apply. Terraform draws it only beside the state that the plan started from."""
        self.case.write(self._project.folder / "before")
        return self._command("graph.dot", "-chdir=before", "graph", f"-plan=../{SAVED_PLAN}").stdout

    def _command(self, log: str, *arguments: str) -> Result:
        with self._project.start(*arguments, by=self._program) as process:
            try:
                stdout, stderr = process.communicate(timeout=LIMIT_SECONDS)
                result = Result(process.returncode, stdout, stderr)
            except subprocess.TimeoutExpired:
                result = Result(TIMED_OUT, "", f"It was ended after {LIMIT_SECONDS} seconds.\n")
        (self._project.folder / log).write_text(result.output)
        return result


@dataclass(frozen=True)
class Runs:
    terraform: Run
    oxisol: Run


@dataclass(frozen=True)
class Engines:
    environment: dict[str, str]
    oxisol: Path = Engine.OXISOL.value

    def prepare(self, case: Case, folder: Path) -> Runs:
        """Fills a new folder with the case, and with a copy of it for each engine."""
        case.write(folder / "case")
        return Runs(
            Run(Engine.TERRAFORM.value, case, folder / "terraform", self.environment),
            Run(self.oxisol, case, folder / "oxisol", self.environment),
        )
