"""Commits, pull requests, and the points of a chart."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dashboard import links
from dashboard.models import Point, Project, PullRequest, Series
from dashboard.reading.commits import Standing
from dashboard.reading.names import metric_name
from dashboard.reading.points import Window
from dashboard.reading.recent import HeatRow
from dashboard.reading.series import Shelf
from dashboard.tables import cells
from dashboard.tables.table import Cell, Column, Table


def commit_table(project: Project, standings: Sequence[Standing]) -> Table:
    columns = [
        Column("Subject", "wide"),
        Column("Commit"),
        *(Column("Results"), Column("Incident"), Column("Committed", "number")),
        *(Column(side, "tight", exported=False) for side in ("Base", "Head")),
    ]
    rows = [
        [
            Cell(
                commit.subject,
                url=links.commit(project, commit.sha),
                note=" · ".join([commit.author, *each.tags]),
            ),
            Cell(commit.sha[:7], commit.sha, style="code quiet"),
            _results(each.results),
            cells.status(
                each.incident.direction, url=links.page(project, "incident", each.incident.pk)
            )
            if each.incident
            else Cell(),
            cells.moment(commit.committed_at),
            *(Cell(value=commit.sha, choice=side) for side in ("base", "head")),
        ]
        for each in standings
        for commit in [each.commit]
    ]
    return Table("commits", f"On {project.branch}", columns, rows)


def _results(counts: Mapping[str, int]) -> Cell:
    worst = next((name for name in ("failed", "invalid", "ok") if name in counts), None)
    if worst is None:
        return Cell("not measured", style="quiet")
    rest = ", ".join(f"{count} {name}" for name, count in counts.items() if name != worst)
    return Cell(f"{counts[worst]} {worst}", note=rest, style=f"pill {cells.tone_of(worst)}")


def pull_table(project: Project, pulls: Iterable[PullRequest]) -> Table:
    columns = [Column("Pull request", "wide"), Column("Verdict"), Column("Updated", "number")]
    rows = [
        [
            Cell(
                f"{pull} {pull.title}",
                url=links.page(project, "compare", pull=pull.number),
                note=pull.author + ", from a fork" * pull.fork,
            ),
            cells.status(pull.standing or "pending"),
            cells.moment(pull.updated_at),
        ]
        for pull in pulls
    ]
    return Table("pulls", "Open pull requests", columns, rows, limit=20)


def series_table(project: Project, shelf: Shelf, series: Sequence[Series]) -> Table:
    shares = ("Noise", "Smallest detectable change", "Threshold")
    columns = [
        *(Column("Case", "wide"), Column("Hardware"), Column("Metric")),
        *(Column(name, "number") for name in shares),
        Column("Badge", "number", exported=False),
    ]
    rows = [
        [
            cells.case(each.case, links.trend(project, each.case, each.metric)),
            *(Cell(each.case.hardware), Cell(metric_name(each.metric), each.metric)),
            *map(cells.share, (each.noise, each.detectable_change, shelf.threshold(each))),
            Cell("SVG", url=links.page(project, "series-badge", each.pk)),
        ]
        for each in series
    ]
    return Table("series", "The series on this page", columns, rows, sortable=True, limit=8)


def point_table(series: Sequence[Series], window: Window) -> Table:
    """Every point, where the chart may show fewer."""
    by_id = {each.pk: each for each in series}
    points = Point.objects.filter(series__in=series, position__range=(window.start, window.end))
    values: Iterable[tuple[Any, ...]] = points.order_by("series", "position").values_list(
        "series", "commit__sha", "commit__subject", "value", "low", "high", "count"
    )
    about = {
        pk: [Cell(text) for text in (str(s.case), s.case.hardware, s.case.tool, s.metric, s.unit)]
        for pk, s in by_id.items()
    }
    names = "Case Hardware Tool Metric Unit Commit Subject Median Lowest Highest Samples"
    rows = [[*about[pk], *(Cell(value=each) for each in rest)] for pk, *rest in values]
    return Table("points", "Points", list(map(Column, names.split())), rows)


def heat_table(rows: Sequence[HeatRow]) -> Table:
    names = ["Model or benchmark", "Hardware", "Case", "Metric", "Change", "Reading"]
    body = [
        [
            *(Cell(row.value), Cell(cell.hardware)),
            *map(Cell, (str(moved.series.case), moved.series.metric) if moved else ("", "")),
            Cell(value=moved.change if moved else None),
            Cell(moved.tone if moved else "not measured"),
        ]
        for row in rows
        for cell in row.cells
        for moved in [cell.movement]
    ]
    return Table("heat", "Recent change", list(map(Column, names)), body)
