"""Terraform, OpenTofu and Oxisol as clients of the workspace server. They can exit with 0 where a server is wrong, so
each test also asks the server what happened."""

import json
import signal

import pytest

from harness.cloud import CLOUD, REMOTE, Client, read_until
from harness.project import Project
from harness.servers import wait_until
from harness.tools import Engine
from harness.workspaces import ORGANIZATION, Server, document

ITEMS = """
    resource "terraform_data" "one" { input = "%s" }
    resource "terraform_data" "two" {}
    output "text" { value = terraform_data.one.output }
    output "shape" { value = { list = [1, 2], set = toset(["a"]) } }
    output "secret" {
      value     = "hunter2-hunter2"
      sensitive = true
    }
"""

each_engine = pytest.mark.parametrize("engine", Engine, ids=str)
each_block = pytest.mark.parametrize("kind", [CLOUD, REMOTE], ids=["cloud", "remote"])


@pytest.fixture
def kind() -> str:
    return CLOUD


@pytest.fixture
def client(project: Project, server: Server, engine: Engine, kind: str) -> Client:
    project.engine = engine
    return Client(project, server, kind)


@each_engine
@each_block
def test_remote_runs_are_planned_discarded_and_confirmed(client: Client) -> None:
    client.init(ITEMS % "first")
    planned = client.run("plan", "-detailed-exitcode", expect=2).output
    assert 'input  = "first"' in planned
    assert "Plan: 2 to add, 0 to change, 0 to destroy." in planned
    client.run("apply", typed="no\n", expect=1)
    assert client.statuses() == ["planned_and_finished", "discarded"]

    applied = client.run("apply", typed="yes\n").output
    assert "Apply complete! Resources: 2 added, 0 changed, 0 destroyed." in applied
    assert 'text = "first"' in applied
    assert "hunter2" not in planned + applied
    assert client.resources() == ["one", "two"]
    outputs = client.run("output", "-json").json()
    assert {name: output["value"] for name, output in outputs.items()} == client.outputs()
    assert outputs["shape"]["type"] == ["object", {"list": ["tuple", ["number", "number"]], "set": ["set", "string"]}]
    assert (outputs["secret"]["sensitive"], outputs["secret"]["value"]) == (True, "hunter2-hunter2")

    assert "2 destroyed" in client.run("destroy", "-auto-approve").output
    assert client.statuses()[2:] == ["applied", "applied"]
    assert client.resources() == []
    assert not client.is_locked()
    assert not (client.project.folder / "terraform.tfstate").exists()


@each_engine
def test_a_workspace_with_the_tfe_providers_settings_shows_its_plan_once(client: Client, server: Server) -> None:
    client.init(ITEMS % "first")
    (workspace,) = server.api.call("GET", f"organizations/{ORGANIZATION}/workspaces")
    settings = {"structured-run-output-enabled": True, "speculative-enabled": False, "working-directory": "/"}
    server.api.call("PATCH", f"workspaces/{workspace['id']}", document(settings))
    assert client.run("plan").output.count("Plan: 2 to add") == 1
    assert client.run("apply", "-auto-approve").output.count("Plan: 2 to add") == 1


@each_engine
def test_a_saved_plan_is_shown_and_applied_once(client: Client) -> None:
    client.init(ITEMS % "saved")
    client.run("plan", "-out=saved")
    assert client.statuses() == ["planned_and_saved"]
    client.project.write(ITEMS % "edited since")
    # The file means the same to every engine.
    for engine in {client.project.engine, Engine.OXISOL, Engine.TERRAFORM}:
        shown = client.project.run("show", "-no-color", "saved", by=engine).output
        assert '+ input  = "saved"' in shown
        assert "hunter2" not in shown
    changes = client.run("show", "-json", "saved").json()["resource_changes"]
    assert [change["change"]["actions"] for change in changes] == [["create"], ["create"]]
    assert "2 added" in client.run("apply", "saved").output
    assert client.outputs()["text"] == "saved"
    client.run("apply", "saved", expect=1)
    assert client.statuses() == ["applied"]


@each_engine
def test_a_run_that_fails_fails_the_command(client: Client) -> None:
    client.init("""
        resource "terraform_data" "good" {}
        resource "terraform_data" "bad" {
          depends_on = [terraform_data.good]
          provisioner "local-exec" { command = "echo out of $((6 * 7)) luck; exit 1" }
        }
    """)
    assert "out of 42 luck" in client.run("apply", "-auto-approve", expect=1).output
    assert "good" in client.resources()
    client.project.write('output "wrong" { value = file("absent") }')
    assert "absent" in client.run("plan", expect=1).output
    assert client.statuses() == ["errored", "errored"]


