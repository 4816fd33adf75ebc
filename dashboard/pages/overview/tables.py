"""Drift from the baseline."""

from collections.abc import Sequence

from dashboard.models import Commit, Project
from dashboard.pages.widgets import cells, links
from dashboard.pages.widgets.table import Cell, Column, Table
from dashboard.series.drift import Drift
from dashboard.series.names import ModelNames, case_name, joined, metric_name, tool_name
from runners.units import format_quantity


def drift_table(
    project: Project,
    title: str,
    drifts: Sequence[Drift],
    limit: int,
    total: int | None = None,
    models: ModelNames | None = None,
    baseline: Commit | None = None,
) -> Table:
    names = models or ModelNames.among(each.series.case for each in drifts)
    columns = [
        *(Column("Series", "wide"), Column("Unit", shown=False)),
        *(Column("Base", shown=False), Column("Now", shown=False), Column("Change", "number")),
        Column("Verdict", shown=False),
    ]

    def restarted(drift: Drift) -> bool:
        return baseline is not None and drift.since != baseline

    def row(drift: Drift) -> list[Cell]:
        series, judged = drift.series, drift.judgement
        case = series.case
        about = {"Hardware": case.hardware, "Metric": series.metric, "Since": drift.since.sha}
        levels = " → ".join(format_quantity(v, series.unit) for v in (judged.base, judged.head))
        return [
            Cell(
                case_name(series.case, ["model"]),
                case.benchmark,
                url=links.trend(project, series.case, series.metric),
                note=joined(
                    names.of(case), case.hardware, tool_name(case), metric_name(series.metric)
                ),
                details={**about, **cells.parameters(case.params), "Tool": case.tool},
            ),
            *(Cell(series.unit), Cell(value=judged.base), Cell(value=judged.head)),
            cells.change(
                None if judged.absolute else judged.change,
                cells.tone_of(judged.outcome),
                f"{levels}, since {drift.since.sha[:7]}" if restarted(drift) else levels,
                details={},
            ),
            Cell(judged.outcome),
        ]

    foot = (
        "Of the series with points on both sides, the worst come first. "
        "Each end rests on up to three points. "
        "Drift starts again after a change that was accepted, or that the host made."
    )
    rows = list(map(row, drifts))
    return Table("drift", title, columns, rows, limit=limit, total=total, foot=foot)
