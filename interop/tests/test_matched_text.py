"""The lines that open and close a plan, and what pre-commit-terraform, tfcmt, Atlantis and Terragrunt match."""

import re
import shutil
from pathlib import Path

import pytest

from harness.project import Project
from harness.tools import NEIGHBOURS, Engine

FILE = """
    resource "local_file" "a" {
      filename = "a.txt"
      content  = "a"
    }
    output "id" { value = local_file.a.id }
"""
FAILING = """
    resource "terraform_data" "failing" {
      lifecycle {
        precondition {
          condition     = local_file.a.content == "other"
          error_message = "No."
        }
      }
    }
"""

# The summaries of `validate -json` after which pre-commit-terraform runs `init` and tries again.
RETRIED_BY_PRE_COMMIT = [
    "missing or corrupted provider plugins",
    "Module source has changed",
    "Module version requirements have changed",
    "Module not installed",
    "Missing required provider",
]


def link_named_after(engine: Engine, folder: Path) -> Path:
    link = folder / engine.value.name
    link.symlink_to(Engine.OXISOL.value)
    return link


def prose(output: str) -> list[str]:
    """A plan without its diffs, its progress and its diagnostics, which other tests compare."""
    plan = re.split(r"^(?:Error|Warning): ", output, flags=re.MULTILINE)[0]
    return [line for line in plan.splitlines() if re.match(r"[^ l]|    \w+ apply", line)]


@pytest.mark.parametrize("engine", [Engine.TERRAFORM, Engine.TOFU], ids=str)
def test_a_link_frames_a_plan_as_its_namesake_does(project: Project, tmp_path: Path, engine: Engine) -> None:
    link = link_named_after(engine, tmp_path)

    def compare(*flags: str) -> None:
        expected, found = (project.run("plan", "-no-color", *flags, by=it, expect=None) for it in (engine, link))
        assert (found.code, prose(found.stdout)) == (expected.code, prose(expected.stdout))

    project.write(FILE)
    project.run("init", by=engine)
    compare()
    compare("-out=my plan")
    compare("-destroy")
    project.write(FAILING, "more.tf")
    compare()
    project.write('output "more" { value = 1 }', "more.tf")
    project.run("apply", "-auto-approve", by=engine)
    compare()
    compare("-refresh-only")
    project.write(FAILING + 'output "more" { value = 1 }', "more.tf")
    compare()
    project.write('output "more" { value = 2 }', "more.tf")
    compare()
    (project.folder / "a.txt").unlink()
    compare()
    compare("-refresh-only")
    project.environment["TF_IN_AUTOMATION"] = "1"
    compare()


def test_tfcmt_and_atlantis_find_the_parts_of_a_plan(project: Project, tmp_path: Path) -> None:
    link = link_named_after(Engine.TERRAFORM, tmp_path)
    project.write(FILE)
    assert "Terraform has been successfully initialized!" in project.run("init", by=link).stdout
    assert re.search(r"(?m)^Apply complete!", project.run("apply", "-auto-approve", by=link).stdout)
    unchanged = project.run("plan", by=link).stdout
    assert re.search(
        r"No changes. (Infrastructure is up-to-date|Your infrastructure matches the configuration).", unchanged
    )

    (project.folder / "a.txt").unlink()
    plan = project.run("plan", "-out=tfplan", by=link).stdout
    in_order = [
        # Atlantis drops all up to the last such line.
        r".*Refreshing state\.\.\..*",
        r"Note: Objects have changed outside of Terraform",
        # tfcmt crashes on a plan that has the line above without this one.
        r"Unless you have made equivalent changes to your configuration.*",
        r"Terraform will perform the following actions:",
        r" *# local_file\.a will be created",
        r"Plan: 1 to add, 0 to change, 0 to destroy\.",
        r"Changes to Outputs:",
        r"─────.*",
    ]
    assert re.search(r"(?m)^" + r"$[\s\S]*^".join(in_order) + "$", plan), plan

    project.write(FAILING, "more.tf")
    assert re.search(r"(?m)^([│|] )?Error: ", project.run("plan", by=link, expect=1).stderr)


def test_under_its_own_name_a_plan_names_oxisol(project: Project) -> None:
    project.write('resource "terraform_data" "a" {}')
    plan = project.run("plan", "-out=tfplan").stdout
    assert "\nOxisol will perform the following actions:\n" in plan
    assert plan.endswith('    oxisol apply "tfplan"\n')
    assert "Terraform" not in plan


def test_pre_commit_terraform_knows_when_to_run_init(project: Project) -> None:
    def is_retried() -> bool:
        diagnostics = project.run("validate", "-json", expect=1).json()["diagnostics"]
        return any(it["summary"] in RETRIED_BY_PRE_COMMIT for it in diagnostics)

    project.write(FILE)
    assert is_retried()
    project.run("init")
    shutil.rmtree(project.folder / ".terraform")
    assert is_retried()
    project.run("init")
    project.write('module "a" { source = "example/a/aws" }', "more.tf")
    assert is_retried()
    project.write("locals { a = var.undeclared }", "more.tf")
    assert not is_retried()


def test_terragrunt_matches_a_pattern_written_for_terraform(project: Project) -> None:
    project.write(FILE + FAILING)
    for summary, status in [("Resource precondition failed", 0), ("Resource postcondition failed", 1)]:
        project.write(
            f"""
            errors {{
              ignore "known" {{ ignorable_errors = ["(?s).*Error: {summary}.*"] }}
            }}
            """,
            "terragrunt.hcl",
        )
        flags = ["--non-interactive", "--tf-path", str(Engine.OXISOL.value)]
        project.run("run", *flags, "--", "plan", "-no-color", by=NEIGHBOURS / "terragrunt", expect=status)
