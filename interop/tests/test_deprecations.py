"""Warnings about deprecated values are on the lines where Terraform gives them.

In each configuration, a line ends with the first command that warns of it, if any does.
"""

import json
import re

import pytest

from harness.project import Project
from harness.tools import Engine

STRINGS = """
    resource "random_string" "one" { length = 1 }
    resource "random_string" "counted" {
      count  = 1
      length = 1
    }
    resource "random_string" "none" {
      count  = 0
      length = 1
    }
"""
ROOT = """
    data "null_data_source" "old" {}
    module "child" {
      source = "./child"
      whole  = random_string.one
    }
    module "counted" {
      source = "./leaf"
      count  = 1
      given  = random_string.one.number # validate
    }
    module "none" {
      source = "./leaf"
      count  = 0
    }
    module "quiet" {
      source                     = "./quiet"
      ignore_nested_deprecations = true
    }
    locals {
      direct       = random_string.one.number # validate
      again        = local.direct
      whole        = random_string.one
      through      = local.whole.number # validate
      other        = local.whole.length
      indexed      = random_string.counted[0].number # plan
      tried        = try(random_string.counted[0].number, null) # plan
      absent       = try(random_string.none[0].number, null)
      splat        = random_string.counted[*].number
      joined       = join(",", random_string.counted[*].number) # plan
      size         = length(random_string.counted)
      looped       = [for it in random_string.counted : it.number]
      untaken      = false ? random_string.one.number : true # validate
      template     = "a${random_string.one.number}" # validate
      object       = { a = random_string.one.number, b = 1 }
      picked       = local.object.a # validate
      not_picked   = local.object.b
      encoded      = jsonencode(random_string.one) # validate
      looked_up    = lookup(random_string.one, "number") # validate
      of_old_type  = data.null_data_source.old.id # validate
      output       = module.child.old # validate
      module       = module.child
      later_output = local.module.old # validate
      of_counted   = module.counted[0].old # plan
      of_none      = try(module.none[0].old, null)
      reported     = module.child.direct
      of_quiet     = module.quiet.old # validate
    }
    resource "terraform_data" "whole" { input = random_string.one } # validate
    resource "terraform_data" "looped" { input = local.looped } # plan
    resource "terraform_data" "counted" { count = module.child.old } # validate
    resource "terraform_data" "each" {
      for_each = { a = random_string.counted[0] }
      input    = each.value.number # plan
    }
    output "id" { value = random_string.one.id }
    output "whole" { value = random_string.one } # validate
    output "counted" { value = random_string.counted } # plan
    output "none" { value = random_string.none }
    output "module" { value = module.child } # validate
    output "filtered" { value = { for name, value in random_string.one : name => value if name != "number" } }
"""
CHILD = """
    variable "whole" {}
    module "leaf" { source = "../leaf" }
    locals { given = var.whole.number } # plan
    output "direct" { value = random_string.one.number } # validate
    output "splat" { value = random_string.counted[*].number } # plan
    output "absent" { value = try(random_string.none[0].number, null) }
    output "passed" { value = module.leaf.old } # validate
    output "old" {
      value      = module.leaf.old
      deprecated = "Gone."
    }
"""
LEAF = """
    variable "given" {
      default    = null
      deprecated = "Gone."
    }
    output "old" {
      value      = 1
      deprecated = "Gone."
    }
"""
QUIET = """
    module "leaf" {
      source = "../leaf"
      given  = 1
    }
    locals { uses = [module.leaf.old][0] }
    output "old" {
      value      = 1
      deprecated = "Gone."
    }
"""


def warned(project: Project, command: str, engine: Engine) -> set[tuple[str, str, int]]:
    result = project.run(command, "-json", by=engine)
    if command == "validate":
        diagnostics = result.json()["diagnostics"]
    else:
        diagnostics = [
            line["diagnostic"] for line in map(json.loads, result.stdout.splitlines()) if "diagnostic" in line
        ]
    return {(it["summary"], it["range"]["filename"], it["range"]["start"]["line"]) for it in diagnostics}


def marked(project: Project, commands: str) -> set[tuple[str, str, int]]:
    return {
        ("Deprecated value used", name, number)
        for name in ("main.tf", "child/main.tf")
        for number, line in enumerate(project.read(name).splitlines(), start=1)
        if re.search(f"# ({commands})$", line)
    }


@pytest.mark.parametrize(("command", "marks"), [("validate", "validate"), ("plan", "validate|plan")])
def test_deprecated_values_are_reported_where_terraform_reports_them(
    project: Project, command: str, marks: str
) -> None:
    project.write(STRINGS + ROOT)
    project.write(STRINGS + CHILD, "child/main.tf")
    project.write(LEAF, "leaf/main.tf")
    project.write(QUIET, "quiet/main.tf")
    project.run("init")
    found = warned(project, command, Engine.OXISOL)
    assert found == warned(project, command, Engine.TERRAFORM)
    assert {it for it in found if it[0] == "Deprecated value used"} == marked(project, marks)


def test_a_child_module_may_give_out_a_whole_resource(project: Project) -> None:
    """Terraform 1.15 warns at the child's output. Later versions do not, and none of them is here to compare with."""
    project.write(STRINGS + 'output "whole" { value = random_string.one }', "child/main.tf")
    project.write("""
        module "child" { source = "./child" }
        output "whole" { value = module.child.whole }
        output "id" { value = module.child.whole.id }
        output "number" { value = module.child.whole.number } # plan
    """)
    project.run("init")
    assert warned(project, "plan", Engine.OXISOL) == marked(project, "plan")
