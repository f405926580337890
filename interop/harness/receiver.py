"""A webhook on loopback that keeps what it is sent."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from harness.servers import LOOPBACK, serving
from harness.web import Handler

# The flag without which the server sends no notification there.
ALLOWED = f"-allow-address={LOOPBACK}"


@dataclass
class Receiver:
    url: str = ""
    is_down: bool = False
    # Those that it accepted: each one's signature and body.
    requests: list[tuple[str, bytes]] = field(default_factory=list)

    def payloads(self) -> list[dict[str, Any]]:
        return [json.loads(body) for _, body in self.requests]


@contextmanager
def start() -> Iterator[Receiver]:
    receiver = Receiver()

    class Webhook(Handler):
        def do_POST(self) -> None:
            body = self.body()
            if receiver.is_down:
                self.answer(503)
                return
            receiver.requests.append((self.headers.get("X-TFE-Notification-Signature", ""), body))
            self.answer(200)

    with serving(Webhook) as port:
        receiver.url = f"http://{LOOPBACK}:{port}/hook"
        yield receiver
