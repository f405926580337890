"""The rest of what Oxisol does as a client of the workspace server."""

import io
import json
import os
import random
import signal
import subprocess
import tarfile

import pytest

from harness.cloud import REMOTE, Client, read_until
from harness.project import Project
from harness.tools import Engine
from harness.workspaces import ORGANIZATION, Server, document

TWO = 'resource "terraform_data" "one" {}\nresource "terraform_data" "two" {}\noutput "n" { value = 1 }\n'


@pytest.fixture
def client(project: Project, server: Server) -> Client:
    return Client(project, server)


def test_planning_flags_reach_the_run(client: Client) -> None:
    client.init(TWO)
    client.run("apply", "-auto-approve", "-target=terraform_data.one")
    assert client.resources() == ["one"]
    replaced = client.run("apply", "-auto-approve", "-replace=terraform_data.one", "-refresh=false")
    assert "2 added, 0 changed, 1 destroyed" in replaced.stdout
    assert "No changes." in client.run("plan", "-detailed-exitcode").stdout
    assert "Refreshing state" in client.run("plan").stdout
    minimal = client.run("plan", "-minimal-refresh").words
    assert "Refreshing state" not in minimal
    assert "drift" in minimal
    assert "0 added" in client.run("apply").stdout
    client.run("plan", "-out=empty")
    client.run("apply", "empty")
    client.run("refresh")
    assert "2 to destroy" in client.run("plan", "-destroy").stdout

    client.project.write('import {\n  to = terraform_data.found\n  id = "abc"\n}\n', "import.tf")
    client.run("plan", "-generate-config-out=generated.tf")
    assert 'resource "terraform_data" "found"' in client.project.read("generated.tf")
    assert "1 imported" in client.run("apply", "-auto-approve").stdout


def test_json_is_a_stream_of_messages(client: Client) -> None:
    client.init(TWO)
    messages = [json.loads(line) for line in client.run("apply", "-auto-approve", "-json").stdout.splitlines()]
    kinds = [message["type"] for message in messages if message["type"] != "log"]
    assert kinds[:5] == ["version", "planned_change", "planned_change", "change_summary", "outputs"]
    assert sorted(kinds[5:-2]) == ["apply_complete", "apply_complete", "apply_start", "apply_start"]
    assert (messages[-2]["changes"]["operation"], messages[-2]["changes"]["add"]) == ("apply", 2)
    assert messages[-1]["outputs"]["n"]["value"] == 1
    client.project.write('output "wrong" { value = file("absent") }')
    *_, cause, last = map(json.loads, client.run("plan", "-json", expect=1).stdout.splitlines())
    assert last["diagnostic"]["summary"] == "The run failed"
    assert (cause["diagnostic"]["severity"], cause["diagnostic"]["range"]["filename"]) == ("error", "main.tf")


def test_a_summary_takes_the_place_of_the_diff(client: Client) -> None:
    client.init(TWO)
    summary = client.run("plan", "-summary").stdout
    assert "terraform_data.one: 1 to add" in summary
    assert "will be created" not in summary
    client.project.write('output "wrong" { value = file("absent") }')
    assert "main.tf line 1" in client.run("plan", "-summary", expect=1).stdout


def test_deferral_makes_a_run_for_each_round(client: Client) -> None:
    client.init("""
        resource "terraform_data" "zone" {}
        resource "terraform_data" "record" { for_each = toset([terraform_data.zone.id]) }""")
    assert "Deferred to a later round" in client.run("plan", "-allow-deferral").stdout
    assert "Round 2" in client.run("apply", "-auto-approve", "-allow-deferral").stdout
    assert client.resources() == ["record", "zone"]
    client.run("apply", "-auto-approve", "-allow-deferral", "-replace=terraform_data.zone")
    assert client.statuses() == ["planned_and_finished", *["applied"] * 4]

    client.project.write('resource "terraform_data" "never" { for_each = toset([timestamp()]) }', "never.tf")
    assert "makes no progress" in client.run("apply", "-auto-approve", "-allow-deferral", expect=1).stderr


def test_a_terminal_gets_live_progress(client: Client) -> None:
    client.init("""
        resource "terraform_data" "first" {}
        resource "terraform_data" "slow" {
          provisioner "local-exec" { command = "sleep 600" }
        }
        resource "terraform_data" "last" { input = terraform_data.slow.id }""")
    environment = {name: text for name, text in client.project.environment.items() if name != "TF_IN_AUTOMATION"}
    screen, terminal = os.openpty()
    command = [str(Engine.OXISOL.value), "apply", "-auto-approve", "-no-color"]
    with subprocess.Popen(command, cwd=client.project.folder, env=environment, stdout=terminal) as process:
        os.close(terminal)
        seen = b""
        try:
            while b"Applying: 1 done, 1 running, 1 waiting" not in seen:
                seen += os.read(screen, 1 << 16)
        finally:
            process.kill()
            os.close(screen)
    assert b"Creating terraform_data.slow" in seen


