"""A Kubernetes control plane with no nodes, and a stand-in for the kubelet that starts a pod's command as a process."""

import base64
import json
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from harness.servers import LOOPBACK, WAIT_LIMIT_SECONDS, free_port, is_listening, running, server_folder
from harness.tools import REPOSITORY, SYSTEM_PATH, TOOLS
from harness.workspaces import Json, write_certificate

BIN = TOOLS / "kubernetes/bin"
TOKEN = "the-clusters-administrator"


@dataclass
class Cluster:
    folder: Path
    port: int

    def __post_init__(self) -> None:
        self.certificate, self.key, self.settings = (self.folder / name for name in ["ca.crt", "key", "kubeconfig"])
        write_certificate(self.certificate, self.key)
        self.url = f"https://{LOOPBACK}:{self.port}"
        settings = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": {"server": self.url, "certificate-authority": "ca.crt"}}],
            "users": [{"name": "it", "user": {"token": TOKEN}}],
        }
        self.settings.write_text(json.dumps(settings))
        context = ssl.create_default_context(cafile=self.certificate)
        self.opener = build_opener(ProxyHandler({}), HTTPSHandler(context=context))

    def call(self, method: str, path: str, body: Json | None = None) -> Any:  # noqa: ANN401
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
        request = Request(self.url + path, json.dumps(body).encode() if body else None, headers, method=method)
        with self.opener.open(request, timeout=WAIT_LIMIT_SECONDS) as response:
            return json.load(response)

    def is_ready(self) -> bool:
        with suppress(URLError, ConnectionError):
            return bool(self.call("GET", "/api/v1/namespaces/default"))
        return False

    def create_namespace(self, name: str) -> None:
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ["enforce", "warn"]}
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def install(self, release: str, namespace: str, values: Json) -> subprocess.CompletedProcess[str]:
        command: list[str | Path] = [BIN / "helm", "upgrade", "--install", release, REPOSITORY / "deploy/helm"]
        command += [f"--namespace={namespace}", "--values=-"]
        variables = {"PATH": SYSTEM_PATH, "HOME": str(self.folder), "KUBECONFIG": str(self.settings)}
        return subprocess.run(command, input=json.dumps(values), env=variables, capture_output=True, text=True)

    def account_folder(self, namespace: str, name: str, folder: Path) -> None:
        """Fills the folder as Kubernetes does for a pod with this service account."""
        made = self.call("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token", {"spec": {}})
        folder.mkdir()
        files = {"token": made["status"]["token"], "namespace": namespace, "ca.crt": self.certificate.read_text()}
        for file, text in files.items():
            (folder / file).write_text(text)

    def mount(self, namespace: str, pod: Json, root: Path) -> list[str]:
        """Makes the first container's volumes under `root`, and gives its arguments with paths to match."""
        container, volumes = pod["containers"][0], {volume["name"]: volume for volume in pod["volumes"]}
        arguments = container["args"]
        for mount in container["volumeMounts"]:
            volume, folder, base = volumes[mount["name"]], root / mount["name"], f"/api/v1/namespaces/{namespace}"
            folder.mkdir(parents=True)
            files = {}
            if "secret" in volume:
                secret = self.call("GET", f"{base}/secrets/{volume['secret']['secretName']}")
                files = {name: base64.b64decode(text).decode() for name, text in secret["data"].items()}
            elif "configMap" in volume:
                files = self.call("GET", f"{base}/configmaps/{volume['configMap']['name']}")["data"]
            for name, text in files.items():
                (folder / name).write_text(text)
            # The test's own folder is under /tmp.
            if mount["mountPath"] != "/tmp":
                arguments = [word.replace(f"={mount['mountPath']}", f"={folder}") for word in arguments]
        return list(arguments)


@contextmanager
def start() -> Iterator[Cluster]:
    with server_folder() as folder:
        cluster, store_port = Cluster(folder, free_port()), free_port()
        store, peer = f"http://{LOOPBACK}:{store_port}", f"http://{LOOPBACK}:{free_port()}"
        (folder / "tokens").write_text(f"{TOKEN},admin,admin,system:masters\n")
        etcd = [
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        ]
        api = [
            f"--etcd-servers={store}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={cluster.port}",
            f"--tls-cert-file={cluster.certificate}",
            f"--tls-private-key-file={cluster.key}",
            f"--service-account-key-file={cluster.certificate}",
            f"--service-account-signing-key-file={cluster.key}",
            f"--service-account-issuer={cluster.url}",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
        ]
        controllers = [
            f"--kubeconfig={cluster.settings}",
            "--controllers=job,garbagecollector,serviceaccount,ttl-after-finished",
            "--leader-elect=false",
            "--secure-port=0",
            f"--flex-volume-plugin-dir={folder}",
        ]
        with (
            running(BIN / "etcd", *etcd, folder=folder, is_ready=lambda: is_listening(store_port)),
            running(BIN / "kube-apiserver", *api, folder=folder, is_ready=cluster.is_ready),
            running(BIN / "kube-controller-manager", *controllers, folder=folder, is_ready=lambda: True),
        ):
            yield cluster
