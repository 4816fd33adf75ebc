from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.charts.trends import Filters, charts_of, draw
from dashboard.models import Project, Series
from dashboard.views.access import project_page

_CHARTS_PER_PAGE = 24
_CHARTS_AT_HOME = 2
_RECENT_JOBS = 10


def home(request: HttpRequest) -> HttpResponse:
    cards = [
        {
            "project": project,
            "charts": draw(
                project, charts_of(Series.objects.of(project), Filters())[:_CHARTS_AT_HOME]
            ),
            "waiting": project.jobs.unfinished().count(),
        }
        for project in Project.objects.visible_to(request.user).order_by("name")
    ]
    return render(request, "home.html", {"cards": cards})


@project_page
def trends(request: HttpRequest, project: Project) -> HttpResponse:
    series = list(Series.objects.of(project))
    filters = Filters(*(request.GET.get(name, "") for name in Filters._fields))
    page = Paginator(charts_of(series, filters), _CHARTS_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "project": project,
        "menus": filters.menus(series),
        "page": page,
        "charts": draw(project, list(page)),
        "has_series": bool(series),
        "jobs": project.jobs.select_related("commit", "base").order_by("-pk")[:_RECENT_JOBS],
    }
    return render(request, "project.html", context)