@each_engine
@each_block
def test_an_interrupt_cancels_the_run(client: Client, engine: Engine) -> None:
    client.init("""
        resource "terraform_data" "quick" {}
        resource "terraform_data" "slow" {
          depends_on = [terraform_data.quick]
          provisioner "local-exec" { command = "echo step $((6 * 7)); exec sleep 100" }
        }
    """)
    with client.project.start("apply", "-no-color", asks=True) as process:
        assert process.stdin
        read_until(process, "Enter a value")
        print("yes", file=process.stdin, flush=True)
        read_until(process, "step 42")
        process.send_signal(signal.SIGINT)
        if engine != Engine.OXISOL:
            read_until(process, "Enter a value")
        process.communicate("yes\n")
    # The peers count a cancellation that the server accepts as a success.
    assert process.returncode == (1 if engine == Engine.OXISOL else 0)
    wait_until(lambda: client.statuses() != ["applying"], "the run to end")
    assert client.statuses() == ["canceled"]
    assert "quick" in client.resources()
    assert not client.is_locked()


@each_engine
@each_block
def test_local_execution_and_the_state_commands(client: Client, server: Server) -> None:
    workspace = server.api.workspace(execution_mode="local")
    server.api.variable(workspace, "text", "stored, and so not used")
    client.init(ITEMS % "${var.text}" + 'variable "text" { default = "local" }')
    client.run("plan", "-out=saved")
    client.run("apply", "saved")
    assert client.outputs()["text"] == "local"
    assert client.run("output", "-raw", "secret").stdout == "hunter2-hunter2"
    before = client.run("state pull").json()
    assert before == server.api.state(workspace)

    client.run("state mv", "terraform_data.two", "terraform_data.three")
    client.run("state rm", "terraform_data.one")
    assert client.run("state list").stdout.split() == ["terraform_data.three"]
    client.run("import", "terraform_data.two", "found")
    assert client.resources() == ["three", "two"]
    client.project.write(json.dumps(before | {"lineage": "another"}), "old.json")
    client.run("state push", "old.json", expect=1)
    client.run("state push", "-force", "old.json")
    assert client.resources() == ["one", "two"]

    server.api.call("POST", f"workspaces/{workspace}/actions/lock", {"reason": "maintenance"})
    assert "lock" in client.run("taint", "terraform_data.one", expect=1).output
    client.run("force-unlock", "-force", f"{ORGANIZATION}/main")
    assert not client.is_locked()
    assert client.statuses() == []


@pytest.mark.parametrize("engine", [Engine.TERRAFORM, Engine.TOFU], ids=str)
def test_an_older_engine_shares_a_workspace_that_oxisol_made(client: Client, server: Server, engine: Engine) -> None:
    client.project.engine = Engine.OXISOL
    client.init(ITEMS % "first")
    client.run("apply", "-auto-approve")
    workspace = client.workspace()
    assert server.api.state(workspace)["terraform_version"] == "1.17.0"

    # An engine compares the workspace's version with its own before it writes a state itself.
    server.api.call("PATCH", f"workspaces/{workspace}", document({"execution_mode": "local"}))
    client.project.engine = engine
    client.run("init")
    client.run("plan", "-detailed-exitcode")
    client.run("state rm", "terraform_data.two")
    assert client.resources() == ["one"]


@pytest.mark.parametrize(
    ("engine", "kind", "workspaces"),
    [(engine, CLOUD, 'tags = ["web", "blue"]\nproject = "Shop"') for engine in Engine]
    + [(engine, CLOUD, 'tags = { tier = "web" }') for engine in (Engine.TERRAFORM, Engine.OXISOL)]
    + [(engine, REMOTE, 'prefix = "app-"') for engine in Engine],
    ids=lambda it: "".join(str(it).split())[:9],
)
def test_several_workspaces(client: Client, server: Server, kind: str, workspaces: str) -> None:
    server.api.workspace("unrelated")
    client.project.write('output "name" { value = terraform.workspace }')
    client.connect(workspaces)
    first, second = ("one", "two") if kind == REMOTE else ("app-one", "app-two")
    if kind == REMOTE:
        server.api.workspace("app-one")
    client.run("init", typed=f"{first}\n")
    client.run("workspace new", second)
    assert client.run("workspace list").stdout.split() == [first, "*", second]
    client.run("apply", "-auto-approve")
    assert client.outputs("app-two") == {"name": "app-two"}
    if "project" in workspaces:
        created = server.api.call("GET", f"workspaces/{client.workspace('app-two')}")
        assert sorted(created["attributes"]["tag-names"]) == ["blue", "web"]
        assert server.api.attributes(f"projects/{created['relationships']['project']['data']['id']}")["name"] == "Shop"
    client.run("workspace select", first)
    client.run("workspace delete", second)
    remaining = server.api.call("GET", f"organizations/{ORGANIZATION}/workspaces")
    assert [workspace["attributes"]["name"] for workspace in remaining] == ["app-one", "unrelated"]
    # Oxisol and its peers accept each other's .terraform folder.
    other = Engine.TERRAFORM if client.project.engine == Engine.OXISOL else Engine.OXISOL
    assert client.project.run("workspace", "list", by=other).stdout.split() == ["*", first]


