"""The tools around Terraform, unmodified, and the commands of docs/tools-and-ci.md."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import backends
from harness.comparison import Comparison
from harness.http_state import HttpState
from harness.project import Project, Result
from harness.tools import NEIGHBOURS, PYTHON_NEIGHBOURS, REPOSITORY, Engine

TERRAGRUNT = NEIGHBOURS / "terragrunt"
PAGE = (REPOSITORY / "docs/tools-and-ci.md").read_text()
RUN_ALL, LINK, PIPELINE_PLAN, PIPELINE_APPLY = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)

POLICY = """
    package main

    deny contains message if {
        some change in input.resource_changes
        some rule in change.change.after.ingress
        "0.0.0.0/0" in rule.cidr_blocks
        message := sprintf("%s opens port %d", [change.address, rule.from_port])
    }

    deny contains message if {
        some change in input.resource_changes
        "delete" in change.change.actions
        message := sprintf("%s is deleted: %s", [change.address, change.action_reason])
    }

    warn contains message if {
        walk(input.configuration, [_, resource])
        some reference in resource.expressions.bucket.references
        message := sprintf("%s refers to %s", [resource.address, reference])
    }

    warn contains message if {
        walk(input.planned_values, [_, resource])
        resource.sensitive_values[name] == true
        message := sprintf("%s hides %s", [resource.address, name])
    }
