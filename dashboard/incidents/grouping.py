"""Gathers shifts into incidents, and keeps each incident in step with its shifts."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from django.db.models import Exists, OuterRef, Q

from dashboard.incidents import membership, recovery
from dashboard.incidents.explanations import explain
from dashboard.incidents.membership import Member, Span
from dashboard.models import (
    Commit,
    Direction,
    Incident,
    IncidentEvent,
    IncidentState,
    Point,
    Shift,
    Summary,
)
from dashboard.models.incidents import UNRESOLVED
from runners.units import format_change, format_quantity

Kind = IncidentEvent.Kind


def file(shift: Shift) -> Incident:
    """Puts a standing shift into the incident whose commits it shares, or into a new one."""
    file_all([shift])
    assert shift.incident, "filing gives every shift one"
    return shift.incident


def file_all(shifts: Sequence[Shift]) -> None:
    """Like `file`, in a number of queries that depends only on how many ranges the shifts have."""
    homeless = defaultdict(list)
    for shift in shifts:
        if not shift.incident_id:
            kind = shift.status, shift.stage, shift.rerun_id is not None
            homeless[shift.direction, shift.before_id, shift.after_id, kind].append(shift)
    refresh_all({s.incident_id for s in shifts if s.incident_id}, {s.series_id for s in shifts})
    # The commonest range goes first, so that a few series that are a commit off do not set it.
    for alike in sorted(homeless.values(), key=len, reverse=True):
        for incident, members in _homes(alike):
            for shift in members:
                shift.incident = incident
            Shift.objects.filter(pk__in=[shift.pk for shift in members]).update(incident=incident)
            refresh(incident)


def part(incident: Incident, shifts: Collection[int]) -> None:
    """Files anew the shifts that show another change than their incident's. They never return."""
    if not shifts:
        return
    leaving = Shift.objects.filter(pk__in=shifts)
    leaving.filter(stage=Shift.Stage.WAITING).update(
        status=Shift.Status.CONFIRMED, stage=Shift.Stage.FOUND
    )
    leaving.update(incident=None)
    incident.parted.add(*leaving.values_list("series", flat=True))
    left = list(leaving.select_related("series__case", "before", "after").order_by("pk"))
    file_all(left)
    for shift in left:
        if shift.series_id == incident.opened_for_id and shift.incident_id != incident.pk:
            text = (
                f"{shift.series} on {shift.series.case.hardware} showed no change at these "
                f"commits, and goes on as incident {shift.incident_id}."
            )
            incident.events.create(kind=Kind.NARROWED, text=text)


def keep_for_its_opener(incident: Incident, lead: Shift) -> None:
    """Moves the paired series out if bisection led away from the upload that opened it.

    Links that were sent for that upload then still lead to it.
    """
    standing = incident.shifts.standing().prefetch_related("before", "after")
    members = {each.series_id: Member.of(each) for each in standing}
    opener = members.get(incident.opened_for_id or 0)
    if not opener or opener.paired or opener.fits(Span.of(lead)):
        return
    paired = [each.pk for each in members.values() if each.paired]
    Shift.objects.filter(pk__in=paired).update(incident=None)
    refresh(incident)
    part(incident, paired)
    lead.refresh_from_db()
    assert lead.incident, "filing gives every shift one"
    lead.incident.probes.add(*incident.probes.all())
    incident.probes.clear()
    text = (
        f"{lead.series} on {lead.series.case.hardware} shared this incident for a while. "
        f"Bisection placed its change elsewhere, so it goes on as incident {lead.incident_id}."
    )
    incident.events.create(kind=Kind.NARROWED, text=text)
    text = f"Until now it was part of incident {incident.pk}, which keeps the triage entered there."
    lead.incident.events.create(kind=Kind.NARROWED, text=text)


def withdraw(shift: Shift) -> None:
    withdraw_all([shift])


def withdraw_all(shifts: Sequence[Shift]) -> None:
    for shift in shifts:
        shift.status = Shift.Status.DISMISSED
    Shift.objects.filter(pk__in=[s.pk for s in shifts]).update(status=Shift.Status.DISMISSED)
    refresh_all({s.incident_id for s in shifts if s.incident_id}, {s.series_id for s in shifts})


def open_incident(shift: Shift) -> Incident:
    incident = shift.after.project.incidents.create(
        direction=shift.direction,
        first=_child(shift.before),
        last=shift.after,
        opened_for_id=shift.series_id,
    )
    proof = "Confirmed in pairs." if shift.status == Shift.Status.CONFIRMED else "Unconfirmed."
    incident.events.create(kind=Kind.OPENED, text=f"{describe(shift)}. {proof}")
    return incident


