"""Charts series along the history. Models and hardware share a chart, as separate lines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from dashboard.models import Point, Project, Series
from dashboard.pages.widgets import figure, links
from dashboard.pages.widgets.figure import Chart, Key, Scale
from dashboard.pages.widgets.trends import timeline
from dashboard.pages.widgets.trends.course import Course
from dashboard.pages.widgets.trends.marks import marks_of
from dashboard.pages.widgets.trends.panels import Panel
from dashboard.pages.widgets.trends.plot import Plot, along_commits, along_releases
from dashboard.pages.widgets.trends.traces import Line, line_traces, value_axis
from dashboard.series.index import Filters
from dashboard.series.names import joined, metric_name
from dashboard.series.points import Window, opening_points
from runners.protocol.references import RATIO_METRICS
from runners.protocol.results import OWN_TOOL
from runners.units import format_quantity

_NO_RELEASE = "No release is measured in this range. Queue the tags on the Commits page."


@dataclass(frozen=True)
class Look:
    by_date: bool = False
    relative: bool = False
    # The position that relative values refer to. None means each line's first point.
    baseline: int | None = None
    # The baseline's id. A release off the default branch has points that its position lacks.
    baseline_commit: int | None = None
    by_release: bool = False
    # Whether to keep to the window even if the points on either side of a shift are outside it.
    clipped: bool = False
    # Whether to show times as they were taken, even where a reference commit adjusts them.
    raw: bool = False


def trend_charts(
    project: Project, panels: Sequence[Panel], window: Window, look: Look
) -> list[Chart]:
    series = [each for panel in panels for each in panel.series]
    if look.by_release:
        plot = along_releases(project, series, window, raw=look.raw)
    else:
        plot = along_commits(
            project, series, window, by_date=look.by_date, clipped=look.clipped, raw=look.raw
        )
    bases = _bases(series, plot, look) if look.relative else None
    return [_chart(project, p, list(_lines(p, plot, bases)), plot, look.raw) for p in panels]


def _bases(series: Sequence[Series], plot: Plot, look: Look) -> dict[int, float]:
    """By series, the value that a relative chart shows as 0%."""
    if look.baseline is None:
        firsts = {pk: [*c.path[:1], *c.off_branch[:1]] for pk, c in plot.courses.items()}
        return {pk: min(ds, key=lambda dot: dot.position).value for pk, ds in firsts.items() if ds}
    own = Point.objects.filter(series__in=series, commit=look.baseline_commit or 0)
    points = [*opening_points(series, look.baseline).values(), *own]
    return {point.series_id: point.value if look.raw else point.judged for point in points}


def _lines(panel: Panel, plot: Plot, bases: Mapping[int, float] | None) -> Iterator[Line]:
    courses = [plot.courses[each.pk] for each in panel.series]
    values = [dot.value for course in courses for dot in (*course.path, *course.off_branch)]
    shared = Scale.fitting(values, panel.series[0].unit)
    for each, course in zip(panel.series, courses, strict=True):
        line = Line(each, panel.name_of(each), course, shared, 0)
        if bases is None:
            yield line
        elif base := bases.get(each.pk):
            yield replace(line, scale=Scale("%", base / 100), offset=100)
        else:  # A value cannot be shown as a percentage of zero.
            yield replace(line, course=Course(), scale=Scale("%", 1), offset=100)


def _chart(project: Project, panel: Panel, lines: Sequence[Line], plot: Plot, raw: bool) -> Chart:
    first, history, axis = panel.series[0], plot.history, plot.axis
    data = [
        line.owning(trace)
        for index, line in enumerate(lines)
        for trace in line_traces(index, line, axis)
    ]
    marks = list(marks_of(project, lines, plot))
    marked = {at for _, trace in marks for at in trace["customdata"]}
    positions = sorted(marked.union(*(line.course.positions for line in lines)))
    start, end = (positions[0], positions[-1]) if positions else (0, -1)
    if tags := {at: name for at, name in history.tags.items() if start <= at <= end}:
        notes = {at: f"<b>{figure.text(name, 40)}</b>" for at, name in tags.items()}
        marks.append((timeline.RELEASE, axis.marks(timeline.RELEASE, notes, 1.0)))
    layout = {
        "xaxis": axis.axis(positions),
        "yaxis": value_axis(lines),
        "yaxis2": timeline.MARK_AXIS,
        "annotations": axis.tag_labels(tags, end - start + 1),
        "margin": {"t": 24 if tags else 12, "r": 26},
        "meta": {
            "commits": axis.directory([*positions, *tags]),
            "zoom": plot.zoomable,
            "filters": urlencode(Filters.covering(panel.series).given(), doseq=True),
            # For fitting the axis to the lines that the legend leaves showing.
            "ranges": {
                figure.text(each.name): value_axis([each])["range"]
                for each in lines
                if each.course.path
            },
        },
    }
    keys = [_key(project, index, line, raw) for index, line in enumerate(lines)]
    subtitle = joined(metric_name(first.metric), _values_shown(lines))
    chart = Chart(panel.title, subtitle, data, layout, keys, first.better, 220)
    chart.data += [trace for _, trace in marks]
    chart.marks = list(dict.fromkeys(key for key, _ in marks))
    if not positions:
        chart.data = []
        chart.empty = "No point in this range of commits." if plot.zoomable else _NO_RELEASE
    return chart


def _values_shown(lines: Sequence[Line]) -> str:
    courses = [line.course for line in lines]
    adjusted = [dot.is_adjusted for c in courses for dot in {*c.dots, *c.off_branch}]
    if not any(adjusted):
        return "raw" if any(_may_be_adjusted(line.series) for line in lines) else ""
    # A line's first reference has no ratio, and needs none.
    exceptions = ", where there is one" if adjusted.count(False) > len(lines) else ""
    return f"from the ratio to a reference commit{exceptions}"


def _may_be_adjusted(series: Series) -> bool:
    return series.metric in RATIO_METRICS and series.case.tool == OWN_TOOL


def _key(project: Project, index: int, line: Line, raw: bool) -> Key:
    series, dots, note = line.series, line.course.dots, "noise not known yet"
    if raw and _may_be_adjusted(series):  # The stored noise may be the adjusted line's.
        note = ""
    elif series.noise is not None and series.detectable_change is not None:
        note = joined(f"noise {series.noise:.1%}", f"detects {series.detectable_change:.1%}")
    value = format_quantity(dots[-1].value, series.unit) if dots else "–"
    url = links.trend(project, series.case, series.metric)
    return figure.key(index, line.name, value, note, url)
