"""Starting and stopping servers on loopback. Under root they run as `nobody`, since PostgreSQL and sshd need that."""

import os
import pwd
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.tools import SYSTEM_PATH

LOOPBACK = "127.0.0.1"
WAIT_LIMIT_SECONDS = 120
IS_ROOT = os.geteuid() == 0
ACCOUNT = pwd.getpwnam("nobody") if IS_ROOT else pwd.getpwuid(os.geteuid())
AS_ACCOUNT: dict[str, Any] = {"user": ACCOUNT.pw_uid, "group": ACCOUNT.pw_gid, "extra_groups": []} if IS_ROOT else {}


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_until(is_ready: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + WAIT_LIMIT_SECONDS
    while not is_ready():
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)


@contextmanager
def server_folder() -> Iterator[Path]:
    """A folder that the servers' account owns. Its path is short enough to hold sockets."""
    with tempfile.TemporaryDirectory(prefix="oxisol-") as folder:
        os.chown(folder, ACCOUNT.pw_uid, -1)
        yield Path(folder)


def call(*command: str | Path, folder: Path, environment: dict[str, str] | None = None) -> str:
    """Runs a server's tool under the servers' account."""
    variables = {"PATH": SYSTEM_PATH} | (environment or {})
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, **AS_ACCOUNT)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout}{done.stderr}"
    return str(done.stdout)


@contextmanager
def running(
    *command: str | Path,
    folder: Path,
    is_ready: Callable[[], bool],
    environment: dict[str, str] | None = None,
    keeps_root: bool = False,
    stop: signal.Signals = signal.SIGTERM,
) -> Iterator[None]:
    """Keeps a server running. Its output goes to the file `log` in the folder."""
    log = folder / "log"
    variables = {"PATH": SYSTEM_PATH} | (environment or {})
    account = {} if keeps_root else AS_ACCOUNT
    with log.open("a") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **account
        )
    try:
        wait_until(lambda: process.poll() is not None or is_ready(), str(command[0]))
        assert process.poll() is None, f"{command[0]} stopped:\n{log.read_text()}"
        yield
    finally:
        process.send_signal(stop)
        try:
            process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def serving(handler: type[socketserver.BaseRequestHandler]) -> Iterator[int]:
    """Serves from a thread of this process, and gives the port."""
    with socketserver.ThreadingTCPServer((LOOPBACK, 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
