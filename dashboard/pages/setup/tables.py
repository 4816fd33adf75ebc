"""Projects, tokens and users."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.urls import reverse

from dashboard.accounts.roles import provider_of, role_of
from dashboard.models import Project, Token
from dashboard.pages.widgets import cells, links
from dashboard.pages.widgets.table import Button, Cell, Column, Table

_ACTIONS = Column("Actions", "number", exported=False)
# For each role, the label and the change of the buttons that lead to other roles.
_ROLE_BUTTONS = {
    "admin": [("Make member", "demote")],
    "member": [("Make admin", "promote"), ("Make viewer", "restrict")],
    "viewer": [("Make admin", "promote"), ("Make member", "unrestrict")],
}


def project_table(projects: Iterable[Project]) -> Table:
    columns = [Column("Project", "wide"), Column("Branch"), Column("Readers"), Column("Fetched")]
    rows = [
        [
            Cell(each.name, url=links.page(each, "settings"), note=each.shown_repository),
            *(Cell(each.branch), Cell("anyone" if each.public else "signed in")),
            _fetched(each),
        ]
        for each in projects
    ]
    return Table("projects", "Projects", columns, rows)


def token_table(tokens: Iterable[Token]) -> Table:
    columns = [Column("Name", "wide"), Column("Scope"), Column("Project"), Column("Created")]
    rows = [
        [
            *(Cell(token.name), Cell(token.scope), Cell(str(token.project or "every project"))),
            cells.moment(token.created_at),
            Cell(buttons=[_revoke_button(token)]),
        ]
        for token in sorted(tokens, key=lambda token: token.pk)
    ]
    return Table("tokens", "Tokens", [*columns, _ACTIONS], rows)


def user_table(users: Iterable[User]) -> Table:
    columns = [Column("Name", "wide"), Column("Role"), Column("Last sign-in"), _ACTIONS]
    users = list(users)
    admins = [user for user in users if user.is_staff and user.is_active]
    rows = [
        [
            Cell(user.username),
            Cell(role_of(user) if user.is_active else "disabled", note=_source(user)),
            cells.moment(user.last_login),
            Cell(buttons=_user_buttons(user, only_admin=admins == [user])),
        ]
        for user in users
    ]
    return Table("users", "Users", columns, rows)


def _fetched(project: Project) -> Cell:
    if not project.sync_error:
        return cells.moment(project.fetched_at)
    last = f"last succeeded {cells.ago(project.fetched_at)}" if project.fetched_at else ""
    return cells.status("failed", last, links.page(project, "settings"))


def _revoke_button(token: Token) -> Button:
    question = f"Revoke the token {token}? Whatever uses it is refused from now on."
    if token.name == Token.OF_LOCAL_WORKER:
        question += " That stops the worker of “pacewatch up” until the server is started again."
    return Button("Revoke", reverse("revoke-token", args=[token.pk]), confirm=question)


def _user_buttons(user: User, *, only_admin: bool) -> list[Button]:
    url = reverse("change-user", args=[user.pk])
    if not user.is_active:
        return [Button("Enable", url, "enable")]
    question = f"Disable {user}? That ends their sessions and sign-in links."
    disable = Button("Disable", url, "disable", question)
    if provider_of(user):
        return [] if only_admin else [disable]
    link = Button("Sign-in link", reverse("make-link", args=[user.pk]))
    if only_admin:
        return [link]
    roles = [Button(label, url, change) for label, change in _ROLE_BUTTONS[role_of(user)]]
    return [link, *roles, disable]


def _source(user: User) -> str:
    return f"from {provider}" if (provider := provider_of(user)) else ""
