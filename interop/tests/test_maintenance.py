"""Moving, backing up and restoring a server, and rotating its key."""

import itertools
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.postgres import Postgres
from harness.servers import LOOPBACK, wait_until
from harness.workspaces import ON_BOTH_DATABASES, ORGANIZATION, Api, Server, document

FILES = {
    "main.tf": """
        variable "word" {}
        resource "terraform_data" "a" { input = var.word }
        output "word" { value = terraform_data.a.output }
    """
}
ANY_PORT = f"-listen={LOOPBACK}:0"


@dataclass
class Contents:
    """A workspace with a state, a variable, a token, and a plan that waits for its confirmation."""

    workspace: str
    applied: str
    waiting: str
    token: str

    @staticmethod
    def create(api: Api) -> "Contents":
        workspace = api.workspace()
        variable = api.variable(workspace, "word", "first-word")
        applied = api.start_run(workspace, FILES, auto_apply=True)
        wait_until(lambda: api.status(applied) in {"applied", "errored"}, "the apply")
        api.call("PATCH", f"workspaces/{workspace}/vars/{variable}", document({"value": "second-word"}))
        waiting = api.create("runs", workspace=workspace)
        api.settle(waiting, "planned")
        token = api.call("POST", f"organizations/{ORGANIZATION}/authentication-token")["attributes"]["token"]
        return Contents(workspace, applied, waiting, token)

    def check(self, server: Server) -> None:
        api = Api(server.api.url, server.certificate, self.token)
        assert api.state(self.workspace)["outputs"]["word"]["value"] == "first-word"
        assert "1 added" in api.log(self.applied, "apply")

    def finish(self, api: Api, run: str) -> None:
        api.settle(run, "planned")
        api.call("POST", f"runs/{run}/actions/apply")
        api.settle(run, "applied")
        assert api.state(self.workspace)["outputs"]["word"]["value"] == "second-word"


def key_of(server: Server) -> str:
    return server.environment.get("OXISOL_SERVER_KEY") or (server.data / "key").read_text()


def as_text(cell: str | int | bytes | None) -> str:
    return "" if cell is None else f"\\x{cell.hex()}" if isinstance(cell, bytes) else str(cell)


