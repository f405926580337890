"""Each example of docs/errors.md prints what the page says, and Terraform accepts the fix that it shows."""

import re

import pytest

from harness.project import Project
from harness.tools import REPOSITORY, Engine

PAGE = (REPOSITORY / "docs/errors.md").read_text()
SECTIONS = [section for section in PAGE.split("\n## ") if "```hcl" in section]
STEP = re.compile(r"^(?:Add to [a-z ]+|Replace lines? (\d+)(?: to (\d+))? of main\.tf with):\n\n", re.MULTILINE)


def fenced(section: str, language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def pasted(configuration: str, hint: str) -> str:
    lines = configuration.splitlines()
    parts = STEP.split(hint)[1:]
    for first, last, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if first:
            lines[int(first) - 1 : int(last or first)] = text.rstrip().splitlines()
        else:
            lines += ["", *text.rstrip().splitlines()]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_errors_page(project: Project, section: str) -> None:
    *applied, mistake = fenced(section, "hcl")
    (shown,) = fenced(section, "text")
    for configuration in applied:
        project.write(configuration)
        project.run("init")
        project.apply()
    project.write(mistake)
    project.run("init", expect=None)
    assert shown in project.run("plan", expect=0 if "This is a warning" in section else 1).output
    if STEP.search(shown):
        project.write(pasted(mistake, shown))
        project.run("init")
        for engine in (Engine.OXISOL, Engine.TERRAFORM):
            assert " 0 to destroy" in project.run("plan", "-no-color", by=engine).output
        assert "Warning" not in project.run("plan").output
