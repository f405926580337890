"""The sandbox and the limits, tried on the test's own server."""

import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.runs import Agent, Gate, apply, finished, shell
from harness.servers import IS_ROOT, LOOPBACK
from harness.workspaces import Server, archive

# The sandbox uses no more than the kernel has, so on an older kernel the higher ones repeat its own.
ABIS = range(1, 10)
ABI_VARIABLE = "OXISOL_TEST_LANDLOCK_ABI"
# Stands in for a cloud's metadata service, on the same deny list.
STAND_IN = "127.0.0.77"


def perl(code: str) -> str:
    """A command that succeeds if the code is true. Debian's base system has Perl, which makes any system call."""
    return f"perl -MSocket=:all -MFcntl -e 'exit !({code})'"


def connecting(family: str, address: str, before: str = "1") -> str:
    return perl(f"socket(S, {family}, SOCK_STREAM, 0) && {before} && connect(S, {address})")


def to_path(name: object) -> str:
    return connecting("AF_UNIX", f'pack_sockaddr_un("{name}")')


def successes(server: Server, workspace: str, commands: dict[str, str]) -> set[str]:
    """The names of the commands that succeed in a run."""
    script = "; ".join(f'({it}) >/dev/null 2>&1 && echo "can""={name}"' for name, it in commands.items())
    return set(re.findall(r"can=(\w+)", apply(server.api, workspace, shell(f"{script}; true"))))


@pytest.fixture
def stand_in() -> Iterator[int]:
    """Its port."""
    with socket.create_server((STAND_IN, 0)) as listener:
        yield listener.getsockname()[1]


@pytest.mark.parametrize("abi", [*ABIS, None])
def test_only_the_sandbox_keeps_a_run_in(stopped_server: Server, tmp_path: Path, abi: int | None) -> None:
    server, gate = stopped_server, Gate(tmp_path / "gate")
    flags = [] if abi else ["-no-sandbox"]
    server.environment[ABI_VARIABLE] = str(abi)
    readable = server.folder / "readable"
    readable.write_text("kept")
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
            "group": f"kill -0 -{os.getpgid(process.pid)}",
            "truncate": perl(f'truncate("{readable}", 0)'),
            "truncating_open": perl(f'sysopen(F, "{readable}", O_RDONLY | O_TRUNC)'),
        }
        if IS_ROOT:
            guarded["modes"] = "chmod 700 $OXISOL_CACHE_DIR/schemas"
        allowed = {
            "near": f"head -c1 {server.certificate}",
            "own": "touch new ~/new $(mktemp) && chmod +x new && ulimit -n 100",
            "etc": "cat /etc/hosts",
            "own_signal": "setsid sleep 600 & kill -0 0 && kill $!",
            "own_group": "timeout 0.1 sleep 600; test $? = 124",
            "own_move": "mkdir folder && echo text >file && mv file folder && : >folder/file",
        }
        assert successes(server, api.workspace(), guarded | allowed) == set(allowed if abi else guarded | allowed)
        assert ("Runs are sandboxed with Landlock ABI" if abi else "Runs have no sandbox") in server.output.read_text()


@pytest.mark.parametrize("abi", [1, 5, 6, 9, None])
def test_a_run_reaches_no_unix_socket_but_its_own(stopped_server: Server, tmp_path: Path, abi: int | None) -> None:
    server = stopped_server
    server.environment[ABI_VARIABLE] = str(abi)
    # A socket's path must be short.
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "shared").mkdir()
        for name in [f"{folder}/other", f"{folder}/shared/given", f"\0{folder}"]:
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(name)
            listener.listen()
        stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(f"\0{folder}")
        stack.enter_context(server.running(f"-run-writable={folder}/shared", *([] if abi else ["-no-sandbox"])))
        abstract = f'pack_sockaddr_un("\\0{folder}")'
        # Perl pads the name with zeros, which would then be part of it.
        abstract = f"substr({abstract}, 0, {len(str(folder)) + 3})"
        guarded = {
            "path": to_path(folder / "other"),
            "link": f"ln -s {folder}/other link && {to_path('link')}",
            "abstract": connecting("AF_UNIX", abstract),
            "datagram": perl(f'socket(S, AF_UNIX, SOCK_DGRAM, 0) && send(S, "text", 0, {abstract})'),
        }
        listening = 'socket(L, AF_UNIX, SOCK_STREAM, 0) && bind(L, pack_sockaddr_un("own")) && listen(L, 1)'
        allowed = {
            "own": connecting("AF_UNIX", 'pack_sockaddr_un("own")', before=listening),
            "given": to_path(folder / "shared/given"),
        }
        found = successes(server, server.api.workspace(), guarded | allowed)
        assert found == set(allowed if abi else guarded | allowed)


