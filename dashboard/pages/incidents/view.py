"""Incidents, and their triage."""

from django.contrib import messages
from django.db.models import Q
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from dashboard.incidents.coverage import coverage
from dashboard.incidents.headlines import brief_headlines, headlines
from dashboard.incidents.membership import final_span
from dashboard.incidents.reruns import HINTED
from dashboard.incidents.triage import ConflictError, triage
from dashboard.models import Direction, Incident, IncidentState, Point, Project
from dashboard.pages.incidents import tables
from dashboard.pages.incidents.forms import TriageForm
from dashboard.pages.widgets import links, query, responses
from dashboard.pages.widgets.access import members_only, project_page
from dashboard.pages.widgets.arrangement import index_of
from dashboard.pages.widgets.trends.charts import Look, trend_charts
from dashboard.pages.widgets.trends.panels import panels_of

_PER_PAGE = 50
_CHARTS = 2
_MOST_SUSPECTS = 11


@project_page
def incident_list(request: HttpRequest, project: Project) -> HttpResponse:
    menus = query.menus(request, state=IncidentState.values, direction=Direction.values)
    incidents = project.incidents.filter(query.matching(menus))
    newest_first = incidents.with_commits().order_by("-last__position", "-pk")
    page = query.page(request, newest_first, _PER_PAGE)
    table = tables.incident_table(project, brief_headlines(list(page), index_of(project)))
    context = {"project": project, "menus": menus, "page": page, "table": table}
    return responses.page(request, "incidents.html", context)


@project_page
def incident_detail(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    incident = _incident(project, pk)
    form = TriageForm(initial=model_to_dict(incident, list(TriageForm.base_fields)))
    return _page(request, project, incident, form)


@members_only
@project_page
@require_POST
def triage_incident(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    incident, form = _incident(project, pk), TriageForm(request.POST)
    if not form.is_valid():
        messages.error(request, "Nothing was saved. The triage form says why.")
        return _page(request, project, incident, form)
    try:
        triage(incident, request.user.get_username(), form.edits(), form.seen())
    except ConflictError as conflict:
        return _page(request, project, incident, form.rebased(incident, str(conflict)))
    messages.success(request, f"Saved. The incident is {incident.state}.")
    lost = incident.shifts.standing().filter(direction=Direction.REGRESSION, recovered=False)
    if incident.state == IncidentState.FIXED and lost.exists():
        messages.warning(request, "History shows no recovery yet. Only a person reopens it now.")
    return redirect(links.page(project, "incident", pk))


def _incident(project: Project, pk: int) -> Incident:
    incidents = project.incidents.with_commits().select_related("lead__series__case")
    return get_object_or_404(incidents, pk=pk)


def _may_split(incident: Incident) -> bool:
    """Whether its series share it only until bisection, which may be paused, has ended."""
    unsettled = incident.confirmed and not (incident.culprit or final_span(incident))
    return unsettled and incident.shifts.standing().count() > 1


def _page(
    request: HttpRequest, project: Project, incident: Incident, form: TriageForm
) -> HttpResponse:
    (headline,) = headlines([incident])
    order = {shift.series: index for index, shift in enumerate(headline.shifts)}
    panels = sorted(
        panels_of(order, models=headline.models),
        key=lambda panel: min(map(order.__getitem__, panel.series)),
    )
    lead = incident.lead or headline.shift
    own = Q(pk__in=incident.shifts.values("rerun")) | Q(pk__in=incident.shifts.values("proof"))
    probes = incident.probes.all() | project.jobs.filter(own)
    probes = probes.distinct().select_related("project", "commit", "base").defer("work")
    hinted = set(incident.probes.filter(HINTED).values_list("pk", flat=True))
    context = {
        "project": project,
        "incident": incident,
        "headline": headline,
        "suspects": list(dict.fromkeys([incident.first, incident.last])),
        "comparison": links.page(project, "compare", **headline.compared(list(probes))),
        "has_results": probes or not order or Point.objects.filter(series__in=order).exists(),
        "may_split": _may_split(incident),
        "opener": next((s for s in headline.shifts if s.series_id == incident.opened_for_id), None),
        "shifts": tables.shift_table(project, headline.shifts, incident),
        "bisection": tables.probe_table(
            project, list(probes), lead.series if lead else None, list(order), hinted
        ),
        "events": incident.events.order_by("-pk"),
        "form": form,
    }
    if incident.on_branch:
        span = (incident.first.position or 0, incident.last.position or 0)
        # A longer list is followed by its last commit, which takes the place of one.
        listed = _MOST_SUSPECTS - (headline.commits > _MOST_SUSPECTS)
        charts = trend_charts(project, panels[:_CHARTS], headline.window, Look())
        context |= {
            "suspects": project.commits.on_branch().filter(position__range=span)[:listed],
            "charts": [chart for chart in charts if chart.data],
            "reach": tables.reach_table(coverage(incident)),
        }
    return responses.page(request, "incident.html", context)
