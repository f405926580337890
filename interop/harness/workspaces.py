"""Oxisol's workspace server, with TLS, and a small client of its API."""

import base64
import copy
import datetime
import hashlib
import io
import ipaddress
import json
import secrets
import ssl
import subprocess
import tarfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness import minio
from harness.project import Result
from harness.servers import LOOPBACK, WAIT_LIMIT_SECONDS, free_port, wait_until
from harness.tools import Engine

ADMIN_TOKEN = "the-administrators-token"
ORGANIZATION = "acme"
# A run rests in these until someone acts, or for good.
SETTLED = {"planned", "planned_and_saved", "planned_and_finished", "applied", "discarded", "errored", "canceled"}

ON_BOTH_DATABASES = pytest.mark.parametrize("stopped_server", ["sqlite", "postgres"], indirect=True)

Json = dict[str, Any]


def write_certificate(certificate: Path, key_file: Path) -> None:
    """A self-signed one for loopback."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    hosts = x509.SubjectAlternativeName([x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    pem = serialization.Encoding.PEM
    certificate.write_bytes(builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256()).public_bytes(pem))
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))


def archive(files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            entry, content = tarfile.TarInfo(name), textwrap.dedent(text).encode()
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def document(attributes: Json | None = None, **related: str) -> Json:
    """A request's body. Underscores in names become dashes."""
    dashed = {name.replace("_", "-"): value for name, value in (attributes or {}).items()}
    relationships = {name.replace("_", "-"): {"data": {"id": target}} for name, target in related.items()}
    return {"data": {"attributes": dashed, "relationships": relationships}}


@dataclass
class Api:
    url: str
    certificate: Path
    token: str = ADMIN_TOKEN

    def __post_init__(self) -> None:
        context = ssl.create_default_context(cafile=self.certificate)
        self.opener = build_opener(ProxyHandler({}), HTTPSHandler(context=context))

    def send(self, method: str, path: str, body: Json | bytes | None = None) -> tuple[int, bytes]:
        """`path` is under /api/v2/, unless it is a whole URL."""
        url = path if "://" in path else f"{self.url}/api/v2/{path}"
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        request = Request(url, data, {"Authorization": f"Bearer {self.token}"}, method=method)
        try:
            with self.opener.open(request, timeout=WAIT_LIMIT_SECONDS) as response:
                return response.status, response.read()
        except HTTPError as refusal:
            return refusal.code, refusal.read()

    def call(self, method: str, path: str, body: Json | bytes | None = None) -> Any:  # noqa: ANN401
        """Must succeed. Gives the answer's `data`, or else all of its JSON."""
        status, text = self.send(method, path, body)
        assert status < 300, f"{method} {path} gave {status}: {text.decode()}"
        answer = json.loads(text or "{}")
        return answer.get("data", answer)

    def create(self, path: str, attributes: Json | None = None, **related: str) -> str:
        return str(self.call("POST", path, document(attributes, **related))["id"])

    def attributes(self, path: str) -> Json:
        return dict(self.call("GET", path)["attributes"])

    def workspace(self, name: str = "main", **attributes: object) -> str:
        return self.create(f"organizations/{ORGANIZATION}/workspaces", {"name": name} | attributes)

    def variable(self, owner: str, key: str, value: str, category: str = "terraform", **attributes: object) -> str:
        path = f"varsets/{owner}/relationships/vars" if owner.startswith("varset-") else f"workspaces/{owner}/vars"
        return self.create(path, {"key": key, "value": value, "category": category} | attributes)

    def upload(self, workspace: str, files: dict[str, str] | bytes) -> str:
        path = f"workspaces/{workspace}/configuration-versions"
        version = self.call("POST", path, document({"auto-queue-runs": False}))
        self.call("PUT", version["attributes"]["upload-url"], files if isinstance(files, bytes) else archive(files))
        return str(version["id"])

    def start_run(self, workspace: str, files: dict[str, str] | bytes, **attributes: object) -> str:
        return self.create("runs", attributes, workspace=workspace, configuration_version=self.upload(workspace, files))

    def status(self, run: str) -> str:
        return str(self.attributes(f"runs/{run}")["status"])

    def settle(self, run: str, expect: str) -> None:
        wait_until(lambda: self.status(run) in SETTLED | {expect}, f"{run} to be {expect}")
        assert self.status(run) == expect, f"{self.status(run)}:\n{self.log(run)}{self.log(run, 'apply')}"

    def log(self, run: str, phase: str = "plan") -> str:
        path = f"{'plans' if phase == 'plan' else 'applies'}/{run.replace('run', phase, 1)}"
        return self.send("GET", self.attributes(path)["log-read-url"])[1].decode()

    def push_state(self, workspace: str, serial: int) -> tuple[str, bytes]:
        """Gives the new version's id and its bytes. The workspace must be locked."""
        outputs = {"token": {"value": f"state-secret-{secrets.token_hex(8)}", "type": "string"}}
        state = json.dumps({"version": 4, "serial": serial, "lineage": "pushed", "outputs": outputs}).encode()
        given = {"serial": serial, "md5": hashlib.md5(state).hexdigest(), "state": base64.b64encode(state).decode()}
        return self.create(f"workspaces/{workspace}/state-versions", given), state

    def state(self, workspace: str) -> Json:
        version = self.attributes(f"workspaces/{workspace}/current-state-version")
        return dict(self.call("GET", version["hosted-state-download-url"]))


