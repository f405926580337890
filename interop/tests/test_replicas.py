"""The server on PostgreSQL and object storage."""

import os
import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import harness.postgres
from harness.minio import BUCKET, client
from harness.postgres import BIN, Postgres
from harness.servers import ACCOUNT, LOOPBACK, free_port, wait_until
from harness.workspaces import Server, write_certificate

ON_POSTGRES = pytest.mark.parametrize("stopped_server", ["postgres"], indirect=True)


@pytest.fixture
def stopped_postgres() -> Iterator[Postgres]:
    with harness.postgres.prepare() as postgres:
        yield postgres


def database_of(server: Server) -> str:
    return server.environment["OXISOL_DATABASE"].rsplit("/", 1)[1]


def objects(minio: str, server: Server, workspace: str = "") -> dict[str, bytes]:
    s3 = client("s3", minio)
    listed = s3.list_objects_v2(Bucket=BUCKET, Prefix=f"{server.prefix}/{workspace}").get("Contents", [])
    return {entry["Key"]: s3.get_object(Bucket=BUCKET, Key=entry["Key"])["Body"].read() for entry in listed}


def locked_workspace(server: Server, name: str = "main") -> str:
    workspace = server.api.workspace(name)
    server.api.call("POST", f"workspaces/{workspace}/actions/lock")
    return workspace


@ON_POSTGRES
def test_replicas_start_together_and_share_runs_and_logs(stopped_server: Server, tmp_path: Path) -> None:
    worker, *others = [stopped_server, stopped_server.replica("b"), stopped_server.replica("c")]
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        starts = [worker.running(f"-run-readable={tmp_path / 'gate'}"), *(other.running("-runs=0") for other in others)]
        (tmp_path / "gate").mkdir()
        list(threads.map(stack.enter_context, starts))
        gate = tmp_path / "gate/open"
        wait = f"echo $((6 * 7000)); until [ -e {gate} ]; do sleep 0.05; done"
        main = f'resource "terraform_data" "a" {{\n provisioner "local-exec" {{ command = "{wait}" }}\n}}'
        run = worker.api.start_run(worker.api.workspace(auto_apply=True), {"main.tf": main})
        link = others[0].api.attributes(f"applies/{run.replace('run', 'apply')}")["log-read-url"]
        links = [link.replace(worker.url, replica.api.url) for replica in others]
        for link in links:
            wait_until(lambda: b"42000" in worker.api.send("GET", link)[1], "the log")  # noqa: B023
        assert others[1].api.status(run) == "applying"
        gate.touch()
        others[1].api.settle(run, "applied")


@ON_POSTGRES
def test_objects_are_sealed_and_a_missing_one_is_an_error(server: Server, minio: str) -> None:
    workspace = locked_workspace(server)
    version, state = server.api.push_state(workspace, 1)
    assert server.api.send("GET", f"state-versions/{version}/download") == (200, state)
    stored = objects(minio, server, workspace)
    assert max(map(len, stored.values())) > len(state)
    assert not any(b"state-secret" in text for text in stored.values())

    server.api.push_state(workspace, 2)
    assert stored.items() < objects(minio, server, workspace).items()
    for key in stored:
        client("s3", minio).delete_object(Bucket=BUCKET, Key=key)
    for path in ("download", "outputs"):
        assert server.api.send("GET", f"state-versions/{version}/{path}")[0] == 500
    wait_until(lambda: "is missing" in server.output.read_text(), "the cause in the log")


@ON_POSTGRES
def test_a_replica_with_other_settings_does_not_start(server: Server, shared_postgres: Postgres) -> None:
    for name, value, refusal in [
        ("OXISOL_STORAGE", "", "Give that as -storage"),
        ("OXISOL_STORAGE", f"s3://{BUCKET}/elsewhere", "Give that as -storage"),
        ("OXISOL_STORAGE", "s3://no-such-bucket", "NoSuchBucket"),
        ("OXISOL_STORAGE", f"s3://{BUCKET}/a?colour=red", "Its only options"),
        ("OXISOL_STORAGE", "/var/lib/objects", "s3://BUCKET/PREFIX"),
        ("AWS_SECRET_ACCESS_KEY", "wrong", "SignatureDoesNotMatch"),
        ("OXISOL_SERVER_KEY", "00" * 32, "not the one"),
        ("OXISOL_SERVER_KEY", "", "Missing key"),
        ("OXISOL_DATABASE", "", "belongs to another database"),
        ("OXISOL_DATABASE", shared_postgres.url(shared_postgres.new_database()), "belongs to another database"),
    ]:
        wrong = server.replica("wrong")
        wrong.environment[name] = value
        assert refusal in wrong.run(f"-listen={LOOPBACK}:0", expect=1).words