@pytest.mark.parametrize("stopped_server", ["sqlite"], indirect=True)
def test_one_command_moves_everything(stopped_server: Server, shared_postgres: Postgres, minio: str) -> None:
    single, moved, database = stopped_server, stopped_server.replica("moved"), shared_postgres.new_database()
    moved.port, moved.api = single.port, single.api
    moved.use_services(shared_postgres.url(database), minio)
    mover = moved.replica("data")
    del mover.environment["OXISOL_SERVER_KEY"]
    with single.running():
        contents = Contents.create(single.api)
        assert "A server is running" in mover.run("move", expect=1).words

    occupied = moved.replica("occupied")
    occupied.use_services(shared_postgres.url(shared_postgres.new_database()), minio)
    with occupied.running():
        pass
    assert "not empty" in mover.run("move", f"-database={occupied.environment['OXISOL_DATABASE']}", expect=1).words
    assert "another database" in mover.run("move", f"-storage={occupied.environment['OXISOL_STORAGE']}", expect=1).words
    assert "no server's data" in moved.run("move", expect=1).words
    assert "verified" in mover.run("move").words

    with closing(sqlite3.connect(single.data / "oxisol.db")) as source:
        tables = {name for (name,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        for table in tables - {"_sqlx_migrations", "facts", "objects"}:
            select = f"SELECT {'id, workspace_id, aging_since' if table == 'blobs' else '*'} FROM {table}"
            rows = ["|".join(map(as_text, row)) for row in source.execute(select)]
            assert sorted(shared_postgres.query(select, database)) == sorted(rows), table
    assert shared_postgres.query("SELECT SUM(length(sealed)) FROM blobs", database) == ["0"]
    assert "was moved" in single.run(ANY_PORT, expect=1).words

    moved.environment["OXISOL_SERVER_KEY"] = key_of(single)
    with moved.running():
        contents.check(moved)
        contents.finish(moved.api, contents.waiting)


@pytest.mark.parametrize(
    ("stopped_server", "target"),
    [("sqlite", "sqlite"), ("postgres", "postgres"), ("postgres", "sqlite")],
    indirect=["stopped_server"],
)
def test_a_backup_of_a_busy_server_is_restored(
    stopped_server: Server, target: str, request: pytest.FixtureRequest, tmp_path: Path
) -> None:
    server, backup = stopped_server, tmp_path / "backup"
    pushed: dict[str, bytes] = {}
    is_over = threading.Event()

    def keep_pushing(workspace: str) -> None:
        for serial in itertools.takewhile(lambda _: not is_over.wait(0.02), itertools.count(1)):
            pushed.update([server.api.push_state(workspace, serial)])

    with server.running(), ThreadPoolExecutor() as threads:
        contents, busy = Contents.create(server.api), server.api.workspace("busy")
        server.api.call("POST", f"workspaces/{busy}/actions/lock")
        pushing = threads.submit(keep_pushing, busy)
        try:
            wait_until(lambda: bool(pushed), "a state")
            acknowledged = dict(pushed)
            server.run("backup", str(backup))
        finally:
            is_over.set()
        pushing.result()
        assert "exists" in server.run("backup", str(backup), expect=1).words
        # After the backup, so that a restored server must not apply it again.
        contents.finish(server.api, contents.waiting)
    original = backup.read_bytes()
    assert backup.stat().st_mode & 0o777 == 0o600
    assert not any(secret.encode() in original for secret in ("first-word", "state-secret", key_of(server).strip()))
    assert "not empty" in server.run("restore", str(backup), expect=1).words

    restored = server.replica("restored")
    restored.port, restored.api = server.port, server.api
    restored.environment |= {"OXISOL_DATABASE": "", "OXISOL_STORAGE": "", "OXISOL_SERVER_KEY": "00" * 32}
    if target == "postgres":
        postgres = request.getfixturevalue("shared_postgres")
        restored.use_services(postgres.url(postgres.new_database()), request.getfixturevalue("minio"))
    assert "not the one" in restored.run("restore", str(backup), expect=1).words
    restored.environment["OXISOL_SERVER_KEY"] = key_of(server)
    for damaged in (b"", original[: len(original) // 2]):
        (tmp_path / "damaged").write_bytes(damaged)
        restored.run("restore", str(tmp_path / "damaged"), expect=1)
    restored.run("restore", str(backup))
    assert backup.read_bytes() == original

    with restored.running():
        api = restored.api
        contents.check(restored)
        current = api.call("GET", f"workspaces/{busy}/current-state-version")["id"]
        for version in [*acknowledged, current]:
            assert api.send("GET", f"state-versions/{version}/download") == (200, pushed[version])
        assert api.status(contents.waiting) == "errored"
        later = api.create("runs", workspace=contents.workspace)
        api.settle(later, "planned")
    with restored.running():
        contents.finish(api, later)


@ON_BOTH_DATABASES
def test_the_key_is_rotated_only_while_no_server_runs(stopped_server: Server, tmp_path: Path) -> None:
    server, new_key = stopped_server, tmp_path / "new-key"
    with server.running():
        contents = Contents.create(server.api)
        assert "A server is running" in server.run("rotate-key", str(new_key), expect=1).words
        assert not new_key.exists()
    server.run("rotate-key", str(new_key))
    assert "not the one" in server.run(ANY_PORT, expect=1).words
    with server.running(f"-key-file={new_key}"):
        contents.check(server)
        contents.finish(server.api, contents.waiting)


@pytest.mark.parametrize("stopped_server", ["sqlite"], indirect=True)
def test_a_command_on_the_wrong_folder_creates_nothing(stopped_server: Server, tmp_path: Path) -> None:
    for command in ("backup", "rotate-key"):
        assert "no server's data" in stopped_server.run(command, str(tmp_path / "file"), expect=1).words
    assert "nowhere to go" in stopped_server.run("move", expect=1).words
    assert not stopped_server.data.exists()
    assert not list(tmp_path.glob("*file")) + list(tmp_path.glob(".partial*"))


@ON_BOTH_DATABASES
def test_two_servers_do_not_share_a_folder(server: Server) -> None:
    assert "A server is running" in server.run(ANY_PORT, expect=1).words