def test_json_into_gets_the_messages_while_people_get_the_text(client: Client) -> None:
    client.init(TWO)
    text = client.run("apply", "-auto-approve", "-json-into=../out.json").stdout
    assert text.count("terraform_data.one will be created") == text.count("Apply complete!") == 1
    messages = [json.loads(line) for line in client.project.read("../out.json").splitlines()]
    kinds = [message["type"] for message in messages if message["type"] != "log"]
    assert kinds[:5] == ["version", "planned_change", "planned_change", "change_summary", "outputs"]
    assert sorted(kinds[5:-2]) == ["apply_complete", "apply_complete", "apply_start", "apply_start"]
    assert kinds[-2:] == ["change_summary", "outputs"]


def test_what_cannot_work_is_refused_before_a_run_starts(client: Client, server: Server) -> None:
    client.init(TWO)
    for flag in ["-parallelism=3", "-exclude=terraform_data.one", "-state=x", "-show-sensitive"]:
        assert flag.split("=")[0] in client.run("apply", "-auto-approve", flag, expect=1).stderr
    assert "undeclared" in client.run("plan", "-var=nothing=1", expect=1).stderr
    client.project.environment["TF_WORKSPACE"] = "other"
    assert "Wrong workspace" in client.run("plan", expect=1).stderr
    del client.project.environment["TF_WORKSPACE"]
    assert client.statuses() == []

    client.run("plan", "-out=saved")
    assert "Planning flags" in client.run("apply", "-target=terraform_data.one", "saved", expect=1).stderr
    client.connect('name = "other"')
    assert "oxisol init" in client.run("plan", expect=1).stderr
    client.run("init")
    assert "another workspace" in client.run("apply", "saved", expect=1).stderr
    server.api.call("DELETE", f"workspaces/{client.workspace('other')}")
    assert "No such workspace" in client.run("state list", expect=1).stderr
    for token in ["wrong", ""]:
        client.project.environment[f"TF_TOKEN_{server.host}"] = token
        assert f"oxisol login {server.host}" in client.run("plan", expect=1).stderr


def test_the_environment_fills_an_empty_block(client: Client, server: Server) -> None:
    client.project.write('terraform {\n  cloud {}\n}\noutput "name" { value = terraform.workspace }')
    client.project.environment |= {"TF_CLOUD_HOSTNAME": server.host, "TF_CLOUD_ORGANIZATION": ORGANIZATION}
    assert "TF_WORKSPACE" in client.run("init", expect=1).stderr
    client.project.environment |= {"TF_CLOUD_PROJECT": "Shop", "TF_WORKSPACE": "main"}
    client.run("init")
    client.run("apply", "-auto-approve")
    assert client.outputs() == {"name": "main"}
    project = server.api.call("GET", f"workspaces/{client.workspace()}")["relationships"]["project"]["data"]["id"]
    assert server.api.attributes(f"projects/{project}")["name"] == "Shop"


def test_a_working_directory_brings_its_surroundings_less_what_is_ignored(client: Client, server: Server) -> None:
    workspace = server.api.workspace(working_directory="envs/prod")
    client.project.write('output "text" { value = "shared" }', "modules/m/main.tf")
    client.project.write("*.pem\n", ".terraformignore")
    client.project.write("private", "envs/key.pem")
    client.project.folder /= "envs/prod"
    client.init('module "m" { source = "../../modules/m" }\noutput "text" { value = module.m.text }')
    client.run("apply", "-auto-approve")
    assert client.outputs() == {"text": "shared"}
    [version] = server.api.call("GET", f"workspaces/{workspace}/configuration-versions")
    packed = server.api.send("GET", f"configuration-versions/{version['id']}/download")[1]
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        names = set(archive.getnames())
    assert "envs/prod/main.tf" in names
    assert not names & {"envs/key.pem", "envs/prod/.terraform/terraform.tfstate"}


def test_an_upload_that_is_too_large_names_its_largest_files(project: Project, stopped_server: Server) -> None:
    with stopped_server.running("-upload-limit=1"):
        client = Client(project, stopped_server)
        client.init(TWO)
        (project.folder / "disk.img").write_bytes(random.randbytes(20 << 20))
        words = client.run("plan", expect=1).words
    assert "The limit is 1 MiB" in words
    assert "largest files are: disk.img (20.0 MiB)" in words
    assert ".terraformignore" in words


