"""The peers take over a state that was made by loops which they refuse."""

import pytest

from harness.project import Project
from harness.tools import Engine

SIBLINGS = """
    resource "terraform_data" "group" {
      for_each = { squad = "team", team = "org", org = null }
      input    = each.value == null ? null : terraform_data.admin[each.value].id
    }
    resource "terraform_data" "admin" {
      for_each = terraform_data.group
      input    = each.value.id
    }
"""
WITHOUT_REFERENCES = """
    resource "terraform_data" "group" {
      for_each = toset(["squad", "team", "org"])
      lifecycle { ignore_changes = [input] }
    }
    resource "terraform_data" "admin" {
      for_each = toset(["squad", "team", "org"])
      lifecycle { ignore_changes = [input] }
    }
"""
PEERS = pytest.mark.parametrize("peer", [Engine.TERRAFORM, Engine.TOFU], ids=str)


@PEERS
def test_a_state_of_siblings_is_read_and_destroyed(project: Project, peer: Engine) -> None:
    project.write(SIBLINGS)
    project.apply()
    recorded = project.read("terraform.tfstate")
    project.write(WITHOUT_REFERENCES)
    project.run("plan", "-detailed-exitcode", by=peer)
    project.run("apply", "-auto-approve", by=peer)

    project.write(SIBLINGS)
    project.run("plan", "-detailed-exitcode")
    project.apply()
    assert project.read("terraform.tfstate").count("instance_dependencies") == 5

    project.write(recorded, "terraform.tfstate")
    project.write("")
    assert "6 destroyed" in project.run("destroy", "-auto-approve", by=peer).stdout


@PEERS
def test_nothing_is_left_after_the_last_round(project: Project, peer: Engine) -> None:
    project.write("""
        resource "terraform_data" "zone" {}
        resource "terraform_data" "record" { for_each = toset([terraform_data.zone.id]) }
        output "records" { value = keys(terraform_data.record) }
    """)
    project.apply("-allow-deferral")
    project.run("plan", "-detailed-exitcode", by=peer)
