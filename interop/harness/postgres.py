"""A PostgreSQL server."""

import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.servers import LOOPBACK, call, free_port, running, server_folder
from harness.tools import SERVERS

BIN = SERVERS / "bin"


@dataclass
class Postgres:
    folder: Path
    port: int
    user: str = "postgres"
    password: str = "testing"

    @property
    def variables(self) -> dict[str, str]:
        """What clients need in their environment to reach the server."""
        address = {"PGHOST": LOOPBACK, "PGPORT": str(self.port), "PGSSLMODE": "disable"}
        return address | {"PGUSER": self.user, "PGPASSWORD": self.password}

    def query(self, statement: str, database: str = "postgres") -> list[str]:
        command = (BIN / "psql", "--no-psqlrc", "--no-align", "--tuples-only", "--command", statement, database)
        return call(*command, folder=self.folder, environment=self.variables).splitlines()

    def is_ready(self) -> bool:
        return subprocess.run([BIN / "pg_isready", "--quiet"], env=self.variables).returncode == 0

    def url(self, database: str = "postgres") -> str:
        return f"postgres://{self.user}:{self.password}@{LOOPBACK}:{self.port}/{database}"

    def new_database(self) -> str:
        name = f"test_{secrets.token_hex(6)}"
        self.query(f"CREATE DATABASE {name}")
        return name

    @contextmanager
    def running(self, *flags: str) -> Iterator[None]:
        """May be entered again. It ends as in a crash, with no checkpoint."""
        address = ["-h", LOOPBACK, "-p", str(self.port), "--unix_socket_directories="]
        flags = ("-D", "data", *address, *flags)
        with running(BIN / "postgres", *flags, folder=self.folder, is_ready=self.is_ready, stop=signal.SIGQUIT):
            yield


@contextmanager
def prepare() -> Iterator[Postgres]:
    with server_folder() as folder:
        server = Postgres(folder, free_port())
        (folder / "password").write_text(server.password)
        flags = [f"--username={server.user}", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        call(BIN / "initdb", *flags, "--no-sync", "data", folder=folder)
        yield server


@contextmanager
def start() -> Iterator[Postgres]:
    with prepare() as server, server.running("--fsync=off"):
        yield server


if __name__ == "__main__":
    # Runs the command in the arguments, with a server for the Rust tests.
    with start() as postgres:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"OXISOL_TEST_DATABASE": postgres.url()}))
