"""Takes Oxisol and a reference engine through the same steps, and fails where they differ."""

import difflib
import shutil
from pathlib import Path

from harness import views
from harness.project import Project, Result
from harness.tools import Engine
from harness.views import Json

PLAN = ".plan"
# Each engine keeps its own copy of these.
PRIVATE = (PLAN, ".terraform", ".terraform.lock.hcl")


class Comparison:
    """Each engine has a folder. Between steps both hold the same files, the state among them."""

    def __init__(self, folder: Path, environment: dict[str, str], reference: Engine) -> None:
        self.oxisol = Project(folder / "oxisol", environment)
        self.reference = Project(folder / "reference", environment, reference)
        self._both = (self.reference, self.oxisol)
        self._spare = folder / "spare"
        self._is_exact = reference is Engine.TERRAFORM
        self._needs_init = True

    def write(self, text: str, name: str = "main.tf") -> None:
        for project in self._both:
            project.write(text, name)
        self._needs_init = True

    def copy(self, source: Path) -> None:
        for project in self._both:
            _replace_files(source, project.folder)
        self._needs_init = True

    def plan(self, *flags: str, expect: int = 2) -> dict[str, list[str]]:
        """Compares the plans, and gives the actions for each address that has any."""
        results = []
        for project in self._both:
            if self._needs_init:
                project.run("init", "-no-color")
            results.append(
                project.run("plan", "-no-color", "-detailed-exitcode", f"-out={PLAN}", *flags, expect=expect)
            )
        self._needs_init = False
        if expect == 1:
            self._agree_on_errors(*results)
            return {}
        plans = [project.run("show", "-json", PLAN).json() for project in self._both]
        self._agree("plans", *map(views.plan if self._is_exact else views.plan_essentials, plans))
        if self._is_exact:
            self._agree("diffs", *(views.diff(it.run("show", "-no-color", PLAN).stdout) for it in self._both))
        actions = {it["address"]: it["change"]["actions"] for it in plans[0].get("resource_changes", [])}
        return {address: steps for address, steps in actions.items() if steps != ["no-op"]}

    def apply(self, *flags: str, expect: int = 0, settles: bool = True, random: bool = False) -> dict[str, list[str]]:
        """Both engines plan and apply. The next step starts from Oxisol's state.

        `settles` is false where changes are meant to remain. `random` says that providers invent strings other
        than UUIDs, so that the states can agree only in the rest.
        """
        actions = self.plan(*flags)
        results = [project.run("apply", "-no-color", PLAN, expect=expect) for project in self._both]
        if expect == 1:
            self._agree_on_errors(*results)
        states = [views.without_strings(it.state()) if random else views.without_ids(it.state()) for it in self._both]
        self._agree("states", *map(views.state if self._is_exact else views.state_essentials, states))

        _replace_files(self.reference.folder, self._spare)
        _replace_files(self.oxisol.folder, self.reference.folder)
        _replace_files(self._spare, self.oxisol.folder)
        self._plan_again(flags, expect=0 if settles and expect == 0 else 2)
        _replace_files(self.reference.folder, self.oxisol.folder)
        return actions

    def apply_once(self, *flags: str, by: Engine = Engine.OXISOL) -> dict[str, list[str]]:
        """For objects on a server: both engines plan, one applies, and both find nothing left to do."""
        actions = self.plan(*flags)
        actor, other = (self.oxisol, self.reference) if by is Engine.OXISOL else self._both
        actor.run("apply", "-no-color", PLAN)
        _replace_files(actor.folder, other.folder)
        self._plan_again(flags, expect=0)
        return actions

    def destroy(self, *flags: str) -> None:
        self.apply("-destroy", *flags)
        assert self.oxisol.state()["resources"] == []

    def _plan_again(self, flags: tuple[str, ...], expect: int) -> None:
        lasting = [flag for flag in flags if flag.startswith(("-var", "-destroy"))]
        for project in self._both:
            project.run("plan", "-no-color", "-detailed-exitcode", *lasting, expect=expect)

    def _agree_on_errors(self, expected: Result, found: Result) -> None:
        summaries = [views.summaries(it.stdout, it.stderr) for it in (expected, found)]
        if not views.summaries_agree(*summaries):
            self._agree("summaries", *summaries)

    def _agree(self, subject: str, expected: Json, found: Json) -> None:
        lines = [views.text(it).splitlines() for it in (expected, found)]
        if lines[0] != lines[1]:
            changes = difflib.unified_diff(lines[0], lines[1], str(self.reference.engine), "oxisol", n=6, lineterm="")
            raise AssertionError("\n".join([f"The {subject} differ:", *changes]))


def _replace_files(source: Path, target: Path) -> None:
    for entry in target.glob("*"):
        if entry.name in PRIVATE:
            continue
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    shutil.copytree(source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns(*PRIVATE))
