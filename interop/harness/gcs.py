"""A fake of Google Cloud Storage with one bucket, written from the reference of its JSON and XML APIs.

The emulators that can be installed ignore `ifGenerationMatch`, on which locks rest.
"""

import email
import itertools
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness import web
from harness.servers import LOOPBACK, serving

BUCKET, TOKEN = "states", "testing"
OBJECTS = f"/storage/v1/b/{BUCKET}/o"


def handler(admits: Callable[[str], bool]) -> type[web.Handler]:
    """`admits` is given each request's token."""
    # By name: the generation and the content.
    objects: dict[str, tuple[str, bytes]] = {}
    generations = map(str, itertools.count(1_700_000_000_000_000))
    mutex = threading.Lock()

    def describe(name: str) -> dict[str, str]:
        generation, content = objects[name]
        return {"bucket": BUCKET, "name": name, "generation": generation, "size": str(len(content))}

    class Handler(web.Handler):
        def serve(self) -> None:
            body = self.body()
            with mutex:
                if not admits(self.headers.get("Authorization", "").removeprefix("Bearer ")):
                    self.refuse(401)
                elif self.route == f"/upload{OBJECTS}":
                    self.upload(body)
                elif self.route == OBJECTS:
                    prefix = self.query.get("prefix", "")
                    self.answer(200, {"items": [describe(name) for name in objects if name.startswith(prefix)]})
                elif self.route.startswith(f"{OBJECTS}/"):
                    self.act_on(self.route.removeprefix(f"{OBJECTS}/"), self.query.get("alt") == "media")
                else:
                    self.act_on(self.route.removeprefix(f"/{BUCKET}/"), wants_content=True)

        do_GET = do_POST = do_DELETE = serve

        def upload(self, content: bytes) -> None:
            name = self.query.get("name", "")
            if self.query["uploadType"] == "multipart":
                message = email.message_from_bytes(
                    f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + content
                )
                _, description, content = (part.get_payload(decode=True) for part in message.walk())  # type: ignore[assignment]
                name = json.loads(description)["name"]  # type: ignore[arg-type]
            if self.check_generation(name):
                objects[name] = next(generations), content
                self.answer(200, describe(name))

        def act_on(self, name: str, wants_content: bool) -> None:
            if name not in objects:
                self.refuse(404)
            elif self.command == "GET":
                generation, content = objects[name]
                self.answer(200, content if wants_content else describe(name), {"X-Goog-Generation": generation})
            elif self.check_generation(name):
                del objects[name]
                self.answer(204)

        def check_generation(self, name: str) -> bool:
            matches = self.query.get("ifGenerationMatch") in (None, objects.get(name, ("0",))[0])
            if not matches:
                self.refuse(412)
            return matches

        def refuse(self, status: int) -> None:
            self.answer(status, {"error": {"code": status, "message": self.responses[status][0]}})

    return Handler


@contextmanager
def start() -> Iterator[str]:
    """Gives the endpoint's URL."""
    with serving(handler(lambda token: token == TOKEN)) as port:
        yield f"http://{LOOPBACK}:{port}/storage/v1/"
