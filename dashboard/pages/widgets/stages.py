"""Charts of the stages of a request, stacked."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from dashboard.models import Case, Project
from dashboard.pages.widgets import figure
from dashboard.pages.widgets.figure import Chart, Key, Scale, quantity, text
from dashboard.pages.widgets.mixed_commits import mixed
from dashboard.series.index import SeriesIndex
from dashboard.series.names import case_name, joined, metric_name, natural, param, tool_name
from dashboard.series.points import Window, last_points
from dashboard.series.serving import ServingRow
from runners.verdicts.artifacts.stages import STAGE_METRICS

STAGES_TITLE = "Stages of a lone request's TTFT, which sampling lengthens"
_MOST_COMMITS = 40
_LETTERS = 40
# Stages are measured for a lone request, so these parameters make no difference to them.
_LOAD = ("concurrency", "request_rate")

# A bar's label, and its seconds by the metric of each stage.
_Bar = tuple[str, Mapping[str, float]]


def stages_by_commit(
    project: Project, index: SeriesIndex, cases: Sequence[Case], window: Window
) -> Iterator[Chart]:
    staged = {_title(case): case for case in reversed(cases) if _has_stages(index, case)}
    chosen = [staged[title] for title in sorted(staged, key=natural)]
    series = [s for case in chosen for n, s in index.metrics(case).items() if n in STAGE_METRICS]
    if not series:
        return
    points = last_points([each.pk for each in series], _MOST_COMMITS, until=window.end)
    values: dict[int, dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for each in series:
        for point in points[each.pk]:
            if point.position in window:
                values[each.case_id][point.position][each.metric] = point.value
    positions = {position for found in values.values() for position in found}
    shas = dict(project.commits.filter(position__in=positions).values_list("position", "sha"))
    for case in chosen:
        if bars := [(shas[at][:7], values[case.pk][at]) for at in sorted(values[case.pk])]:
            yield _stacked(_title(case), "Commit", bars[-_MOST_COMMITS:])


def stages_by_frames(rows: Sequence[ServingRow]) -> Iterator[Chart]:
    sweeps: dict[str, dict[str, ServingRow]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: natural(param(row.case, "frames"))):
        if _stage_times(row) and (frames := param(row.case, "frames")):
            sweeps[_title(row.case, "frames")].setdefault(frames, row)
    for title in sorted(sweeps, key=natural):
        if len(bars := [(frames, _stage_times(row)) for frames, row in sweeps[title].items()]) > 1:
            yield replace(_stacked(title, "Frames", bars), caution=mixed(sweeps[title].values()))


def _stage_times(row: ServingRow) -> dict[str, float]:
    return {name: each.value for name, each in row.readings.items() if name in STAGE_METRICS}


def _has_stages(index: SeriesIndex, case: Case) -> bool:
    return not STAGE_METRICS.keys().isdisjoint(index.metrics(case))


def _title(case: Case, *without: str) -> str:
    return joined(case_name(case, [*_LOAD, *without]), case.hardware, tool_name(case))


def _stacked(title: str, across: str, bars: Sequence[_Bar]) -> Chart:
    totals = [sum(times.values()) for _, times in bars]
    scale = Scale.fitting(totals, "s")
    data, keys = [], []
    for index, (metric, stage) in enumerate(STAGE_METRICS.items()):
        seconds = {at: times[metric] for at, (_, times) in enumerate(bars) if metric in times}
        if not seconds:
            continue
        # There are more stages than colours.
        name, striped = metric_name(stage), index >= figure.MOST_LINES
        trace = figure.bars(
            name,
            figure.colour(index),
            orientation="v",
            x=list(seconds),
            y=[scale(each) for each in seconds.values()],
            hovertext=[
                f"<b>{quantity(s, 's')}</b> {name}, of {quantity(totals[at], 's')}"
                f"<br>{across} {text(bars[at][0])}"
                for at, s in seconds.items()
            ],
        )
        trace["marker"]["pattern"] = {"shape": "/" if striped else "", "size": 5, "solidity": 0.25}
        data.append(trace)
        keys.append(Key(name, figure.colour(index), "striped" if striped else "square"))
    # From the last bar back, and as many as fit on a phone.
    fitting = _LETTERS // (2 + max(len(label[:12]) for label, _ in bars))
    ticks = range(len(bars) - 1, -1, -math.ceil(len(bars) / fitting))
    layout = {
        "barmode": "stack",
        "xaxis": {
            "title": {"text": across},
            "tickvals": list(ticks),
            "ticktext": [text(bars[at][0], 12) for at in ticks],
            "tickangle": 0,
            "showgrid": False,
            "zeroline": False,
            # A lone bar would fill the chart.
            "range": [-1.5, 1.5] if len(bars) == 1 else [-0.5, len(bars) - 0.5],
        },
        "yaxis": scale.axis(),
    }
    return Chart(title, STAGES_TITLE, data, layout, keys, "lower")
