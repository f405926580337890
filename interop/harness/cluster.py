"""Replicas behind a load balancer, with agents, any of which a test may kill."""

import itertools
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from harness.servers import LOOPBACK
from harness.tools import Engine
from harness.workspaces import Server

T = TypeVar("T")


@contextmanager
def balancing(port: int, backends: list[int]) -> Iterator[None]:
    """Passes each connection to the next backend that accepts it."""
    turns = itertools.count()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            first = next(turns)
            for offset in range(len(backends)):
                with socket.socket() as backend, suppress(OSError):
                    if backend.connect_ex((LOOPBACK, backends[(first + offset) % len(backends)])) == 0:
                        with suppress(OSError):
                            relay(self.request, backend)
                        return

    class Balancer(socketserver.ThreadingTCPServer):
        daemon_threads = allow_reuse_address = True
        request_queue_size = 256

    with Balancer((LOOPBACK, port), Handler) as balancer:
        threading.Thread(target=balancer.serve_forever, args=[0.05]).start()
        try:
            yield
        finally:
            balancer.shutdown()


def relay(client: socket.socket, backend: socket.socket) -> None:
    other = {client: backend, backend: client}
    for end in other:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for end in select.select(list(other), [], [])[0]:
            if not (data := end.recv(65536)):
                return
            other[end].sendall(data)


class Restartable(ExitStack, Generic[T]):
    """Keeps a context entered, and leaves and enters it again when asked."""

    def __init__(self, start: Callable[[], AbstractContextManager[T]]) -> None:
        super().__init__()
        self.start = start
        self.current = self.enter_context(start())

    def restart(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        self.close()
        meanwhile()
        self.current = self.enter_context(self.start())


@contextmanager
def agent(server: Server, token: str, data: Path, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
    """It has none of the server's secrets, and is killed in the end."""
    inherited = {name: value for name, value in server.environment.items() if not name.startswith(("OXISOL", "AWS"))}
    command = [str(Engine.OXISOL.value), "agent", f"-url={server.url}", f"-name={data.name}", f"-data={data}", *flags]
    with data.with_suffix(".log").open("a") as log:
        process = subprocess.Popen(command, env=inherited | {"OXISOL_AGENT_TOKEN": token}, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def frozen(process: subprocess.Popen[bytes]) -> Iterator[None]:
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def lose_disk(data: Path) -> None:
    """Renamed first, since a killed agent's runs may still be writing."""
    lost = data.with_suffix(".lost")
    shutil.rmtree(lost, ignore_errors=True)
    data.rename(lost)
