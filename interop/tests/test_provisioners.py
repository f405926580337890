"""local-exec, and the validation of every provisioner."""

import pytest

from harness.comparison import Comparison
from harness.project import Project
from harness.tools import Engine

REMOTE = 'provisioner "remote-exec" { inline = ["true"] }'


def resource(*lines: str) -> str:
    return "\n".join(['resource "terraform_data" "server" {', *lines, "}"])


@pytest.mark.parametrize("engine", [Engine.OXISOL, Engine.TERRAFORM], ids=str)
def test_local_exec(project: Project, engine: Engine) -> None:
    project.engine = engine
    project.write("", "inner/file")
    project.write("""
        variable "token" { ephemeral = true }
        resource "terraform_data" "server" {
          provisioner "local-exec" {
            interpreter = ["bash", null, "-c"]
            command     = "echo $0 $NUMBER $${UNSET-unset} $PATH *; echo error >&2"
            working_dir = "inner"
            environment = { NUMBER = 1, UNSET = null, PATH = "/nowhere" }
            quiet       = true
          }
          provisioner "local-exec" { command = "echo ${var.token} | tee token" }
        }""")
    output = project.apply("-var=token=hidden-token").output
    assert "(local-exec): bash 1 unset /nowhere file\nterraform_data.server (local-exec): error\n" in output
    assert "$NUMBER" not in output
    assert "hidden-token" not in output
    assert project.read("token") == "hidden-token\n"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (['provisioner "file" { destination = "x" }'], "must be set: source, content"),
        (['provisioner "remote-exec" {', "inline = []", 'script = "x"', "}"], "must be set: inline, script, scripts"),
        (['provisioner "chef" {}'], "was removed"),
        (['connection { user = "x" }', REMOTE], "host"),
        (["connection {", 'host = "x"', 'pasword = "x"', "}", REMOTE], '"password"'),
        (["connection {", 'host = "x"', 'port = "ssh"', "}", REMOTE], "number"),
    ],
    ids=["no source", "two scripts", "vendor", "no host", "misspelt", "wrong type"],
)
def test_validate_refuses_what_terraform_does(project: Project, lines: list[str], message: str) -> None:
    project.write(resource(*lines))
    project.run("validate", by=Engine.TERRAFORM, expect=1)
    assert message in project.run("validate", "-no-color", expect=1).words


@pytest.mark.parametrize(
    ("lines", "message"),
    [([], "needs a connection block"), (["connection {", 'host = "127.0.0.1"', 'type = "winrm"', "}"], "WinRM")],
    ids=["none", "winrm"],
)
def test_an_unusable_connection_warns_then_fails(project: Project, lines: list[str], message: str) -> None:
    project.write(resource(*lines, REMOTE))
    project.run("validate", by=Engine.TERRAFORM)
    assert message in project.run("validate", "-no-color").words
    assert message in " ".join(project.apply(expect=1).stderr.split())


def test_an_unused_connection_is_still_a_dependency(terraform: Comparison) -> None:
    terraform.write('resource "terraform_data" "host" {}\n' + resource("connection { host = terraform_data.host.id }"))
    terraform.apply()
    assert terraform.oxisol.state()["resources"][1]["instances"][0]["dependencies"] == ["terraform_data.host"]
