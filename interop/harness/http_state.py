"""A server for the `http` backend, which takes writes only from the holder of the lock."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from harness import web
from harness.servers import LOOPBACK, serving


@dataclass
class HttpState:
    url: str = ""
    # By path.
    states: dict[str, bytes] = field(default_factory=dict)
    locks: dict[str, bytes] = field(default_factory=dict)
    is_full: bool = False
    write_count: int = 0


@contextmanager
def start() -> Iterator[HttpState]:
    server = HttpState()

    class Handler(web.Handler):
        def do_GET(self) -> None:
            self.answer(200 if self.route in server.states else 404, server.states.get(self.route, b""))

        def do_POST(self) -> None:
            state, lock = self.body(), server.locks.get(self.route)
            if server.is_full:
                self.answer(507)
            elif lock and json.loads(lock)["ID"] != self.query.get("ID"):
                self.answer(423, lock)
            else:
                server.states[self.route] = state
                server.write_count += 1
                self.answer(200)

        def do_LOCK(self) -> None:
            lock = self.body()
            held = server.locks.setdefault(self.route, lock)
            self.answer(200 if held is lock else 423, held)

        def do_UNLOCK(self) -> None:
            # Terraform's force-unlock sends no id.
            given, held = json.loads(self.body() or "{}").get("ID"), server.locks.get(self.route, b"")
            if given and given.encode() not in held:
                return self.answer(409, held)
            server.locks.pop(self.route, None)
            self.answer(200)

    with serving(Handler) as port:
        server.url = f"http://{LOOPBACK}:{port}"
        yield server
