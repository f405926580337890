"""A proxy that speaks HTTP CONNECT and SOCKS5, asks for a password, and leads only to loopback."""

import base64
import http.client
import select
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from socketserver import StreamRequestHandler

from harness.servers import LOOPBACK, serving

USER, PASSWORD = "gate", "p@ss:word"


@dataclass
class Proxy:
    port: int
    # The port at the far end of each tunnel.
    tunnels: list[int]


@contextmanager
def start() -> Iterator[Proxy]:
    tunnels: list[int] = []

    class Handler(StreamRequestHandler):
        rbufsize = 0

        def handle(self) -> None:
            port = self.socks5() if self.rfile.read(1) == b"\x05" else self.http()
            if port is None:
                return
            tunnels.append(port)
            with socket.create_connection((LOOPBACK, port)) as far, suppress(ConnectionError):
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

        def http(self) -> int | None:
            port = int(self.rfile.readline().split()[1].split(b":")[1])
            expected = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
            if http.client.parse_headers(self.rfile)["Proxy-Authorization"] != expected:
                self.wfile.write(b"HTTP/1.1 407 Who\r\n\r\n")
                return None
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return port

        def socks5(self) -> int | None:
            """RFC 1928 and RFC 1929, for IPv4 addresses."""
            self.counted()
            self.wfile.write(b"\x05\x02")
            self.rfile.read(1)
            if (self.counted(), self.counted()) != (USER.encode(), PASSWORD.encode()):
                self.wfile.write(b"\x01\x01")
                return None
            self.wfile.write(b"\x01\x00")
            port = int.from_bytes(self.rfile.read(10)[8:])
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            return port

        def counted(self) -> bytes:
            return self.rfile.read(self.rfile.read(1)[0])

    with serving(Handler) as port:
        yield Proxy(port, tunnels)
