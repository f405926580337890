"""A REST API that keeps JSON objects by their ids."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from typing import Any

from harness.servers import LOOPBACK, serving


@dataclass
class Rest:
    url: str
    # By path.
    objects: dict[str, Any]


@contextmanager
def start() -> Iterator[Rest]:
    objects: dict[str, Any] = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.answer(objects.get(self.path))

        def do_POST(self) -> None:
            body = self.body()
            self.answer(objects.setdefault(f"{self.path}/{body['id']}", body))

        def do_PUT(self) -> None:
            objects[self.path] = self.body()
            self.do_GET()

        def do_DELETE(self) -> None:
            self.answer(objects.pop(self.path, None))

        def body(self) -> Any:  # noqa: ANN401
            return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

        def answer(self, found: object) -> None:
            self.send_response(404 if found is None else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(found).encode())

    with serving(Handler) as port:
        yield Rest(f"http://{LOOPBACK}:{port}", objects)