@dataclass
class Server:
    folder: Path
    environment: dict[str, str]
    port: int = field(default_factory=free_port)
    # Stands before the command that serves.
    wrapper: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.folder.mkdir()
        self.data, self.output = self.folder / "data", self.folder / "output"
        self.certificate, self.key = self.folder / "certificate.pem", self.folder / "key.pem"
        write_certificate(self.certificate, self.key)
        self.host = f"localhost:{self.port}"
        self.url = f"https://{self.host}"
        self.api = Api(self.url, self.certificate)
        self.client_variables = {"SSL_CERT_FILE": str(self.certificate), f"TF_TOKEN_{self.host}": ADMIN_TOKEN}
        self.environment = self.environment | {"OXISOL_ADMIN_TOKEN": ADMIN_TOKEN}
        self.environment["SSL_CERT_FILE"] = str(self.certificate)

    def use_services(self, database: str, s3: str) -> None:
        """Keeps its data in this PostgreSQL database, and under a new prefix at this MinIO."""
        self.prefix = secrets.token_hex(6)
        self.environment |= {
            "OXISOL_DATABASE": database,
            "OXISOL_STORAGE": f"s3://{minio.BUCKET}/{self.prefix}",
            "OXISOL_SERVER_KEY": self.environment.get("OXISOL_SERVER_KEY", secrets.token_hex(32)),
            "AWS_ENDPOINT_URL_S3": s3,
            "AWS_ACCESS_KEY_ID": minio.USER,
            "AWS_SECRET_ACCESS_KEY": minio.PASSWORD,
        }

    def replica(self, name: str) -> "Server":
        """One with the same settings and public address, and its own port and folder."""
        other = copy.copy(self)
        other.port, other.environment = free_port(), dict(self.environment)
        other.data, other.output = self.folder / name, self.folder / f"{name}-output"
        other.api = Api(f"https://localhost:{other.port}", self.certificate)
        return other

    def run(self, *arguments: str, expect: int = 0) -> Result:
        """`oxisol server` on its data, with arguments that make it end."""
        words = [word for word in arguments[:1] if not word.startswith("-")]
        command = [str(Engine.OXISOL.value), "server", *words, f"-data={self.data}", *arguments[len(words) :]]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=WAIT_LIMIT_SECONDS
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    @contextmanager
    def running(self, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
        """May be entered again, on the same data and port. The organization exists."""
        command = [str(Engine.OXISOL.value), "server", f"-listen={LOOPBACK}:{self.port}", f"-url={self.url}"]
        command += [f"-data={self.data}", f"-tls-cert={self.certificate}", f"-tls-key={self.key}", *flags]
        with self.output.open("w") as output:
            process = subprocess.Popen(
                [*self.wrapper, *command], cwd=self.folder, env=self.environment, stdout=output, stderr=output
            )
        try:
            wait_until(lambda: process.poll() is not None or "is serving" in self.output.read_text(), "the server")
            assert process.poll() is None, f"The server stopped:\n{self.output.read_text()}"
            self.api.send("POST", "organizations", document({"name": ORGANIZATION}))
            yield process
        finally:
            process.kill()
            process.wait()
            print(self.output.read_text()[-20_000:])
