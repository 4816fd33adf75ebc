"""Series along the history."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.gzip import gzip_page

from dashboard.models import Project
from dashboard.pages.trends.tables import series_table
from dashboard.pages.widgets import query, responses
from dashboard.pages.widgets.access import project_page
from dashboard.pages.widgets.arrangement import index_of
from dashboard.pages.widgets.sections import Section
from dashboard.pages.widgets.stages import stages_by_commit
from dashboard.pages.widgets.trends.query import TrendQuery
from dashboard.series.names import listed, metric_name

_CHARTS = 8


@gzip_page
@project_page
def trends(request: HttpRequest, project: Project) -> HttpResponse:
    asked, index = TrendQuery.of(request, project), index_of(project)
    exported = query.text(request, "csv")
    if exported == "points" and not asked.mistake:
        return responses.csv_file(asked.points(index, _CHARTS))
    shown = asked.page(index, _CHARTS)
    stages = list(stages_by_commit(project, index, [s.case for s in shown.series], shown.window))
    context = {
        "project": project,
        "asked": asked,
        "mistake": asked.mistake,
        "trends": shown,
        "unwatched": listed(metric_name(s.metric) for s in shown.series if not index.watch(s)),
        "stages": Section.of(request, "Stages", stages),
        "series": series_table(project, index, asked.series(index) if exported else shown.series),
    }
    return responses.page(request, "trends.html", context)