def test_waiting_in_the_queue(client: Client, server: Server) -> None:
    client.init(TWO)
    server.api.call("POST", f"workspaces/{client.workspace()}/actions/lock", {})
    assert "-lock-timeout" in client.run("apply", "-auto-approve", "-lock-timeout=100ms", expect=1).stderr
    with client.project.start("apply", "-auto-approve") as process:
        read_until(process, "queue")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1
    assert set(client.statuses()) <= {"canceled", "discarded"}
    with client.project.start("apply", "-auto-approve") as process:
        read_until(process, "queue")
        server.api.call("POST", f"workspaces/{client.workspace()}/actions/unlock")
        assert "2 added" in process.communicate()[0]
    assert (process.returncode, client.resources()) == (0, ["one", "two"])


def test_a_run_outlasts_the_terminal_that_started_it(client: Client, server: Server) -> None:
    client.init(TWO)
    server.api.call("POST", f"workspaces/{client.workspace()}/actions/lock", {})
    with client.project.start("apply", "-auto-approve") as process:
        read_until(process, "queue")
        process.send_signal(signal.SIGHUP)
        server.api.call("POST", f"workspaces/{client.workspace()}/actions/unlock")
        process.communicate()
    [run] = server.api.call("GET", f"workspaces/{client.workspace()}/runs")
    server.api.settle(run["id"], "applied")


@pytest.mark.parametrize(
    ("action", "status"), [("interrupt", "discarded"), ("discard", "discarded"), ("apply", "applied")]
)
def test_the_question_ends_without_an_answer(client: Client, server: Server, action: str, status: str) -> None:
    client.init(TWO)
    with client.project.start("apply", asks=True) as process:
        read_until(process, "Enter a value")
        if action == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            [run] = server.api.call("GET", f"workspaces/{client.workspace()}/runs")
            server.api.call("POST", f"runs/{run['id']}/actions/{action}")
        assert process.wait() == (0 if action == "apply" else 1)
    assert client.statuses() == [status]


def test_states_move_in_between_blocks_and_out(client: Client, server: Server) -> None:
    project = client.project
    project.write('resource "terraform_data" "one" {}\noutput "from" { value = terraform.workspace }')
    project.apply()
    client.run("workspace new", "test")
    project.apply()
    client.run("workspace select", "default")
    client.connect('tags = ["app"]')
    assert "needs a name" in client.run("init", "-force-copy", expect=1).stderr
    client.run("init", typed="main\nyes\nyes\n")
    assert client.run("workspace list").stdout.split() == ["*", "main", "test"]
    assert [client.outputs(name)["from"] for name in ("main", "test")] == ["default", "test"]
    assert project.read("terraform.tfstate") == ""
    stored = server.api.state(client.workspace())

    client.kind = REMOTE
    client.connect()
    client.run("init", "-migrate-state")
    assert client.run("state pull").json() == stored
    client.kind = "cloud"
    client.connect()
    client.run("init")
    assert client.run("workspace show").stdout == "main\n"
    (project.folder / "server.tf").unlink()
    client.run("init", expect=1)
    client.run("init", "-force-copy")
    assert client.run("workspace show").stdout == "default\n"
    assert project.state() == stored


def test_a_sensitive_stored_variable_is_unknown_here(client: Client, server: Server) -> None:
    workspace = server.api.workspace()
    server.api.variable(workspace, "name", "stored")
    server.api.variable(workspace, "secret", "hunter2-hunter2", sensitive=True)
    client.init("""
        variable "name" {}
        variable "secret" {}
        resource "terraform_data" "item" { for_each = toset([var.name]) }
    """)
    result = client.run("console", typed="var.secret")
    assert result.stdout == "(known after apply)\n"
    assert "TF_VAR_secret" in result.stderr
    client.run("import", 'terraform_data.item["stored"]', "abc")
    assert client.resources() == ["item"]
    client.project.environment["TF_VAR_secret"] = "mine"
    assert client.run("console", typed="var.secret").stdout == '"mine"\n'


def test_the_lock_of_a_killed_local_apply_is_released_by_its_id(client: Client, server: Server) -> None:
    client.init(
        TWO
        + """resource "terraform_data" "slow" {
          depends_on = [terraform_data.one, terraform_data.two]
          provisioner "local-exec" { command = "echo step $((6 * 7)); sleep 100" }
        }"""
    )
    server.api.call("PATCH", f"workspaces/{client.workspace()}", document({"execution-mode": "local"}))
    with client.project.start("apply", "-auto-approve") as process:
        read_until(process, "step 42")
    hint = client.run("plan", expect=1).words.split("is gone; run `oxisol ")[1].split("`")[0]
    client.run("force-unlock", "-force", "another-id", expect=1)
    client.run("force-unlock", "-force", hint.split()[1])
    assert {"one", "two"} <= set(client.resources())
    client.run("plan")
    client.run("state rm", "-lock=false", "terraform_data.one")
    assert "one" not in client.resources()
    assert not client.is_locked()
