"""The groups that repeat one kind of submission on a new daemon, and count the tasks that succeed."""
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .bench import Bench, ms, per_second
from .daemon import COMMAND, POOL, WORKER, Daemon, Settings, bearer
from .load import INPUT, NOOP, WAIT, Load, batch, task_of_size
from .scratch import Failure, Scratch, output_of, postgres_url, slow_disk, wait_until


@dataclass
class Case:
    name: str
    load: Load = Load(NOOP)
    # A function, if the settings need files or servers of their own.
    config: Settings | Callable[[Bench, Scratch], Settings] = field(default_factory=lambda: dict[str, object]())
    store: str = "tasks.db"
    has_slow_disk: bool = False
    listeners: int = 0


def listen(scratch: Scratch, daemon: Daemon, number: int) -> Callable[[], bool]:
    """Starts a reader of events. Returns a test of whether the daemon has dropped it."""
    log = scratch.folder / f"listener-{number}.log"
    reader = scratch.start("curl", "--silent", "--verbose", "--fail", "--noproxy", "*", f"{daemon.url}/v1/events",
                           log=log.name)
    wait_until(lambda: "< HTTP/1.1 200" in log.read_text(), "the stream of events")
    return lambda: reader.poll() is not None


def run_case(bench: Bench, case: Case) -> None:
    with Scratch() as scratch:
        daemon = bench.daemon(scratch, case.config(bench, scratch) if callable(case.config) else case.config,
                              postgres_url(scratch.postgres()) if case.store == "postgres" else case.store,
                              slow_disk() if case.has_slow_disk else {})
        listeners = [listen(scratch, daemon, number) for number in range(case.listeners)]
        outcome = bench.measure(daemon, case.load)
        mishaps = {"tasks failed": daemon.metric("failed"),
                   "listeners dropped": sum(is_dropped() for is_dropped in listeners)}
    errors = [outcome.errors, *(f"{count:,} {what}" for what, count in mishaps.items() if count)]
    bench.row(case.name, per_second(outcome.rate), per_second(outcome.reply_rate), ms(outcome.median_ms),
              ms(outcome.p99_ms), errors=", ".join(filter(None, errors)))


def group(title: str, cases: Sequence[Case]) -> Callable[[Bench], None]:
    def run(bench: Bench) -> None:
        bench.table(title, "Case", "Tasks finished", "Requests accepted", "Median reply", "p99")
        for case in cases:
            try:
                run_case(bench, case)
            except Failure as failure:
                bench.row(case.name, "", "", "", "", errors=str(failure))
    return run


def handler_case(name: str, config: Settings | Callable[[Bench, Scratch], Settings]) -> Case:
    return Case(name, Load({"handler": "t", "input": INPUT}, WAIT), config)


def with_url_handler(bench: Bench, scratch: Scratch) -> Settings:
    receiver = bench.daemon(scratch.enter_context(Scratch()), store="memory")
    return {"handlers": {"t": {"url": f"{receiver.url}/healthz", "method": "GET"}}}


def with_tls(_: Bench, scratch: Scratch) -> Settings:
    output_of("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
              "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem",
              cwd=scratch.folder)
    return {"tls": {"cert": "cert.pem", "key": "key.pem"}}


def pool_case(name: str, **settings: object) -> Case:
    return Case(name, Load(NOOP, WAIT), {"pools": {"default": settings}})


def after(*indexes: int) -> Settings:
    return {**NOOP, "after": [f"#{index}" for index in indexes]}


RECONNECTING = Load(NOOP, headers={"Connection": "close"})
TOKENS = [{"name": role, "role": role, "secret": f"only-for-the-benchmark-{role}"} for role in ("admin", "submit")]

