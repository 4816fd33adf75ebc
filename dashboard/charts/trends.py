"""Charts series along the history. Models and hardware share a chart, as separate lines."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dashboard import links
from dashboard.charts import figure, timeline
from dashboard.charts.figure import Chart, Key, Layout, Scale, Trace
from dashboard.charts.panels import Panel
from dashboard.charts.thinning import thin
from dashboard.charts.timeline import Timeline
from dashboard.models import Project, Series, Shift
from dashboard.reading.history import History, history_of, landmarks
from dashboard.reading.names import joined, metric_name
from dashboard.reading.points import Dot, Window, opening_points
from runners.units import format_change, format_quantity

# Up to so many points, each has its own marker and a bar for its spread.
_FEW_POINTS = 40
# The axis spans at least this share of the level, so that noise looks like noise.
_LEAST_SPAN = 0.2


@dataclass(frozen=True)
class Look:
    by_date: bool = False
    relative: bool = False
    # The position that relative values refer to. None means each line's first point.
    baseline: int | None = None


@dataclass(frozen=True)
class _Line:
    series: Series
    name: str
    dots: Sequence[Dot]
    scale: Scale
    # What to take off a scaled value: 100 for percent of a baseline.
    offset: float

    def y(self, value: float) -> float:
        return self.scale(value - self.offset * self.scale.size)


def trend_charts(
    project: Project, panels: Sequence[Panel], window: Window, look: Look
) -> list[Chart]:
    series = [each for panel in panels for each in panel.series]
    history = history_of(project, series, window)
    drawn = {each.pk: _thinned(each, history) for each in series}
    positions = {dot.position for dots in drawn.values() for dot in dots} | set(history.tags)
    positions |= {failure.position for found in history.failures.values() for failure in found}
    # Bisection can name a commit that has no point.
    positions |= {s.after.position or 0 for found in history.shifts.values() for s in found}
    axis = Timeline(landmarks(project, positions), look.by_date)
    bases = {pk: dots[0].value for pk, dots in drawn.items() if dots} if look.relative else None
    if look.relative and look.baseline is not None:
        bases = {pk: point.value for pk, point in opening_points(series, look.baseline).items()}
    return [_chart(project, p, list(_lines(p, drawn, bases)), history, axis) for p in panels]


def _thinned(series: Series, history: History) -> list[Dot]:
    dots = history.dots[series.pk]
    marked = {shift.after.position for shift in history.shifts[series.pk]}
    marked |= timeline.condition_changes(dots, history).keys()
    keep = [at - side for at, dot in enumerate(dots) if dot.position in marked for side in (0, 1)]
    return [dots[at] for at in thin([dot.value for dot in dots], (at for at in keep if at >= 0))]


def _lines(
    panel: Panel, drawn: Mapping[int, list[Dot]], bases: Mapping[int, float] | None
) -> Iterator[_Line]:
    values = [dot.value for each in panel.series for dot in drawn[each.pk]]
    shared = Scale.fitting(values, panel.series[0].unit)
    for each in panel.series:
        if bases is None:
            yield _Line(each, panel.name_of(each), drawn[each.pk], shared, 0)
        else:  # Nothing is a percentage of zero.
            base = bases.get(each.pk, 0)
            dots = drawn[each.pk] if base else []
            yield _Line(each, panel.name_of(each), dots, Scale("%", base / 100 or 1), 100)


def _chart(
    project: Project, panel: Panel, lines: Sequence[_Line], history: History, axis: Timeline
) -> Chart:
    first = panel.series[0]
    data = [trace for index, line in enumerate(lines) for trace in _traces(index, line, axis)]
    marks = list(_marks(lines, history, axis))
    shown = [*data, *(trace for _, trace in marks)]
    positions = sorted({at for trace in shown for at in trace.get("customdata", ())} - {None})
    span = range(positions[0], positions[-1] + 1) if positions else range(0)
    if tags := {at: name for at, name in history.tags.items() if at in span}:
        notes = {at: f"<b>{figure.text(name, 40)}</b>" for at, name in tags.items()}
        marks.append((timeline.RELEASE, axis.marks(timeline.RELEASE, notes, 1.0)))
    layout = {
        "xaxis": axis.axis(positions),
        "yaxis": _value_axis(lines),
        "yaxis2": timeline.MARK_AXIS,
        "annotations": axis.tag_labels(tags, len(span)),
        "margin": {"t": 24 if tags else 12, "r": 26},
        "meta": {"commits": axis.directory([*positions, *tags])},
    }
    keys = [_key(project, index, line) for index, line in enumerate(lines)]
    chart = Chart(panel.title, metric_name(first.metric), data, layout, keys, first.better, 220)
    chart.data += [trace for _, trace in marks]
    chart.marks = list(dict.fromkeys(key for key, _ in marks))
    if not positions:
        chart.data, chart.empty = [], "No point in this range of commits."
    return chart


def _key(project: Project, index: int, line: _Line) -> Key:
    series, note = line.series, "noise not known yet"
    if series.noise is not None and series.detectable_change is not None:
        note = joined(f"noise {series.noise:.1%}", f"detects {series.detectable_change:.1%}")
    value = format_quantity(line.dots[-1].value, series.unit) if line.dots else "–"
    url = links.trend(project, series.case, series.metric)
    return figure.key(index, line.name, value, note, url)


def _traces(index: int, line: _Line, axis: Timeline) -> Iterator[Trace]:
    # Plotly does not join points across a null, which leaves a gap where the settings changed.
    dots: list[Dot | None] = [*line.dots[:1]]
    for old, new in pairwise(line.dots):
        dots += [new] if old.settings == new.settings else [None, new]
    trace = figure.line(
        index,
        line.name,
        x=[dot and axis.x(dot.position) for dot in dots],
        y=[dot and line.y(dot.value) for dot in dots],
        customdata=[dot and dot.position for dot in dots],
        hovertemplate="<b>%{y}</b> %{fullData.name}<br>%{hovertext}<extra></extra>",
    )
    spread = any(dot.low != dot.high for dot in line.dots)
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
    yield trace


def _band(index: int, line: _Line, axis: Timeline) -> Trace:
    """From each point's lowest sample to its highest."""
    xs = [axis.x(dot.position) for dot in line.dots]
    return {
        "type": "scatter",
        "mode": "none",
        "x": xs + xs[::-1],
        "y": [line.y(d.high) for d in line.dots] + [line.y(d.low) for d in reversed(line.dots)],
        "fill": "toself",
        "fillcolor": figure.colour(index),
        "opacity": 0.14,
        "hoverinfo": "skip",
    }


