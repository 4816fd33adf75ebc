"""What admins set up for one project."""

import secrets

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard.configuration.changes import Change, change_project
from dashboard.configuration.checks import CHECKS, Check
from dashboard.models import ForgeAccess, ForgeKind, Project
from dashboard.outbox.links import link_to
from dashboard.outbox.messages import retry_unsent
from dashboard.pages.settings.forms import (
    EditedSuiteForm,
    ForgeForm,
    ForksForm,
    NotificationsForm,
    RepositoryForm,
    SettingsForm,
)
from dashboard.pages.settings.tables import delivery_table, outbox_table, suite_table
from dashboard.pages.widgets import links, responses
from dashboard.pages.widgets.access import action, admins_only, project_page
from dashboard.pages.widgets.forms import AnyTextField, ChangeForm, Form
from dashboard.projects import following
from dashboard.projects.following import pin_baseline
from dashboard.projects.revisions import find_commit
from dashboard.repository.releases import branch_point
from dashboard.series.baseline import baseline_of
from runners.suite.loading import SUITE_FILE
from runners.verdicts.startup.evidence import counted

_RECENT = 100
_CONNECTIONS: dict[str, type[SettingsForm]] = {
    "repository": RepositoryForm,
    "forge": ForgeForm,
    "forks": ForksForm,
    "notifications": NotificationsForm,
}


class BaselineForm(Form):
    commit = AnyTextField()


class RemovalForm(Form):
    confirm = AnyTextField(strip=False)


@never_cache
@admins_only
@project_page
def settings_page(request: HttpRequest, project: Project) -> HttpResponse:
    if request.method != "POST":
        return _page(request, project)
    form = EditedSuiteForm(project, request.POST)
    if form.is_valid():
        with form.refusals():
            queued = change_project(project, form.change())
            messages.success(request, _suite_saved(project, queued))
            for warning in project.suite.warnings():
                messages.warning(request, warning)
            return redirect(links.page(project, "settings"))
    return _page(request, project, form=form)


@never_cache
@admins_only
@project_page
@require_POST
def set_connection(request: HttpRequest, project: Project, part: str) -> HttpResponse:
    """Saves one of the forms in `_CONNECTIONS`, and then tests it if that button was pressed."""
    form = _CONNECTIONS[part](project, request.POST)
    if form.is_valid():
        with form.refusals():
            change_project(project, form.change())
            messages.success(request, "Saved.")
            if request.POST.get("change") == "test" and part in CHECKS:
                for check in CHECKS[part](project) or [Check(False, "There is nothing to test.")]:
                    tell = messages.success if check.ok else messages.error
                    tell(request, check.detail)
            return redirect(links.page(project, "settings"))
    messages.error(request, "Nothing was saved. The form below says why.")
    return _page(request, project, **{f"{part}_form": form})


def _suite_saved(project: Project, queued: int) -> str:
    origins = {
        Project.SuiteSource.REPOSITORY: f"The repository's {SUITE_FILE} is in force.",
        Project.SuiteSource.PRESET: f"The preset {project.suite_preset} is in force.",
        Project.SuiteSource.FILE: f"Your text is in force, in place of any {SUITE_FILE}.",
    }
    work = "Nothing was queued: each benchmark runs when it is next due."
    if queued:
        work = f"Queued {counted(queued, 'job')} at the newest commit."
    return f"{origins[Project.SuiteSource(project.suite_source)]} {work}"


def _page(request: HttpRequest, project: Project, **refused: SettingsForm) -> HttpResponse:
    outbox = project.messages.defer("content").select_related("subscription")
    webhooks = [(kind.label, link_to("webhook", kind, project.name)) for kind in ForgeKind]
    if ForgeAccess.objects.filter(project=project, app_id__isnull=False).exists():
        webhooks = [("GitHub App", link_to("app-webhook"))]
    context = {
        "project": project,
        "form": EditedSuiteForm(project),
        **{f"{part}_form": form(project) for part, form in _CONNECTIONS.items()},
        "suite": suite_table(project.suite),
        "webhooks": webhooks,
        "deliveries": delivery_table(
            project.deliveries.defer("packed_payload").order_by("-pk")[:_RECENT],
            project.refused_deliveries.all(),
        ),
        "outbox": outbox_table(outbox.order_by("-pk")[:_RECENT]),
        "unsent": outbox.filter(sent_at=None).exists(),
        "baseline": baseline_of(project),
        "badge": f"[![Performance]({link_to('badge', project)})]({link_to('project', project)})",
    }
    return responses.page(request, "settings.html", context | refused)


@admins_only
@project_page
@action
def set_visibility(request: HttpRequest, project: Project) -> str:
    change = ChangeForm(request.POST, "public", "private", default="private").change()
    change_project(project, Change(public=change == "public"))
    return f"{project} is {'public' if project.public else 'private'}."


@admins_only
@project_page
@action
def renew_secret(request: HttpRequest, project: Project) -> str:
    change_project(project, Change(webhook_secret=secrets.token_hex(20)))
    return "The webhook has a new secret. Give it to the forge."


@admins_only
@project_page
@action
def set_baseline(request: HttpRequest, project: Project) -> str:
    given = BaselineForm(request.POST).checked()["commit"]
    pin_baseline(project, find_commit(project, given) if given else None)
    if project.baseline and project.baseline.position is None:
        return (
            f"{project.baseline} is not on {project.branch}, so drift is measured from "
            f"{branch_point(project.baseline)}, where its branch left."
        )
    name = project.baseline and (project.baseline.tag or project.baseline)
    return f"Drift is measured from {name or 'the last release tag'}."


@admins_only
@project_page
@action
def retry_outbox(request: HttpRequest, project: Project) -> str:
    return f"{counted(retry_unsent(project), 'message')} will be sent again."


@admins_only
@project_page
@require_POST
def remove(request: HttpRequest, project: Project) -> HttpResponse:
    if RemovalForm(request.POST).checked()["confirm"] != project.name:
        messages.error(request, f"To delete {project}, type its name.")
        return redirect(links.page(project, "settings"))
    following.unfollow(project)
    messages.success(request, f"{project} is deleted.")
    return redirect("setup")
