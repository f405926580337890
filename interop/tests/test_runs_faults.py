"""Applies that are canceled or killed, on the server and on agents."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.disk import mounted
from harness.runs import Agent, Gate, apply, finished, shell
from harness.servers import WAIT_LIMIT_SECONDS, wait_until
from harness.workspaces import Api, Server


@pytest.fixture
def gate(tmp_path: Path) -> Gate:
    return Gate(tmp_path / "gate")


def additions(api: Api, run: str) -> int:
    return int(api.attributes(f"applies/{run.replace('run', 'apply', 1)}")["resource-additions"])


def test_a_canceled_apply_streams_its_log_and_stores_its_work(stopped_server: Server, gate: Gate) -> None:
    with stopped_server.running(gate.flag):
        api = stopped_server.api
        workspace = api.workspace()
        run = gate.hold(api, workspace)
        wait_until(lambda: "terraform_data.held: Creating" in api.log(run, "apply"), "the log")
        wait_until(lambda: finished(api, workspace) == {"first"}, "a snapshot")
        api.call("POST", f"runs/{run}/actions/cancel", {})
        api.settle(run, "canceled")
        assert finished(api, workspace) == {"first"}
        gate.check_left_nothing()


def test_a_forced_cancel_kills_what_does_not_stop(stopped_server: Server, gate: Gate) -> None:
    gate.files["main.tf"] = gate.files["main.tf"].replace("until test", "kill -STOP $PPID; until test")
    with stopped_server.running(gate.flag):
        api = stopped_server.api
        workspace = api.workspace()
        run = gate.hold(api, workspace)
        api.call("POST", f"runs/{run}/actions/cancel", {})
        wait_until(lambda: api.send("POST", f"runs/{run}/actions/force-cancel", {})[0] < 300, "the force")
        wait_until(lambda: "canceled" in api.status(run), "the end")
        assert finished(api, workspace) == {"first"}
        assert additions(api, run) == 1
        gate.check_left_nothing()


def test_the_journal_of_an_engine_that_crashed_is_stored(server: Server) -> None:
    api = server.api
    workspace = api.workspace()
    text = shell("true", "first") + shell("kill -9 $PPID", "crash", after="terraform_data.first")
    assert "ended by SIGKILL" in apply(api, workspace, text, expect="errored")
    assert finished(api, workspace) == {"first"}


def test_a_killed_server_recovers_its_apply_and_does_not_repeat_it(stopped_server: Server, gate: Gate) -> None:
    api = stopped_server.api
    with stopped_server.running(gate.flag):
        workspace = api.workspace()
        run = gate.hold(api, workspace)
    gate.check_left_nothing()
    with stopped_server.running(gate.flag):
        api.settle(run, "errored")
        assert "The worker stopped during this apply" in api.log(run, "apply")
        assert finished(api, workspace) == {"first"}
        assert additions(api, run) == 1
        gate.open()
        api.settle(api.start_run(workspace, gate.files, auto_apply=True), "applied")
        assert finished(api, workspace) == {"first", "held", "last"}
        gate.check_left_nothing()
        wait_until(lambda: not list((stopped_server.data / "runs").iterdir()), "the runs' folders to go")


def test_an_agent_outlasts_the_server_and_ends_after_its_runs(stopped_server: Server, gate: Gate) -> None:
    api = stopped_server.api
    with stopped_server.running() as first:
        agent = Agent(stopped_server)
        workspace = agent.workspace()
        with agent.running(gate.flag) as process:
            run = gate.hold(api, workspace)
            process.terminate()
            first.kill()
            first.wait()
            gate.open()
            gate.check_left_nothing()
            with stopped_server.running():
                api.settle(run, "applied")
                assert finished(api, workspace) == {"first", "held", "last"}
                assert process.wait(WAIT_LIMIT_SECONDS) == 0


def test_a_killed_agent_recovers_its_apply(server: Server, gate: Gate) -> None:
    agent = Agent(server)
    workspace = agent.workspace()
    with agent.running(gate.flag):
        run = gate.hold(server.api, workspace)
    gate.check_left_nothing()
    with agent.running():
        server.api.settle(run, "errored")
        assert finished(server.api, workspace) == {"first"}


def test_a_full_data_folder_loses_no_finished_object(stopped_server: Server, tmp_path: Path) -> None:
    api, marks, count = stopped_server.api, tmp_path / "marks", 8
    marks.mkdir()
    text = f"""
        resource "terraform_data" "it" {{
          count = {count}
          input = format("%20000s", "larger than what a page of the journal has left")
          provisioner "local-exec" {{
            working_dir = "{marks}"
            command     = <<-END
              touch began-${{count.index}}
              until test -e open; do sleep 0.05; done
              touch ended-${{count.index}}
            END
          }}
        }}
    """
    with mounted(tmp_path / "disk", "32m") as disk:
        stopped_server.data, stopped_server.wrapper = tmp_path / "disk/data", disk.enter
        with stopped_server.running(f"-run-writable={marks}"):
            workspace = api.workspace()
            run = api.start_run(workspace, {"main.tf": text}, auto_apply=True)
            wait_until(lambda: len(list(marks.glob("began-*"))) == count, "the apply")
            filler = disk.seen_from_here / "filler"
            with pytest.raises(OSError, match="No space"):
                filler.write_bytes(bytes(32 << 20))
            (marks / "open").touch()
            wait_until(lambda: len(list(marks.glob("ended-*"))) == count, "the objects")
            time.sleep(3)
            filler.unlink()

            # Whether the run counts as applied depends on whether its journal met the full disk.
            wait_until(lambda: api.status(run) in {"applied", "errored"}, "the run's end")
            api.settle(api.create("runs", workspace=workspace), "planned_and_finished")
            assert len(api.state(workspace)["resources"][0]["instances"]) == count


def test_a_refused_state_is_offered_again_across_a_restart(stopped_server: Server) -> None:
    api = stopped_server.api
    # The output is unknown in the plan, so only the state is too large.
    text = """
        resource "terraform_data" "a" {}
        output "large" { value = [for n in range(1000) : format("%2000s", terraform_data.a.id)] }
    """
    with stopped_server.running("-upload-limit=1"):
        workspace = api.workspace()
        run = api.start_run(workspace, {"main.tf": text}, auto_apply=True)
        api.settle(run, "errored")
        assert "The state could not be stored" in api.log(run, "apply")
        later = api.create("runs", workspace=workspace)
        assert run in api.attributes(f"runs/{later}")["waiting-for"]
    with stopped_server.running():
        api.settle(later, "planned_and_finished")
        assert len(api.state(workspace)["outputs"]["large"]["value"]) == 1000
        wait_until(lambda: not list((stopped_server.data / "runs").iterdir()), "the runs' folders to go")


@pytest.mark.parametrize("is_given_up", [False, True])
def test_an_agent_that_lost_its_lease_still_delivers(stopped_server: Server, gate: Gate, is_given_up: bool) -> None:
    with stopped_server.running("-lease=4"):
        api, agent = stopped_server.api, Agent(stopped_server)
        workspace = agent.workspace()
        with agent.running(gate.flag) as process:
            run = gate.hold(api, workspace)
            process.send_signal(signal.SIGSTOP)
            gate.open()
            api.settle(run, "errored")
            gate.check_left_nothing()
            assert api.attributes(f"workspaces/{workspace}")["locked"]
            if is_given_up:
                api.call("POST", f"workspaces/{workspace}/actions/force-unlock")
            process.send_signal(signal.SIGCONT)
            kept = agent.data / "runs/unsent" / run / "terraform.tfstate"
            if is_given_up:
                wait_until(kept.exists, "the state to be put aside")
                assert len(json.loads(kept.read_text())["resources"]) == 3
                assert "last" not in finished(api, workspace)
            else:
                api.settle(api.create("runs", workspace=workspace), "planned_and_finished")
                assert finished(api, workspace) == {"first", "held", "last"}
                assert additions(api, run) == 3
                assert not kept.exists()


def test_an_agent_refuses_a_wrong_token_and_plain_http(server: Server) -> None:
    agent = Agent(server)
    for flags, token, message in [([], "wrong", "does not accept"), (["-url=http://server.invalid"], "x", "https://")]:
        environment = agent.environment | {"OXISOL_AGENT_TOKEN": token}
        done = subprocess.run([*agent.command, *flags], env=environment, capture_output=True, text=True)
        assert done.returncode == 1
        assert message in done.stderr
