"""After each of Oxisol's edits, Terraform and OpenTofu plan nothing but moves."""

import pytest

from harness.project import Project
from harness.tools import Engine

ROOT = """
    variable "names" { default = ["users", "carts", "audit"] }

    resource "terraform_data" "first" {}

    resource "terraform_data" "table" {
      count      = length(var.names)
      input      = var.names[count.index]
      depends_on = [terraform_data.first]
    }

    module "copy" {
      source = "./copy"
      count  = length(terraform_data.table)
      name   = "copy-${count.index}"
      table  = terraform_data.table[count.index].id
    }

    output "tables" { value = terraform_data.table[*].id }
    output "copies" { value = [for copy in module.copy : copy.ids] }
"""
MODULE = """
    variable "name" {}
    variable "table" {}

    resource "terraform_data" "part" {
      count            = 2
      input            = "${var.name}/${9 - count.index}"
      triggers_replace = [var.table, path.module]
    }

    output "ids" { value = terraform_data.part.*.id }
"""
# None is applied before the next, so their moved blocks form chains, within modules and across them.
REFACTORINGS = [
    "rename terraform_data.table store",
    "for-each -key=input terraform_data.store",
    "for-each -key=input module.copy.terraform_data.part",
    "rename module.copy.terraform_data.part piece",
    "rename module.copy.output.ids pieces",
    "for-each -key=name module.copy",
    "extract -to=copy/inner module.inner module.copy.terraform_data.piece",
    "rename module.copy replica",
    "extract -to=modules/storage module.storage terraform_data.store module.replica",
]


def assert_only_moves(project: Project, peer: Engine) -> None:
    project.run("get", by=peer)
    plan = project.run("plan", "-no-color", by=peer).stdout
    assert "has moved to" in plan
    assert "0 to add, 0 to change, 0 to destroy" in plan
    assert "Changes to Outputs" not in plan


@pytest.mark.parametrize("peer", [Engine.TERRAFORM, Engine.TOFU], ids=str)
def test_each_refactoring_leaves_only_moves(project: Project, peer: Engine) -> None:
    project.write(ROOT)
    project.write(MODULE, "copy/main.tf")
    project.run("init", by=peer)
    project.run("apply", "-auto-approve", by=peer)
    for refactoring in REFACTORINGS:
        project.run("refactor", *refactoring.split())
        assert_only_moves(project, peer)


def test_fix_writes_a_missing_moved_block(project: Project) -> None:
    project.write('resource "terraform_data" "old" { input = "kept" }')
    project.apply()
    project.write('resource "terraform_data" "new" { input = "kept" }')
    project.run("fix")
    assert_only_moves(project, Engine.TERRAFORM)
