"""Makes the AWS emulator behave like a real cloud's API: slow, and limited in how much it takes.

It is a proxy on loopback. The emulator needs several milliseconds of CPU for a request, which would be the limit if
hundreds were in flight. So the answer to a read is kept until the next write.
"""

import asyncio
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from harness.servers import LOOPBACK

READ = re.compile(rb"^(GET|HEAD) |(?i:x-amz-target): [\w.]+\.(Get|List|Describe)|Action=(Get|List|Describe)")
REFUSAL = b'{"__type": "ThrottlingException", "message": "Rate exceeded"}'


@dataclass(frozen=True)
class Behaviour:
    latency: Callable[[bytes], float] = lambda _: 0
    """Seconds, for a whole request as it was sent."""
    rate: float | None = None
    """Requests a second, from a bucket that holds two seconds' worth. The others get a 429."""
    at_once: int | None = None
    """Requests in flight. The others get a 429."""
    limited_after: int = 0
    """The limits apply only after this many requests."""


def steady(seconds: float) -> Callable[[bytes], float]:
    return lambda _: seconds


def long_tail(_: bytes) -> float:
    """From 20 to 500 ms, and one request in a hundred takes five times as long."""
    usual: float = 0.02 * 25 ** random.random()
    return usual * 5 if random.random() < 0.01 else usual


@dataclass
class Counts:
    requests: int = 0
    refused: int = 0
    in_flight: int = 0
    most_in_flight: int = 0


@dataclass
class SlowApi:
    emulator: str
    url: str = ""
    behaviour: Behaviour = field(default_factory=Behaviour)
    counts: Counts = field(default_factory=Counts)
    _answers: dict[bytes, bytes] = field(default_factory=dict)
    _writes: int = 0
    _bucket_full_at: float = 0

    def behave(self, behaviour: Behaviour) -> Counts:
        """Gives the counts from now on."""
        self.behaviour = behaviour
        self.counts = Counts()
        self._bucket_full_at = 0
        return self.counts

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(header(head, b"content-length") or 0))
                writer.write(await self._answer(head, body))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def _answer(self, head: bytes, body: bytes) -> bytes:
        counts = self.counts
        counts.requests += 1
        latency = self.behaviour.latency(head + body)
        if not self._admits():
            counts.refused += 1
            await asyncio.sleep(latency)
            return b"HTTP/1.1 429 Too Many Requests\r\nContent-Length: %d\r\n\r\n%s" % (len(REFUSAL), REFUSAL)
        counts.in_flight += 1
        counts.most_in_flight = max(counts.most_in_flight, counts.in_flight)
        answer, _ = await asyncio.gather(self._kept_or_new_answer(head, body), asyncio.sleep(latency))
        counts.in_flight -= 1
        return answer

    def _admits(self) -> bool:
        behaviour = self.behaviour
        if self.counts.requests <= behaviour.limited_after:
            return True
        if behaviour.at_once is not None and self.counts.in_flight >= behaviour.at_once:
            return False
        if behaviour.rate is None:
            return True
        now = time.monotonic()
        full_at = max(now, self._bucket_full_at) + 1 / behaviour.rate
        if full_at > now + 2:
            return False
        self._bucket_full_at = full_at
        return True

    async def _kept_or_new_answer(self, head: bytes, body: bytes) -> bytes:
        if not READ.search(head + body):
            answer = await self._forward(head, body)
            self._writes += 1
            self._answers.clear()
            return answer
        # The credential's scope names the service and the region.
        scope = header(head, b"authorization").partition(b",")[0]
        key = b"\n".join([head.partition(b"\r\n")[0], header(head, b"x-amz-target"), scope, body])
        if key in self._answers:
            return self._answers[key]
        writes = self._writes
        answer = await self._forward(head, body)
        if writes == self._writes:
            self._answers[key] = answer
        return answer

    async def _forward(self, head: bytes, body: bytes) -> bytes:
        reader, writer = await asyncio.open_connection(LOOPBACK, urlsplit(self.emulator).port)
        writer.write(head[:-2] + b"Connection: close\r\n\r\n" + body)
        answer = await reader.read()
        writer.close()
        # The client keeps its connection, as it does with a real API.
        return answer.replace(b"Connection: close\r\n", b"", 1)


def header(head: bytes, name: bytes) -> bytes:
    found = re.search(rb"\r\n%s: *([^\r]*)" % name, head, re.IGNORECASE)
    return found[1] if found else b""


@contextmanager
def start(emulator: str) -> Iterator[SlowApi]:
    api = SlowApi(emulator)
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(api.serve, LOOPBACK, 0, backlog=1024))
    api.url = f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield api
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