"""


@pytest.fixture(autouse=True)
def programs_in_path(environment: dict[str, str]) -> None:
    folders = [Engine.OXISOL.value.parent, NEIGHBOURS, PYTHON_NEIGHBOURS, environment["PATH"]]
    environment["PATH"] = ":".join(map(str, [f"{environment['HOME']}/.local/bin", *folders]))
    environment["CKV_SKIP_PACKAGE_UPDATE_CHECK"] = "true"


def shell(project: Project, script: str, expect: int = 0) -> Result:
    return project.run("-c", script, by=Path("/bin/sh"), expect=expect)


def write_units(project: Project, url: str) -> None:
    """`app` needs an output of `network`. Both copy one module, and keep their states on a server."""
    project.write(
        f"""
        remote_state {{
          backend  = "http"
          generate = {{ path = "backend.tf", if_exists = "overwrite" }}
          config   = {{ address = "{url}/${{path_relative_to_include()}}" }}
        }}
        terraform {{ source = "${{get_parent_terragrunt_dir()}}/module" }}
        """,
        "root.hcl",
    )
    project.write(
        """
        terraform { required_version = ">= 1.9" }
        variable "parts" { type = list(string) }
        resource "null_resource" "name" { triggers = { name = join("/", var.parts) } }
        output "name" { value = null_resource.name.triggers.name }
        """,
        "module/main.tf",
    )
    include = 'include "root" { path = find_in_parent_folders("root.hcl") }\n'
    project.write(include + 'inputs = { parts = ["eu", "net"] }', "network/terragrunt.hcl")
    dependency = """
        terraform_version_constraint = ">= 1.11"
        dependency "network" {
          config_path  = "../network"
          mock_outputs = { name = "mock" }
        }
        inputs = { parts = [dependency.network.outputs.name, "app"] }
    """
    project.write(include + dependency, "app/terragrunt.hcl")


def test_terragrunt_runs_units_in_the_order_of_their_dependencies(project: Project, http_state: HttpState) -> None:
    def run_all(*arguments: str, engine: Engine = Engine.OXISOL, expect: int = 0) -> Result:
        flags = ["--all", "--non-interactive", "--no-color", "--tf-path", str(engine.value)]
        return project.run("run", *flags, "--", *arguments, by=TERRAGRUNT, expect=expect)

    write_units(project, http_state.url)
    planned = run_all("plan", "-detailed-exitcode", expect=2).output
    assert '"mock/app"' in planned
    assert "Failed to identify" not in planned
    assert 'name = "eu/net/app"' in shell(project, RUN_ALL).output
    run_all("plan", "-detailed-exitcode", engine=Engine.TERRAFORM)
    destroyed = re.findall(r"\[(\w+)\].*Destroy complete! Resources: 1 destroyed", run_all("destroy").output)
    assert destroyed == ["app", "network"]


@pytest.mark.parametrize("peer", [Engine.TERRAFORM, Engine.TOFU], ids=str)
def test_a_link_passes_for_the_program_that_it_is_named_after(project: Project, peer: Engine) -> None:
    shell(project, LINK.replace("terraform", str(peer)))
    link = Path(project.environment["HOME"], ".local/bin", str(peer))
    project.write('resource "null_resource" "a" {}\noutput "a" { value = "made" }')
    project.run("init", by=peer)
    ours, theirs = (project.run("version", "-json", by=program).json() for program in [link, peer])
    # Oxisol reports a later version than the peer is.
    assert ours.items() > (theirs | {"terraform_version": ours["terraform_version"]}).items()
    for flag in ["version", "-version", "--version", "-v"]:
        expected = project.run(flag, by=peer).stdout.replace(theirs["terraform_version"], ours["terraform_version"])
        assert project.run(flag, by=link).stdout.startswith(expected)
    for program in [link, Engine.OXISOL]:
        assert f"`{project.run('version', by=program).stdout.splitlines()[0]}`" in PAGE

    # With no flag, Terragrunt looks for either name.
    project.write("", "terragrunt.hcl")
    project.run("apply", "-auto-approve", by=TERRAGRUNT)
    assert project.run("output", "-raw", "a", by=TERRAGRUNT).stdout == "made"


@pytest.mark.usefixtures("moto")
def test_conftest_and_checkov_find_the_same_as_in_terraforms_plan(terraform: Comparison) -> None:
    terraform.write('resource "terraform_data" "old" {}')
    terraform.reference.apply()
    shutil.copy(terraform.reference.folder / "terraform.tfstate", terraform.oxisol.folder)
    terraform.write(POLICY, "policy/main.rego")
    terraform.write("""
        module "bucket" {
          source   = "./bucket"
          for_each = { guarded = true, open = false }
          name     = each.key
          guarded  = each.value
        }
        resource "aws_security_group" "web" {
          dynamic "ingress" {
            for_each = { 22 = "0.0.0.0/0", 443 = "10.0.0.0/8" }
            content {
              from_port   = ingress.key
              to_port     = ingress.key
              protocol    = "tcp"
              cidr_blocks = [ingress.value]
            }
          }
        }
        resource "aws_s3_bucket" "linked" { bucket = "linked" }
        resource "aws_s3_bucket" "lone" { bucket = "lone" }
        resource "aws_s3_bucket_versioning" "linked" {
          bucket = aws_s3_bucket.linked.id
          versioning_configuration { status = "Enabled" }
        }
        resource "aws_ssm_parameter" "token" {
          name  = "token"
          type  = "String"
          value = "plain"
        }
    """)
    terraform.write(
        """
        variable "name" {}
        variable "guarded" {}
        resource "aws_s3_bucket" "this" { bucket = var.name }
        resource "aws_s3_bucket_public_access_block" "this" {
          bucket            = aws_s3_bucket.this.id
          block_public_acls = var.guarded
        }
        """,
        "bucket/main.tf",
    )
    project, names = terraform.oxisol, ["oxisol.json", "terraform.json"]
    for side, name in zip([terraform.oxisol, terraform.reference], names, strict=True):
        side.run("init")
        side.run("plan", "-out=tfplan")
        project.write(side.run("show", "-json", "tfplan").stdout, name)

    def conftest(name: str) -> set[str]:
        [report] = project.run("test", "--output=json", name, by=NEIGHBOURS / "conftest", expect=1).json()
        return {finding["msg"] for finding in report["failures"] + report["warnings"]}

    def checkov(name: str) -> set[tuple[str, str, str]]:
        flags = ["--framework=terraform_plan", "--skip-download", "--output=json"]
        results = project.run("--file", name, *flags, by=PYTHON_NEIGHBOURS / "checkov", expect=1).json()["results"]
        checks = results["passed_checks"] + results["failed_checks"]
        return {(check["resource"], check["check_id"], check["check_result"]["result"]) for check in checks}

    ours, theirs = map(conftest, names)
    assert ours == theirs
    assert ours > {
        "aws_security_group.web opens port 22",
        "terraform_data.old is deleted: delete_because_no_resource_config",
        "aws_s3_bucket_public_access_block.this refers to aws_s3_bucket.this.id",
        "aws_ssm_parameter.token hides value",
    }
    ours, theirs = map(checkov, names)
    assert ours == theirs
    assert ours > {
        ("aws_security_group.web", "CKV_AWS_24", "FAILED"),
        ('module.bucket["open"].aws_s3_bucket_public_access_block.this', "CKV_AWS_53", "FAILED"),
        ('module.bucket["guarded"].aws_s3_bucket_public_access_block.this', "CKV_AWS_53", "PASSED"),
        # These follow a reference from one resource to another.
        ("aws_s3_bucket.linked", "CKV_AWS_21", "PASSED"),
        ("aws_s3_bucket.lone", "CKV_AWS_21", "FAILED"),
    }


def test_tftest_sees_the_same_as_with_terraform(terraform: Comparison) -> None:
    terraform.write("""
        variable "names" { type = set(string) }
        module "named" {
          source   = "./named"
          for_each = var.names
          name     = "${terraform.workspace}-${each.key}"
        }
        output "names" { value = [for each in module.named : each.name] }
        output "secret" {
          value     = "hidden"
          sensitive = true
        }
    """)
    terraform.write(
        """
        variable "name" {}
        resource "null_resource" "this" { triggers = { name = var.name } }
        output "name" { value = null_resource.this.triggers.name }
        """,
        "named/main.tf",
    )
    script = """
        import json, sys, tftest

        test, variables = tftest.TerraformTest(".", binary=sys.argv[1]), {"names": ["a", "b"]}
        test.setup(workspace_name="trial")
        plan = test.plan(output=True, tf_vars=variables)
        seen = {"planned": plan.modules['module.named["a"]'].resources, "changes": plan.resource_changes}
        try:
            test.plan()
        except tftest.TerraformTestError as error:
            seen["names the missing variable"] = "names" in error.cmd_error
        test.apply(tf_vars=variables)
        test.refresh(tf_vars=variables)
        outputs = test.output()
        seen |= {"outputs": dict(outputs), "sensitive": outputs.sensitive, "state": list(test.state_pull().resources)}
        test.destroy(tf_vars=variables)
        print(json.dumps(seen | {"left": test.state_pull().resources}))
    """
    terraform.write(script, "trial.py")
    ours, theirs = (
        side.run("trial.py", str(side.engine.value), by=PYTHON_NEIGHBOURS / "python").json()
        for side in [terraform.oxisol, terraform.reference]
    )
    assert ours == theirs
    assert ours["outputs"]["names"] == ["trial-a", "trial-b"]
    assert ours["names the missing variable"]
    assert (len(ours["state"]), ours["left"]) == (2, {})


def test_the_pipeline_applies_a_checked_plan_in_another_checkout(
    project: Project, http_state: HttpState, tmp_path: Path
) -> None:
    project.write('resource "null_resource" "a" {}\n')
    project.write(POLICY, "policy/main.rego")
    backends.http(http_state.url).configure(project)
    for command in ["fmt", "init"]:
        project.run(command, by=Engine.TERRAFORM)
    shutil.rmtree(project.folder / ".terraform")
    later = Project(tmp_path / "later", project.environment)
    shutil.copytree(project.folder, later.folder, dirs_exist_ok=True)

    shell(project, PIPELINE_PLAN)
    assert json.loads(project.read("tfplan.json"))["applyable"]
    shutil.copy(project.folder / "tfplan", later.folder)
    assert "1 added" in shell(later, PIPELINE_APPLY).stdout
    assert "stale" in shell(later, PIPELINE_APPLY, expect=1).stderr

    project.write("")
    assert "null_resource.a is deleted" in shell(project, PIPELINE_PLAN.replace(" -lockfile=readonly", ""), 1).stdout
