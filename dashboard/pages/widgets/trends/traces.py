"""Draws one series' line with its spread, and fits the value axis to a chart's lines."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dashboard.models import Series
from dashboard.pages.widgets import figure
from dashboard.pages.widgets.figure import Layout, Scale, Trace
from dashboard.pages.widgets.trends.course import Course
from dashboard.pages.widgets.trends.timeline import Timeline
from dashboard.series.lines import scale_changes
from dashboard.series.points import Dot

# Up to so many points, each has its own marker and a bar for its spread.
_FEW_POINTS = 40
# The axis spans at least this share of the level, so that noise looks like noise.
_LEAST_SPAN = 0.2


@dataclass(frozen=True)
class Line:
    series: Series
    name: str
    course: Course
    scale: Scale
    # What to take off a scaled value: 100 for percent of a baseline.
    offset: float

    def y(self, value: float) -> float:
        return self.scale(value - self.offset * self.scale.size)

    def owning(self, trace: Trace) -> Trace:
        """Makes a trace hide with this line, and lead to this series when it is clicked."""
        meta = {**trace.get("meta", {}), "series": self.series.pk}
        return trace | {"legendgroup": figure.text(self.name), "meta": meta}


def line_traces(index: int, line: Line, axis: Timeline) -> Iterator[Trace]:
    dots = _with_gaps(line.course.dots)
    trace = figure.line(
        index,
        line.name,
        **_coordinates(dots, line, axis),
        customdata=[dot and dot.position for dot in dots],
        hovertemplate="<b>%{y}</b> %{fullData.name}<br>%{hovertext}<extra></extra>",
    )
    spread = any(dot.low != dot.high for dot in line.course.dots)
    if len(dots) > _FEW_POINTS:
        trace["line"]["width"] = 1.5
        trace["marker"] |= {"maxdisplayed": 7, "size": 6}
        if spread:
            yield _band(index, line, axis)
    elif spread:
        trace["error_y"] = {
            "array": [dot and line.scale(dot.high - dot.value) for dot in dots],
            "arrayminus": [dot and line.scale(dot.value - dot.low) for dot in dots],
            "thickness": 1,
            "width": 0,
            "color": figure.colour(index),
        }
    if line.course.path != line.course.dots:
        # A corner is not a measurement, so the line gets a trace with no markers and no hover text.
        yield {
            "type": "scatter",
            "mode": "lines",
            "name": f"{trace['name']}, line",
            "line": trace["line"],
            "hoverinfo": "skip",
            **_coordinates(_with_gaps(line.course.path), line, axis),
        }
        trace["mode"] = "markers"
    yield trace


def _with_gaps(dots: Sequence[Dot]) -> list[Dot | None]:
    """Puts a null where the settings or the scale changed. Plotly joins no points across one."""
    found: list[Dot | None] = [*dots[:1]]
    rescaled = scale_changes(dots)
    for old, new in pairwise(dots):
        found += [new] if old.settings == new.settings and new not in rescaled else [None, new]
    return found


def _coordinates(dots: Sequence[Dot | None], line: Line, axis: Timeline) -> Trace:
    return {
        "x": [dot and axis.x(dot.position) for dot in dots],
        "y": [dot and line.y(dot.value) for dot in dots],
    }


def _band(index: int, line: Line, axis: Timeline) -> Trace:
    """The area from each point's lowest sample to its highest."""
    path = line.course.path
    xs = [axis.x(dot.position) for dot in path]
    return {
        "type": "scatter",
        "mode": "none",
        "x": xs + xs[::-1],
        "y": [line.y(dot.high) for dot in path] + [line.y(dot.low) for dot in reversed(path)],
        "fill": "toself",
        "fillcolor": figure.colour(index),
        "opacity": 0.14,
        "hoverinfo": "skip",
    }


def value_axis(lines: Sequence[Line]) -> Layout:
    """It fits the medians and their usual spread. One wild sample must not flatten the line."""
    ends = []
    for line in lines:
        course = line.course
        ends += [line.y(value) for _, value in course.paired]
        if course.path:
            values = [dot.value for dot in (*course.path, *course.off_branch)]
            below = statistics.median(dot.value - dot.low for dot in course.path)
            above = statistics.median(dot.high - dot.value for dot in course.path)
            ends += [line.y(min(values) - below), line.y(max(values) + above)]
    low, high = min(ends, default=0), max(ends, default=0)
    least = _LEAST_SPAN * (lines[0].offset or abs(low + high) / 2)
    room = max(0.12 * (high - low), (least - (high - low)) / 2) or 1
    bottom = low - room if lines[0].offset or low < 0 else max(0, low - room)
    more = {"range": [bottom, high + room], "nticks": 5, "hoverformat": ",.4~r", "zeroline": False}
    if lines[0].offset:
        return more | {"ticksuffix": "%", "tickformat": "+~r", "hoverformat": "+.1f"}
    return lines[0].scale.axis(**more)
