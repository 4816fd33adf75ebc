"""One result, with all its evidence."""

import json

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.gzip import gzip_page

from dashboard.gates.differences import conditions_of, packages_of
from dashboard.models import Point, Project, Result
from dashboard.models.jobs import HISTORY_PURPOSES
from dashboard.pages.results import tables
from dashboard.pages.results.imports import Imports, module_table
from dashboard.pages.results.telemetry import telemetry_charts
from dashboard.pages.widgets import links, query, responses
from dashboard.pages.widgets.access import action, members_only, project_page
from dashboard.pages.widgets.evidence.charts import evidence_charts, flame_of
from dashboard.pages.widgets.evidence.startup import ALONE
from dashboard.pages.widgets.forms import ChangeForm
from dashboard.series.ingest.storing import set_hidden
from dashboard.series.names import metric_order
from runners.protocol.metrics import main_metrics
from runners.protocol.references import Reference
from runners.verdicts.artifacts.import_tree import ImportTree
from runners.verdicts.artifacts.serving import ServingArtifacts
from runners.verdicts.artifacts.speedscope import Speedscope
from runners.verdicts.artifacts.stages import TorchTrace

_HEADLINES = 4


@gzip_page
@project_page
def result_detail(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    result = _result(project, pk)
    reported = result.as_reported(artifacts=True)
    if query.text(request, "csv") == "samples":
        return responses.csv_file(tables.sample_table(reported))
    tree = ImportTree.of(reported)
    if tree and query.text(request, "csv") == "imports":
        return responses.csv_file(module_table(tree))
    main = sorted(main_metrics(reported.metrics), key=metric_order)
    metric = query.text(request, "metric") or next(iter(main), "")
    serving = ServingArtifacts.read(reported.artifacts)
    reference = result.reference and Reference(**result.reference)
    ratio = reference.ratio(reported, "wall_time") if reference else None
    charted = Point.objects.filter(series__case=result.case).exists()
    context = {
        "project": project,
        "result": result,
        "reported": reported,
        "trend": charted and links.trend(project, result.case),
        "headlines": [(name, reported.metrics[name]) for name in main[:_HEADLINES]],
        "metrics": tables.metric_table(project, result, reported),
        "ratio": ratio,
        "adjusted": reference and ratio and ratio * reference.metrics["wall_time"].level,
        "checks": tables.check_table(reported),
        "charts": list(evidence_charts({ALONE: reported}, metric)),
        "imports": tree and Imports.of(tree),
        "flame": flame_of(None, reported),
        "traced": TorchTrace.KEY in reported.artifacts,
        "diagnosis": serving.diagnosis,
        "telemetry": list(telemetry_charts(serving.telemetry)) if serving.telemetry else [],
        "environment": tables.fact_table("environment", "Environment", conditions_of(result)),
        "packages": tables.fact_table("packages", "Packages", packages_of(result)),
    }
    return responses.page(request, "result.html", context)


@gzip_page
@project_page
def speedscope(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    result = _result(project, pk)
    profile = get_object_or_404(result.artifacts, name=Speedscope.KEY)
    name = f"{result.commit}.speedscope.json"
    return responses.download(json.dumps(profile.content), "application/json", name)


@project_page
def torch_trace(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    result = _result(project, pk)
    trace = TorchTrace.parse(get_object_or_404(result.artifacts, name=TorchTrace.KEY).content)
    if trace is None:
        raise Http404
    return responses.download(trace.gzipped, "application/gzip", f"{result.commit}.trace.json.gz")


@members_only
@project_page
@action
def hide(request: HttpRequest, project: Project, pk: int) -> str:
    hidden = ChangeForm(request.POST, "hide", "show", default="show").change() == "hide"
    set_hidden(result := _result(project, pk), hidden)
    if hidden and result.purpose not in HISTORY_PURPOSES:
        return "It is kept, but no chart shows it. The verdict of its job's pairs still stands."
    return "It is kept, but no chart or verdict uses it." if hidden else "It counts again."


def _result(project: Project, pk: int) -> Result:
    results = Result.objects.select_related("case", "commit", "environment")
    return get_object_or_404(results, case__project=project, pk=pk)