@ON_POSTGRES
def test_only_unused_objects_are_collected_and_only_after_a_week(
    stopped_server: Server, shared_postgres: Postgres, minio: str
) -> None:
    server = stopped_server

    def query(statement: str) -> list[str]:
        return shared_postgres.query(statement, database_of(server))

    def pass_days(days: int) -> None:
        earlier = f"- {days} * 86400000000"
        query(f"UPDATE objects SET created_at = created_at {earlier}, unused_since = unused_since {earlier}")

    with server.running():
        kept, deleted = locked_workspace(server, "kept"), locked_workspace(server, "deleted")
        version, state = server.api.push_state(kept, 2)
        used = objects(minio, server, kept)
        server.api.push_state(deleted, 1)
        server.api.call("DELETE", f"workspaces/{deleted}")
        with pytest.raises(AssertionError, match="not greater"):
            server.api.push_state(kept, 1)
    client("s3", minio).put_object(Bucket=BUCKET, Key=f"{server.prefix}/{kept}/someone-elses", Body=b"")
    everything = objects(minio, server)

    pass_days(365)
    with server.running():
        wait_until(lambda: query("SELECT COUNT(unused_since) FROM objects") == ["4"], "the marks")
    assert objects(minio, server) == everything
    pass_days(8)
    with server.running():
        wait_until(lambda: query("SELECT COUNT(*) FROM objects") == ["2"], "the collection")
        assert server.api.send("GET", f"state-versions/{version}/download") == (200, state)
    others = {f"{server.prefix}/installation", f"{server.prefix}/{kept}/someone-elses"}
    assert objects(minio, server).keys() == used.keys() | others


@ON_POSTGRES
def test_a_stalled_replica_loses_the_row_that_it_holds(stopped_server: Server, shared_postgres: Postgres) -> None:
    stalled, other = stopped_server, stopped_server.replica("other")

    def sessions(condition: str) -> int:
        counted = f"SELECT COUNT(*) FROM pg_stat_activity WHERE datname = '{database_of(other)}' AND {condition}"
        return int(shared_postgres.query(counted)[0])

    with stalled.running() as process, other.running(), ThreadPoolExecutor() as threads:
        workspace = other.api.workspace()
        lock = f"workspaces/{workspace}/actions/lock"
        # The replica takes the workspace's row, and then waits here to write its line of the audit log.
        command = [BIN / "psql", "--no-psqlrc", "--quiet", database_of(other)]
        with subprocess.Popen(command, env=shared_postgres.variables, stdin=subprocess.PIPE, bufsize=0) as psql:
            psql.stdin.write(b"BEGIN; LOCK TABLE audit_events;\n")
            wait_until(lambda: sessions("query LIKE 'LOCK TABLE%'") == 1, "the table's lock")
            first = threads.submit(stalled.api.send, "POST", lock)
            wait_until(lambda: sessions("wait_event_type = 'Lock'") == 1, "the replica to wait")
            process.send_signal(signal.SIGSTOP)
        try:
            assert other.api.send("POST", lock)[0] == 200
        finally:
            process.send_signal(signal.SIGCONT)
        assert first.result()[0] == 503
        assert stalled.api.send("POST", lock)[0] == 409


def test_it_outlives_its_database_and_verifies_it(stopped_server: Server, stopped_postgres: Postgres) -> None:
    server, postgres = stopped_server, stopped_postgres
    certificate, key = postgres.folder / "data/server.crt", postgres.folder / "data/server.key"
    write_certificate(certificate, key)
    for file in (certificate, key):
        os.chown(file, ACCOUNT.pw_uid, -1)
        file.chmod(0o600)
    (postgres.folder / "data/pg_hba.conf").write_text(f"hostssl all all {LOOPBACK}/32 scram-sha-256\n")
    url, key_file = f"{postgres.url()}?sslmode=verify-full", f"-key-file={server.folder / 'data.key'}"

    def probe(name: str) -> int:
        return server.api.send("GET", f"{server.url}/{name}")[0]

    with ExitStack() as serving:
        with postgres.running("--ssl=on", "--fsync=off"):
            assert "certificate" in server.run(f"-database={url}", key_file, f"-listen={LOOPBACK}:0", expect=1).words
            serving.enter_context(server.running(f"-database={url}&sslrootcert={certificate}", key_file))
            workspace = locked_workspace(server)
            version, state = server.api.push_state(workspace, 1)
        with ThreadPoolExecutor() as threads:
            answer = threads.submit(server.api.send, "GET", f"workspaces/{workspace}/current-state-version")
            assert (probe("healthz"), probe("readyz")) == (200, 503)
            with postgres.running("--ssl=on", "--fsync=off"):
                assert answer.result()[0] in (200, 503)
                wait_until(lambda: probe("readyz") == 200, "readiness")
                assert server.api.send("GET", f"state-versions/{version}/download") == (200, state)
                server.api.push_state(workspace, 2)
    assert f":{postgres.password}@" not in server.output.read_text()


def test_no_error_shows_the_password(stopped_server: Server, shared_postgres: Postgres) -> None:
    stopped_server.environment["OXISOL_SERVER_KEY"] = "11" * 32
    there = f"{LOOPBACK}:{shared_postgres.port}"
    for url, refusal in [
        (f"postgres://postgres:hunter2@{there}/postgres", "password authentication failed"),
        (f"postgres://postgres:hunter2@{LOOPBACK}:{free_port()}/postgres", "refused"),
        (f"postgres://postgres:hunter2/x@{there}/postgres", "escaped"),
        (f"postgres://postgres@{there}/postgres?sslpassword=hunter2", "only options"),
        (f"mysql://postgres:hunter2@{there}/postgres", "must begin with"),
    ]:
        stopped_server.environment["OXISOL_DATABASE"] = url
        output = stopped_server.run(f"-listen={LOOPBACK}:0", expect=1).words
        assert refusal in output
        assert "hunter2" not in output