features = group("Task options", [
    Case("Plain"),
    Case("`wait`", Load(NOOP, WAIT)),
    Case("Input as the body", Load(INPUT, "/v1/handlers/noop/tasks")),
    Case("`priority`", Load({**NOOP, "priority": 5})),
    Case("`key`, each different", Load({**NOOP, "key": "{unique}"})),
    Case("`key`, all the same", Load({**NOOP, "key": "one"})),
    Case("`idempotency_key`", Load({**NOOP, "idempotency_key": "{unique}"})),
    Case("`delay: 100ms`", Load({**NOOP, "delay": "100ms"})),
    Case("`on_finish`, callbacks counted", Load({**NOOP, "on_finish": "noop"})),
    Case("`after`: pairs", batch([NOOP, after(0)], 64)),
    Case("`after`: chains of 10", batch([NOOP, *map(after, range(9))], 64)),
    Case("`after`: one task after 100", batch([*[NOOP] * 100, after(*range(100))])),
])

runners = group("Runners, with `wait`", [
    Case("`echo`", Load({**NOOP, "handler": "echo"}, WAIT)),
    handler_case("`command`: /bin/true", {"handlers": {"t": COMMAND}}),
    handler_case("`command`: cat", {"handlers": {"t": {"command": ["/bin/cat"]}}}),
    handler_case("`worker`: Python", {"handlers": {"t": WORKER}}),
    handler_case("`worker`: Python, `at_most_once`", {"handlers": {"t": {**WORKER, "at_most_once": True}}}),
    handler_case("`url`: another daemon's /healthz", with_url_handler),
])

pools = group("Pool types and policies, with `wait`", [
    pool_case("`thread_pool`", **POOL),
    pool_case("`thread_pool`, `eager` from 1 to 16", core_size=1, max_size=16, growth="eager"),
    pool_case("`fixed`", type="fixed", core_size=4),
    pool_case("`single`", type="single"),
    pool_case("`cached`", type="cached"),
    pool_case("`event_loop`", type="event_loop", core_size=4),
    pool_case("`thread_per_task`", type="thread_per_task", max_size=64),
    pool_case("`block`, queue of 16", core_size=4, queue_capacity=16, policy="block"),
    pool_case("`caller_runs`, queue of 16", core_size=4, queue_capacity=16, policy="caller_runs", caller_limit=128),
])

stores = group("Stores", [
    Case(f"{name}{way}", load, store=store, has_slow_disk=is_slow)
    for name, store, is_slow in [("Memory", "memory", False), ("SQLite", "tasks.db", False),
                                 ("SQLite, 1 ms more a sync", "tasks.db", True), ("PostgreSQL", "postgres", False)]
    for way, load in [("", Load(NOOP)), (", batches of 1,000", batch([NOOP] * 1000))]
])

batches = group("Batches", [
    Case("10 tasks, 64 connections", batch([NOOP] * 10, 64)),
    *(Case(f"{size:,} tasks, 4 connections", batch([NOOP] * size)) for size in (100, 1000, 10000)),
    Case("`mode: all`, 100 tasks, 4 connections", batch([NOOP] * 100, mode="all")),
    Case("`mode: any`, 3 tasks, 64 connections", batch([NOOP] * 3, 64, mode="any")),
])

events = group("Readers of /v1/events", [Case(f"{count}", listeners=count) for count in (1, 8)])

access = group("Tokens and TLS", [
    Case("`submit` token", Load(NOOP, headers=bearer(TOKENS[1])), {"tokens": TOKENS}),
    Case("TLS", config=with_tls),
    Case("TLS, a connection for each request", RECONNECTING, with_tls),
])

inputs = group("Input sizes", [
    Case(f"{name}, {way}", Load(task_of_size(size, handler), path, connections))
    for name, size, connections in [("100 B", 100, 64), ("10 KB", 10_000, 64), ("1 MB, 4 connections", 1_000_000, 4)]
    for way, handler, path in [("`noop`", "noop", "/v1/tasks"), ("`echo` with `wait`", "echo", WAIT)]
])

connections = group("Connections", [
    *(Case(f"{count:,}", Load(NOOP, connections=count)) for count in (1, 64, 256, 2000)),
    Case("64, a new one for each request", RECONNECTING),
])
