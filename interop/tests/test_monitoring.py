"""The server's probes, metrics and log, and its orderly end."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.servers import LOOPBACK, WAIT_LIMIT_SECONDS, wait_until
from harness.workspaces import ADMIN_TOKEN, ON_BOTH_DATABASES, ORGANIZATION, Api, Server

METRICS_TOKEN = "the-scrapers-token"


def get(server: Server, path: str, token: str = "") -> tuple[int, bytes]:
    return Api(server.url, server.certificate, token).send("GET", f"{server.url}/{path}")


@ON_BOTH_DATABASES
def test_metrics_and_log_tell_what_happened_and_no_secret(stopped_server: Server) -> None:
    server, api = stopped_server, stopped_server.api
    server.environment["OXISOL_METRICS_TOKEN"] = METRICS_TOKEN
    with server.running() as process:
        assert get(server, "healthz")[0] == get(server, "readyz")[0] == 200
        workspace = api.workspace("chosen-name")
        run = api.start_run(workspace, {"main.tf": 'output "a" { value = 1 }'})
        api.settle(run, "planned")
        link = api.attributes(f"runs/{run}/plan")["log-read-url"]
        api.send("GET", link)
        api.send("GET", f"organizations/{ORGANIZATION}/workspaces/chosen-name?search=chosen-query")
        api.send("CHOSEN", "chosen/path")

        owner = api.call("POST", f"organizations/{ORGANIZATION}/authentication-token")["attributes"]["token"]
        tokens = ("", "wrong", owner, ADMIN_TOKEN, METRICS_TOKEN)
        assert [get(server, "metrics", token)[0] for token in tokens] == [401, 401, 403, 200, 200]
        assert get(server, "api/v2/organizations", METRICS_TOKEN)[0] == 401
        metrics = get(server, "metrics", METRICS_TOKEN)[1].decode()
        process.terminate()
        assert process.wait(WAIT_LIMIT_SECONDS) == 0

    assert {
        'oxisol_http_requests_total{method="POST",route="/api/v2/runs",status="201"} 1',
        'oxisol_http_requests_total{method="other",route="other",status="404"} 1',
        'oxisol_jobs_ended_total{phase="plan",outcome="succeeded"} 1',
        "oxisol_job_wait_seconds_count 1",
        'oxisol_jobs{status="queued"} 0',
        "oxisol_database_up 1",
        "# EOF",
    } <= set(metrics.splitlines())
    log = [line for line in server.output.read_text().splitlines() if line.startswith("{")]
    requests = {(line["method"], line["route"], line["status"]) for line in map(json.loads, log) if "route" in line}
    assert ("GET", "/api/logs/{link}", 200) in requests
    for secret in ("chosen", ORGANIZATION, ADMIN_TOKEN, METRICS_TOKEN, owner, link.rsplit(".", 1)[1]):
        assert secret not in (metrics + "".join(log)).lower()


@ON_BOTH_DATABASES
def test_a_signal_fails_readiness_and_lets_the_apply_finish(stopped_server: Server, tmp_path: Path) -> None:
    server, api, gate = stopped_server, stopped_server.api, tmp_path / "gate"
    gate.mkdir()
    wait = f"until [ -e {gate}/open ]; do sleep 0.05; done"
    files = {"main.tf": f'resource "terraform_data" "a" {{\n provisioner "local-exec" {{ command = "{wait}" }}\n}}'}
    with server.running(f"-run-readable={gate}", "-drain=0") as process, ThreadPoolExecutor() as threads:
        workspace = api.workspace(auto_apply=True)
        run = api.start_run(workspace, files)
        wait_until(lambda: api.status(run) == "applying", "the apply")
        process.terminate()
        wait_until(lambda: get(server, "readyz")[0] == 503, "readiness to fail")
        assert get(server, "healthz")[0] == 200
        later = api.start_run(api.workspace("other"), files)
        link = api.attributes(f"runs/{later}/plan")["log-read-url"]
        waiting = threads.submit(api.send, "GET", f"{link}?wait=1")
        assert api.status(later) == "plan_queued"
        (gate / "open").touch()
        assert process.wait(WAIT_LIMIT_SECONDS) == 0
        assert waiting.result() == (200, b"")
    with server.running():
        assert api.status(run) == "applied"
        assert len(api.state(workspace)["resources"]) == 1
        api.settle(later, "planned")


def test_a_client_that_never_finishes_its_headers_is_dropped(server: Server) -> None:
    context = ssl.create_default_context(cafile=server.certificate)
    plain = socket.create_connection((LOOPBACK, server.port), WAIT_LIMIT_SECONDS)
    with context.wrap_socket(plain, server_hostname="localhost") as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n")
        assert connection.recv(100) == b""
