"""Times each feature through the interfaces that users call, and prints Markdown tables. Exits with 1 if any case
had an error."""
import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from . import cluster, large, rates, timings
from .bench import Bench, ms
from .scratch import BUILD, Failure, Scratch, output_of

GROUPS: dict[str, Callable[[Bench], None]] = {
    "features": rates.features,
    "latency": timings.latency,
    "queued": large.queued,
    "held": large.held,
    "retention": large.retention,
    "client": timings.client,
    "cluster": cluster.cluster,
    "runners": rates.runners,
    "pools": rates.pools,
    "stores": rates.stores,
    "batches": rates.batches,
    "reads": timings.reads,
    "bulk": timings.bulk,
    "events": rates.events,
    "access": rates.access,
    "inputs": rates.inputs,
    "connections": rates.connections,
}


def describe(bench: Bench) -> str:
    cpu = next((line.partition(":")[2].strip() for line in Path("/proc/cpuinfo").read_text().splitlines()
                if line.startswith("model name")), os.uname().machine)
    with Scratch() as scratch:
        sync = timings.sync_ms(scratch.folder)
    return (f"{output_of(bench.program, '--version').strip()} on {len(os.sched_getaffinity(0))} cores ({cpu}), shared "
            f"with the load. A sync takes {ms(sync)}. Each rate is measured for {bench.seconds} s.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--daemon", type=Path, default=BUILD / "taskpoold", help="the program to time")
    parser.add_argument("--seconds", type=int, default=3, help="of each measurement (3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of stored tasks (1)")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{', '.join(GROUPS)} (all)")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}; choose from {', '.join(GROUPS)}")
    if options.seconds < 1 or options.scale <= 0:
        parser.error("--seconds and --scale must be above 0")
    bench = Bench(options.daemon.resolve(), BUILD / "taskpool", options.seconds, options.scale)
    print(describe(bench))
    for group in options.groups or GROUPS:
        try:
            GROUPS[group](bench)
        except Failure as failure:
            bench.has_errors = True
            print(f"\n**`{group}` stopped: {failure}**", flush=True)
    sys.exit(bench.has_errors)


if __name__ == "__main__":
    main()
