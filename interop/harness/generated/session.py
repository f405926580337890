"""Takes both engines through the steps of a seed."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.generated import compare
from harness.generated.case import Case
from harness.generated.difference import Difference
from harness.generated.run import Engines
from harness.generated.scenarios import SCENARIOS


@dataclass(frozen=True)
class Outcome:
    folder: Path
    """It is kept only if there are differences."""
    differences: list[Difference]
    has_terraform_plan: bool
    """Without one, the step has tested little."""

    def __str__(self) -> str:
        lines = [str(self.folder), *(f"  {difference}" for difference in self.differences[:3])]
        if len(self.differences) > 3:
            lines.append(f"  and {len(self.differences) - 3} more")
        return "\n".join(lines)


def play(engines: Engines, scenario: str, seed: int, parent: Path) -> Iterator[Outcome]:
    """Gives the outcome of each step. Both engines start it from one state, so a difference does not spread."""
    state = ""
    for number, step in enumerate(SCENARIOS[scenario](seed)):
        folder = parent / f"{scenario}-{seed}-{number}"
        shutil.rmtree(folder, ignore_errors=True)
        runs = engines.prepare(Case(step.files, state, step.flags), folder)
        if step.is_setup:
            state = runs.oxisol.state
            assert state, f"Oxisol could not apply {folder}"
            shutil.rmtree(folder)
            continue

        differences = compare.first_differences(runs)
        has_terraform_plan = runs.terraform.has_plan
        state = runs.terraform.state if step.keeps_terraform_state and has_terraform_plan else runs.oxisol.state
        if not differences:
            shutil.rmtree(folder)
        yield Outcome(folder, differences, has_terraform_plan)