@pytest.mark.parametrize("abi", [1, 2, 3])
def test_providers_and_modules_work_under_an_old_landlock(stopped_server: Server, tmp_path: Path, abi: int) -> None:
    server = stopped_server
    server.environment[ABI_VARIABLE] = str(abi)
    package = tmp_path / "packages" / "module.tar.gz"
    package.parent.mkdir()
    package.write_bytes(archive({"main.tf": 'resource "random_pet" "it" {}'}))
    repository = tmp_path / "packages" / "repository"
    repository.mkdir()
    (repository / "main.tf").write_text('resource "terraform_data" "cloned" {}')
    author = "git -c user.name=a -c user.email=a@example.test"
    subprocess.run(f"git init -q && git add . && {author} commit -qm one", shell=True, cwd=repository, check=True)
    text = f"""
        module "packed" {{ source = "file://{package}" }}
        module "cloned" {{ source = "git::file://{repository}" }}
        resource "local_file" "written" {{
          filename = "out/file"
          content  = "text"
        }}
    """
    with server.running(f"-run-readable={package.parent}"):
        assert f"Landlock ABI {abi}. Seccomp guards" in server.output.read_text()
        workspace = server.api.workspace()
        apply(server.api, workspace, text)
        assert finished(server.api, workspace) == {"it", "cloned", "written"}


def ways_to(port: int) -> dict[str, str]:
    address = f'pack_sockaddr_in({port}, inet_aton("{STAND_IN}"))'
    bound = f'bind(S, pack_sockaddr_in(0, inet_aton("{STAND_IN}")))'
    return {
        "plain": connecting("AF_INET", address),
        "mapped": connecting("AF_INET6", f'pack_sockaddr_in6({port}, inet_pton(AF_INET6, "::ffff:{STAND_IN}"))'),
        "unspecified": connecting("AF_INET", f"pack_sockaddr_in({port}, INADDR_ANY)", before=bound),
        "fast_open": perl(f'socket(S, AF_INET, SOCK_STREAM, 0) && send(S, "GET", {socket.MSG_FASTOPEN}, {address})'),
    }


@pytest.mark.parametrize("abi", [1, 9])
def test_a_run_on_the_server_cannot_reach_a_denied_address(stopped_server: Server, stand_in: int, abi: int) -> None:
    server, api = stopped_server, stopped_server.api
    server.environment[ABI_VARIABLE] = str(abi)
    ways = ways_to(stand_in)
    others = {"server": connecting("AF_INET", f'pack_sockaddr_in({server.port}, inet_aton("{LOOPBACK}"))')}
    with server.running(f"-deny-address={STAND_IN}/31"):
        assert "cannot connect to link-local" in server.output.read_text()
        assert successes(server, api.workspace(), ways | others) == {"server"}
        log = apply(api, api.workspace("failing"), shell(ways["plain"]), expect="errored")
        assert f"-allow-address={STAND_IN}" in log

    with server.running(f"-deny-address={STAND_IN}/31", f"-allow-address={STAND_IN}"):
        assert f"except {STAND_IN}/32" in server.output.read_text()
        assert successes(server, api.workspace("opened"), ways) == {"plain", "mapped"}


def test_an_agent_keeps_its_hosts_addresses(stopped_server: Server, stand_in: int) -> None:
    with stopped_server.running(f"-deny-address={STAND_IN}"):
        agent = Agent(stopped_server)
        with agent.running():
            assert "plain" in successes(stopped_server, agent.workspace(), ways_to(stand_in))


def test_a_deny_list_that_could_not_be_kept_is_refused(stopped_server: Server) -> None:
    assert "needs the sandbox" in stopped_server.run("-no-sandbox", f"-deny-address={STAND_IN}", expect=1).words
    assert "an IP address" in stopped_server.run("-allow-address=metadata", expect=1).words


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
