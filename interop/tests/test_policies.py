"""Policies on the server, from each engine, and with `plan -policy` beside real OPA."""

import json
import shutil
import subprocess

import pytest
from playwright.sync_api import Page, expect
from pytfe import TFEClient, TFEConfig
from pytfe import models as m

from harness.browser import barriers, create, follow, photograph, submit
from harness.cloud import Client, read_until
from harness.project import Project
from harness.runs import Agent, apply
from harness.tools import NEIGHBOURS, REPOSITORY, Engine
from harness.workspaces import ADMIN_TOKEN, ORGANIZATION, Api, Server, archive

EXAMPLE = REPOSITORY / "examples/policies"
FILES = {path.name: path.read_text() for path in EXAMPLE.iterdir()}
KEPT = 'resource "terraform_data" "kept" {}\n'
BOTH = KEPT + 'resource "terraform_data" "lost" {}\n'
ONE_POLICY = 'policy "it" {\nquery = "data.rules.deny"\nenforcement_level = "mandatory"\n}'

PLANNED = """
    resource "terraform_data" "server" {
      for_each = { web = "10.0.1.0/24", db = "0.0.0.0/0" }
      input    = { cidr = each.value, port = 22, tags = { Owner = "ops" }, policy = jsonencode({ Action = ["s3:*"] }) }
    }"""
EACH = "some it in input.plan.resource_changes\nvalue := it.change.after.input\n"
# The bodies of a rule `deny contains message`.
RULES = [
    EACH + 'not net.cidr_contains("10.0.0.0/8", value.cidr)\nmessage := it.address',
    EACH + 'missing := {"Owner", "Team"} - object.keys(value.tags)\nmessage := concat(",", missing)',
    EACH + 'some action in json.unmarshal(value.policy).Action\nglob.match("*:\\\\*", [], action)\nmessage := action',
    EACH
    + "regex.match(`^[0-9.]+/0$`, value.cidr)\n"
    + 'message := sprintf("%s opens %d to %v", [it.name, value.port, value.cidr])',
    EACH + 'not value.absent\nmessage := upper(split(it.address, `"`)[1])',
    EACH + "to_number(value.cidr) > 0\nmessage := it.address",
    EACH + "value.port / 0 > 0\nmessage := it.address",
    EACH + 'message := {"address": it.address, "port": value.port + 0.5}',
    'walk(input.plan.planned_values, [path, "ops"])\nmessage := sprintf("%v", [array.slice(path, 3, 9)])',
    'every it in input.plan.resource_changes { it.change.actions == ["create"] }\nmessage := "all"',
    'semver.compare(input.plan.terraform_version, "1.0.0") > 0\nmessage := base64.encode("new")',
    'message := time.weekday(time.parse_rfc3339_ns("2027-01-01T00:00:00Z"))',
    'sizes := {it.type: count(it.address) | some it in input.plan.resource_changes; it.index == "db"}\n'
    'message := sprintf("%v", [sizes])',
    'input.run.is_destroy\nmessage := "never"',
]


def add_set(api: Api, files: dict[str, str], **attributes: object) -> None:
    settings = {"name": "rules", "kind": "opa", "global": True} | attributes
    policy_set = api.create(f"organizations/{ORGANIZATION}/policy-sets", settings)
    api.call("PUT", api.call("POST", f"policy-sets/{policy_set}/versions")["links"]["upload"], archive(files))


def test_the_results_are_those_of_opa(project: Project) -> None:
    project.write(PLANNED)
    modules = [f"package rule{number}\ndeny contains message if {{\n{body}\n}}" for number, body in enumerate(RULES)]
    blocks = [f'policy "rule{number}" {{ query = "data.rule{number}.deny" }}' for number in range(len(RULES))]
    project.write("\n".join(blocks), "rules/policies.hcl")
    for number, module in enumerate(modules):
        project.write(module, f"rules/rule{number}.rego")
    report = project.run("plan", "-no-color", "-policy=rules", "-out=plan").stdout.split("Policies: ")[1]
    found = {}
    for paragraph in report.split("\n\n")[1:]:
        heading, *messages = [line.strip() for line in paragraph.splitlines()]
        if " in rules " in heading:
            found[heading.split()[0]] = messages

    given = json.dumps({"plan": project.run("show", "-json", "plan").json(), "run": {"is_destroy": False}})
    command = [NEIGHBOURS / "opa", "eval", "--stdin-input", "--format=raw", f"--data={project.folder}/rules", "data"]
    answer = subprocess.run(command, input=given, capture_output=True, text=True, env=project.environment, check=True)
    expected = {}
    for name, package in json.loads(answer.stdout).items():
        if package["deny"]:
            expected[name] = [
                it if isinstance(it, str) else json.dumps(it, separators=(",", ":")) for it in package["deny"]
            ]
    assert found == expected


def test_a_plan_that_a_local_policy_refuses_cannot_be_applied(project: Project) -> None:
    shutil.copytree(EXAMPLE, project.folder / "policies")
    project.write(BOTH)
    assert "Policies: 2 of 2 passed." in project.run("plan", "-policy=policies").stdout
    project.apply()
    project.write(KEPT)
    refused = project.run("plan", "-no-color", "-policy=policies", "-out=plan", expect=1)
    assert "terraform_data.lost would be destroyed." in refused.stderr
    project.run("apply", "plan", expect=1)
    project.run("plan", "-destroy", "-policy=policies")
    assert "Cannot read the policies" in project.run("plan", "-policy=absent", expect=1).stderr


