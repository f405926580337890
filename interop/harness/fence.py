"""A proxy that leads nowhere. Engines and providers are sent to it for every host but loopback."""

from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import StreamRequestHandler

from harness.servers import LOOPBACK, serving


@contextmanager
def start() -> Iterator[dict[str, str]]:
    """Gives the variables that name it. In the end, it fails if anyone came."""
    strays: list[bytes] = []

    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            strays.append(self.rfile.readline())
            self.wfile.write(b"HTTP/1.1 403 Only loopback\r\n\r\n")

    with serving(Handler) as port:
        address = f"{LOOPBACK}:{port}"
        # Google's libraries ask their metadata service with no proxy.
        yield {"HTTP_PROXY": f"http://{address}", "HTTPS_PROXY": f"http://{address}", "GCE_METADATA_HOST": address}
    assert not strays, f"These requests were aimed beyond loopback: {strays}"
