"""Oxisol against a stand-in for HCP Terraform, whose logs and plans are those of real Terraform."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

import harness.hosted
from harness.cloud import block, read_until
from harness.hosted import TOKEN, Hosted, resource
from harness.project import Project
from harness.tools import Engine

BANNER = b"\x02Terraform v1.15.5\non linux_amd64\nInitializing plugins and modules...\n"
TO_APPROVAL = ["pending", "plan_queued", "planning", "planned", "cost_estimating", "policy_checking", "policy_checked"]
TO_THE_END = ["confirmed", "apply_queued", "applying", "applied"]
CONFIGURATION = """
    resource "terraform_data" "item" { input = { name = "café", sizes = [1, 2.5] } }
    output "sizes" { value = toset(terraform_data.item.input.sizes) }
    output "secret" {
      value     = "hunter2"
      sensitive = true
    }
    check "late" {
      assert {
        condition     = terraform_data.item.input.name == "tea"
        error_message = "It is not tea."
      }
    }
"""


def settings(project: Project, hosted: Hosted, more: str = "") -> None:
    """In the usual place, beside which the stored tokens are read too."""
    project.environment.pop("TF_CLI_CONFIG_FILE", None)
    text = f'host "localhost" {{\nservices = {{\n"tfe.v2" = "{hosted.url}/api/v2/"\n{more}\n}}\n}}\n'
    Path(project.environment["HOME"], ".terraformrc").write_text(text)


@pytest.fixture
def hosted(project: Project) -> Iterator[Hosted]:
    with harness.hosted.start() as hosted:
        settings(project, hosted)
        project.environment |= {"TF_TOKEN_localhost": TOKEN, "BROWSER": "true"}
        project.write(block("localhost"), "server.tf")
        project.run("init")
        yield hosted


@pytest.fixture
def diff(tmp_path: Path, project: Project, hosted: Hosted) -> str:
    """Has Terraform make the run's logs and plan, and gives the diff that it draws."""
    remote = Project(tmp_path / "remote", project.environment, Engine.TERRAFORM)
    for one in (project, remote):
        one.write(CONFIGURATION)
    hosted.files["plan"] = BANNER + remote.run("plan", "-json", "-out=plan").stdout.encode() + b"\x03"
    plan = remote.run("show", "-json", "plan").json() | remote.run("providers", "schema", "-json").json()
    hosted.files["redacted"] = json.dumps(plan).encode()
    drawn = remote.run("show", "-no-color", "plan").stdout
    # A log need not have its closing byte.
    hosted.files["apply"] = BANNER + remote.run("apply", "-json", "plan").stdout.encode()
    return drawn[drawn.index("  # terraform_data") :].strip()


def test_json_logs_are_drawn_for_people(project: Project, hosted: Hosted, diff: str) -> None:
    hosted.statuses = TO_APPROVAL + TO_THE_END
    hosted.hiccups = {"runs": 429, "runs/run-1": 503}
    planned, applied = project.run("apply", typed="yes\n").stdout.split("Enter a value")
    assert diff in planned
    assert planned.index(diff) < planned.index("Warning: Check block") < planned.index("Policy 1")
    assert 'condition     = terraform_data.item.input.name == "tea"' in planned
    assert "terraform_data.item: Creation complete" in applied
    assert "Apply complete! Resources: 1 added" in applied
    assert applied.endswith("secret = <sensitive>\nsizes = toset([\n  1,\n  2.5,\n])\n")
    assert not re.search("@message|hunter2|\x02|\x03", planned + applied)
    assert hosted.posted.count("runs") == 1


@pytest.mark.parametrize("flag", ["-json", "-json-into=out.json"])
def test_json_logs_are_passed_on_to_programs(project: Project, hosted: Hosted, diff: str, flag: str) -> None:
    hosted.statuses = TO_APPROVAL + TO_THE_END
    stream = project.run("apply", "-auto-approve", flag).stdout
    if flag != "-json":
        assert diff in stream
        stream = project.read("out.json")
    messages = [json.loads(line) for line in stream.splitlines()]
    logs = (hosted.files["plan"] + hosted.files["apply"]).splitlines()
    sent = [json.loads(line) for line in logs if line.startswith(b"{")]
    assert [it for it in messages[1:] if it["type"] != "log"] == [it for it in sent if it["type"] != "version"]


def test_only_a_run_that_succeeds_exits_with_0(project: Project, hosted: Hosted, diff: str) -> None:
    del hosted.files["redacted"]
    for last in ["policy_soft_failed", "errored", "force_canceled", "discarded"]:
        hosted.statuses = ["planning", "policy_checking", last]
        shown = project.run("plan", expect=1).stdout
        assert "terraform_data.item: Plan to create" in shown
        assert "/... was answered with 404" in shown
    for last in ["errored", "planned_and_finished"]:
        hosted.statuses = ["planning", "policy_checked", last]
        project.apply(expect=1)
    # The run may exist all the same, so it is not asked for twice.
    hosted.hiccups, hosted.posted = {"runs": 502}, []
    assert "502" in project.apply(expect=1).stderr
    assert "runs" not in hosted.posted


