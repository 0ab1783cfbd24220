"""What every group of bench/run is given: the options, and the tables that it prints to."""
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .daemon import Daemon, Settings
from .load import NOOP, Load, Outcome, measure
from .scratch import Environment, Scratch


@dataclass
class Bench:
    program: Path
    client: Path
    seconds: int
    scale: float
    has_errors: bool = False

    def daemon(self, scratch: Scratch, config: Settings = {}, store: str = "tasks.db", env: Environment = {}) -> Daemon:
        return Daemon(scratch, self.program, config, store, env)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def measure(self, daemon: Daemon, load: Load = Load(NOOP)) -> Outcome:
        return measure(daemon.url, load, self.seconds, daemon.succeeded)

    def measure_empty(self) -> Outcome:
        """Plain submissions to a new daemon, which other rates are compared with."""
        with Scratch() as scratch:
            outcome = self.measure(self.daemon(scratch))
        return outcome

    def table(self, title: str, *columns: str) -> None:
        print(f"\n## {title}\n\n| {' | '.join(columns)} | Errors |\n|---|{'--:|' * (len(columns) - 1)}---|")

    def row(self, *cells: str, errors: str = "") -> None:
        self.has_errors |= bool(errors)
        print(f"| {' | '.join(cells)} | {errors} |", flush=True)


def seconds_taken(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_time(action: Callable[[], object], times: int = 21) -> float:
    return statistics.median(seconds_taken(action) for _ in range(times))


def errors_of(*outcomes: Outcome) -> str:
    return "; ".join(outcome.errors for outcome in outcomes if outcome.errors)


def ms(milliseconds: float) -> str:
    return f"{milliseconds:,.{3 if milliseconds < 1 else 1}f} ms"


def per_second(rate: float) -> str:
    return f"{rate:,.0f}/s"


def beside(rate: float, baseline: float) -> str:
    return f"{per_second(rate)} ({rate / baseline:.2f}x)" if baseline else per_second(rate)
