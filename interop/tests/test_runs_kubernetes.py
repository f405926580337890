"""The Helm chart and the Kubernetes executor, on a real control plane. No container is run."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

import harness.kubernetes
from harness.kubernetes import Cluster
from harness.runs import finished
from harness.servers import LOOPBACK, WAIT_LIMIT_SECONDS, wait_until
from harness.tools import Engine
from harness.workspaces import Json, Server

RUNS = "/api/v1/namespaces/runs"
JOBS = "/apis/batch/v1/namespaces/runs/jobs"
FILES = {"main.tf": 'resource "random_pet" "it" {}'}


@pytest.fixture
def cluster() -> Iterator[Cluster]:
    with harness.kubernetes.start() as started:
        yield started


def next_pod(cluster: Cluster) -> Json:
    """Waits as the kubelet would: for a pod, and for its Secret."""

    def waiting() -> list[Json]:
        secrets = {it["metadata"]["name"] for it in cluster.call("GET", f"{RUNS}/secrets")["items"]}
        pods = cluster.call("GET", f"{RUNS}/pods?fieldSelector=status.phase=Pending")["items"]
        return [pod for pod in pods if pod["metadata"]["labels"]["job-name"] in secrets]

    wait_until(lambda: bool(waiting()), "a pod")
    return waiting()[0]


def report(cluster: Cluster, pod: Json, phase: str) -> None:
    is_running, job = phase == "Running", f"{JOBS}/{pod['metadata']['labels']['job-name']}"
    status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(is_running)}]}
    cluster.call("PATCH", f"{RUNS}/pods/{pod['metadata']['name']}/status", {"status": status})
    wait_until(lambda: not is_running or cluster.call("GET", job)["status"].get("ready") == 1, "the Job to notice")


def test_the_charts_server_runs_each_phase_as_a_job(cluster: Cluster, stopped_server: Server, tmp_path: Path) -> None:
    server, api = stopped_server, stopped_server.api
    for namespace in ["oxisol", "runs"]:
        cluster.create_namespace(namespace)
    passed = [{"name": name, "value": server.environment[name]} for name in ["SSL_CERT_FILE", "TF_CLI_CONFIG_FILE"]]
    template = {"spec": {"nodeSelector": {"pool": "runs"}, "containers": [{"name": "run", "env": passed}]}}
    values = {"image": "oxisol:test", "url": server.url, "secretName": "keys", "ingress": {"enabled": True}}
    values["runs"] = {"namespace": "runs", "podTemplate": template}
    assert "needs postgres" in cluster.install("many", "oxisol", values | {"replicas": 3}).stderr
    for release, more in [("many", {"replicas": 3, "postgres": True, "storage": "s3://bucket"}), ("one", {})]:
        installed = cluster.install(release, "oxisol", values | more)
        assert installed.returncode == 0, installed.stderr
        assert "PodSecurity" not in installed.stderr

    deployed = cluster.call("GET", "/apis/apps/v1/namespaces/oxisol/deployments/one")["spec"]["template"]["spec"]
    cluster.account_folder("oxisol", deployed["serviceAccountName"], tmp_path / "account")
    _, *flags = cluster.mount("oxisol", deployed, tmp_path / "volumes")
    flags = [flag for flag in flags if not flag.startswith("-listen=")]
    server.environment |= {"KUBERNETES_SERVICE_HOST": LOOPBACK, "KUBERNETES_SERVICE_PORT": str(cluster.port)}
    with server.running(*flags, f"-kubernetes-account={tmp_path / 'account'}"):
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"]:
            assert api.send("GET", server.url + deployed["containers"][0][probe]["httpGet"]["path"])[0] == 200
        workspace = api.workspace()
        run = api.start_run(workspace, FILES, auto_apply=True)
        for phase in ["plan", "apply"]:
            pod = next_pod(cluster)
            (container,) = pod["spec"]["containers"]
            assert (container["image"], container["command"]) == ("oxisol:test", ["oxisol"])
            assert pod["spec"]["nodeSelector"] == {"pool": "runs"}
            assert pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
            command = [Engine.OXISOL.value, *cluster.mount("runs", pod["spec"], tmp_path / phase)]
            assert json.loads((tmp_path / phase / "job/job.json").read_text())["token"] not in json.dumps(pod)
            variables = {it["name"]: it["value"] for it in container["env"]}
            variables |= {name: server.environment[name] for name in ["HTTP_PROXY", "HTTPS_PROXY"]}
            report(cluster, pod, "Running")
            # The job's token serves one pod only.
            codes = [subprocess.run(command, env=variables, timeout=WAIT_LIMIT_SECONDS).returncode for _ in range(2)]
            assert codes == [0, 1]
            report(cluster, pod, "Succeeded")
        api.settle(run, "applied")
        assert finished(api, workspace) == {"it"}

        # Each Secret goes with its Job, once that has been kept for its time.
        for job in cluster.call("GET", JOBS)["items"]:
            assert job["spec"]["ttlSecondsAfterFinished"] > 0
            cluster.call("PATCH", f"{JOBS}/{job['metadata']['name']}", {"spec": {"ttlSecondsAfterFinished": 0}})
        wait_until(lambda: not cluster.call("GET", f"{RUNS}/secrets")["items"], "the Secrets to go")

        run = api.start_run(workspace, FILES)
        report(cluster, next_pod(cluster), "Failed")
        api.settle(run, "errored")
        assert "Its pod ended before it reached the server" in api.log(run)

        run = api.start_run(workspace, FILES)
        next_pod(cluster)
        api.call("POST", f"runs/{run}/actions/cancel", {})
        api.settle(run, "canceled")
        wait_until(lambda: not cluster.call("GET", JOBS)["items"], "the Jobs to go")

        cluster.call("DELETE", "/apis/rbac.authorization.k8s.io/v1/namespaces/runs/rolebindings/one-runs")
        run = api.start_run(workspace, FILES)
        api.settle(run, "errored")
        assert "403 Forbidden" in api.log(run)
