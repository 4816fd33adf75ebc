"""Verifies and records a webhook. Its payload only prompts a look at the repository."""

import hashlib
import hmac
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from django.db import transaction

from dashboard.history.sync import request_sync
from dashboard.models import Project
from dashboard.models.packing import pack
from runners.errors import InputError
from runners.protocol.fields import storable

Headers = Mapping[str, str]


def _same(given: str, expected: str) -> bool:
    # WSGI decodes headers as Latin-1, so this gives back the bytes that were sent.
    return hmac.compare_digest(given.encode("latin-1", "replace"), expected.encode())


def _signed_by_github(headers: Headers, body: bytes, secret: str) -> bool:
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return _same(headers.get("X-Hub-Signature-256", ""), f"sha256={signature}")


def _sent_by_gitlab(headers: Headers, body: bytes, secret: str) -> bool:
    return _same(headers.get("X-Gitlab-Token", ""), secret)


@dataclass(frozen=True)
class Forge:
    name: str
    authentic: Callable[[Headers, bytes, str], bool]
    event_header: str
    id_header: str
    push_events: tuple[str, ...]


FORGES = {
    "github": Forge("github", _signed_by_github, "X-GitHub-Event", "X-GitHub-Delivery", ("push",)),
    "gitlab": Forge(
        "gitlab",
        _sent_by_gitlab,
        "X-Gitlab-Event",
        "Idempotency-Key",
        ("Push Hook", "Tag Push Hook"),
    ),
}


@transaction.atomic
def receive(project: Project, forge: Forge, headers: Headers, body: bytes) -> None:
    """Takes an authentic request."""
    payload = _payload(body)
    event = storable(headers.get(forge.event_header, ""))[:200]
    key = storable(headers.get(forge.id_header, ""))[:200] or hashlib.sha256(body).hexdigest()
    fields = {"forge": forge.name, "event": event, "packed_payload": pack(json.dumps(payload))}
    project.deliveries.get_or_create(key=key, defaults=fields)
    if event in forge.push_events:
        request_sync(project)


def _payload(body: bytes) -> dict[str, Any]:
    try:
        text = body.decode()
        payload = json.loads(parse_qs(text)["payload"][0] if text.startswith("payload=") else text)
    except (ValueError, KeyError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise InputError("The body is neither a JSON object nor a form with one in `payload`.")
    return payload
