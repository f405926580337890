"""What the stand-ins have in common."""

import itertools
import ssl
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from harness import proxy, web
from harness.project import Project
from harness.servers import LOOPBACK, serving
from harness.tools import SERVERS, Engine

SHORT_LIFETIME = 2

# The stand-in refuses a token only once the provisioner has outlasted it, so a slow machine cannot fail the test.
OUTLASTS_ITS_TOKENS = f"""
    resource "terraform_data" "slow" {{
      provisioner "local-exec" {{ command = "date +%s.%N > began; sleep {SHORT_LIFETIME + 1}; mv began outlasted" }}
    }}
"""


@dataclass
class Tokens:
    """Issues tokens that name their owner, and notes the owners of those that reach the store."""

    project: Project
    lifetime: int = 3600
    callers: set[str] = field(default_factory=set)
    issued: dict[str, float] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def issue(self, owner: str) -> str:
        token = f"{owner}~{next(self.numbers)}"
        self.issued[token] = time.time()
        return token

    def expiry(self) -> int:
        return int(time.time()) + self.lifetime

    def expiry_text(self) -> str:
        return datetime.fromtimestamp(self.expiry(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def admit(self, token: str) -> bool:
        """A token that was not issued here is its owner's name, and never expires."""
        outlasted = self.project.folder / "outlasted"
        if token in self.issued and outlasted.exists() and self.issued[token] < float(outlasted.read_text()):
            return False
        self.callers.add(owner(token))
        return True

    def who_signs_in(self, engine: Engine) -> str | None:
        """`None` if `init` fails without reaching the store."""
        self.callers.clear()
        result = self.project.run("init", "-reconfigure", "-no-color", by=engine, expect=None)
        print(engine, result.output)
        assert (result.code, len(self.callers)) in [(0, 1), (1, 0)], self.callers
        return next(iter(self.callers), None)

    def outlast(self, engine: Engine) -> None:
        """Applies for longer than a token lasts, and checks that the state is stored and its lock released."""
        self.lifetime = SHORT_LIFETIME
        self.project.write(OUTLASTS_ITS_TOKENS)
        self.project.run("init", by=engine)
        self.project.run("apply", "-auto-approve", by=engine)
        self.lifetime = 3600
        self.project.run("plan", "-detailed-exitcode", by=engine)


def owner(token: str) -> str:
    return token.partition("~")[0]


def make_certificate(folder: Path, *hosts: str) -> Path:
    """For loopback and the hosts. Its key lies beside it."""
    flags = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out certificate"
    names = ",".join([f"IP:{LOOPBACK}", *(f"DNS:{host}" for host in hosts)])
    extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=critical,CA:FALSE"]
    subprocess.run([SERVERS / "bin/openssl", *flags.split(), *extensions], cwd=folder, check=True, capture_output=True)
    return folder / "certificate"


@contextmanager
def serving_tls(handler: type[web.Handler], certificate: Path) -> Iterator[int]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key"))

    class Secure(handler):  # type: ignore[valid-type, misc]
        def setup(self) -> None:
            self.request: ssl.SSLSocket = context.wrap_socket(self.request, server_side=True)
            super().setup()

    with serving(Secure) as port:
        yield port


@contextmanager
def serving_as(handler: type[web.Handler], project: Project, *hosts: str) -> Iterator[int]:
    """Serves under names that only exist in the project's environment, whose proxy leads them to loopback."""
    certificate = make_certificate(project.folder.parent, *hosts)
    with serving_tls(handler, certificate) as port, proxy.start() as gate:
        through = f"http://{proxy.USER}:{quote(proxy.PASSWORD)}@{LOOPBACK}:{gate.port}"
        project.environment |= {"HTTPS_PROXY": through, "SSL_CERT_FILE": str(certificate)}
        yield port
