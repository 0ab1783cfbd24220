"""Times taskpoold beside its peers, in one run, in tasks finished per second. Each figure is the median of the
rounds, in which the entrants take turns."""
import argparse
import json
import shutil
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from .client import Client
from .daemon import COMMAND, WORKER, Daemon, Settings
from .load import INPUT, NOOP, WAIT, Load, batch, measure
from .scratch import (BUILD, CACHE, HARNESS, Environment, Failure, Scratch, compiled, is_stale, output_of,
                      postgres_url, slow_disk)

PEERS = HARNESS.parent / "peers"


def node_modules() -> Environment:
    if is_stale(CACHE / "node_modules/.package-lock.json", PEERS / "package.json"):
        shutil.copy(PEERS / "package.json", CACHE)
        output_of("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", cwd=CACHE)
    return {"NODE_PATH": str(CACHE / "node_modules")}


class Trial(Scratch):
    """One entrant's turn. Its methods that return a float start the entrant and give its rate."""

    def __init__(self, program: Path, seconds: int, disk: Environment) -> None:
        super().__init__()
        self.program, self.seconds, self.disk = program, seconds, disk

    def rate(self, server: Client, load: Load, finished: Callable[[], int] | None = None, warm: int = 1) -> float:
        outcome = measure(server.url, load, self.seconds, finished, warm)
        if outcome.errors:
            raise Failure(f"requests failed: {outcome.errors}")
        return outcome.rate

    def taskpoold(self, load: Load = Load(NOOP), config: Settings = {}, store: str = "tasks.db") -> float:
        daemon = Daemon(self, self.program, config, store, self.disk)
        return self.rate(daemon, load, daemon.succeeded)

    def taskpoold_handler(self, handler: Settings) -> float:
        load = Load({"handler": "t", "input": INPUT}, WAIT)
        return self.taskpoold(load, {"handlers": {"t": handler}})

    def application(self, *argv: object, warm: int, env: Environment = {}) -> float:
        server = Client(self.serve(*argv, env=env).port)
        return self.rate(server, Load(NOOP), lambda: int(server.call("/")["completed"]), warm)

    def redis_server(self) -> int:
        return self.serve("redis-server", "--bind", "127.0.0.1", "--port", "{port}", "--save", "",
                          "--appendonly", "yes", "--appendfsync", "always", env=self.disk).port

    def node_application(self, script: str, backend: object) -> float:
        return self.application("node", PEERS / script, "{port}", backend, warm=3, env=node_modules())

    def bullmq(self) -> float:
        return self.node_application("bullmq.js", self.redis_server())

    def bullmq_bulk(self) -> float:
        return float(output_of("node", PEERS / "bullmq_bulk.js", self.redis_server(), env=node_modules()))

    def graphile(self) -> float:
        return self.node_application("graphile.js", postgres_url(self.postgres()))

    def native(self, protocol: str, port: int) -> float:
        return float(output_of(compiled(PEERS / "native_load.c"), protocol, port, 64, 128, self.seconds))

    def redis(self) -> float:
        return self.native("redis", self.redis_server())

    def beanstalkd(self) -> float:
        server = self.serve("beanstalkd", "-l", "127.0.0.1", "-p", "{port}", "-b", ".", "-f0", env=self.disk)
        return self.native("beanstalkd", server.port)

    def netty(self) -> float:
        files = output_of("dpkg", "-L", "libnetty-java", "libjctools-java",
                          *(f"libjackson2-{name}-java" for name in ("core", "databind", "annotations"))).split()
        path = ":".join([str(CACHE), *(file for file in files if file.endswith(".jar") and "maven-repo" not in file)])
        if is_stale(CACHE / "NettyPool.class", PEERS / "NettyPool.java"):
            output_of("javac", "-cp", path, "-d", CACHE, PEERS / "NettyPool.java")
        return self.application("java", "-cp", path, "NettyPool", "{port}", 2, warm=12)

    def webhook(self, program: object) -> float:
        hook = {"id": "t", "execute-command": str(program), "include-command-output-in-response": True}
        (self.folder / "hooks.json").write_text(json.dumps([hook]))
        server = self.serve("webhook", "-ip", "127.0.0.1", "-port", "{port}", "-hooks", "hooks.json")
        return self.rate(Client(server.port), Load(INPUT, "/hooks/t"))


WORK: dict[str, dict[str, Callable[[Trial], float]]] = {
    "submit": {"taskpoold": Trial.taskpoold, "bullmq": Trial.bullmq, "redis": Trial.redis,
               "beanstalkd": Trial.beanstalkd, "netty": Trial.netty},
    "slow-disk": {"taskpoold": Trial.taskpoold, "bullmq": Trial.bullmq, "redis": Trial.redis},
    "batch": {"taskpoold": lambda trial: trial.taskpoold(batch([NOOP] * 1000)),
              "bullmq": Trial.bullmq_bulk},
    "command": {"taskpoold": lambda trial: trial.taskpoold_handler(COMMAND),
                "webhook": lambda trial: trial.webhook("/bin/true")},
    "worker": {"taskpoold": lambda trial: trial.taskpoold_handler(WORKER),
               "webhook": lambda trial: trial.webhook(PEERS / "one_shot.py"), "bullmq": Trial.bullmq},
    "postgres": {"taskpoold": lambda trial: trial.taskpoold(store=postgres_url(trial.postgres())),
                 "graphile": Trial.graphile},
}


def choice(text: str) -> tuple[str, list[str]]:
    """Reads WORK[:PEER] as the work and its entrants."""
    work, _, peer = text.partition(":")
    if work not in WORK:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(WORK)}")
    peers = list(WORK[work])[1:]
    if peer and peer not in peers:
        raise argparse.ArgumentTypeError(f"the peers of {work} are {', '.join(peers)}")
    return work, ["taskpoold", *([peer] if peer else peers)]


def compare(work: str, entrants: list[str], options: argparse.Namespace) -> None:
    rates: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(options.rounds):
        for name in entrants:
            with Trial(options.daemon.resolve(), options.seconds, slow_disk() if work == "slow-disk" else {}) as trial:
                rates[name].append(WORK[work][name](trial))
    ours = statistics.median(rates.pop("taskpoold"))
    for peer, its_rates in rates.items():
        theirs = statistics.median(its_rates)
        if theirs == 0:
            raise Failure(f"{peer} finished no task; try more --seconds")
        row = {"work": work, "peer": peer, "taskpoold": round(ours), "theirs": round(theirs),
               "ratio": round(ours / theirs, 2)}
        line = "{work:10} taskpoold {taskpoold:>8,}/s   {peer:10} {theirs:>8,}/s   {ratio}x".format(**row)
        print(json.dumps(row) if options.json else line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("--daemon", type=Path, default=BUILD / "taskpoold", help="the program to time")
    parser.add_argument("--seconds", type=int, default=4, help="of each measurement (4)")
    parser.add_argument("--rounds", type=int, default=3, help="(3)")
    parser.add_argument("--json", action="store_true", help="print JSON lines")
    parser.add_argument("work", nargs="*", type=choice, metavar="WORK[:PEER]", help=f"{', '.join(WORK)} (all)")
    options = parser.parse_args()
    try:
        for work, entrants in options.work or map(choice, WORK):
            compare(work, entrants, options)
    except Failure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