def describe(shift: Shift) -> str:
    series = shift.series
    old, new = (format_quantity(v, series.unit) for v in (shift.old_value, shift.new_value))
    change = "" if shift.change is None else f" ({format_change(shift.change)})"
    return f"{series} on {series.case.hardware} went from {old} to {new}{change}"


def refresh_all(incidents: Collection[int], series: Collection[int]) -> None:
    """After a change of these series' shifts, some of which are in these incidents."""
    if series:
        recovery.review_recoveries(series)
        Summary.objects.filter(pk__in=series).outdate()
    for incident in Incident.objects.filter(pk__in=incidents).order_by("pk"):
        refresh(incident)


def refresh(incident: Incident) -> None:
    """Sets the incident's range, evidence and state from the shifts that stand in it."""
    incident.refresh_from_db()
    state = incident.state
    strays = membership.fit(incident)
    stands = incident.shifts.standing().exists()
    if not stands and state in UNRESOLVED and (why := _reason_to_withdraw(incident)):
        # Whoever acknowledged it did not decide this, so it reopens if the change returns.
        incident.state, incident.triaged = IncidentState.NOISE, False
        incident.events.create(kind=Kind.WITHDRAWN, text=why)
    elif stands and state == IncidentState.NOISE and not incident.triaged:
        incident.state = IncidentState.OPEN
        incident.events.create(kind=Kind.REOPENED, text="History shows the change again.")
    incident.save()
    part(incident, strays)
    if incident.confirmed and (explanation := explain(incident)) != incident.explanation:
        incident.explanation = explanation
        incident.save(update_fields=["explanation"])
    recovery.review_state(incident)
    incident.outdate_summaries()


def _reason_to_withdraw(incident: Incident) -> str:
    """For an incident in which no shift stands. Later points alone do not overrule a person."""
    if not incident.on_branch:
        return f"{incident.last} is not on {incident.project.branch}."
    if _lost_its_results(incident):
        return "The results that showed it were hidden, or their import was undone."
    return "" if incident.triaged else "History no longer shows the change."


def _lost_its_results(incident: Incident) -> bool:
    """Whether history alone had shown it, by points that no longer exist."""
    shifts = incident.shifts.all()
    at_ends = (
        Exists(Point.objects.filter(series=OuterRef("series"), commit=OuterRef(end)))
        for end in ("before", "after")
    )
    kept = Q(rerun__isnull=False) | Q(*at_ends)
    return shifts.exists() and not shifts.filter(kept).exists()


def _homes(shifts: Sequence[Shift]) -> Iterator[tuple[Incident, Sequence[Shift]]]:
    """The incidents for shifts that share their direction and their range."""
    member = Member.of(shifts[0])
    for incident in _overlapping(shifts[0]):
        final = membership.final_span(incident)
        # A person who closed an incident decided on the series that it had then.
        if (final and not member.fits(final)) or recovery.closed_by_hand(incident):
            continue
        # Two shifts of one series are two changes, however close.
        taken = set(incident.shifts.standing().values_list("series", flat=True))
        if not (final and member.narrowed):
            taken |= set(incident.parted.values_list("pk", flat=True))
        if members := [shift for shift in shifts if shift.series_id not in taken]:
            yield incident, members
        shifts = [shift for shift in shifts if shift.series_id in taken]
        if not shifts:
            return
    yield open_incident(max(shifts, key=lambda shift: abs(shift.change or 0))), shifts


def _overlapping(shift: Shift) -> list[Incident]:
    # An incident that was fixed before this series was measured cannot be what it shows.
    fixes = Shift.objects.standing().filter(
        direction=Direction.IMPROVEMENT,
        series__shifts__incident=OuterRef("pk"),
        after__position__gt=OuterRef("last__position"),
        after__position__lte=_position(shift.after),
    )
    return list(
        Incident.objects.filter(
            project=shift.after.project_id,
            direction=shift.direction,
            first__position__lte=_position(shift.after),
            last__position__gt=_position(shift.before),
        )
        # What a rerun has proved must not vanish into an incident that was put down to noise.
        .exclude(state__in=[IncidentState.NOISE] if shift.rerun_id else [])
        .exclude(Exists(fixes), state=IncidentState.FIXED)
        .select_related("lead__before", "lead__after")
        .order_by("-proved", "-impact", "pk")
    )


def _position(commit: Commit) -> int:
    return commit.position or 0


def _child(commit: Commit) -> Commit:
    line = Commit.objects.filter(project=commit.project_id)
    return line.filter(position=_position(commit) + 1).first() or commit