def test_a_log_cannot_drive_the_terminal(project: Project, hosted: Hosted) -> None:
    hosted.statuses, hosted.files["plan"] = ["planned_and_finished"], b"\x1b[1mbold\x1b[0m \x1b[2J\x1b]0;title\x07"
    assert "bold \u241b]0;title\u2407\n" in project.run("plan").stdout
    project.environment["CLICOLOR_FORCE"] = "1"
    assert "\x1b[1mbold\x1b[0m \u241b" in project.run("plan").stdout


def test_a_state_that_may_not_be_read_is_not_empty(project: Project, hosted: Hosted) -> None:
    hosted.permissions = {"can-read-state-versions": False}
    assert "may not read the state" in project.run("state", "pull", expect=1).stderr
    secret = {"name": "secret", "sensitive": True, "detailed-type": "string"}
    hosted.resources["state-version-outputs/wsout-2"] = resource("wsout-2", secret | {"value": "hunter2"})
    hosted.resources["workspaces/ws-1/current-state-version-outputs"] = [
        resource("wsout-1", {"name": "names", "value": ["a"], "detailed-type": ["set", "string"]}),
        resource("wsout-2", secret),
    ]
    assert project.run("output").stdout == 'names = toset([\n  "a",\n])\nsecret = <sensitive>\n'
    assert project.run("output", "-raw", "secret").stdout == "hunter2"


def test_stored_variables_come_from_the_list_of_winners(project: Project, hosted: Hosted) -> None:
    stored = [("TF_VAR_a", "env", "weak"), ("a", "terraform", "strong"), ("TF_VAR_b", "env", '["x"]')]
    hosted.resources["workspaces/ws-1/all-vars"] = [
        resource("var-1", {"key": key, "category": category, "value": value}) for key, category, value in stored
    ]
    project.write('variable "a" {}\nvariable "b" { type = list(string) }')
    assert project.run("console", typed='"${var.a} ${var.b[0]}"').stdout == '"strong x"\n'


def test_a_pasted_token_is_checked_stored_and_removed(project: Project, hosted: Hosted) -> None:
    del project.environment["TF_TOKEN_localhost"]
    stored = Path(project.environment["HOME"], ".terraform.d/credentials.tfrc.json")
    project.run("login", "localhost", typed="no\n", expect=1)
    assert "401" in project.run("login", "localhost", typed="yes\nwrong\n", expect=1).stderr
    assert not stored.exists()
    others = {"credentials": {"127.0.0.1": {"token": "other"}}, "more": 1}
    stored.parent.mkdir(exist_ok=True)
    stored.write_text(json.dumps(others))
    assert "as ada" in project.run("login", "localhost", typed=f"yes\n{TOKEN}\r\n").stdout
    assert stored.stat().st_mode & 0o777 == 0o600
    project.run("init")
    project.run("logout", "localhost")
    assert json.loads(stored.read_text()) == others
    assert "oxisol login localhost" in project.run("init", expect=1).stderr


def test_a_token_from_the_browser_goes_to_the_helper(project: Project, hosted: Hosted) -> None:
    del project.environment["TF_TOKEN_localhost"]
    endpoints = f'authz = "{hosted.url}/authorize", token = "{hosted.url}/token"'
    settings(project, hosted, f'"login.v1" = {{ client = "cli", {endpoints} }}')
    home = Path(project.environment["HOME"])
    helper, vault = home / ".terraform.d/plugins/terraform-credentials-vault", home / "vault"
    helper.parent.mkdir(parents=True)
    helper.write_text(
        f"#!/bin/sh\ncase $1 in store) cat >{vault};; forget) rm {vault};; *) cat {vault} || echo {{}};; esac"
    )
    helper.chmod(0o755)
    (home / ".terraform.d/helper.tfrc").write_text('credentials_helper "vault" {}')
    browser = build_opener(ProxyHandler({}))
    with project.start("login", "localhost", asks=True) as process:
        print("yes", file=process.stdin, flush=True)
        url, port = re.findall(r"(http://\S+localhost%3A(\d+)\S+)", read_until(process, "S256"))[0]
        with pytest.raises(HTTPError, match="400"):
            browser.open(f"http://127.0.0.1:{port}/login?code=stray&state=other")
        browser.open(url).close()
        assert process.wait() == 0
    assert json.loads(vault.read_text()) == {"token": TOKEN}
    project.run("init")
    project.run("logout", "localhost")
    assert not vault.exists()
