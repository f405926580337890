"""Objects on real servers. The engines take turns to apply, and always agree on the plan."""

import pytest

from harness.comparison import Comparison
from harness.postgres import Postgres
from harness.rest import Rest
from harness.tools import Engine


@pytest.mark.usefixtures("moto")
def test_a_network_on_aws(terraform: Comparison) -> None:
    terraform.write("""
        variable "ports" {
          type    = list(number)
          default = [22, 443]
        }
        variable "zones" { default = 2 }
        provider "aws" {
          default_tags { tags = { team = "platform" } }
        }
        data "aws_availability_zones" "all" {}
        resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
        resource "aws_subnet" "private" {
          count             = var.zones
          vpc_id            = aws_vpc.main.id
          cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
          availability_zone = data.aws_availability_zones.all.names[count.index]
        }
        resource "aws_security_group" "web" {
          name   = "web"
          vpc_id = aws_vpc.main.id
          dynamic "ingress" {
            for_each = var.ports
            content {
              from_port   = ingress.value
              to_port     = ingress.value
              protocol    = "tcp"
              cidr_blocks = [aws_vpc.main.cidr_block]
            }
          }
        }
        data "aws_iam_policy_document" "trust" {
          statement {
            actions = ["sts:AssumeRole"]
            principals {
              type        = "Service"
              identifiers = ["ec2.amazonaws.com"]
            }
          }
        }
        resource "aws_iam_role" "web" {
          name               = "web"
          assume_role_policy = data.aws_iam_policy_document.trust.json
        }
        resource "aws_ssm_parameter" "token" {
          name             = "token"
          type             = "SecureString"
          value_wo         = "write-only-text"
          value_wo_version = 1
        }""")
    assert len(terraform.apply_once()) == 6
    assert "write-only-text" not in terraform.oxisol.read("terraform.tfstate")
    changed = terraform.apply_once("-var=ports=[443,8443]", "-var=zones=1", by=Engine.TERRAFORM)
    assert changed == {"aws_security_group.web": ["update"], "aws_subnet.private[1]": ["delete"]}
    assert len(terraform.apply_once("-destroy")) == 5


def test_roles_and_databases_on_postgresql(terraform: Comparison, postgres: Postgres) -> None:
    terraform.write("""
        variable "teams" {
          type    = map(number)
          default = { billing = 5, search = 10 }
        }
        resource "postgresql_role" "owner" {
          for_each         = var.teams
          name             = "team_${each.key}"
          login            = true
          password         = "password of ${each.key}"
          connection_limit = each.value
        }
        resource "postgresql_role" "auditor" { name = "auditor" }
        resource "postgresql_database" "team" {
          for_each = postgresql_role.owner
          name     = each.value.name
          owner    = each.value.name
        }
        resource "postgresql_grant" "audit" {
          database    = postgresql_database.team["billing"].name
          role        = postgresql_role.auditor.name
          object_type = "database"
          privileges  = ["CREATE"]
        }""")
    roles = "select rolname, rolconnlimit from pg_roles where rolname like 'team%' order by 1"
    databases = "select datname, pg_get_userbyid(datdba) from pg_database where datname like 'team%' order by 1"
    terraform.apply_once()
    assert postgres.query(roles) == ["team_billing|5", "team_search|10"]
    assert postgres.query(databases) == ["team_billing|team_billing", "team_search|team_search"]
    assert postgres.query("select has_database_privilege('auditor', 'team_billing', 'CREATE')") == ["t"]

    postgres.query("alter role team_search connection limit 99")
    assert terraform.apply_once(by=Engine.TERRAFORM) == {'postgresql_role.owner["search"]': ["update"]}

    terraform.apply_once("-var=teams={billing=7,web=1}")
    assert postgres.query(roles) == ["team_billing|7", "team_web|1"]
    assert postgres.query(databases) == ["team_billing|team_billing", "team_web|team_web"]

    terraform.apply_once("-var=teams={billing=7,web=1}", "-destroy")
    assert postgres.query(roles) + postgres.query(databases) == []


def test_a_protocol_6_provider(terraform: Comparison, rest: Rest) -> None:
    terraform.oxisol.environment["TF_VAR_url"] = rest.url
    terraform.write("""
        variable "url" {}
        variable "colour" { default = "red" }
        provider "restapi" {
          uri                  = var.url
          write_returns_object = true
        }
        resource "restapi_object" "widget" {
          count = 2
          path  = "/widgets"
          data  = jsonencode({ id = "w${count.index}", colour = var.colour })
        }""")
    terraform.apply_once()
    assert rest.objects == {f"/widgets/{name}": {"id": name, "colour": "red"} for name in ("w0", "w1")}
    rest.objects["/widgets/w1"]["colour"] = "green"
    changed = terraform.apply_once("-var=colour=blue")
    assert changed == {"restapi_object.widget[0]": ["update"], "restapi_object.widget[1]": ["update"]}
    assert [widget["colour"] for widget in rest.objects.values()] == ["blue", "blue"]
    terraform.apply_once("-destroy")
    assert rest.objects == {}
