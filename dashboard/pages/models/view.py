"""Models and hardware, side by side."""

from collections.abc import Iterable, Sequence

from django.http import HttpRequest, HttpResponse
from django.views.decorators.gzip import gzip_page

from dashboard.models import Point, Project, Series
from dashboard.pages.models import charts
from dashboard.pages.models.accuracy import accuracy_charts
from dashboard.pages.models.tables import LATENCIES, serving_table
from dashboard.pages.models.versus import versus
from dashboard.pages.widgets import query, responses
from dashboard.pages.widgets.access import project_page
from dashboard.pages.widgets.mixed_commits import mixed
from dashboard.pages.widgets.sections import Section
from dashboard.pages.widgets.stages import stages_by_frames
from dashboard.series.accuracy import accuracies
from dashboard.series.index import Menu, SeriesIndex, menus
from dashboard.series.names import listed, metric_name, natural
from dashboard.series.serving import (
    STATISTICS,
    ServingRow,
    serving_cases,
    serving_rows,
    usual_statistic,
)


@gzip_page
@project_page
def models(request: HttpRequest, project: Project) -> HttpResponse:
    index, filters = SeriesIndex(project), query.filters(request)._replace(metric="")
    every = serving_cases(index)
    cases = list(filter(filters.admit, every))
    statistic = query.choice(request, "statistic", ["", *STATISTICS])
    statistic = statistic or usual_statistic(index, cases)
    latency = query.choice(request, "latency", LATENCIES)
    at, mistake = query.commit_field(request, project, "commit")
    rows = serving_rows(index, cases, at)
    compared = versus(request, index, rows, statistic)
    context = {
        "project": project,
        "measured": bool(rows or (every and (at or mistake or filters.given()))),
        "mistake": mistake,
        "at": at,
        "menus": menus(filters, every),
        "looks": [
            Menu("statistic", statistic, list(STATISTICS)),
            Menu("latency", latency, list(LATENCIES)),
        ],
        "versus": compared.menus,
        "mixed": mixed(rows),
        "absent": _other_statistics(rows, dict.fromkeys([latency, "ttft"]), statistic),
        "tokenless": listed(r.model for r in rows if r.readings and not charts.throughput(r)),
        "table": serving_table(project, rows, statistic),
        "against": compared.table,
        "sections": [
            _by_load(request, rows, charts.latency(latency, statistic)),
            _by_accuracy(request, rows, accuracies(index, cases, at)),
            _by_modality(request, rows, charts.latency(latency, statistic)),
            _by_frames(request, rows, charts.latency("ttft", statistic)),
            Section.of(request, "Stages by frame count", [*stages_by_frames(rows)]),
        ],
    }
    return responses.page(request, "models.html", context)


def _by_load(request: HttpRequest, rows: Sequence[ServingRow], delay: charts.Read) -> Section:
    title, found = "Throughput against latency, by concurrency", [*charts.load_curves(rows, delay)]
    why = "No model here has output throughput and this latency at two concurrencies."
    return Section.of(request, title, found, why * _any_has(rows, "concurrency"))


def _by_accuracy(
    request: HttpRequest, rows: Sequence[ServingRow], scores: Sequence[tuple[Series, Point]]
) -> Section:
    found = [*accuracy_charts(rows, scores)]
    why = "No model here has both an accuracy and an output throughput."
    return Section.of(request, "Accuracy against speed", found, why * bool(scores))


def _by_modality(request: HttpRequest, rows: Sequence[ServingRow], delay: charts.Read) -> Section:
    found = [
        *charts.modality_bars(rows, charts.throughput, "higher"),
        *charts.modality_bars(rows, delay, "lower"),
    ]
    found.sort(key=lambda chart: natural(chart.title))
    why = (
        "No model here has valid results for both image and video in one benchmark, "
        "on one hardware and under the same load."
    )
    return Section.of(request, "Image beside video", found, why * _any_has(rows, "modality"))


def _by_frames(request: HttpRequest, rows: Sequence[ServingRow], ttft: charts.Read) -> Section:
    found = [
        *charts.frame_curves(rows, ttft),
        *charts.frame_curves(rows, charts.memory(rows)),
    ]
    found.sort(key=lambda chart: natural(chart.title))
    why = "No model here has this TTFT or its memory at two frame counts."
    return Section.of(request, "By frame count", found, why * _any_has(rows, "frames"))


def _other_statistics(
    rows: Sequence[ServingRow], latencies: Iterable[str], statistic: str
) -> list[tuple[str, str]]:
    """Who is missing from the charts of a latency, and the statistic that would show them."""
    notes = []
    for name in latencies:
        found = [(row.model, row.latency(name, statistic)) for row in rows]
        others = {m: r.metric for m, r in found if r and not r.metric.startswith(statistic)}
        if others:
            wanted = metric_name(f"{statistic}_{name}")
            note = f"Charts of {wanted} leave out the cases of {listed(others)} that lack it."
            notes.append((note, next(iter(others.values())).partition("_")[0]))
    return notes


def _any_has(rows: Sequence[ServingRow], name: str) -> bool:
    return any(name in row.case.params for row in rows)
