"""Lets a failing gate pass, with a reason on record, and takes that back."""

from collections.abc import Sequence

from django.utils import timezone

from dashboard.errors import NotFoundError
from dashboard.gates.scope import Gate
from dashboard.gates.verdict import verdict_of
from dashboard.gates.waived_cases import fingerprint, objections
from dashboard.models import Project, Waiver
from runners.errors import InputError
from runners.protocol.fields import storable
from runners.protocol.verdicts import CaseVerdict

NOTHING_TO_WAIVE = "Nothing keeps this from passing, so no waiver was made."


def waive(
    gate: Gate,
    actor: str,
    reason: str,
    *,
    cases: Sequence[CaseVerdict] | None = None,
    seen: str | None = None,
) -> Waiver:
    """Waives `cases` as they stand, by default the gate's, for this head against this base only.

    `seen` is the fingerprint of what the admin looked at. If that has changed, nothing is waived.
    If every case passes, the waiver would cover nothing, and is returned unsaved.
    """
    if not reason.strip():
        raise InputError("A waiver needs a reason.")
    cases = verdict_of(gate).cases if cases is None else cases
    if seen is not None and seen != fingerprint(gate, cases):
        raise InputError("The verdict has changed since you saw it, so nothing was waived.")
    waiver = Waiver(
        head=gate.head,
        base=gate.base,
        actor=actor[:200],
        reason=storable(reason.strip()),
        cases=[each.model_dump() for each in objections(cases)],
    )
    if waiver.cases or not cases:
        waiver.save()
    return waiver


def withdraw(project: Project, number: int, actor: str) -> Waiver:
    """The waiver stays on record. Withdrawing it again changes nothing."""
    waivers = Waiver.objects.filter(head__project=project, pk=number)
    waivers.standing().update(withdrawn_at=timezone.now(), withdrawn_by=actor[:200])
    if waiver := waivers.first():
        return waiver
    raise NotFoundError(f"{project} has no waiver {number}.")


def waiver_of(gate: Gate) -> Waiver | None:
    return gate.head.waivers.standing().filter(base=gate.base).order_by("pk").last()
