"""Charts series along the history. Models and hardware share a chart, as separate lines."""

import html
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from dashboard.models import Case, Commit, Point, Project, Result, Series
from runners.protocol.fields import case_label
from runners.protocol.metrics import main_metrics
from runners.protocol.results import OWN_TOOL
from runners.units import format_quantity, readable_unit

_RECENT_COMMITS = 500
_TICKS = 5
# Okabe and Ito's palette, which colour-blind people can tell apart. Symbols repeat it.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
_SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "star", "hexagon"]


class Filters(NamedTuple):
    benchmark: str = ""
    model: str = ""
    hardware: str = ""
    metric: str = ""

    @classmethod
    def matching(cls, series: Series) -> "Filters":
        case = series.case
        return cls(case.benchmark, str(case.params.get("model", "")), case.hardware, series.metric)

    def admit(self, series: Series) -> bool:
        return all(
            want in ("", have) for want, have in zip(self, self.matching(series), strict=True)
        )

    def menus(self, series: Sequence[Series]) -> list[tuple[str, str, list[str]]]:
        """Each filter's name, its present value, and the values on offer."""
        rows = [self.matching(each) for each in series]
        return [
            (name, chosen, sorted({getattr(row, name) for row in rows} - {""}))
            for name, chosen in self._asdict().items()
        ]


@dataclass
class Chart:
    title: str
    series: list[Series]
    figure: dict[str, Any] = field(default_factory=dict)
    latest: list[tuple[str, str]] = field(default_factory=list)


def charts_of(series: Iterable[Series], filters: Filters) -> list[Chart]:
    """Without a metric to filter by, each case shows its main ones."""
    by_case: dict[Case, dict[str, Series]] = defaultdict(dict)
    for each in filter(filters.admit, series):
        by_case[each.case][each.metric] = each
    groups = defaultdict(list)
    for case, metrics in by_case.items():
        shared = {name: value for name, value in case.params.items() if name != "model"}
        for each in (metrics[name] for name in main_metrics(metrics)):
            groups[case_label(case.benchmark, shared), each.metric, each.unit].append(each)
    return [Chart(title, members) for (title, *_), members in sorted(groups.items())]


def draw(project: Project, charts: Sequence[Chart]) -> Sequence[Chart]:
    series = [each for chart in charts for each in chart.series]
    newest = project.commits.on_branch().last()
    start = (newest.position or 0) - _RECENT_COMMITS if newest else 0
    points = defaultdict(list)
    recent = Point.objects.on_branch().filter(series__in=series, position__gte=start)
    for point in recent.select_related("commit"):
        points[point.series_id].append(point)
    broken = defaultdict(list)
    results = Result.objects.history().exclude(status="ok").select_related("commit")
    for result in results.filter(case__in={s.case_id for s in series}, commit__position__gte=start):
        broken[result.case_id].append(result)
    for chart in charts:
        lines = [(each, points[each.pk]) for each in chart.series if points[each.pk]]
        chart.figure = _figure(lines, [r for each in chart.series for r in broken[each.case_id]])
        chart.latest = [(_name(s), format_quantity(line[-1].value, s.unit)) for s, line in lines]
    return charts


def _text(text: str) -> str:
    """Plotly reads labels as HTML, links included."""
    return html.escape(text, quote=False)


def _name(series: Series) -> str:
    case = series.case
    tool = "" if case.tool == OWN_TOOL else case.tool
    return " · ".join(filter(None, [str(case.params.get("model", "")), case.hardware, tool]))


def _about(commit: Commit) -> str:
    return f"{commit} {_text(commit.subject[:60])}"


def _figure(lines: Sequence[tuple[Series, list[Point]]], broken: list[Result]) -> dict[str, Any]:
    points = [point for _, line in lines for point in line]
    largest = max((abs(point.value) for point in points), default=0)
    unit, size = readable_unit(largest, lines[0][0].unit if lines else "")
    commits = {each.commit for each in points} | {each.commit for each in broken}
    ticks = sorted(commits, key=lambda commit: commit.position or 0, reverse=True)
    ticks = ticks[:: -(-len(ticks) // _TICKS) or 1]
    traces = [_line(series, line, size, index) for index, (series, line) in enumerate(lines)]
    return {
        "data": [*traces, _broken_marks(broken)] if broken else traces,
        "layout": {
            "xaxis": {
                "tickvals": [commit.position for commit in ticks],
                "ticktext": [commit.sha[:7] for commit in ticks],
                "type": "linear",
                "zeroline": False,
            },
            "yaxis": {"title": {"text": _text(unit)}, "rangemode": "tozero"},
            "shapes": [_break_mark(x) for x in {x for _, line in lines for x in _breaks(line)}],
        },
    }


def _breaks(line: Sequence[Point]) -> list[int]:
    """The positions at which the settings changed."""
    neighbours = pairwise(line)
    return [
        after.position or 0 for before, after in neighbours if before.settings != after.settings
    ]


def _line(series: Series, line: Sequence[Point], size: float, index: int) -> dict[str, Any]:
    breaks = _breaks(line)
    # Plotly does not join points across a null.
    drawn = [each for p in line for each in ([None, p] if p.position in breaks else [p])]
    colour = _COLOURS[index % len(_COLOURS)]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": _text(_name(series)),
        "x": [p and p.position for p in drawn],
        "y": [p and p.value / size for p in drawn],
        "error_y": {
            "array": [p and (p.high - p.value) / size for p in drawn],
            "arrayminus": [p and (p.value - p.low) / size for p in drawn],
            "thickness": 1,
            "width": 0,
        },
        "customdata": [p and p.commit.sha for p in drawn],
        "hovertext": [
            p and f"<b>{_text(format_quantity(p.value, series.unit))}</b><br>{_about(p.commit)}"
            for p in drawn
        ],
        "hoverinfo": "text",
        "line": {"color": colour, "width": 2},
        "marker": {"color": colour, "size": 7, "symbol": _SYMBOLS[index % len(_SYMBOLS)]},
    }


def _broken_marks(results: Sequence[Result]) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": "broken or invalid",
        "x": [result.commit.position for result in results],
        "y": [0] * len(results),
        "customdata": [result.commit.sha for result in results],
        "hovertext": [f"<b>{result.status}</b><br>{_about(result.commit)}" for result in results],
        "hoverinfo": "text",
        "cliponaxis": False,
        "marker": {"color": "#c62828", "size": 10, "symbol": "x"},
    }


def _break_mark(position: int) -> dict[str, Any]:
    return {
        "type": "line",
        **dict.fromkeys(["x0", "x1"], position - 0.5),
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": "#888", "dash": "dot", "width": 1},
        "label": {"text": "settings changed", "font": {"size": 10}},
    }
