"""Whole addresses of pages, for messages that are read elsewhere."""

from urllib.parse import urlencode

from django.conf import settings
from django.urls import reverse


def link_to(page: str, *args: object, **query: str | None) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{settings.PUBLIC_URL}{reverse(page, args=args)}{'?' if given else ''}{given}"