@pytest.mark.parametrize("engine", Engine, ids=str)
def test_each_engine_shows_a_refusal_and_overrides_it(project: Project, server: Server, engine: Engine) -> None:
    project.engine = engine
    client = Client(project, server)
    client.init(BOTH)
    add_set(server.api, FILES, overridable=True)
    client.run("apply", "-auto-approve")
    project.write(KEPT)
    assert "terraform_data.lost would be destroyed." in client.run("plan", expect=1).stdout
    with project.start("apply", "-no-color", asks=True) as process:
        assert process.stdin
        for question, answer in [("verride", "yes" if engine is Engine.OXISOL else "override"), ("", "yes")]:
            assert question in read_until(process, "Enter a value")
            process.stdin.write(f"{answer}\n")
            process.stdin.flush()
        stdout, stderr = process.communicate(timeout=60)
        assert process.returncode == 0, stdout + stderr
    assert client.statuses() == ["applied", "errored", "applied"]
    assert client.resources() == ["kept"]


def test_a_policy_quotes_no_secret_and_runs_on_an_agent(server: Server) -> None:
    api, agent = server.api, Agent(server)
    add_set(api, {"policies.hcl": ONE_POLICY, "rules.rego": "package rules\ndeny := [input.plan.planned_values]"})
    text = """
        resource "terraform_data" "it" { input = sensitive(join("-", ["marked", "4711"])) }
        output "shown" { value = "plain" }"""
    with agent.running():
        run = api.start_run(agent.workspace(), {"main.tf": text}, auto_apply=True)
        api.settle(run, "errored")
    assert '"plain"' in api.log(run).split("Policies:")[1]
    assert "marked-4711" not in api.log(run)


def test_a_policy_that_takes_too_much_memory_blocks_the_run(stopped_server: Server) -> None:
    api = stopped_server.api
    hungry = 'package rules\ntext := concat("", ["a" | some _ in numbers.range(1, 1000)])\n'
    hungry += (
        'large := replace(text, "a", text)\ndeny := [concat("", [large, large]) | some _ in numbers.range(1, 5000)]'
    )
    with stopped_server.running("-run-memory=300MiB"):
        add_set(api, {"policies.hcl": ONE_POLICY.replace("mandatory", "advisory"), "rules.rego": hungry})
        run = api.start_run(api.workspace(), {"main.tf": KEPT}, auto_apply=True)
        api.settle(run, "errored")
        assert "could not be evaluated" in api.log(run)
        assert "memory limit" in api.log(run)


def test_an_owner_writes_a_policy_and_overrides_it_in_the_browser(page: Page, server: Server) -> None:
    workspace = server.api.workspace("shop")
    apply(server.api, workspace, BOTH)
    page.goto("/app/acme/policies")
    fields: dict[str, str | bool] = {"Name": "no-destroys", "Query": "data.terraform.destroys", "Rego": "package {"}
    create(page, "New single policy", "Create policy", fields)
    expect(page.get_by_role("alert")).to_contain_text("policy.rego")
    submit(page, "Create policy", {"Rego": FILES["terraform.rego"]})
    assert barriers(page) == []
    create(page, "New policy set", "Create policy set", {"Name": "rules", "Owners may override it": True})
    submit(page, "Add the policy")
    submit(page, "Apply in the workspace", {"Workspace": "shop"})
    assert barriers(page) == []
    photograph(page, "policy-set")

    run = server.api.start_run(workspace, {"main.tf": KEPT})
    page.goto(f"/app/acme/workspaces/shop/runs/{run}")
    expect(page.locator("#status")).to_contain_text("terraform_data.lost would be destroyed.")
    assert barriers(page) == []
    photograph(page, "run-blocked")
    submit(page, "Override the policies")
    submit(page, "Confirm and apply")
    server.api.settle(run, "applied")
    follow(page, "acme", "Audit log")
    expect(page.get_by_text("run.override_policies")).to_be_visible()


def test_hashicorps_client_manages_policies(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("no_proxy", "*")
    tfe = TFEClient(TFEConfig(address=server.url, token=ADMIN_TOKEN, ca_bundle=str(server.certificate)))
    options = m.PolicyCreateOptions(
        name="one", kind="opa", query="data.terraform.too_many", enforcement_level="advisory"
    )
    policy = tfe.policies.create(ORGANIZATION, options)
    tfe.policies.upload(policy.id, FILES["terraform.rego"].encode())
    assert tfe.policies.download(policy.id).decode() == FILES["terraform.rego"]
    single = tfe.policy_sets.create(ORGANIZATION, m.PolicySetCreateOptions(name="single", kind="opa", Global=True))
    tfe.policy_sets.add_policies(single.id, m.PolicySetAddPoliciesOptions(policies=[m.Policy(id=policy.id)]))
    folder = tfe.policy_sets.create(ORGANIZATION, m.PolicySetCreateOptions(name="folder", kind="opa", Global=True))
    version = tfe.policy_set_versions.create(folder.id)
    tfe.policy_set_versions.upload(version, str(EXAMPLE))
    assert tfe.policy_set_versions.read(version.id).status == "ready"

    run = server.api.start_run(server.api.workspace(), {"main.tf": KEPT})
    server.api.settle(run, "planned")
    (stage,) = tfe.task_stages.list(run)
    (evaluation,) = tfe.policy_evaluations.list(stage.id)
    assert evaluation.result_count.passed == 3
    assert [it.policy_set_name for it in tfe.policy_set_outcomes.list(evaluation.id)] == ["folder", "single"]