@each_engine
@each_block
def test_a_local_state_is_migrated_in(client: Client, server: Server) -> None:
    client.project.write(ITEMS % "local")
    client.project.apply()
    local = client.project.state()
    client.connect()
    client.run("init", typed="yes\n")
    stored = server.api.state(client.workspace())
    assert stored["resources"] == local["resources"]
    assert "No changes." in client.run("plan", "-detailed-exitcode").output
    assert not client.is_locked()


@each_engine
def test_variables_take_their_precedence(client: Client, server: Server) -> None:
    """Each variable is set in the place that it is named after, and in every weaker one."""
    places = ["default", "env", "tfvars", "auto", "global", "set", "workspace", "caller", "flag", "priority"]
    api, workspace = server.api, server.api.workspace()

    def names(place: str) -> list[str]:
        return [f"by_{name}" for name in places[places.index(place) :]]

    sets = {
        name: api.create(f"organizations/{ORGANIZATION}/varsets", {"name": name} | attributes)
        for name, attributes in {"global": {"global": True}, "set": {}, "priority": {"priority": True}}.items()
    }
    for name in ("set", "priority"):
        api.call("POST", f"varsets/{sets[name]}/relationships/workspaces", {"data": [{"id": workspace}]})
    for place, owner in (sets | {"workspace": workspace}).items():
        for name in names(place):
            api.variable(owner, name, place)
    for name in names("env"):
        api.variable(workspace, f"TF_VAR_{name}", "env", "env")
    api.variable(workspace, "tags", '{ "Name"="test"}', hcl=True)
    # No engine sends its own TF_VAR_x where a file sets x.
    for place, file in {"tfvars": "terraform.tfvars", "auto": "a.auto.tfvars"}.items():
        client.project.write("".join(f'{name} = "{place}"\n' for name in names(place) if name != "by_caller"), file)
    client.project.environment |= {f"TF_VAR_{name}": "caller" for name in names("caller")}
    flags = [f"-var={name}=flag" for name in names("flag")] + ['-var=given=["$${a}", "b\\n"]']

    client.init(
        "".join(f'variable "{name}" {{ default = "default" }}\n' for name in names("default"))
        + 'variable "tags" { type = map(string) }\nvariable "given" { type = list(string) }\n'
        + f'output "all" {{ value = [{", ".join(f"var.{name}" for name in names("default"))}] }}\n'
        + 'output "typed" { value = [var.tags, var.given] }\n'
    )
    client.run("apply", "-auto-approve", *flags)
    assert client.outputs() == {"all": places, "typed": [{"Name": "test"}, ["${a}", "b\n"]]}
    if client.project.engine == Engine.OXISOL:
        every = ", ".join(f"var.{name}" for name in [*names("default"), "tags.Name"])
        assert client.run("console", *flags, typed=f'join(" ", [{every}])').stdout == f'"{" ".join(places)} test"\n'


@each_engine
def test_a_run_reads_the_outputs_that_another_workspace_shares(client: Client, server: Server) -> None:
    network = server.api.workspace("network")
    server.api.settle(server.api.start_run(network, {"main.tf": ITEMS % "shared"}, auto_apply=True), "applied")
    server.api.call("PATCH", f"workspaces/{network}", document({"global-remote-state": True}))
    client.init(f"""
        data "terraform_remote_state" "network" {{
          backend = "remote"
          config  = {{ hostname = "{server.host}", organization = "acme", workspaces = {{ name = "network" }} }}
        }}
        output "seen" {{ value = data.terraform_remote_state.network.outputs.text }}
    """)
    client.run("apply", "-auto-approve")
    assert client.outputs() == {"seen": "shared"}
