"""The home page, and a project's overview."""

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.views.decorators.gzip import gzip_page

from dashboard.models import Project
from dashboard.pages.overview.heat import heat_csv, heat_rows
from dashboard.pages.overview.summary import Overview
from dashboard.pages.overview.tables import drift_table
from dashboard.pages.overview.tiles import tiles_of
from dashboard.pages.widgets import query, responses
from dashboard.pages.widgets.access import project_page
from dashboard.pages.widgets.arrangement import arranged
from dashboard.pages.widgets.job_tables import job_table, listed
from dashboard.pages.widgets.trends.query import TrendPage, TrendQuery
from dashboard.series.baseline import baseline_of
from dashboard.series.drift import drifted, read_drifts

_TILES, _TILES_AT_HOME = 8, 4
_HEAT_ROWS = 12
_CHARTS = 4
_JOBS = 8
# With more series the charts are full and take as long as the rest of the page. Since they lie
# below the first screen, they then follow in a request of their own.
_MANY_SERIES = 100


def home(request: HttpRequest) -> HttpResponse:
    """Lists the projects. If there is only one, it shows that project's overview."""
    projects = list(Project.objects.visible_to(request.user).order_by("name"))
    if len(projects) == 1:
        # A filtered address must name its project, since others may see more projects here.
        if request.GET and "csv" not in request.GET:
            return redirect(f"{projects[0].get_absolute_url()}?{request.GET.urlencode()}")
        return overview(request, projects[0].name)
    summaries = [Overview.of(project) for project in projects]
    cards = [
        (each, tiles_of(each.statuses, _TILES_AT_HOME, None, each.index.models))
        for each in summaries
    ]
    return responses.page(request, "home.html", {"cards": cards})


@gzip_page
@project_page
def overview(request: HttpRequest, project: Project) -> HttpResponse:
    summary = Overview.of(project, query.number(request, "recent"))
    exported, expanded = query.text(request, "csv"), query.text(request, "all")
    asked = TrendQuery.of(request, project)
    if asked.mistake:
        raise asked.mistake
    if exported == "points":
        return responses.csv_file(asked.points(summary.index, _CHARTS))
    if query.text(request, "part") == "trends":
        return _charts_alone(request, _trends(asked, summary), project)
    heat = heat_rows(summary.index, summary.statuses, summary.empty)
    if exported == "heat":
        return responses.csv_file(heat_csv(heat))
    charts_follow = summary.standing.watched > _MANY_SERIES and not (
        request.GET or "HX-Request" in request.headers
    )

    shown_heat = heat if expanded == "heat" else heat[:_HEAT_ROWS]
    # As many rows of drift as make the table as tall as the heat map beside it.
    rows = max(3, len(shown_heat) * 5 // 6)
    baseline, drifts = baseline_of(project), drifted(project)
    listed_drifts = read_drifts(drifts if "drift" in (exported, expanded) else drifts[:rows])
    title = f"Drift since {baseline and baseline.name}"
    context = {
        "project": project,
        "summary": summary,
        "tiles": tiles_of(summary.statuses, _TILES, summary.window, summary.index.models),
        "heat": shown_heat,
        "heat_rows": len(heat),
        "baseline": baseline,
        "drift": drift_table(
            project,
            title,
            listed_drifts,
            rows,
            drifts.count(),
            summary.index.models,
            baseline.commit if baseline else None,
        ),
        "ranges": ["10", "100", "500"],
        "menus": arranged(summary.index, asked.filters, asked.overlay)[1],
        "trends": None if charts_follow else _trends(asked, summary),
        "jobs": job_table(listed(project.jobs.order_by("-pk"))[:_JOBS], "Recent jobs", brief=True),
    }
    return responses.page(request, "overview.html", context)


def _trends(asked: TrendQuery, summary: Overview) -> TrendPage:
    moved = {each.series.pk: each.loss for each in summary.statuses if each.moved}
    return asked.page(summary.index, _CHARTS, first=moved)


def _charts_alone(request: HttpRequest, trends: TrendPage, project: Project) -> HttpResponse:
    request.GET = QueryDict()  # The links among the charts lead to whole pages.
    context = {"project": project, "trends": trends, "anchor": "#trends"}
    return responses.page(request, "parts/trends.html", context)
