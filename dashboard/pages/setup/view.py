"""What admins set up for the whole server: projects, tokens and users."""

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard.accounts import tokens, users
from dashboard.accounts.roles import role_of
from dashboard.configuration.changes import Change, change_project
from dashboard.models import Project, Token
from dashboard.pages.setup import new_secret
from dashboard.pages.setup.tables import project_table, token_table, user_table
from dashboard.pages.widgets import links, responses
from dashboard.pages.widgets.access import action, admins_only
from dashboard.pages.widgets.forms import ChangeForm, ForgeFields, ProjectForm, TokenForm, UserForm
from dashboard.projects.following import follow

_USER_CHANGES = {
    "promote": {"admin": True},
    "demote": {"admin": False},
    "restrict": {"viewer": True},
    "unrestrict": {"viewer": False},
    "enable": {"active": True},
    "disable": {"active": False},
}


@never_cache
@admins_only
def setup(request: HttpRequest, **shown: object) -> HttpResponse:
    secret = new_secret.carried(request)
    context = {
        "projects": project_table(Project.objects.order_by("name")),
        "tokens": token_table(Token.objects.active().select_related("project")),
        "users": user_table(
            User.objects.prefetch_related("groups", "socialaccount_set").order_by("username")
        ),
        "token_form": TokenForm(),
        "user_form": UserForm(),
    }
    response = responses.page(request, "setup.html", context | secret | shown)
    if secret:
        new_secret.forget(response)
    return response


@never_cache
@admins_only
def add_project(request: HttpRequest) -> HttpResponse:
    form, forge = ProjectForm(request.POST or None), ForgeFields(request.POST or None)
    if form.is_valid() and forge.is_valid():
        with form.refusals():
            repository = form.cleaned_data["repository"]
            access = forge.given_access(repository) if forge.has_changed() else None
            project = follow(suite=form.suite(), access=access, **form.options())
            change_project(project, Change(access=access))
            messages.success(request, f"{project} is followed. Its webhook is below.")
            return redirect(links.page(project, "settings"))
    return render(request, "add_project.html", {"form": form, "forge": forge})


@admins_only
@require_POST
def add_token(request: HttpRequest) -> HttpResponse:
    form = TokenForm(request.POST)
    if form.is_valid():
        with form.refusals():
            secret = tokens.issue_token(**form.cleaned_data)
            about = f"The token {form.cleaned_data['name']}. It is not shown again."
            return new_secret.redirect_to_show(request, secret, about)
    return setup(request, token_form=form)


@admins_only
@action
def revoke_token(request: HttpRequest, pk: int) -> str:
    token = get_object_or_404(Token, pk=pk)
    tokens.revoke_tokens(Token.objects.filter(pk=pk))
    return f"The token {token} is revoked."


@admins_only
@require_POST
def add_user(request: HttpRequest) -> HttpResponse:
    form = UserForm(request.POST)
    if form.is_valid():
        with form.refusals():
            return sign_in_link(request, users.add_user(**form.cleaned_data).pk)
    return setup(request, user_form=form)


@admins_only
@require_POST
def sign_in_link(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    about = f"The sign-in link for {user}. It works once, within a day."
    return new_secret.redirect_to_show(request, users.sign_in_link(user), about)


@admins_only
@action
def change_user(request: HttpRequest, pk: int) -> str:
    user = get_object_or_404(User, pk=pk)
    change = ChangeForm(request.POST, *_USER_CHANGES).change()
    users.change_user(user, **_USER_CHANGES[change])
    if "active" in _USER_CHANGES[change]:
        return f"{user} is {change}d."
    return f"{user} now has the role {role_of(User.objects.get(pk=pk))}."
