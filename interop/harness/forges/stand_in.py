"""A repository in memory, and what the stand-ins for GitHub and GitLab have in common."""

import datetime
import hashlib
import io
import itertools
import json
import re
import ssl
import tarfile
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from harness import web
from harness.forges.common import Files, Repository, Status
from harness.servers import LOOPBACK, WAIT_LIMIT_SECONDS, serving
from harness.workspaces import Json

TOKEN = "the-hosts-token"
# A status, a body and headers.
Answer = tuple[int, object, dict[str, str]]


@dataclass
class Commit:
    parents: list[str]
    files: dict[str, str]


@dataclass
class Pull:
    number: int
    branch: str
    is_from_fork: bool = False
    base: str = "main"
    merge: str | None = None
    updated_at: str = field(default_factory=lambda: datetime.datetime.now(datetime.UTC).strftime("%FT%TZ"))
    # By id.
    comments: dict[int, str] = field(default_factory=dict)


@dataclass
class Call:
    method: str
    # As it was sent, with its escapes.
    path: str
    query: dict[str, list[str]]
    body: Any
    token: str


class StandIn(Repository):
    usual_page_size: int

    def __init__(self, files: Files) -> None:
        self.url = self.downloads_url = ""
        self.commits: dict[str, Commit] = {}
        self.branches: dict[str, str] = {}
        self.tags: dict[str, str] = {}
        self.pulls: dict[int, Pull] = {}
        self.statuses: dict[tuple[str, str], Status] = {}
        self.hooks: dict[int, tuple[str, str]] = {}
        self.ids = itertools.count(1000)
        self.lock = threading.RLock()
        # What it does with its webhooks: how often it sends each, or whether it refuses to add one.
        self.deliveries, self.refuses_hooks = 1, False
        # It answers 503 to all, or carries out each request of this method and then answers 502.
        self.is_down, self.loses_answer_to = False, ""
        self.limited_until = 0.0
        # Each request's method and path, with the status of its answer.
        self.log: list[tuple[str, str, int]] = []
        self.branches["main"] = self.commit([], {}, files)

    @abstractmethod
    def routes(self) -> dict[str, Callable[..., Answer]]:
        """By `METHOD pattern`. Each is given the call and the pattern's groups."""

    @abstractmethod
    def refuse(self, call: Call) -> Answer | None:
        """For a wrong token, or under the rate limit."""

    @abstractmethod
    def sign(self, secret: str, body: bytes) -> dict[str, str]:
        """The headers of a webhook's request."""

    def commit(self, parents: list[str], old: dict[str, str], changes: Files) -> str:
        sha = hashlib.sha1(str(next(self.ids)).encode()).hexdigest()
        self.commits[sha] = Commit(
            parents, {name: text for name, text in {**old, **changes}.items() if text is not None}
        )
        return sha

    def history(self, sha: str) -> list[str]:
        """The newest first."""
        seen = {sha}
        for candidate in reversed(self.commits):
            if candidate in seen:
                seen.update(self.commits[candidate].parents)
        return [candidate for candidate in reversed(self.commits) if candidate in seen]

    def merge_base(self, one: str, other: str) -> str:
        others = set(self.history(other))
        return next(sha for sha in self.history(one) if sha in others)

    def archive(self, sha: str) -> bytes:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", pax_headers={"comment": sha}) as tar:
            for name, text in self.commits[sha].files.items():
                entry = tarfile.TarInfo(f"infra-{sha}/{name}")
                entry.size = len(text.encode())
                tar.addfile(entry, io.BytesIO(text.encode()))
        return packed.getvalue()

    def push(self, branch: str, files: Files) -> str:
        with self.lock:
            parent = self.branches.get(branch, self.branches["main"])
            sha = self.branches[branch] = self.commit([parent], self.commits[parent].files, files)
        self.announce()
        return sha

    def open(self, branch: str, is_from_fork: bool = False, base: str = "main") -> int:
        with self.lock:
            number = len(self.pulls) + 1
            self.pulls[number] = Pull(number, branch, is_from_fork, base)
        self.announce()
        return number

    def open_from_fork(self, files: Files) -> tuple[int, str]:
        sha = self.push("forked", files)
        return self.open("forked", is_from_fork=True), sha

    def merge(self, number: int) -> str:
        with self.lock:
            main, head = self.branches["main"], self.branches[self.pulls[number].branch]
            old, new = self.commits[self.merge_base(main, head)].files, self.commits[head].files
            changes = {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}
            sha = self.branches["main"] = self.pulls[number].merge = self.commit(
                [main, head], self.commits[main].files, changes
            )
        self.announce()
        return sha

    def tag(self, name: str) -> None:
        with self.lock:
            self.tags[name] = self.branches["main"]
        self.announce()

    def comments(self, number: int) -> list[str]:
        with self.lock:
            return list(self.pulls[number].comments.values())

    def status(self, sha: str, name: str) -> Status | None:
        return self.statuses.get((sha, name))

    def webhooks(self) -> list[str]:
        return [url for url, _ in list(self.hooks.values())]

    def announce(self) -> None:
        for url, secret in list(self.hooks.values()) * self.deliveries:
            with suppress(OSError):
                deliver(url, b"{}", self.sign(secret, b"{}"))

    def page(self, call: Call, items: list[Json]) -> Answer:
        number = int(call.query.get("page", ["1"])[0])
        size = min(int(call.query.get("per_page", [self.usual_page_size])[0]), 100)
        headers = {}
        if number * size < len(items):
            query = urlencode(call.query | {"page": [str(number + 1)]}, doseq=True)
            headers["Link"] = f'<{self.url}{call.path}?{query}>; rel="next"'
        return 200, items[(number - 1) * size : number * size], headers

    def answer(self, call: Call, etag: str | None) -> Answer:
        if self.is_down:
            return 503, b"<html>Down for maintenance</html>", {}
        if refusal := self.refuse(call):
            return refusal
        status, body, headers = 404, {"message": "Not Found"}, {}  # type: Answer
        for pattern, route in self.routes().items():
            if found := re.fullmatch(pattern, f"{call.method} {call.path}"):
                with suppress(KeyError):
                    status, body, headers = route(call, *found.groups())
        if call.method == self.loses_answer_to and "statuses" not in call.path:
            self.loses_answer_to = ""
            return 502, b"", {}
        if call.method == "GET" and status == 200 and not isinstance(body, bytes):
            headers["ETag"] = f'W/"{hashlib.md5(json.dumps(body).encode()).hexdigest()}"'
            if etag == headers["ETag"]:
                return 304, b"", headers
        return status, body, headers

    def seconds_left(self) -> float:
        return self.limited_until - time.time()


