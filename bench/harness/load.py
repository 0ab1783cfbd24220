"""Sends requests with wrk, and counts the tasks that finish meanwhile."""
import json
import secrets
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .scratch import HARNESS, output_of

INPUT = {"user": 12345, "to": "someone@example.com", "template": "welcome", "n": 7}
NOOP: Mapping[str, Any] = {"handler": "noop", "input": INPUT}
WAIT = "/v1/tasks?wait=10s"


def task_of_size(size: int, handler: str = "noop") -> dict[str, str]:
    """A task whose input is `size` bytes of JSON. It is random, since PostgreSQL compresses what it can."""
    return {"handler": handler, "input": secrets.token_urlsafe(size)[:size - 2]}


@dataclass(frozen=True)
class Load:
    """The request that each connection repeats. Without a body it is a GET. load.lua fills in {unique}."""
    body: object = None
    path: str = "/v1/tasks"
    connections: int = 64
    headers: Mapping[str, str] = field(default_factory=dict)


def batch(tasks: Sequence[object], connections: int = 4, **options: object) -> Load:
    return Load(dict(options, tasks=tasks), "/v1/batches", connections)


@dataclass
class Outcome:
    replies: int
    seconds: float
    refused: int
    socket_errors: int
    median_ms: float
    p99_ms: float
    # Of 2xx replies.
    reply_rate: float = 0
    # Of tasks finished, or the same if there is nothing else to count.
    rate: float = 0

    @property
    def errors(self) -> str:
        counts = {"non-2xx": self.refused, "socket errors": self.socket_errors}
        return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)


def send(url: str, load: Load, seconds: int) -> Outcome:
    headers = {"Content-Type": "application/json", **load.headers}
    with tempfile.NamedTemporaryFile("w") as body:
        body.write("" if load.body is None else json.dumps(load.body))
        body.flush()
        report = output_of("wrk", "-t1", f"-c{load.connections}", f"-d{seconds}s", "--timeout", "10s",
                           *(f"-H{name}: {value}" for name, value in headers.items()),
                           "-s", HARNESS / "load.lua", url + load.path,
                           "--", "GET" if load.body is None else "POST", body.name, secrets.token_hex(4))
    outcome = Outcome(**json.loads(report.splitlines()[-1]))
    outcome.rate = outcome.reply_rate = (outcome.replies - outcome.refused) / outcome.seconds
    return outcome


def measure(url: str, load: Load, seconds: int, finished: Callable[[], int] | None = None, warm: int = 1) -> Outcome:
    """Warms the server up, then times it. `finished` reads the server's own count of tasks that succeeded."""
    warm_up = send(url, load, warm) if warm else None
    before, start = finished() if finished else 0, time.monotonic()
    outcome = send(url, load, seconds)
    if finished:
        outcome.rate = (finished() - before) / (time.monotonic() - start)
    if warm_up:
        outcome.refused += warm_up.refused
        outcome.socket_errors += warm_up.socket_errors
    return outcome
