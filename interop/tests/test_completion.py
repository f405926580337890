"""Real shells complete a line after `-install-autocomplete`."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.project import COMMAND_LIMIT_SECONDS, Project
from harness.tools import NEIGHBOURS, Engine

# What is typed before Tab, and the last word after it.
LINES = {
    "oxisol -chdir=. workspace sel": "select",
    "oxisol apply -var 'a=b c' -auto": "-auto-approve",
    "oxisol plan -lock=f": "-lock=false",
    "oxisol graph -type ap": "apply",
    "oxisol plan -var-file=prod": "-var-file=production.tfvars",
    "oxisol show prod": "production.tfvars",
}


@pytest.fixture
def home(project: Project) -> Path:
    home = Path(project.environment["HOME"])
    project.environment |= {"PATH": f"{Engine.OXISOL.value.parent}:{project.environment['PATH']}", "TERM": "xterm"}
    project.write("", "production.tfvars")
    (home / ".config/fish").mkdir(parents=True)
    for name in [".bashrc", ".zshrc", ".config/fish/config.fish"]:
        (home / name).touch()
    project.run("-install-autocomplete")
    return home


def press_tab(project: Project, shell: Path) -> list[str]:
    """After Tab, Ctrl-A goes back to put `echo` before the line."""
    keyboard, terminal = os.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(
        [shell, "-i"], cwd=project.folder, env=project.environment, start_new_session=True, **streams
    ) as process:
        os.write(keyboard, "".join([*(f"{line}\t\x01>>lines echo \n" for line in LINES), "exit\n"]).encode())
        try:
            process.wait(COMMAND_LIMIT_SECONDS)
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)
    return [line.split()[-1] for line in project.read("lines").splitlines()]


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize("shell", [Path("/bin/bash"), NEIGHBOURS / "zsh"], ids=lambda path: path.name)
def test_tab_completes_the_word(project: Project, shell: Path) -> None:
    assert press_tab(project, shell) == list(LINES.values())


def test_zsh_loads_the_script_from_its_fpath(project: Project, home: Path) -> None:
    (home / "_oxisol").write_text(project.run("completion", "zsh").stdout)
    (home / ".zshrc").write_text("fpath+=(~)\nautoload -Uz compinit && compinit -u\n")
    assert press_tab(project, NEIGHBOURS / "zsh") == list(LINES.values())


@pytest.mark.usefixtures("home")
def test_fish_offers_the_word_and_what_it_is_for(project: Project) -> None:
    script = "for line in $argv; complete --do-complete $line; end"
    offers = project.run("-c", script, *LINES, by=NEIGHBOURS / "fish").stdout.splitlines()
    assert [offer.split("\t")[0] for offer in offers] == list(LINES.values())
    assert offers[0] == "select\tSelect a workspace"
