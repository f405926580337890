"""Azurite, as the storage of a cloud that exists only on loopback.

Terraform takes no endpoint, only a cloud's metadata with a domain. So both engines ask for ACCOUNT.blob.storage.test,
over TLS, through a proxy that leads to loopback.
"""

import base64
import hmac
import http.client
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path
from urllib.parse import quote

from harness import proxy, web
from harness.servers import LOOPBACK, call, free_port, is_listening, running, server_folder, serving
from harness.tools import SERVERS, TOOLS

ACCOUNT, CONTAINER, KEY, DOMAIN = "testing", "states", base64.b64encode(b"testing").decode(), "storage.test"


@dataclass
class Azurite:
    metadata_host: str
    # What engines need in their environment.
    variables: dict[str, str]


@contextmanager
def start() -> Iterator[Azurite]:
    port = free_port()
    # This release has no telemetry. Later ones need --disableTelemetry.
    script = TOOLS / "npm/node_modules/azurite/dist/src/blob/main.js"
    flags = ["--blobHost", LOOPBACK, "--blobPort", str(port), "--cert", "certificate", "--key", "key"]
    flags += ["--inMemoryPersistence", "--skipApiVersionCheck", "--silent"]
    with server_folder() as folder:
        certificate = make_certificate(folder)
        with (
            running(
                TOOLS / "stores/bin/node",
                script,
                *flags,
                folder=folder,
                is_ready=lambda: is_listening(port),
                environment={"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"},
            ),
            serving(metadata_handler(folder, f"{DOMAIN}:{port}")) as metadata_port,
            proxy.start() as gate,
        ):
            create_container(port, certificate)
            through = f"http://{proxy.USER}:{quote(proxy.PASSWORD)}@{LOOPBACK}:{gate.port}"
            yield Azurite(f"{LOOPBACK}:{metadata_port}", {"HTTPS_PROXY": through, "SSL_CERT_FILE": str(certificate)})


def make_certificate(folder: Path) -> Path:
    flags = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out certificate"
    names = f"subjectAltName=DNS:{ACCOUNT}.blob.{DOMAIN},IP:{LOOPBACK}"
    extensions = ["-addext", names, "-addext", "basicConstraints=critical,CA:FALSE"]
    call(SERVERS / "bin/openssl", *flags.split(), *extensions, folder=folder)
    return folder / "certificate"


def metadata_handler(folder: Path, domain: str) -> type[web.Handler]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "certificate", folder / "key")

    class Handler(web.Handler):
        def setup(self) -> None:
            self.request = context.wrap_socket(self.request, server_side=True)
            super().setup()

        def do_GET(self) -> None:
            url = f"https://{self.headers['Host']}"
            sign_in = {"loginEndpoint": url, "audiences": [url], "tenant": "common", "identityProvider": "AAD"}
            cloud = {"name": "test", "resourceManager": url, "microsoftGraphResourceId": url, "authentication": sign_in}
            self.answer(200, cloud | {"suffixes": {"storage": domain}})

    return Handler


def create_container(port: int, certificate: Path) -> None:
    headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
    path = f"/{ACCOUNT}/{CONTAINER}"
    signed = "PUT" + "\n" * 12 + "".join(f"{name}:{value}\n" for name, value in headers.items())
    signed += f"/{ACCOUNT}{path}\nrestype:container"
    signature = base64.b64encode(hmac.digest(base64.b64decode(KEY), signed.encode(), "sha256")).decode()
    headers["Authorization"] = f"SharedKey {ACCOUNT}:{signature}"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certificate)
    with closing(http.client.HTTPSConnection(LOOPBACK, port, context=context)) as connection:
        connection.request("PUT", f"{path}?restype=container", headers=headers)
        response = connection.getresponse()
        assert response.status == 201, response.read()
