"""Failed policies, a busy server and logging in, against the stand-in for HCP Terraform."""

from collections.abc import Iterator
from pathlib import Path

import pytest

import harness.hosted
from harness.cloud import block
from harness.hosted import TOKEN, Hosted, Json, resource
from harness.project import Project
from harness.servers import wait_until
from harness.tools import Engine

TO_THE_END = ["confirmed", "applying", "applied"]
SENTINEL_OVERRIDE = "policy-checks/polchk-1/actions/override"
STAGE_OVERRIDE = "task-stages/ts-1/actions/override"


@pytest.fixture
def hosted(project: Project) -> Iterator[Hosted]:
    with harness.hosted.start() as hosted:
        services = f'services = {{ "tfe.v2" = "{hosted.url}/api/v2/" }}'
        Path(project.environment["TF_CLI_CONFIG_FILE"]).write_text(f'host "localhost" {{\n{services}\n}}\n')
        project.environment["TF_TOKEN_localhost"] = TOKEN
        hosted.phase_status = "finished"
        hosted.files = {"plan": b"\x02The plan.\n\x03", "apply": b"\x02\n\n\nThe apply.\n\x03"}
        project.write(block("localhost"))
        project.run("init")
        yield hosted


def failed(identifier: str, status: str, *, may_override: bool) -> Json:
    allowed = {"actions": {"is-overridable": True}, "permissions": {"can-override": may_override}}
    return resource(identifier, {"status": status} | allowed)


@pytest.mark.parametrize("engine", [Engine.OXISOL, Engine.TOFU], ids=str)
@pytest.mark.parametrize("may_override", [True, False])
def test_auto_approve_overrides_a_soft_failure_or_fails(
    project: Project, hosted: Hosted, engine: Engine, may_override: bool
) -> None:
    project.engine = engine
    hosted.statuses = ["planning", "policy_override", *TO_THE_END]
    hosted.resources["policy-checks/polchk-1"] = failed("polchk-1", "soft_failed", may_override=may_override)
    result = project.apply(expect=0 if may_override else 1)
    assert result.stdout.count("Policy 1") == 1
    assert (SENTINEL_OVERRIDE in hosted.posted) == may_override
    assert ("The apply." in result.stdout) == may_override


def test_only_a_person_overrides_a_mandatory_opa_policy(project: Project, hosted: Hosted) -> None:
    evaluation = {"status": "failed", "policy-kind": "opa", "result-count": {"passed": 1, "mandatory-failed": 1}}
    outcomes = [
        {"policy_name": "tags", "status": "passed", "enforcement_level": "advisory"},
        {"policy_name": "size", "status": "failed", "enforcement_level": "mandatory", "description": "Stay small."},
    ]
    hosted.related["task-stages"] = [resource("ts-1", {})]
    hosted.resources |= {
        "task-stages/ts-1": failed("ts-1", "awaiting_override", may_override=True),
        "task-stages/ts-1/policy-evaluations": [resource("poleval-1", evaluation)],
        "policy-evaluations/poleval-1/policy-set-outcomes": [
            resource("psout-1", {"policy-set-name": "costs", "outcomes": outcomes})
        ],
    }
    held = ["planning", "post_plan_awaiting_decision"]
    hosted.statuses = [*held, *TO_THE_END]
    result = project.apply(expect=1)
    assert "OPA policies: failed (1 passed, 1 failed)\n  size in costs: failed (mandatory)\n    Stay" in result.stdout
    assert "runs/run-1" in result.stderr

    hosted.statuses = [*held, "discarded"]
    assert "not overridden" in project.run("apply", typed="no\n", expect=1).words
    assert "runs/run-1/actions/discard" in hosted.posted
    assert STAGE_OVERRIDE not in hosted.posted

    hosted.statuses, hosted.posted = [*held, "policy_checked", *TO_THE_END], []
    assert "The apply." in project.run("apply", typed="yes\nyes\n").stdout
    assert hosted.posted[-2:] == [STAGE_OVERRIDE, "runs/run-1/actions/apply"]


def test_terraform_policies_are_summarised_by_stage(project: Project, hosted: Hosted) -> None:
    counts = {"passed": 2, "advisory-failed": 1}
    outcome = {"policy_name": "resource_policy.a.b", "status": "failed", "enforcement_level": "advisory"}
    hosted.related["tf-policy-evaluations"] = []
    hosted.resources |= {
        "runs/run-1/tf-policy-evaluations": [
            resource("tfpeval-1", {"status": "passed", "stage-type": "Plan", "result-count": counts}),
            resource("tfpeval-2", {"status": "unreachable", "stage-type": "Apply"}),
        ],
        "tf-policy-evaluations/tfpeval-1/tf-policy-set-outcomes": [
            resource("tfpsout-1", {"policy-set-name": "aws", "outcomes": [outcome]})
        ],
    }
    hosted.statuses = ["planning", "planned_and_finished"]
    assert (
        "Terraform policies of the plan stage: passed (2 passed, 0 failed, 1 advisory)\n"
        "  resource_policy.a.b in aws: failed (advisory)\n"
    ) in project.run("plan").stdout


def test_a_busy_server_is_asked_thirty_more_times(project: Project, hosted: Hosted) -> None:
    hosted.statuses = ["planning", "planned_and_finished"]
    hosted.outages = {"runs": [429] * 30, "runs/run-1": [503, 429] * 15}
    project.run("plan")
    assert hosted.posted.count("runs") == 1
    hosted.outages = {"organizations/acme/workspaces/main": [503] * 31}
    assert "503" in project.run("plan", expect=1).stderr


def test_login_opens_the_chosen_browser_and_warns_of_the_tokens_lifetime(project: Project, hosted: Hosted) -> None:
    browser, opened = project.folder / "browser", project.folder / "opened"
    browser.write_text('#!/bin/sh\necho "$1" >opening; mv opening opened')
    browser.chmod(0o755)
    project.environment["BROWSER"] = str(browser)
    with project.start("login", "localhost", asks=True) as process:
        print("yes", file=process.stdin, flush=True)
        wait_until(opened.exists, "the browser")
        output = "".join(process.communicate(f"{TOKEN}\n"))
    assert opened.read_text().startswith("https://localhost/app/settings/tokens")
    assert "Success!" in output
    assert "Warning: Token TTL policy" in output