def deliver(url: str, body: bytes, headers: dict[str, str]) -> None:
    opener = build_opener(ProxyHandler({}), HTTPSHandler(context=ssl._create_unverified_context()))
    opener.open(Request(url, body, headers), timeout=WAIT_LIMIT_SECONDS).close()


T = TypeVar("T", bound=StandIn)


@contextmanager
def serve(host: T) -> Iterator[T]:
    class Api(web.Handler):
        def do_GET(self) -> None:
            parts, sent = urlsplit(self.path), self.body()
            token = self.headers.get("PRIVATE-TOKEN") or self.headers.get("Authorization", "").rpartition(" ")[2]
            call = Call(self.command, parts.path, parse_qs(parts.query), json.loads(sent or "null"), token)
            with host.lock:
                status, body, headers = host.answer(call, self.headers["If-None-Match"])
                host.log.append((call.method, call.path, status))
            self.answer(status, body, headers)

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    class Downloads(web.Handler):
        """Another origin, which must never see the token."""

        def do_GET(self) -> None:
            if self.headers["Authorization"]:
                self.answer(400)
            else:
                self.answer(200, host.archive(self.route[1:]))

    with serving(Api) as port, serving(Downloads) as downloads_port:
        host.url, host.downloads_url = f"http://{LOOPBACK}:{port}", f"http://{LOOPBACK}:{downloads_port}"
        host.client = host.client | {"http-url": host.url}
        yield host
