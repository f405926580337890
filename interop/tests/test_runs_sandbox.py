"""The sandbox and the limits, tried on the test's own server."""

import re
from pathlib import Path

import pytest

from harness.runs import Gate, apply, finished, shell
from harness.servers import IS_ROOT
from harness.workspaces import Server


@pytest.mark.parametrize("flags", [[], ["-no-sandbox"]], ids=["sandbox", "none"])
def test_only_the_sandbox_keeps_a_run_in(stopped_server: Server, tmp_path: Path, flags: list[str]) -> None:
    server, gate = stopped_server, Gate(tmp_path / "gate")
    key = server.folder / "outside.key"
    key.write_text("0123456789abcdef" * 4)
    # The secrets lie under a folder that runs may read.
    with server.running(gate.flag, f"-run-readable={server.folder}", f"-key-file={key}", *flags) as process:
        api = server.api
        other = server.data / "runs" / gate.hold(api, api.workspace("other"))
        guarded = {
            "database": f"head -c1 {server.data}/oxisol.db",
            "key": f"head -c1 {key}",
            "tls": f"head -c1 {server.key}",
            "data": f"ls {server.data}",
            "other_files": f"head -c1 {other}/config/main.tf",
            "other_state": f"ls {other}/state",
            "other_process": f"kill -0 $(cat {gate.folder}/daemon)",
            "job_token": "head -c1 $(dirname $PWD).job",
            "own_input": "touch ../input/new",
            "signal": f"kill -0 {process.pid}",
            "limits": f"prlimit --pid {process.pid} --core=0",
            "environ": f"head -c1 /proc/{process.pid}/environ",
            "cmdline": f"head -c1 /proc/{process.pid}/cmdline",
            "cache": "touch $OXISOL_CACHE_DIR/schemas/new",
            "outside": f"touch {tmp_path}/new",
        }
        if IS_ROOT:
            guarded["modes"] = "chmod 700 $OXISOL_CACHE_DIR/schemas"
        allowed = {
            "near": f"head -c1 {server.certificate}",
            "own": "touch new ~/new $(mktemp) && chmod +x new && ulimit -n 100",
            "etc": "cat /etc/hosts",
        }
        script = "; ".join(f'({it}) >/dev/null 2>&1 && echo "can""={name}"' for name, it in (guarded | allowed).items())
        log = apply(api, api.workspace(), shell(script))
        assert set(re.findall(r"can=(\w+)", log)) == set(guarded | allowed if flags else allowed)


def test_a_link_in_place_of_a_result_is_not_followed(server: Server) -> None:
    api = server.api
    workspace = api.workspace()
    script = f"rm ../state/terraform.tfstate; ln -s {server.key} ../state/terraform.tfstate; kill -9 $PPID"
    log = apply(api, workspace, shell(script), expect="errored")
    assert "The state could not be stored" in log
    assert api.send("GET", f"workspaces/{workspace}/current-state-version")[0] == 404


def test_a_run_past_its_memory_limit_is_killed_and_keeps_its_work(stopped_server: Server) -> None:
    with stopped_server.running("-run-memory=200MiB"):
        api = stopped_server.api
        workspace = api.workspace()
        hog = shell("(head -c 400M /dev/zero; sleep 600) | tail -c 400M", "hog", after="random_pet.first")
        log = apply(api, workspace, 'resource "random_pet" "first" {}' + hog, expect="errored")
        assert "memory limit of 200 MiB" in log
        assert finished(api, workspace) == {"first"}


def test_a_run_past_its_time_limit_is_stopped_and_keeps_its_work(stopped_server: Server, tmp_path: Path) -> None:
    gate = Gate(tmp_path / "gate")
    with stopped_server.running(gate.flag, "-run-time-limit=6"):
        api = stopped_server.api
        workspace = api.workspace()
        run = gate.hold(api, workspace)
        api.settle(run, "errored")
        assert "time limit of 6 seconds" in api.log(run, "apply")
        assert finished(api, workspace) == {"first"}
        gate.check_left_nothing()
