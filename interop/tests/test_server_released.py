"""What the server of release 0.1.0 (commit 8d2baa3) stored still opens. Never regenerate the files in `released/`.

Each holds the same history. In the workspace `main`, the variable `word` was the secret `first-secret-word` for an
apply, and then became `second-secret-word` for a plan that waits. The team `readers` may read the workspace.
"""

import json
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import minio
from harness.postgres import BIN, Postgres
from harness.workspaces import ORGANIZATION, Api, Server

RELEASED = Path(__file__).parent.parent / "released"
KEY = "0123456789abcdef" * 4
# The files grow older with each day.
KEEP_ALL = "-retention=36500"


class History:
    def __init__(self, server: Server, folder: Path) -> None:
        self.api = server.api
        known = json.loads((folder / "ids.json").read_text())
        self.workspace, self.applied, self.waiting = known["workspace"], known["applied"], known["waiting"]
        self.reader = Api(server.api.url, server.certificate, known["token"])

    def word(self) -> str:
        return str(self.reader.state(self.workspace)["outputs"]["word"]["value"])

    def check(self) -> None:
        assert self.word() == "first-secret-word"
        assert "1 added" in self.reader.log(self.applied, "apply")
        assert self.reader.send("POST", f"workspaces/{self.workspace}/actions/lock")[0] == 403
        events = self.api.call("GET", f"organizations/{ORGANIZATION}/audit-events")
        assert "workspace.create" in {event["attributes"]["action"] for event in events}

    def apply(self, run: str) -> None:
        self.api.settle(run, "planned")
        self.api.call("POST", f"runs/{run}/actions/apply")
        self.api.settle(run, "applied")
        assert self.word() == "second-secret-word"
        assert "secret-word" not in self.api.log(run, "apply")


def unpack(name: str, folder: Path) -> Path:
    with tarfile.open(RELEASED / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("stopped_server", ["sqlite"], indirect=True)
def test_a_data_folder_opens_and_its_waiting_plan_applies(stopped_server: Server) -> None:
    history = History(stopped_server, unpack("sqlite", stopped_server.folder))
    with stopped_server.running(KEEP_ALL):
        history.check()
        history.apply(history.waiting)


@pytest.mark.parametrize("stopped_server", ["sqlite"], indirect=True)
def test_a_postgresql_database_opens_with_its_objects(
    stopped_server: Server, shared_postgres: Postgres, request: pytest.FixtureRequest, tmp_path: Path
) -> None:
    server, files = stopped_server, unpack("postgres", tmp_path / "files")
    database, s3 = shared_postgres.new_database(), request.getfixturevalue("minio")
    load = [BIN / "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--file={files / 'dump.sql'}", database]
    subprocess.run(load, env=shared_postgres.variables, check=True, stdout=subprocess.DEVNULL)
    for path in (files / "objects").rglob("*"):
        if path.is_file():
            key = str(path.relative_to(files / "objects"))
            minio.client("s3", s3).put_object(Bucket=minio.BUCKET, Key=key, Body=path.read_bytes())
    server.use_services(shared_postgres.url(database), s3)
    server.environment |= {"OXISOL_STORAGE": f"s3://{minio.BUCKET}/released", "OXISOL_SERVER_KEY": KEY}
    history = History(server, files)
    with server.running(KEEP_ALL):
        history.check()
        history.apply(history.waiting)


@pytest.mark.parametrize("stopped_server", ["sqlite", "postgres"], indirect=True)
def test_a_backup_is_restored(stopped_server: Server, tmp_path: Path) -> None:
    server, files = stopped_server, unpack("sqlite", tmp_path / "files")
    server.environment["OXISOL_SERVER_KEY"] = (files / "data/key").read_text().strip()
    server.run("restore", str(files / "backup"))
    history = History(server, files)
    with server.running(KEEP_ALL):
        history.check()
        # A plan that waited in a backup may have been applied since, so it is planned anew.
        assert server.api.status(history.waiting) == "errored"
        upload = server.api.call("GET", f"runs/{history.waiting}")["relationships"]["configuration-version"]["data"]
        history.apply(server.api.create("runs", workspace=history.workspace, configuration_version=upload["id"]))
