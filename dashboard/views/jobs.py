from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from dashboard.models import Project
from dashboard.views.access import project_page

_JOBS_PER_PAGE = 50


@project_page
def job_list(request: HttpRequest, project: Project) -> HttpResponse:
    jobs = project.jobs.select_related("commit", "base").defer("work", "verdicts").order_by("-pk")
    if sha := request.GET.get("commit", "").replace("\0", ""):
        jobs = jobs.filter(commit__sha=sha)
    page = Paginator(jobs, _JOBS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "jobs.html", {"project": project, "page": page})


@project_page
def job_detail(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    job = get_object_or_404(project.jobs.select_related("commit", "base"), pk=pk)
    context = {
        "project": project,
        "job": job,
        "attempts": job.attempts.select_related("worker").order_by("-started_at"),
        "results": job.results.select_related("case", "commit").order_by("pk"),
    }
    return render(request, "job.html", context)
