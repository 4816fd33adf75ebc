"""The tables that only admins see."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.urls import reverse

from dashboard import links
from dashboard.models import Delivery, Message, Project, Token
from dashboard.tables import cells
from dashboard.tables.table import Button, Cell, Column, Table
from runners.suite.schema import Suite

_ACTIONS = Column("Actions", "number", exported=False)


def project_table(projects: Iterable[Project]) -> Table:
    columns = [Column("Project", "wide"), Column("Branch"), Column("Readers"), Column("Fetched")]
    rows = [
        [
            Cell(each.name, url=links.page(each, "settings"), note=each.shown_repository),
            *(Cell(each.branch), Cell("anyone" if each.public else "signed in")),
            cells.moment(each.synced_at),
        ]
        for each in projects
    ]
    return Table("projects", "Projects", columns, rows)


def suite_table(suite: Suite) -> Table:
    columns = [
        *(Column("Benchmark", "wide"), Column("Runs"), Column("Hardware"), Column("Gated")),
        *(Column("Threshold", "number"), Column("Cases", "number")),
    ]
    rows = [
        [
            Cell(each.name, note=each.kind, style="inline"),
            Cell(each.when, note=f"every {each.every}" if each.every > 1 else "", style="inline"),
            Cell(", ".join(each.hardware) or "all"),
            Cell("yes" if each.gated else "no"),
            Cell(f"{each.threshold * 100:g}%", each.threshold),
            Cell(str(len(each.cases())), len(each.cases())),
        ]
        for each in suite.benchmark
    ]
    return Table("suite", "The suite in force", columns, rows)


def delivery_table(deliveries: Iterable[Delivery]) -> Table:
    columns = [Column("Event"), Column("Outcome", "wide"), Column("Received", "number")]
    rows = [
        [Cell(str(each)), Cell(each.outcome or "Waiting."), cells.moment(each.received_at)]
        for each in deliveries
    ]
    return Table("deliveries", "Recent deliveries", columns, rows, limit=10)


def outbox_table(messages: Iterable[Message]) -> Table:
    columns = [Column("Message", "wide"), Column("Channel"), Column("State"), Column("Written")]
    rows = [
        [
            *(Cell(each.summary, note=each.error), Cell(each.channel)),
            *(cells.status(each.state), cells.moment(each.written_at)),
        ]
        for each in messages
    ]
    return Table("outbox", "Statuses, comments and notifications", columns, rows, limit=10)


def token_table(tokens: Iterable[Token]) -> Table:
    columns = [Column("Name", "wide"), Column("Scope"), Column("Project"), Column("Created")]
    rows = [
        [
            *(Cell(token.name), Cell(token.scope), Cell(str(token.project or "every project"))),
            cells.moment(token.created_at),
            Cell(buttons=[Button("Revoke", reverse("revoke-token", args=[token.pk]))]),
        ]
        for token in sorted(tokens, key=lambda token: token.pk)
    ]
    return Table("tokens", "Tokens", [*columns, _ACTIONS], rows)


def user_table(users: Iterable[User]) -> Table:
    columns = [Column("Name", "wide"), Column("Role"), Column("Last sign-in"), _ACTIONS]
    rows = [
        [
            Cell(user.username),
            Cell("disabled" if not user.is_active else "admin" if user.is_staff else "member"),
            cells.moment(user.last_login),
            Cell(buttons=_user_buttons(user)),
        ]
        for user in users
    ]
    return Table("users", "Users", columns, rows)


def _user_buttons(user: User) -> list[Button]:
    url = reverse("change-user", args=[user.pk])
    if not user.is_active:
        return [Button("Enable", url, "enable")]
    role = ("Make member", "demote") if user.is_staff else ("Make admin", "promote")
    link = Button("Sign-in link", reverse("make-link", args=[user.pk]))
    return [link, *(Button(label, url, change) for label, change in [role, ("Disable", "disable")])]
