"""A result's metrics, samples, checks and conditions."""

from collections.abc import Mapping

from dashboard.models import Project, Result
from dashboard.pages.widgets import cells, links
from dashboard.pages.widgets.evidence.samples import spread
from dashboard.pages.widgets.table import Cell, Column, Table
from dashboard.series.names import metric_name, metric_order
from runners.formats.vllm.serve import LOAD_TOOL
from runners.protocol.results import OWN_TOOL, CaseResult


def metric_table(project: Project, result: Result, reported: CaseResult) -> Table:
    columns = [
        Column("Metric", "wide"),
        Column("Unit", shown=False),
        *(Column(name, "number") for name in ("Median", "Lowest", "Highest", "Spread", "Samples")),
        Column("Better"),
    ]
    rows = []
    for name in sorted(reported.metrics, key=metric_order):
        metric = reported.metrics[name]
        several, scatter = len(metric.samples) > 1, spread(metric.samples)
        rows.append(
            [
                Cell(
                    metric_name(name), name, links.page(project, "result", result.pk, metric=name)
                ),
                Cell(metric.unit),
                cells.quantity(metric.median, metric.unit),
                cells.quantity(min(metric.samples) if several else None, metric.unit),
                cells.quantity(max(metric.samples) if several else None, metric.unit),
                Cell() if scatter is None else Cell(f"± {scatter:.1%}", scatter),
                Cell(f"{len(metric.samples):,}", len(metric.samples)),
                Cell(metric.better, style="quiet"),
            ]
        )
    return Table("metrics", "Metrics", columns, rows, limit=8)


def sample_table(reported: CaseResult) -> Table:
    rows = [
        [Cell(name), Cell(metric.unit), Cell(value=run), Cell(value=sample)]
        for name, metric in reported.metrics.items()
        for run, sample in enumerate(metric.samples, 1)
    ]
    return Table("samples", "Samples", list(map(Column, ["Metric", "Unit", "Run", "Value"])), rows)


def check_table(reported: CaseResult) -> Table:
    columns = [Column("Check"), Column("Outcome"), Column("Evidence", "wide")]
    rows = [
        [Cell(metric_name(check.name)), cells.status(check.outcome), Cell(check.detail)]
        for check in reported.checks
    ]
    unseen = reported.tool not in (OWN_TOOL, LOAD_TOOL) and "request_throughput" in reported.metrics
    foot = "Another tool made this run, so its media and the server's caches were not checked."
    return Table("validity", "Validity", columns, rows, foot=foot if unseen else "")


def fact_table(name: str, title: str, facts: Mapping[str, str]) -> Table:
    rows = [[Cell(key), Cell(str(value))] for key, value in facts.items()]
    return Table(name, title, [Column("Name"), Column("Value", "path")], rows, limit=8)
