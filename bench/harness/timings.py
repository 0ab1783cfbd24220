"""The groups that time single actions: a lone client's wait, reads, bulk actions and `taskpool map`."""
import os
import statistics
import time
from datetime import datetime, timezone
from pathlib import Path

from .bench import Bench, median_time, ms, per_second, seconds_taken
from .daemon import PAUSED, Daemon
from .load import NOOP, WAIT, Load, send
from .scratch import Failure, Scratch, output_of


def sync_ms(folder: Path) -> float:
    """Overwrites a page and syncs it, as a commit does in a write-ahead log that has reached its size."""
    page = os.urandom(4096)
    with (folder / "synced").open("wb", buffering=0) as file:
        def overwrite() -> None:
            os.pwrite(file.fileno(), page, 0)
            os.fdatasync(file.fileno())
        return median_time(overwrite, 501) * 1e3


def lateness_ms(daemon: Daemon) -> float:
    due = round(time.time() + 0.1, 3)
    run_at = datetime.fromtimestamp(due, timezone.utc).isoformat(timespec="milliseconds")
    task = daemon.call(WAIT, {**NOOP, "run_at": run_at})
    return (datetime.fromisoformat(task["started_at"]).timestamp() - due) * 1e3


def latency(bench: Bench) -> None:
    bench.table("One client on an idle daemon", "Figure", "Value")
    with Scratch() as scratch:
        daemon = bench.daemon(scratch)
        outcome = bench.measure(daemon, Load(NOOP, WAIT, connections=1))
        sync = sync_ms(scratch.folder)
        bench.row("`noop` with `wait`, median", ms(outcome.median_ms), errors=outcome.errors)
        bench.row("The same, p99", ms(outcome.p99_ms))
        bench.row("One sync on this disk, median", ms(sync))
        bench.row("The median less two syncs", ms(outcome.median_ms - 2 * sync))
        # Tasks show their times in whole milliseconds.
        late = [round(lateness_ms(daemon)) for _ in range(10 * bench.seconds)]
        bench.row("From `run_at` to `started_at`, median", f"{statistics.median_low(late)} ms")
        bench.row(f"The same, worst of {len(late)}", f"{max(late)} ms")


def reads(bench: Bench) -> None:
    count = bench.scaled(100_000)
    bench.table(f"Reads, with {count:,} finished tasks and 4 connections", "Request", "Replies", "Median", "p99")
    with Scratch() as scratch:
        daemon = bench.daemon(scratch)
        oldest = daemon.call(WAIT, {**NOOP, "key": "rare"})["id"]
        daemon.fill(NOOP, count - 1)
        daemon.await_succeeded(count)
        for path in ("/v1/tasks/{id}", "/v1/tasks?limit=50", "/v1/tasks?limit=1000", "/v1/tasks?state=failed",
                     "/v1/tasks?key=rare", "/v1/pools", "/metrics"):
            outcome = send(daemon.url, Load(path=path.format(id=oldest), connections=4), bench.seconds)
            bench.row(f"`GET {path}`", per_second(outcome.rate), ms(outcome.median_ms), ms(outcome.p99_ms),
                      errors=outcome.errors)


def bulk(bench: Bench) -> None:
    count = bench.scaled(100_000)
    bench.table(f"Bulk actions on {count:,} tasks", "Action", "Time", "Tasks")
    with Scratch() as scratch:
        daemon = bench.daemon(scratch, PAUSED)
        daemon.fill(NOOP, count)
        for action, state, left_queued in [("cancel", "queued", 0), ("retry", "cancelled", count)]:
            taken = seconds_taken(lambda: daemon.call(f"/v1/tasks/{action}", {"state": state}))
            daemon.expect("queued", left_queued)
            bench.row(f"`POST /v1/tasks/{action}`", f"{taken:.2f} s", per_second(count / taken))


def client(bench: Bench) -> None:
    count = bench.scaled(100_000)
    lines = "".join(f"{number}\n" for number in range(count))
    bench.table("The client", "Command", "Time", "Tasks")
    with Scratch() as scratch:
        daemon = bench.daemon(scratch)

        def echo(*command: str, sent: str, stdin: str = "") -> None:
            if output_of(bench.client, *command, env={"TASKPOOL_URL": daemon.url}, stdin=stdin) != sent:
                raise Failure(f"`taskpool {command[0]}` did not print its input")

        taken = seconds_taken(lambda: echo("map", "echo", sent=lines, stdin=lines))
        bench.row(f"`taskpool map echo`, {count:,} lines", f"{taken:.2f} s", per_second(count / taken))
        taken = median_time(lambda: echo("run", "echo", "7", sent="7\n"))
        bench.row("`taskpool run echo 7`, median", ms(taken * 1e3), per_second(1 / taken))
