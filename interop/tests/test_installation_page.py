"""The commands of docs/installation.md, as they are written."""

import re
import shlex

from harness.project import Project
from harness.tools import REPOSITORY, Engine

PAGE = (REPOSITORY / "docs/installation.md").read_text()
[CONFIGURATION] = re.findall(r"```hcl\n(.*?)```", PAGE, re.DOTALL)
_, FIRST_PROJECT, TAKING_OVER = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)


def follow(project: Project, commands: str) -> list[str]:
    return [project.run(*shlex.split(line, comments=True)[1:], typed="yes\n").stdout for line in commands.splitlines()]


def test_a_first_project(project: Project) -> None:
    project.write(CONFIGURATION)
    _, applied, name, destroyed = follow(project, FIRST_PROJECT)
    assert f'name = "{name}"' in applied
    assert "1 destroyed" in destroyed


def test_taking_over_a_project_changes_none_of_its_files(project: Project) -> None:
    project.write(CONFIGURATION)
    project.run("init", by=Engine.TERRAFORM)
    project.run("apply", "-auto-approve", by=Engine.TERRAFORM)
    files = {name: project.read(name) for name in ["terraform.tfstate", ".terraform.lock.hcl"]}
    assert "No changes." in follow(project, TAKING_OVER)[-1]
    assert files == {name: project.read(name) for name in files}
