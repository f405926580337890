"""Advice about the real AWS provider's objects, whose stored values differ from what their blocks say."""

import re

import pytest

from harness.project import Project
from harness.tools import Engine

pytestmark = pytest.mark.usefixtures("moto")

ROLE = """
    resource "aws_iam_role" "old" {
      name = "web"
      assume_role_policy = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
      })
    }"""
OBJECTS = """
    resource "aws_vpc" "old" { cidr_block = "10.0.0.0/16" }
    resource "aws_subnet" "old" {
      vpc_id     = aws_vpc.old.id
      cidr_block = "10.0.1.0/24"
    }
    resource "aws_security_group" "old" {
      name   = "web"
      vpc_id = aws_vpc.old.id
      ingress {
        from_port   = 0
        to_port     = 443
        protocol    = "tcp"
        cidr_blocks = ["10.0.0.0/16"]
      }
    }
    resource "aws_instance" "old" {
      ami           = "ami-12c6146b"
      instance_type = "t3.micro"
      subnet_id     = aws_subnet.old.id
    }
    resource "aws_dynamodb_table" "old" {
      name         = "orders"
      billing_mode = "PAY_PER_REQUEST"
      hash_key     = "id"
      attribute {
        name = "id"
        type = "S"
      }
    }
    resource "aws_ecr_repository" "old" { name = "images" }
    resource "aws_cognito_user_pool" "old" { name = "people" }"""


def blocks(kind: str, output: str) -> str:
    return "\n".join(re.findall(rf"^{kind} {{$.*?^}}$", output, re.DOTALL | re.MULTILINE))


def test_renamed_objects_are_moved_and_imported_ones_get_valid_blocks(project: Project) -> None:
    """One test, since the provider waits ten seconds for an instance."""
    project.write(OBJECTS + ROLE)
    project.run("init")
    project.apply()
    assert "Changed outside" not in project.run("plan", "-summary").output

    project.write(re.sub(r"\bold\b", "new", OBJECTS + ROLE))
    warnings = project.run("plan").output
    assert "Possible move" not in warnings
    project.write(blocks("moved", warnings), "moved.tf")
    assert "0 to add, 0 to change, 0 to destroy" in project.run("plan").output

    ids = {stored["type"]: stored["instances"][0]["attributes"]["id"] for stored in project.state()["resources"]}
    for name in ("terraform.tfstate", "moved.tf"):
        (project.folder / name).unlink()
    imports = [f'import {{\nto = {kind}.found\nid = "{key}"\n}}\n' for kind, key in ids.items()]
    project.write('provider "aws" {}\n' + "".join(imports))
    assert "Warning" not in project.run("plan", "-generate-config-out=generated.tf").output
    generated = " ".join(project.read("generated.tf").split())
    assert 'resource "aws_vpc" "found" { cidr_block = "10.0.0.0/16" }' in generated
    assert "subnet_id = aws_subnet.found.id" in generated
    assert 'name = "web" vpc_id = aws_vpc.found.id' in generated
    for engine in (Engine.OXISOL, Engine.TERRAFORM):
        assert "8 to import, 0 to add, 0 to change" in project.run("plan", "-no-color", by=engine).output


def test_an_object_that_exists_is_imported_by_the_block_in_its_error(project: Project) -> None:
    project.write(ROLE + '\n    resource "aws_ecr_repository" "old" { name = "images" }')
    project.run("init")
    project.apply()
    (project.folder / "terraform.tfstate").unlink()
    project.write(blocks("import", project.apply(expect=1).output), "imports.tf")
    assert "2 imported, 0 added, 0 changed" in project.apply().output
