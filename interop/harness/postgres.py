"""A PostgreSQL server."""

import subprocess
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


@contextmanager
def start() -> Iterator[Postgres]:
    with server_folder() as folder:
        server = Postgres(folder, free_port())
        (folder / "password").write_text(server.password)
        flags = [f"--username={server.user}", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        call(BIN / "initdb", *flags, "--no-sync", "data", folder=folder)
        flags = ["-h", LOOPBACK, "-p", str(server.port), "--unix_socket_directories=", "--fsync=off"]
        with running(BIN / "postgres", "-D", "data", *flags, folder=folder, is_ready=server.is_ready):
            yield server
