"""An OCI registry: that of `crane`, behind a front that adds TLS and tokens, each of which is for one repository."""

import base64
import hashlib
import json
import re
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from harness import web
from harness.servers import LOOPBACK, free_port, is_listening, running, serving
from harness.tools import SERVERS, TOOLS

USER = "ada"
PASSWORD = "the-password"
LOGIN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"

Json = dict[str, Any]


def describe(media_type: str, content: bytes) -> Json:
    return {"mediaType": media_type, "digest": f"sha256:{hashlib.sha256(content).hexdigest()}", "size": len(content)}


@dataclass
class OciRegistry:
    # That of `crane`, which takes pushes with no login.
    plain_port: int
    host: str = ""

    def send(self, method: str, path: str, content: bytes, headers: dict[str, str]) -> tuple[int, Json, bytes]:
        connection = HTTPConnection(LOOPBACK, self.plain_port)
        connection.request(method, path, content, headers)
        with connection.getresponse() as response:
            answer = response.status, dict(response.headers), response.read()
        connection.close()
        return answer

    def push_blob(self, name: str, media_type: str, content: bytes) -> Json:
        descriptor = describe(media_type, content)
        assert self.send("POST", f"/v2/{name}/blobs/uploads/?digest={descriptor['digest']}", content, {})[0] == 201
        return descriptor

    def push_manifest(self, name: str, tag: str | None, manifest: Json) -> Json:
        content = json.dumps({"schemaVersion": 2} | manifest).encode()
        descriptor = describe(manifest["mediaType"], content) | {"artifactType": manifest["artifactType"]}
        path = f"/v2/{name}/manifests/{tag or descriptor['digest']}"
        assert self.send("PUT", path, content, {"Content-Type": manifest["mediaType"]})[0] == 201
        return descriptor

    def push_archive(self, name: str, tag: str | None, kind: str, archive: bytes) -> Json:
        config = self.push_blob(name, "application/vnd.oci.empty.v1+json", b"{}")
        layers = [self.push_blob(name, "archive/zip", archive)]
        manifest = {"mediaType": MANIFEST, "artifactType": kind, "config": config, "layers": layers}
        return self.push_manifest(name, tag, manifest)

    def push_module(self, name: str, tag: str, archive: bytes) -> str:
        """Gives the manifest's digest."""
        return str(self.push_archive(name, tag, "application/vnd.opentofu.modulepkg", archive)["digest"])

    def push_provider(self, name: str, tag: str, archives: dict[str, bytes]) -> None:
        """The archives are given by platform."""
        targets = []
        for platform, archive in archives.items():
            system, architecture = platform.split("_")
            target = self.push_archive(name, None, "application/vnd.opentofu.provider-target", archive)
            targets.append(target | {"platform": {"os": system, "architecture": architecture}})
        index = {"mediaType": INDEX, "artifactType": "application/vnd.opentofu.provider", "manifests": targets}
        self.push_manifest(name, tag, index)


@contextmanager
def start(folder: Path) -> Iterator[OciRegistry]:
    """Clients must trust `folder/certificate.pem`, which is self-signed."""
    registry = OciRegistry(free_port())
    folder.mkdir()
    flags = f"req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN={LOOPBACK} -days 2"
    command = [str(SERVERS / "bin/openssl"), *flags.split(), "-addext", f"subjectAltName=IP:{LOOPBACK}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "certificate.pem", folder / "key.pem")

    class Front(web.Handler):
        def setup(self) -> None:
            self.request = tls.wrap_socket(self.request, server_side=True)
            super().setup()

        def do_GET(self) -> None:
            repository = re.match(r"/v2/(.+)/(manifests|blobs|tags)/", self.route)
            scope = f"repository:{repository[1]}:pull" if repository else ""
            if self.route == "/token" and self.headers["Authorization"] != f"Basic {LOGIN}":
                self.answer(401, {"errors": [{"code": "UNAUTHORIZED"}]})
            elif self.route == "/token":
                self.answer(200, {"token": f"for-{self.query.get('scope', '')}"})
            elif self.headers["Authorization"] != f"Bearer for-{scope}":
                challenge = f'Bearer realm="https://{registry.host}/token",service="front",scope="{scope}"'
                self.answer(401, headers={"WWW-Authenticate": challenge})
            else:
                status, headers, body = registry.send(self.command, self.path, b"", {})
                self.answer(status, body, headers)

        do_HEAD = do_GET

    crane = (TOOLS / "registries/bin/crane", "registry", "serve", f"--address={LOOPBACK}:{registry.plain_port}")
    with (
        running(*crane, folder=folder, is_ready=lambda: is_listening(registry.plain_port), keeps_root=True),
        serving(Front) as port,
    ):
        registry.host = f"{LOOPBACK}:{port}"
        yield registry
