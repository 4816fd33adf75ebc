"""Gathers shifts into incidents, and keeps each incident in step with its shifts."""

from collections.abc import Iterator, Sequence

from django.db.models import Exists, OuterRef

from dashboard.models import (
    Commit,
    Direction,
    Incident,
    IncidentEvent,
    IncidentState,
    Series,
    Shift,
)
from runners.units import format_change, format_quantity

Kind = IncidentEvent.Kind


def file(shift: Shift) -> Incident:
    """Puts a standing shift into the incident whose commits it shares, or into a new one."""
    incident = shift.incident or _sharing(shift) or open_incident(shift)
    shift.incident = incident
    shift.save(update_fields=["incident"])
    refresh(incident)
    for loss, recovery in _recoveries(shift.series):
        if recovery and not loss.recovered:
            _recover(loss, recovery)
    return incident


def withdraw(shift: Shift) -> None:
    shift.status = Shift.Status.DISMISSED
    shift.save(update_fields=["status"])
    if shift.incident:
        refresh(shift.incident)
    for loss, recovery in _recoveries(shift.series):
        if loss.recovered and recovery is None:
            _relapse(loss)


def open_incident(shift: Shift) -> Incident:
    incident = shift.after.project.incidents.create(
        direction=shift.direction, first=_child(shift.before), last=shift.after
    )
    proof = "Confirmed in pairs." if shift.status == Shift.Status.CONFIRMED else "Unconfirmed."
    incident.events.create(kind=Kind.OPENED, text=f"{describe(shift)}. {proof}")
    return incident


def describe(shift: Shift) -> str:
    series = shift.series
    old, new = (format_quantity(v, series.unit) for v in (shift.old_value, shift.new_value))
    change = "" if shift.change is None else f" ({format_change(shift.change)})"
    return f"{series} on {series.case.hardware} went from {old} to {new}{change}"


def refresh(incident: Incident) -> None:
    incident.refresh_from_db()
    shifts = list(incident.shifts.standing().select_related("before", "after"))
    if shifts:
        _fit(incident, shifts)
    if not incident.triaged:
        if not shifts and incident.state == IncidentState.OPEN:
            incident.state = IncidentState.NOISE
            incident.events.create(kind=Kind.WITHDRAWN, text="History no longer shows the change.")
        elif shifts and incident.state == IncidentState.NOISE:
            incident.state = IncidentState.OPEN
            incident.events.create(kind=Kind.REOPENED, text="History shows the change again.")
    incident.narrowing = incident.narrowing and bool(shifts)
    incident.save()


def _fit(incident: Incident, shifts: Sequence[Shift]) -> None:
    """The range is what the shifts have in common. Reruns overrule history."""
    confirmed = [shift for shift in shifts if shift.status == Shift.Status.CONFIRMED]
    befores = sorted((shift.before for shift in confirmed or shifts), key=_position)
    afters = sorted((shift.after for shift in confirmed or shifts), key=_position)
    agree = _position(befores[-1]) < _position(afters[0])
    before, last = (befores[-1], afters[0]) if agree else (befores[0], afters[-1])
    incident.first, incident.last = _child(before), last
    incident.impact = max(1 if shift.change is None else abs(shift.change) for shift in shifts)
    if confirmed and not incident.confirmed:
        incident.confirmed = incident.narrowing = True


def _sharing(shift: Shift) -> Incident | None:
    # Two shifts of one series are two changes, however close.
    taken = Shift.objects.standing().filter(series=shift.series_id, incident__isnull=False)
    # What was fixed before this series was measured cannot be what it shows.
    fixes = Shift.objects.standing().filter(
        direction=Direction.IMPROVEMENT,
        series__shifts__incident=OuterRef("pk"),
        after__position__gt=OuterRef("last__position"),
        after__position__lte=_position(shift.after),
    )
    return (
        shift.after.project.incidents.filter(
            direction=shift.direction,
            first__position__lte=_position(shift.after),
            last__position__gt=_position(shift.before),
        )
        .exclude(pk__in=taken.values("incident"))
        # A rerun's proof must not vanish into something that was put down to noise.
        .exclude(state__in=[IncidentState.NOISE] if shift.rerun_id else [])
        .exclude(Exists(fixes), state=IncidentState.FIXED)
        .order_by("-impact")
        .first()
    )


def _recoveries(series: Series) -> Iterator[tuple[Shift, Commit | None]]:
    """Each loss, with the commit by which later shifts had won back three quarters of it."""
    standing = series.shifts.standing().filter(after__position__isnull=False)
    shifts = list(standing.order_by("after__position"))
    for index, shift in enumerate(shifts):
        if shift.direction == Direction.REGRESSION:
            yield shift, _won_back(shift, shifts[index + 1 :])


def _won_back(shift: Shift, following: Sequence[Shift]) -> Commit | None:
    loss, level = shift.new_value - shift.old_value, shift.new_value
    for later in following:
        # By ratio, since each rerun has that day's speed in both its values.
        level = level * later.new_value / later.old_value if later.old_value else later.new_value
        if loss and (level - shift.old_value) / loss < 0.25:
            return later.after
    return None


def _relapse(shift: Shift) -> None:
    """Only what Pacewatch closed is opened again, never what a person did."""
    shift.recovered = False
    shift.save(update_fields=["recovered"])
    if (incident := shift.incident) is None:
        return
    closing = incident.events.filter(kind=Kind.RECOVERED).order_by("pk").last()
    by_hand = incident.events.filter(kind=Kind.TRIAGED, pk__gt=closing.pk if closing else 0)
    fixed = Incident.objects.filter(pk=incident.pk, state=IncidentState.FIXED)
    if closing and not by_hand.exists() and fixed.update(state=IncidentState.OPEN):
        incident.events.create(kind=Kind.REOPENED, text="History no longer shows the recovery.")


def _recover(shift: Shift, commit: Commit) -> None:
    shift.recovered = True
    shift.save(update_fields=["recovered"])
    incident = shift.incident
    if incident is None or incident.shifts.standing().filter(recovered=False).exists():
        return
    if Incident.objects.unresolved().filter(pk=incident.pk).update(state=IncidentState.FIXED):
        incident.events.create(kind=Kind.RECOVERED, text=f"Every series was back by {commit}.")


def _position(commit: Commit) -> int:
    return commit.position or 0


def _child(commit: Commit) -> Commit:
    return commit.project.commits.filter(position=_position(commit) + 1).first() or commit
