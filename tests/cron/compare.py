"""Compares the next run times of generated cron expressions with croniter's.

Usage: compare.py NEXT_RUNS [COUNT]. TEST_SEED chooses other expressions.
"""
import os
import random
import subprocess
import sys
from datetime import datetime, timedelta
from typing import NamedTuple, Optional
from zoneinfo import ZoneInfo

from croniter import CroniterBadDateError, croniter

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Kiritimati"]
SHORTHANDS = ["@hourly", "@daily", "@weekly", "@monthly", "@yearly"]


class Field(NamedTuple):
    first: int
    last: int
    names: str = ""


FIELDS = [Field(0, 59), Field(0, 23), Field(1, 31), Field(1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
          Field(0, 6, "sun mon tue wed thu fri sat")]


def random_range(field: Field) -> str:
    values = sorted(random.sample(range(field.first, field.last + 1), 2))
    named = field.names and random.random() < 0.4
    low, high = (field.names.split()[value - field.first] if named else value for value in values)
    step = random.randint(1, field.last // 2)
    return random.choice([f"{low}", f"{high}", f"{low}-{high}", f"{low}-{high}/{step}", f"*/{step}"])


def random_expression() -> str:
    if random.random() < 0.02:
        return random.choice(SHORTHANDS)
    return " ".join(",".join(random_range(field) for _ in range(random.choice([0, 0, 1, 1, 2, 3]))) or "*"
                    for field in FIELDS)


def is_near_clock_change(time: datetime) -> bool:
    return (time - timedelta(days=1)).utcoffset() != (time + timedelta(days=1)).utcoffset()


def next_local_run(expression: str, after: datetime) -> datetime:
    """On a clock with no zone, so that croniter's handling of daylight saving plays no part."""
    run: datetime = croniter(expression, after).get_next(datetime)
    # Looking for a day that February lacks, croniter 1.3.5 can step over the first days of March.
    end_of_february = datetime(run.year, 3, 1) - timedelta(seconds=1)
    return next_local_run(expression, end_of_february) if after < end_of_february < run else run


def expected_answer(expression: str, start: datetime) -> Optional[str]:
    """A time, "cron" for a refusal, or None where the two differ on purpose, as around a daylight-saving change."""
    try:
        run = next_local_run(expression, start.replace(tzinfo=None)).replace(tzinfo=start.tzinfo)
    except CroniterBadDateError:
        # It also gives up on "30 feb sat", which fires on Saturdays.
        return "cron" if expression.endswith(" *") else None
    return None if is_near_clock_change(start) or is_near_clock_change(run) else f"{run.timestamp():.0f}"


def main(program: str, count: str = "4000") -> int:
    random.seed(os.environ.get("TEST_SEED", "1"))
    cases = [(random_expression(), datetime.fromtimestamp(random.randrange(1_700_000_000, 2_400_000_000),
                                                          ZoneInfo(random.choice(ZONES)))) for _ in range(int(count))]
    questions = "".join(f"{start.tzinfo} {start.timestamp():.0f} {expression}\n" for expression, start in cases)
    answers = subprocess.run([program], input=questions, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    compared = differences = 0
    for (expression, start), answer in zip(cases, answers, strict=True):
        expected = expected_answer(expression, start)
        compared += expected is not None
        if expected not in (None, answer):
            differences += 1
            print(f"'{expression}' after {start} in {start.tzinfo}: {answer}, but croniter says {expected}")
    print(f"{compared} compared, {differences} differ")
    return differences > 0 or compared < 0.9 * len(cases)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
