"""Workers, their budgets and the queue."""

from dataclasses import replace

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from dashboard.accounts.roles import may_change
from dashboard.fleet import control, overview
from dashboard.models import Alert, Project, Worker
from dashboard.pages.fleet.tables import worker_table
from dashboard.pages.widgets import query, responses
from dashboard.pages.widgets.access import action, admins_only, members_only, signed_in_only
from dashboard.pages.widgets.forms import AnyTextField, ChangeForm, Form
from dashboard.pages.widgets.job_tables import job_table

_QUEUE = 15


class BudgetForm(Form):
    hardware = AnyTextField()
    hours = forms.FloatField(
        required=False, error_messages={"invalid": "A budget is a number of hours, such as 7.5."}
    )


@signed_in_only
def fleet(request: HttpRequest) -> HttpResponse:
    projects = Project.objects.visible_to(request.user)
    hardware, queue = overview.fleet(projects), overview.queue(projects)
    workers = [status for each in hardware for status in each.workers]
    waiting = queue if query.text(request, "csv") or query.text(request, "all") else queue[:_QUEUE]
    count = queue.count()
    jobs = job_table(waiting, f"Queue ({count:,})", projects=True, limit=_QUEUE)
    context = {
        "hardware": hardware,
        "workers": worker_table(workers, buttons=may_change(request.user)),
        "queue": replace(jobs, total=count),
        "alerts": Alert.objects.open().select_related("project").order_by("-pk"),
    }
    return responses.page(request, "fleet.html", context)


@members_only
@action
def change_worker(request: HttpRequest, pk: int) -> str:
    worker = get_object_or_404(Worker.objects.enrolled(), pk=pk)
    change = ChangeForm(request.POST, "drain", "resume", "retire", default="resume").change()
    if change == "retire":
        control.retire(worker)
        return f"{worker} is retired. It is active again if it checks in."
    control.set_draining(worker, change == "drain")
    if worker.draining:
        return f"{worker} gets no new job. It finishes any that it has."
    return f"{worker} takes jobs."


@admins_only
@action
def set_budget(request: HttpRequest) -> str:
    given = BudgetForm(request.POST).checked()
    hardware, hours = given["hardware"], given["hours"]
    control.set_budget(hardware, hours)
    return f"{hardware} may use {hours:g} h a day." if hours else f"{hardware} has no limit."
