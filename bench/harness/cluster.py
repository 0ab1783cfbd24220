"""The group that runs several nodes on one PostgreSQL, all on this machine."""
import time
from concurrent.futures import ThreadPoolExecutor

from .bench import Bench, beside, errors_of, ms
from .daemon import POOL, Daemon, Settings, number_after
from .load import NOOP, Load
from .scratch import HARNESS, Failure, Scratch, compiled, output_of, postgres_tools, postgres_url

THREADS = 16
SLEEP_MS = 100


def start_database(scratch: Scratch, added_ms: int) -> str:
    port = scratch.postgres()
    if added_ms:
        port = scratch.serve(compiled(HARNESS / "slow_link.c", "-pthread"), "{port}", port, added_ms * 1000).port
    return postgres_url(port)


def round_trip_ms(database: str) -> float:
    report = output_of(postgres_tools() / "pgbench", "--no-vacuum", "--transactions=300", "--file=-", database,
                       stdin="SELECT 1")
    return number_after("latency average =", report)


def sleeps(bench: Bench, nodes: list[Daemon]) -> tuple[float, str]:
    """The nodes work through a queue that is filled beforehand, through one of them."""
    seconds = 2 * bench.seconds
    most_per_second = len(nodes) * THREADS * 1000 // SLEEP_MS
    nodes[0].fill({"handler": "sleep", "input": {"ms": SLEEP_MS}}, most_per_second * (2 * seconds + 10))
    time.sleep(1)

    def rate(node: Daemon) -> float:
        before, start = node.succeeded(), time.monotonic()
        time.sleep(seconds)
        return (node.succeeded() - before) / (time.monotonic() - start)

    with ThreadPoolExecutor(len(nodes)) as threads:
        total = sum(threads.map(rate, nodes))
    if not nodes[0].metric("queued"):
        raise Failure("the queue ran dry before the time was up")
    return total, ""


def noops(bench: Bench, nodes: list[Daemon]) -> tuple[float, str]:
    load = Load(NOOP, connections=64 // len(nodes))
    with ThreadPoolExecutor(len(nodes)) as threads:
        outcomes = list(threads.map(lambda node: bench.measure(node, load), nodes))
    return sum(outcome.rate for outcome in outcomes), errors_of(*outcomes)


def cluster(bench: Bench) -> None:
    bench.table("Several nodes on PostgreSQL", "Work", "Nodes", "Round trip to the database", "Tasks finished")
    sleepers: Settings = {**POOL, "core_size": THREADS, "max_size": THREADS}
    sleeping = f"{SLEEP_MS} ms sleeps, {THREADS} threads a node"
    for name, work, pool, sizes in [(sleeping, sleeps, sleepers, [1, 16]),
                                    ("`noop`, 64 connections in all", noops, POOL, [1, 4, 16])]:
        for added_ms in (0, 1):
            rates = []
            for size in sizes:
                with Scratch() as scratch:
                    database = start_database(scratch, added_ms)
                    round_trip = round_trip_ms(database)
                    nodes = [bench.daemon(scratch, {"pools": {"default": pool}}, database) for _ in range(size)]
                    rate, errors = work(bench, nodes)
                rates.append(rate)
                bench.row(name, str(size), ms(round_trip), beside(rate, rates[0]), errors=errors)
