"""How far an incident reaches."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from django.db.models import Exists, OuterRef

from dashboard.models import Case, Condition, Incident, Point, Result, Shift, Summary


@dataclass(frozen=True)
class Reach:
    case: Case
    status: Literal["affected", "clean", "not measured"]
    # The incident's shifts in this case.
    shifts: list[Shift]
    # Whether a pair ties one of them to the incident's commits.
    confirmed: bool = False
    # Whether it has points on both sides, and yet cannot be called clean.
    unsettled: bool = False


def coverage(incident: Incident) -> list[Reach]:
    """Every case of the project, the affected first.

    A case is clean if it has points on both sides of the incident, no rerun is pending, and none
    of its series looks worse.
    """
    start, end = incident.first.position or 0, incident.last.position or 0
    points = Point.objects.filter(series__case=OuterRef("pk"))
    doubts = Shift.objects.filter(
        series__case=OuterRef("pk"),
        status=Shift.Status.SUSPECTED,
        before__position__lt=end,
        after__position__gte=start,
    )
    # A case whose import was undone stays only for the record of the incidents that it raised.
    cases = incident.project.cases.filter(Exists(Result.objects.filter(case=OuterRef("pk"))))
    cases = cases.order_by("benchmark", "hardware", "pk")
    measured = cases.filter(
        Exists(points.filter(position__lt=start)),
        Exists(points.filter(position__gte=end)),
    )
    worse = Summary.objects.filter(
        series__case=OuterRef("pk"), watched=True, condition=Condition.SUSPECT
    )
    measured = measured.annotate(doubted=Exists(doubts) | Exists(worse))
    doubted = dict(measured.values_list("pk", "doubted"))
    shifts = defaultdict(list)
    for shift in incident.shifts.standing().select_related("series"):
        shifts[shift.series.case_id].append(shift)
    reaches = []
    for case in cases:
        unaffected: Literal["clean", "not measured"] = (
            "clean" if doubted.get(case.pk) is False else "not measured"
        )
        own = shifts[case.pk]
        confirmed = any(incident.vouches_for(shift) for shift in own)
        unsettled = not own and doubted.get(case.pk, False)
        reaches.append(Reach(case, "affected" if own else unaffected, own, confirmed, unsettled))
    return sorted(reaches, key=lambda reach: reach.status)
