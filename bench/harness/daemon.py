"""A taskpoold under measurement."""
import json
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .client import Client
from .scratch import HARNESS, Environment, Failure, Scratch, wait_until

Settings = Mapping[str, Any]

POOL: Settings = {"core_size": 4, "max_size": 4, "queue_capacity": "unbounded"}
PAUSED: Settings = {"pools": {"default": {**POOL, "paused": True}}}
COMMAND: Settings = {"command": ["/bin/true"]}
WORKER: Settings = {"worker": ["/usr/bin/python3", str(HARNESS / "idle_worker.py")]}


class Daemon(Client):
    """Unless `config` has other pools, `default` is POOL. The first token in `config` must be an admin's."""

    def __init__(self, scratch: Scratch, program: Path, config: Settings = {}, store: str = "tasks.db",
                 env: Environment = {}) -> None:
        (scratch.folder / "config.yaml").write_text(json.dumps({"pools": {"default": POOL}, **config}))
        server = scratch.serve(program, "--config", "config.yaml", "--listen", "127.0.0.1:{port}", "--store", store,
                               env=env)
        super().__init__(server.port, bearer(config["tokens"][0]) if "tokens" in config else {},
                         scratch.folder / config["tls"]["cert"] if "tls" in config else None)
        self.process = server.process

    def metric(self, name: str, pool: str = "default") -> int:
        return int(self.call(f"/v1/pools/{pool}/metrics")[name])

    def succeeded(self) -> int:
        return self.metric("succeeded")

    def await_succeeded(self, count: int) -> None:
        wait_until(lambda: self.succeeded() >= count, f"{count:,} tasks to succeed", seconds=1800)

    def expect(self, metric: str, count: int) -> None:
        """Makes sure that a case measures the state that it says it does."""
        if (found := self.metric(metric)) != count:
            raise Failure(f"{found:,} tasks are {metric}, not {count:,}")

    def fill(self, task: Settings, count: int) -> None:
        """Submits `count` copies of the task, in batches of 1,000."""
        with ThreadPoolExecutor(4) as senders:
            sizes = (min(1000, left) for left in range(count, 0, -1000))
            list(senders.map(lambda size: len(self.fetch("/v1/batches", {"tasks": [task] * size})), sizes))

    def finished_in_store(self) -> int:
        return int(number_after("taskpoold_store_finished_tasks", self.fetch("/metrics").decode()))

    def megabytes(self, field: str = "VmRSS") -> float:
        return number_after(f"{field}:", Path(f"/proc/{self.process.pid}/status").read_text()) * 1024 / 1e6


def number_after(name: str, text: str) -> float:
    if not (found := re.search(rf"^{name}\s+(\S+)", text, re.MULTILINE)):
        raise Failure(f"the daemon does not report {name}")
    return float(found[1])


def bearer(token: Settings) -> dict[str, str]:
    return {"Authorization": f"Bearer {token['secret']}"}
