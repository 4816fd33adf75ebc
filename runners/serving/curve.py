"""Several runs against one server, as a table and a curve for a terminal."""

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from runners.serving.rate_search import attainment
from runners.serving.report import Report
from runners.units import format_quantity

_COLUMNS = {
    "request_throughput": "requests",
    "output_throughput": "output",
    "median_ttft": "TTFT",
    "p99_ttft": "p99 TTFT",
    "median_tpot": "TPOT",
}
_WIDTH, _HEIGHT = 56, 12
# So many runs can be told apart on the curve.
MOST_RUNS = len(ascii_lowercase)


def as_curve(reports: Sequence[Report]) -> str:
    valid = sum(report.status == "ok" for report in reports)
    summary = f"Valid runs: {valid} of {len(reports)}."
    return "\n".join([*_table(reports), summary, "", *_plot(reports)]).rstrip()


def _table(reports: Sequence[Report]) -> Iterator[str]:
    judged = any(report.workload.goodput for report in reports)
    yield _row("", ["concurrency", "rate", *_COLUMNS.values(), *(["met goals"] if judged else [])])
    for letter, report in zip(ascii_lowercase, reports, strict=False):
        workload, metrics = report.workload, report.metrics()
        rate = workload.request_rate
        cells = [str(workload.concurrency), rate if rate == "inf" else f"{rate:.3g}"]
        cells += [
            format_quantity(found.median, found.unit) if (found := metrics.get(name)) else "-"
            for name in _COLUMNS
        ]
        if judged:
            cells.append("-" if report.summary.good is None else f"{attainment(report):.0%}")
        yield _row(letter, cells) + ("" if report.status == "ok" else f"  {report.status.upper()}")


def _row(letter: str, cells: Sequence[str]) -> str:
    return f"{letter:>2}" + "".join(f"{cell:>13}" for cell in cells)


def _plot(reports: Sequence[Report]) -> Iterator[str]:
    """A request's whole time against throughput, which every server's stream shows."""
    points = {
        letter: (metrics["request_throughput"].median, metrics["median_e2el"].median)
        for letter, report in zip(ascii_lowercase, reports, strict=False)
        if report.status == "ok" and (metrics := report.metrics())
    }
    if len(points) < 2:
        return
    right, top = (max(values) for values in zip(*points.values(), strict=True))
    grid = [[" "] * (_WIDTH + 1) for _ in range(_HEIGHT + 1)]
    for letter, (across, up) in points.items():
        row, column = grid[round(_HEIGHT * (1 - up / top))], round(_WIDTH * across / right)
        row[column] = letter if row[column] == " " else "*"
    yield "Median time of a request, against throughput"
    for number, row in enumerate(grid):
        label = {0: format_quantity(top, "s"), _HEIGHT: "0"}.get(number, "")
        yield f"{label:>10} |{''.join(row)}".rstrip()
    yield f"{'':>10} +{'-' * (_WIDTH + 1)}"
    yield f"{'':>12}0{format_quantity(right, 'req/s'):>{_WIDTH}}"