def _marks(lines: Sequence[_Line], history: History, axis: Timeline) -> Iterator[tuple[Key, Trace]]:
    changes: dict[int, str] = {}
    for line in lines:
        changes |= timeline.condition_changes(line.dots, history)
        for shift in history.shifts[line.series.pk] if line.dots else []:
            at = shift.after.position or 0
            change = "" if shift.change is None else format_change(shift.change)
            if shift.status == Shift.Status.ENVIRONMENT:
                changes[at] = f"<b>{change} from the environment</b>"
                continue
            key = timeline.SHIFTS[shift.direction]
            note = f"<b>{change} {shift.direction}</b> {figure.text(line.name)}"
            level = next((d.value for d in line.dots if d.position >= at), shift.new_value)
            yield key, axis.marks(key, {at: note}, [line.y(level)])
    failures = [each for line in lines for each in history.failures[line.series.case_id]]
    for key, notes in [
        (timeline.BROKEN, timeline.failure_notes(failures, "failed")),
        (timeline.INVALID, timeline.failure_notes(failures, "invalid")),
        (timeline.ENVIRONMENT, changes),
    ]:
        if notes:
            yield key, axis.marks(key, notes, 0.0)


def _value_axis(lines: Sequence[_Line]) -> Layout:
    """It fits the medians and their usual spread. One wild sample must not flatten the line."""
    ends = []
    for line in (line for line in lines if line.dots):
        values = [dot.value for dot in line.dots]
        below = statistics.median(dot.value - dot.low for dot in line.dots)
        above = statistics.median(dot.high - dot.value for dot in line.dots)
        ends += [line.y(min(values) - below), line.y(max(values) + above)]
    low, high = min(ends, default=0), max(ends, default=0)
    least = _LEAST_SPAN * (lines[0].offset or abs(low + high) / 2)
    room = max(0.12 * (high - low), (least - (high - low)) / 2) or 1
    bottom = low - room if lines[0].offset or low < 0 else max(0, low - room)
    more = {"range": [bottom, high + room], "nticks": 5, "hoverformat": ",.4~r", "zeroline": False}
    if lines[0].offset:
        return more | {"ticksuffix": "%", "tickformat": "+~r", "hoverformat": "+.1f"}
    return lines[0].scale.axis(**more)
