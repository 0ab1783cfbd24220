"""The groups that first put millions of tasks in the store."""
import statistics
import time

from .bench import Bench, beside, errors_of, median_time, ms, per_second, seconds_taken
from .daemon import PAUSED, Daemon, Settings
from .load import NOOP, task_of_size
from .scratch import Scratch, wait_until


def time_reads(bench: Bench, daemon: Daemon, *states: str) -> None:
    for path in ("/metrics", *(f"/v1/tasks?state={state}" for state in states)):
        bench.row(f"`GET {path}`, median", ms(median_time(lambda: daemon.fetch(path)) * 1e3))


def crash(bench: Bench, scratch: Scratch, daemon: Daemon, config: Settings) -> Daemon:
    daemon.process.kill()
    daemon.process.wait()
    start = time.perf_counter()
    daemon = bench.daemon(scratch, config)
    daemon.fetch("/readyz")
    bench.row("Ready after SIGKILL", ms((time.perf_counter() - start) * 1e3))
    return daemon


def queued(bench: Bench) -> None:
    count = bench.scaled(1_000_000)
    bench.table(f"{count:,} tasks of 1 KB, queued", "Figure", "Value")
    with Scratch() as scratch:
        daemon = bench.daemon(scratch, PAUSED)
        bench.row("Time to submit them", f"{seconds_taken(lambda: daemon.fill(task_of_size(1000), count)):.1f} s")
        bench.row("Resident memory", f"{daemon.megabytes():.1f} MB")
        bench.row("Its peak", f"{daemon.megabytes('VmHWM'):.1f} MB")
        time_reads(bench, daemon, "queued", "failed")
        daemon = crash(bench, scratch, daemon, PAUSED)
        daemon.expect("queued", count)
        bench.row("Resident memory after that", f"{daemon.megabytes():.1f} MB")
        daemon.call("/v1/pools/default", {"paused": False}, "PATCH")
        part = max(1, count // 5)
        bench.row("Running the first fifth", per_second(part / seconds_taken(lambda: daemon.await_succeeded(part))))


def held(bench: Bench) -> None:
    count = bench.scaled(1_000_000)
    bench.table("Tasks that may not start yet", "In the store", "Added memory", "Other tasks finished")
    empty = bench.measure_empty()
    bench.row("None", "", per_second(empty.rate), errors=empty.errors)
    for name, option, metric in [("delayed", {"delay": "1h"}, "scheduled"), ("behind one key", {"key": "k"}, "queued")]:
        with Scratch() as scratch:
            daemon = bench.daemon(scratch)
            if "key" in option:
                daemon.call("/v1/tasks", {"handler": "sleep", "input": {"ms": 3_600_000}, **option})
                wait_until(lambda: daemon.metric("active"), "the key's first task to start")
            before = daemon.megabytes()
            daemon.fill({**NOOP, **option}, count)
            daemon.expect(metric, count)
            added = daemon.megabytes() - before
            outcome = bench.measure(daemon)
            bench.row(f"{count:,} {name}", f"{added:.1f} MB", beside(outcome.rate, empty.rate), errors=outcome.errors)


def retention(bench: Bench) -> None:
    count = bench.scaled(10_000_000)
    config = {"retention_max": count}
    bench.table(f"{count:,} finished tasks, with `retention_max` deleting one for each new one", "Figure", "Value")
    with Scratch() as scratch:
        daemon = bench.daemon(scratch, config)
        daemon.fill(NOOP, count)
        daemon.await_succeeded(count)
        empty, full, overdue = [], [], []
        for _ in range(3):
            empty.append(bench.measure_empty())
            full.append(bench.measure(daemon))
            # Deleting that is put off would flatter this rate, and slow the empty store's next turn.
            overdue.append(daemon.finished_in_store() - count)
            wait_until(lambda: daemon.finished_in_store() <= count and not daemon.metric("queued"), "retention")
        empty_rate, full_rate = (statistics.median(outcome.rate for outcome in turns) for turns in (empty, full))
        bench.row("Tasks finished on an empty store, median of 3", per_second(empty_rate), errors=errors_of(*empty))
        bench.row("On the full store", beside(full_rate, empty_rate), errors=errors_of(*full))
        bench.row("Tasks not yet deleted when the load stopped, at most", f"{max(overdue):,}")
        bench.row("Resident memory", f"{daemon.megabytes():.1f} MB")
        bench.row("File size", f"{(scratch.folder / 'tasks.db').stat().st_size / 1e6:,.0f} MB")
        time_reads(bench, daemon, "succeeded", "failed")
        crash(bench, scratch, daemon, config)
