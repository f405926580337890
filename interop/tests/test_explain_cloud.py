"""`explain`, and the views of a plan, where a workspace server runs the plans."""

import json

import pytest

from harness.project import Project
from harness.workspaces import ORGANIZATION, Server

CONFIGURATION = """
variable "size" { default = "default" }
variable "token" { default = "none" }
resource "terraform_data" "machine" { triggers_replace = var.size }
output "size" { value = var.size }
"""


@pytest.fixture
def workspace(project: Project, server: Server) -> str:
    workspace = server.api.workspace()
    cloud = f'hostname = "{server.host}"\norganization = "{ORGANIZATION}"\nworkspaces {{ name = "main" }}'
    project.write(f"terraform {{\ncloud {{\n{cloud}\n}}\n}}\n{CONFIGURATION}")
    project.run("init")
    return workspace


def test_sources_are_ranked_as_a_run_ranks_them(project: Project, server: Server, workspace: str) -> None:
    def check(*flags: str, expected: str) -> None:
        [explained] = json.loads(project.run("explain", "var.size", "-json", *flags).stdout)["explanations"]
        assert [source["value"] for source in explained["sources"]] == expected.split()
        assert explained["value"] == expected.split()[0]
        assert f'size = "{explained["value"]}"' in project.run("plan", "-no-color", *flags).stdout

    server.api.variable(workspace, "TF_VAR_size", "stored-env", "env")
    project.write('size = "file"', "a.auto.tfvars")
    project.environment["TF_VAR_size"] = "unsent"
    check(expected="file stored-env unsent default")
    server.api.variable(workspace, "size", '"work${"space"}"', hcl=True)
    check("-var=size=flag", expected="flag workspace file stored-env unsent default")
    attributes = {"name": "policy", "global": True, "priority": True}
    server.api.variable(server.api.create(f"organizations/{ORGANIZATION}/varsets", attributes), "size", "priority")
    check("-var=size=flag", expected="priority flag workspace file stored-env unsent default")
    sources = project.run("explain", "var.size").stdout
    assert "policy" in sources
    assert "the Terraform variable size of the workspace" in sources
    assert "the environment variable TF_VAR_size of the workspace" in sources

    server.api.variable(workspace, "token", "hush-hush", sensitive=True)
    assert project.run("explain", "var.token").stdout.startswith("var.token = (sensitive value)\n")


def test_a_remote_plan_is_summarised_and_explained(project: Project, server: Server, workspace: str) -> None:
    project.run("apply", "-auto-approve")
    server.api.variable(workspace, "size", "large")
    assert "terraform_data.machine: 1 to replace" in project.run("plan", "-summary", "-out=saved").stdout
    assert "- `terraform_data.machine` must be replaced" in project.run("show", "-markdown", "saved").stdout
    causes = project.run("explain", "terraform_data.machine", "saved").stdout
    assert 'triggers_replace: "default" -> "large"' in causes
    assert 'var.size = "large"' in causes
