"""Terraform 1.15 and OpenTofu 1.11 read the states that features of their later versions leave."""

import pytest

from harness.project import Project
from harness.tools import Engine

OLDER = """
    resource "terraform_data" "kept" { input = "a" }
    resource "terraform_data" "open" { input = "b" }
    resource "terraform_data" "secret" { input = "c" }"""

NEWER = """
    variable "token" { ephemeral = true }
    resource "terraform_data" "kept" {
      input = "a"
      lifecycle { destroy = false }
    }
    resource "terraform_data" "open" {
      input = "b"
      store { input = var.token }
    }
    resource "terraform_data" "secret" {
      input = "c"
      store {
        input     = var.token
        sensitive = true
        version   = 1
      }
    }"""


@pytest.mark.parametrize("engine", [Engine.TERRAFORM, Engine.TOFU], ids=str)
def test_skip_destroy_and_store_are_read_with_nothing_to_change(project: Project, engine: Engine) -> None:
    project.write(NEWER)
    project.apply("-var=token=correct-horse")
    kept, _, secret = (resource["instances"][0] for resource in project.state()["resources"])
    assert kept["skip_destroy"]
    assert secret["attributes"]["store"]["sensitive_output"]["value"] == "correct-horse"

    project.write(OLDER)
    project.run("plan", "-detailed-exitcode", by=engine)
    project.run("apply", "-auto-approve", by=engine)
    assert "terraform_data.secret" in project.run("show", "-no-color", by=engine).stdout
    project.run("destroy", "-auto-approve", by=engine)
