"""The filters and tags that every template has."""

import re
from typing import Any

from django import template
from django.utils.html import escape, format_html, strip_tags
from django.utils.safestring import SafeString, mark_safe

from dashboard.accounts import host_names, roles
from dashboard.pages.widgets import cells, links
from dashboard.pages.widgets.access import sentence
from dashboard.repository.forge_pages import ForgePages, forge_pages
from dashboard.series import names
from runners.units import format_change, format_quantity

register = template.Library()

# Django writes the rules for a password as a list, with no space between its items.
register.filter("plain_help", lambda text: strip_tags(str(text).replace("</li>", " ")))
register.filter("ago", cells.ago)
register.filter("sentence", sentence)
register.filter("tone", cells.tone_of)
register.filter("quantity", format_quantity)
register.filter("change", format_change)
register.filter("metric_name", names.metric_name)
register.filter("outcomes", names.outcomes)
register.filter("case_name", names.case_name)
register.filter("series_name", names.series_name)
register.filter("shown_host", host_names.shown_host)
register.filter("shown_output", host_names.shown_output)
register.filter("shown_alert", host_names.shown_alert)
register.filter("role", roles.role_of)
register.filter("may_change", roles.may_change)
register.simple_tag(links.page, name="page_url")
register.simple_tag(links.trend, name="trend_url")
register.simple_tag(forge_pages, name="forge_pages_of")
register.simple_tag(ForgePages.commit, name="forge_commit_url")

# Each tab's label, its page, and the other pages that belong under it.
_TABS = [
    ("Overview", "project", "home"),
    ("Trends", "trends"),
    ("Models", "models"),
    ("Compare", "compare"),
    ("Incidents", "incidents", "incident", "triage"),
    ("Commits", "commits", "commit", "result", "measure-history"),
    ("Jobs", "jobs", "job"),
]


@register.filter
def grouped(number: int) -> str:
    return f"{number:,}"


@register.filter
def pill(word: str) -> SafeString:
    return format_html('<span class="pill {}">{}</span>', cells.tone_of(word), word)


@register.filter
def with_references(subject: str, forge: ForgePages | None) -> SafeString:
    """A commit's subject, in which each `#123` links to the forge."""
    pieces = re.split(r"(?<![\w/&])([#!][0-9]+)(?![\w…])", subject)
    for index, piece in enumerate(pieces):
        url = forge.reference(piece) if forge and index % 2 else ""
        link = '<a href="{}" rel="noreferrer">{}</a>'
        pieces[index] = format_html(link, url, piece) if url else escape(piece)
    return mark_safe("".join(pieces))


@register.inclusion_tag("parts/tabs.html", takes_context=True)
def tabs(context: template.RequestContext) -> dict[str, Any]:
    request = context.request
    here = request.resolver_match.url_name if request.resolver_match else ""
    offered = _TABS + [("Import", "imports")] * roles.may_change(request.user)
    offered += [("Settings", "settings")] * request.user.is_staff
    return {
        "tabs": [
            (label, links.page(context["project"], pages[0]), here in pages)
            for label, *pages in offered
        ]
    }
