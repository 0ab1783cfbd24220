"""A taskpoold under measurement."""
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .client import Client
from .scratch import HARNESS, Environment, Scratch

Settings = Mapping[str, Any]

POOL: Settings = {"core_size": 4, "max_size": 4, "queue_capacity": "unbounded"}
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


def bearer(token: Settings) -> dict[str, str]:
    return {"Authorization": f"Bearer {token['secret']}"}
