"""Real Neovim, set up as docs/editors.md says, edits a project with the AWS provider."""

import re
from pathlib import Path
from typing import Any

import pytest

from harness.project import Project
from harness.tools import REPOSITORY, TOOLS, Engine

NEOVIM = TOOLS / "editors/bin/nvim"
[SET_UP] = re.findall(r"```lua\n(.*?)```", (REPOSITORY / "docs/editors.md").read_text(), re.DOTALL)
SHARED = (REPOSITORY / "interop/harness/neovim.lua").read_text()

SUBNETS = """\
variable "zones" {
  type = map(object({ cidr = string, public = optional(bool) }))
}

resource "aws_subnet" "private" {
  for_each   = var.zones
  vpc_id     = "vpc-1"
  cidr_block = each.value.cidr
}
"""


def edit(project: Project, script: str) -> Any:  # noqa: ANN401
    """Runs a script with `main.tf` open, and gives what it reports."""
    home = Path(project.environment["HOME"])
    (home / "init.lua").write_text(SET_UP)
    (home / "script.lua").write_text(f'{SHARED}\nOpen("main.tf")\n{script}')
    project.environment["PATH"] = f"{Engine.OXISOL.value.parent}:{project.environment['PATH']}"
    return project.run("--headless", "-n", "-u", f"{home}/init.lua", "-l", f"{home}/script.lua", by=NEOVIM).json()


@pytest.fixture
def subnets(project: Project) -> Project:
    project.write(SUBNETS)
    project.write('zones = { a = { cidr = "10.0.1.0/24" }, b = { cidr = "10.0.2.0/24" } }\n', "terraform.tfvars")
    project.run("init")
    return project


def test_values_errors_and_completion_while_typing(subnets: Project) -> None:
    seen = edit(
        subnets,
        """
        local seen = {}
        seen.hint = Await(function() return vim.lsp.inlay_hint.get({ bufnr = 0 })[1] end).inlay_hint.label
        Go("cidr\\\\$")
        seen.hover = Hover()

        vim.fn.append(8, { '  tags = { "😀" = var.zonez }', "  availability_zone = each.value.", "  map_pub" })
        seen.errors = AwaitDiagnostics(3)
        local function complete(line)
          local params = vim.lsp.util.make_position_params(0, "utf-16")
          params.position = { line = line - 1, character = #vim.fn.getline(line) }
          local answer = vim.lsp.get_clients()[1]:request_sync("textDocument/completion", params, 240000)
          return vim.tbl_map(function(item) return item.label end, answer.result)
        end
        seen.attributes = complete(10)
        seen.arguments = complete(11)
        Report(seen)
        """,
    )
    assert seen["hint"] == '2 instances: "a", "b"'
    assert '["a"]: "10.0.1.0/24"\n["b"]: "10.0.2.0/24"' in seen["hover"]
    assert [9, "var.zonez"] in seen["errors"]
    assert sorted(line for line, _ in seen["errors"]) == [9, 10, 11]
    assert seen["attributes"] == ["cidr", "public"]
    assert "map_public_ip_on_launch" in seen["arguments"]
    assert "arn" not in seen["arguments"]
    assert subnets.read("main.tf") == SUBNETS


def test_a_fix_and_formatting_give_what_terraform_accepts(project: Project) -> None:
    project.write('resource "terraform_data" "it" {\r\nfor_each = ["é", "b"]\r\n    input=each.key\r\n}\r\n')
    errors = edit(
        project,
        """
        local errors = AwaitDiagnostics(1)
        Go("for_each")
        vim.lsp.buf.code_action({ apply = true })
        AwaitDiagnostics(0)
        vim.lsp.buf.format({ timeout_ms = 240000 })
        vim.cmd.write()
        Report(errors)
        """,
    )
    assert errors == [[2, '["é", "b"]']]
    project.run("fmt", "-check", by=Engine.TERRAFORM)
    assert "2 to add" in project.run("plan", "-no-color", by=Engine.TERRAFORM).stdout


def test_after_renames_terraform_only_moves(project: Project) -> None:
    project.write('variable "size" {}\n\nmodule "app" {\n  source = "./app"\n  copies = var.size\n}\n')
    project.write('variable "copies" {}\n\nresource "terraform_data" "it" {\n  count = var.copies\n}\n', "app/main.tf")
    project.write("\ufeffsize = 2\n", "terraform.tfvars")
    project.run("init", by=Engine.TERRAFORM)
    project.run("apply", "-auto-approve", by=Engine.TERRAFORM)
    reached = edit(
        project,
        """
        local function rename(text, name)
          Go(text)
          vim.lsp.buf.rename(name)
          AwaitText(name)
        end
        rename("size", "amount")
        Go("copies")
        vim.lsp.buf.definition()
        AwaitText("terraform_data")
        local reached = vim.fn.expand("%:.")
        Open(reached)
        rename("copies", "replicas")
        rename('it"', "worker")
        vim.cmd.wall()
        Report(reached)
        """,
    )
    assert reached == "app/main.tf"
    assert project.read("terraform.tfvars") == "\ufeffamount = 2\n"
    assert "replicas = var.amount" in project.read("main.tf")
    plan = project.run("plan", "-no-color", by=Engine.TERRAFORM).words
    assert "module.app.terraform_data.it[1] has moved to module.app.terraform_data.worker[1]" in plan
    assert "0 to add, 0 to change, 0 to destroy" in plan
