"""Jobs and their logs."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from dashboard.accounts.roles import may_change
from dashboard.fleet.overview import progress_of
from dashboard.fleet.retry import retry_failed, still_failed
from dashboard.jobs import control
from dashboard.jobs.holdups import holdups
from dashboard.models import JobState, Project, Purpose
from dashboard.pages.widgets import query, responses
from dashboard.pages.widgets.access import Onward, action, members_only, project_page
from dashboard.pages.widgets.forms import ChangeForm
from dashboard.pages.widgets.job_tables import job_table, listed, result_table
from runners.protocol.retries import RetryRequest

_PER_PAGE = 50


@project_page
def job_list(request: HttpRequest, project: Project) -> HttpResponse:
    menus = query.menus(request, state=JobState.values, purpose=Purpose.values)
    jobs = project.jobs.filter(query.matching(menus))
    commit, mistake = query.commit_field(request, project, "commit")
    if commit or mistake:
        jobs = jobs.filter(commit=commit)
    page = query.page(request, listed(jobs.order_by("-pk")), _PER_PAGE)
    context: dict[str, object] = {
        "project": project,
        "menus": menus,
        "mistake": mistake,
        "filtered": commit or any(menu.values for menu in menus),
        "page": page,
        "table": job_table(page),
        "live": any(not job.finished for job in page),
    }
    context["can_retry"] = may_change(request.user) and still_failed(project).exists()
    return responses.page(request, "jobs.html", context)


@project_page
def job_detail(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    job = get_object_or_404(project.jobs.select_related("commit", "base"), pk=pk)
    results = job.results.select_related("case", "commit").order_by("pk")
    context = {
        "project": project,
        "job": job,
        "progress": progress_of(job),
        "holdup": holdups([job]).get(job.pk),
        "dropped": all(each.name != job.benchmark for each in project.suite.benchmark),
        "refusal": job.finished and control.rerun_refusal(job),
        "attempts": job.attempts.select_related("worker").order_by("-started_at"),
        "results": result_table(project, list(results)),
    }
    return responses.page(request, "job.html", context)


@members_only
@project_page
@action
def retry_jobs(request: HttpRequest, project: Project) -> str:
    return retry_failed(project, RetryRequest()).summary


@members_only
@project_page
@action
def change_job(request: HttpRequest, project: Project, pk: int) -> Onward:
    job = get_object_or_404(project.jobs, pk=pk)
    if ChangeForm(request.POST, "cancel", "rerun", default="rerun").change() == "cancel":
        control.cancel_job(job, request.user.get_username())
    else:
        job = control.rerun_job(job)
    return Onward(f"Job {job.pk} is {job.state}.", job.get_absolute_url())
