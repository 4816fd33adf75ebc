"""Serving cases side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dashboard.models import Project
from dashboard.pages.models.charts import throughput
from dashboard.pages.widgets import cells, links
from dashboard.pages.widgets.mixed_commits import mixed
from dashboard.pages.widgets.table import Cell, Column, Table, Values
from dashboard.series.names import metric_name, param
from dashboard.series.serving import AXES, STATISTICS, Pair, Reading, ServingRow
from runners.units import format_quantity

LATENCIES = ("ttft", "tpot")


def serving_table(project: Project, rows: Sequence[ServingRow], statistic: str) -> Table:
    latencies = [f"{statistic}_{name}" for name in LATENCIES]
    prices = project.suite.prices
    priced = any(row.case.hardware in prices for row in rows)
    columns = [
        *_case_columns(rows),
        Column("Hardware"),
        Column("Output throughput", "number", "tok/s"),
        Column("Requests", "number", "req/s"),
        *(Column(metric_name(name), "number", "s") for name in latencies),
        Column("Cost per million output tokens", "number", shown=priced, exported=priced),
        Column("Commit"),
    ]
    body = [
        [
            *_case_cells(project, row),
            Cell(row.case.hardware),
            _reading(row.readings.get("output_throughput"))
            if row.result.status == "ok"
            else Cell(row.result.status, "", style=f"pill {cells.tone_of(row.result.status)}"),
            _reading(row.readings.get("request_throughput")),
            *(_latency(row, name, statistic) for name in LATENCIES),
            cells.quantity(row.cost_per_million(prices), ""),
            replace(cells.commit(project, row.result.commit), details=_the_rest(row, latencies)),
        ]
        for row in rows
    ]
    return Table("serving", "Every case", columns, body, sortable=True, limit=16)


def _the_rest(row: ServingRow, latencies: Sequence[str]) -> Values:
    """For a CSV, the status and the readings that have no column on the page."""
    shown = {"output_throughput", "request_throughput", *latencies}
    rest = (each for name, each in sorted(row.readings.items()) if name not in shown)
    return {
        "Status": row.result.status,
        **{f"{metric_name(r.metric)} ({r.unit})": r.value for r in rest},
    }


def versus_table(
    project: Project, title: str, pairs: Sequence[Pair], statistic: str, newest: Sequence[Pair] = ()
) -> Table:
    """The second of each pair, relative to the first.

    `newest` are the same pairs at each side's newest result, where `pairs` may be older.
    """
    rates = {"output_throughput": 1}
    if any("request_throughput" in r.readings and not throughput(r) for _, r in pairs):
        rates["request_throughput"] = 1
    metrics = {**rates, **{f"{statistic}_{name}": -1 for name in LATENCIES}}
    rows = [new for _, new in pairs]
    cautions = [_caution(*both, metrics) for both in zip(pairs, newest or pairs, strict=True)]
    several = len({row.case.hardware for row in rows}) > 1
    columns = [
        *_case_columns(rows),
        Column("Hardware", shown=several),
        *(Column(metric_name(name), "number", "relative change") for name in metrics),
        Column("Caution", "wide", shown=any(cautions), exported=any(cautions)),
        Column("Commit"),
    ]
    body = [
        [
            *_case_cells(project, new),
            Cell(new.case.hardware),
            *(_ratio(old, new, name, sign) for name, sign in metrics.items()),
            Cell(value=caution, note=caution, details={}),
            replace(
                cells.commit(project, new.result.commit),
                details={"Commit against": old.result.commit.sha},
            ),
        ]
        for (old, new), caution in zip(pairs, cautions, strict=True)
    ]
    return Table("hardware", title, columns, body, True, limit=8)


def _caution(pair: Pair, newest: Pair, metrics: Iterable[str]) -> str:
    """Why a change is missing, and what else differs between the two and may be its cause."""
    old, new = pair
    if bad := next((row.result for row in pair if row.result.status != "ok"), None):
        return f"One side's newest run, at {bad.commit}, is {bad.status}."
    cautions = [mixed(pair)]
    if mixed(newest) and not mixed(pair):
        cautions.append("Last measured at different commits. This is the newest they share.")
    if old.case.tool != new.case.tool:
        cautions.append("Each tool defines these metrics in its own way.")
    if lone := [name for name in metrics if (name in old.readings) != (name in new.readings)]:
        cautions.append(f"Only one side has {', '.join(map(metric_name, lone))}.")
    return " ".join(filter(None, cautions))


def _case_columns(rows: Sequence[ServingRow]) -> list[Column]:
    has = {name for row in rows for name in row.case.params}
    return [
        Column("Model", "wide"),
        Column("Workload", shown=False),
        Column("Modality", shown="modality" in has),
        Column("Concurrency", "number", shown="concurrency" in has),
    ]


def _case_cells(project: Project, row: ServingRow) -> list[Cell]:
    concurrency = param(row.case, "concurrency")
    url = links.page(project, "result", row.result.pk)
    rest = {name: value for name, value in row.case.params.items() if name not in AXES}
    return [
        Cell(
            row.model,
            param(row.case, "model") or row.model,
            url,
            row.workload,
            "inline",
            details={},
        ),
        Cell(row.case.benchmark, details={**cells.parameters(rest), "Tool": row.case.tool}),
        Cell(param(row.case, "modality")),
        Cell(concurrency.replace("inf", "∞"), concurrency),
    ]


def _reading(reading: Reading | None) -> Cell:
    return cells.quantity(reading.value, reading.unit) if reading else Cell()


def _latency(row: ServingRow, name: str, statistic: str) -> Cell:
    reading = row.latency(name, statistic)
    if reading is None or reading.metric.startswith(statistic):
        return _reading(reading)
    # Another statistic is shown with its name, but is neither sorted nor exported as this one.
    other = reading.metric.partition("_")[0]
    return Cell(
        format_quantity(reading.value, reading.unit), "", note=other, style="inline", details={}
    )


def _ratio(old: ServingRow, new: ServingRow, metric: str, sign: int) -> Cell:
    """Without the statistic that was asked for, it shows another that both sides have."""
    others = (f"{each}_{metric.partition('_')[2]}" for each in STATISTICS)
    used = next((n for n in (metric, *others) if n in old.readings and n in new.readings), None)
    if not (used and old.readings[used].value):
        return Cell()
    before, after = old.readings[used], new.readings[used]
    change = after.value / before.value - 1
    tone = "" if abs(change) < 0.05 else "better" if change * sign > 0 else "worse"
    tone = "" if mixed([old, new]) else tone  # The code may be the cause.
    sides = {
        f"{metric_name(used)} {side} ({r.unit})": r.value
        for side, r in [("against", before), ("compared", after)]
    }
    note = " → ".join(format_quantity(each.value, each.unit) for each in (before, after))
    if used == metric:
        return cells.change(change, tone, note, sides)
    # As in the table of every case, it is neither sorted nor exported as the column's statistic.
    return replace(cells.change(change, tone, f"{used.partition('_')[0]} {note}", sides), value="")
