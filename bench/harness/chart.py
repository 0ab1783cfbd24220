"""Reads the output of bench/compare, plain or --json, on stdin, and writes an SVG bar chart to stdout."""
import argparse
import json
import re
import sys
from collections.abc import Iterable
from html import escape

OURS = "taskpoold"
TITLES = {
    "submit": "One task a request",
    "slow-disk": "The same, with 1 ms added to each sync",
    "batch": "Batches of 1,000",
    "command": "A process for each task",
    "worker": "A Python handler",
    "postgres": "On PostgreSQL",
}
NAMES = {
    "bullmq": "BullMQ",
    "redis": "Redis list",
    "netty": "Netty, stores nothing",
    "webhook": "adnanh/webhook",
    "graphile": "graphile-worker",
}
PLAIN_LINE = re.compile(r"(?P<work>\S+) +taskpoold +(?P<taskpoold>[\d,]+)/s +(?P<peer>\S+) +(?P<theirs>[\d,]+)/s")

WIDTH, MARGIN, BARS_LEFT, LONGEST_BAR, ROW = 720, 16, 176, 450, 22
# The chart has a background of its own, since a page's theme may differ from the system's, which is all it can see.
STYLE = """<style>
svg { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif }
text { fill: #1f2328 } .note { fill: #59636e } .strong { font-weight: 600 } .name { text-anchor: end }
.page { fill: #ffffff } .ours { fill: #0969da } .peer { fill: #8c959f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 }
  .page { fill: #0d1117 } .ours { fill: #4493f8 } .peer { fill: #6e7681 }
}
</style>"""

Results = dict[str, dict[str, int]]


def read(lines: Iterable[str]) -> Results:
    results: Results = {}
    for line in lines:
        if line.startswith("{"):
            row = json.loads(line)
        elif found := PLAIN_LINE.match(line):
            row = {name: value.replace(",", "") for name, value in found.groupdict().items()}
        else:
            continue
        results.setdefault(row["work"], {}).update({OURS: int(row[OURS]), row["peer"]: int(row["theirs"])})
    return results


def text(x: float, y: int, classes: str, content: str) -> str:
    return f'<text x="{x:.0f}" y="{y}" class="{classes}">{escape(content)}</text>'


def bar(y: int, entrant: str, rate: int, fastest: int) -> list[str]:
    length = max(1, LONGEST_BAR * rate / max(1, fastest))
    weight, colour = ("strong", "ours") if entrant == OURS else ("plain", "peer")
    return [text(BARS_LEFT - 8, y, f"name {weight}", NAMES.get(entrant, entrant)),
            f'<rect x="{BARS_LEFT}" y="{y - 12}" width="{length:.1f}" height="15" rx="2" class="{colour}"/>',
            text(BARS_LEFT + length + 6, y, weight, f"{rate:,}")]


def draw(results: Results) -> str:
    y = MARGIN + 12
    shapes = [text(MARGIN, y, "note", "Tasks finished per second. Longer is better; each group has its own scale.")]
    for work, rates in results.items():
        y += ROW + 12
        shapes.append(text(MARGIN, y, "strong", TITLES.get(work, work)))
        for entrant, rate in sorted(rates.items(), key=lambda item: -item[1]):
            y += ROW
            shapes += bar(y, entrant, rate, max(rates.values()))
    height = y + MARGIN + 4
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        'role="img">',
        "<title>Tasks finished per second by taskpoold and its peers</title>", STYLE,
        f'<rect width="{WIDTH}" height="{height}" rx="6" class="page"/>', *shapes, "</svg>"])


def main() -> None:
    argparse.ArgumentParser(prog="bench/chart", description=__doc__).parse_args()
    try:
        results = read(sys.stdin)
    except (KeyError, ValueError) as error:
        sys.exit(f"stdin is not the output of bench/compare: {error!r}")
    if not results:
        sys.exit("stdin has no results of bench/compare")
    print(draw(results))


if __name__ == "__main__":
    main()
