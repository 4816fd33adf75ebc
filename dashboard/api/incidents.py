"""Incidents, and the shifts behind them."""

from datetime import datetime

from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.api.auth import READ, WRITE, ApiRequest
from dashboard.api.jobs import JobItem
from dashboard.api.paging import LARGEST_ID, Listed, Page, Paging, given, page
from dashboard.api.series import SeriesItem
from dashboard.incidents.coverage import Reach, coverage
from dashboard.incidents.headlines import headlines
from dashboard.incidents.triage import Triage, triage
from dashboard.models import Direction, Incident, IncidentState, Shift
from runners.protocol.fields import (
    BaseCommitText,
    BenchmarkText,
    CommitText,
    HardwareText,
    Params,
    ToolText,
)

router = Router(tags=["incidents"], auth=READ)


class IncidentQuery(Paging):
    state: IncidentState | None = None
    direction: Direction | None = None


class IncidentItem(BaseModel):
    id: int
    state: IncidentState
    withdrawn: bool = Field(
        False, description="Whether it is `noise` only because its commits have left the branch."
    )
    direction: Direction
    first: CommitText = Field(description="The oldest commit that may have made the change.")
    last: CommitText = Field(description="The newest.")
    culprit: CommitText | None = Field(
        description="Null while it is a range. Unless `proved`, it is only a suspect."
    )
    confirmed: bool = Field(description="Whether a paired rerun has shown it.")
    proved: bool = Field(
        False,
        description="Whether the culprit has been compared with its own parent, in pairs, for "
        "each series whose shift is `confirmed`.",
    )
    narrowing: bool = Field(description="Whether comparisons for it are still under way.")
    impact: float = Field(description="The size of its largest relative change.", examples=[2.87])
    explanation: str = Field(
        examples=["vllm now imports vllm.engine.arg_utils, which loads transformers (+3.1 s)"]
    )
    owner: str
    note: str
    link: str
    created_at: datetime

    @classmethod
    def of(cls, incident: Incident) -> "IncidentItem":
        return IncidentItem(
            id=incident.pk,
            state=IncidentState(incident.state),
            withdrawn=incident.withdrawn,
            direction=Direction(incident.direction),
            first=incident.first.sha,
            last=incident.last.sha,
            culprit=incident.culprit.sha if incident.culprit else None,
            confirmed=incident.confirmed,
            proved=incident.proved,
            narrowing=incident.narrowing,
            impact=incident.impact,
            explanation=incident.explanation,
            owner=incident.owner,
            note=incident.note,
            link=incident.link,
            created_at=incident.created_at,
        )


class ShiftQuery(Paging):
    series: int | None = Field(None, ge=0, le=LARGEST_ID)
    status: Shift.Status | None = None


class ShiftItem(BaseModel):
    series: SeriesItem
    incident: int | None
    status: Shift.Status
    direction: Direction
    before: BaseCommitText = Field(description="The last commit known to be at the old level.")
    after: CommitText
    old_value: float = Field(examples=[1.34])
    new_value: float = Field(examples=[5.19])
    recovered: bool
    proved: bool = Field(
        False, description="Whether `after` was compared with its own parent for this series."
    )

    @classmethod
    def of(cls, shift: Shift) -> "ShiftItem":
        return cls(
            series=SeriesItem.of(shift.series),
            incident=shift.incident_id,
            status=Shift.Status(shift.status),
            direction=Direction(shift.direction),
            before=shift.before.sha,
            after=shift.after.sha,
            old_value=shift.old_value,
            new_value=shift.new_value,
            recovered=shift.recovered,
            proved=shift.proved,
        )


class ReachItem(BaseModel):
    benchmark: BenchmarkText
    params: Params
    hardware: HardwareText
    tool: ToolText
    status: str = Field(description="`affected`, `clean` or `not measured`.", examples=["affected"])
    confirmed: bool = Field(False, description="Whether a pair ties an affected case to it.")

    @classmethod
    def of(cls, reach: Reach) -> "ReachItem":
        case = reach.case
        return cls(
            benchmark=case.benchmark,
            params=case.params,
            hardware=case.hardware,
            tool=case.tool,
            status=reach.status,
            confirmed=reach.confirmed,
        )


class EventItem(BaseModel):
    kind: str = Field(examples=["opened"])
    text: str
    actor: str
    created_at: datetime


class IncidentDetail(IncidentItem):
    shifts: list[ShiftItem]
    cases: list[ReachItem]
    probes: list[JobItem]
    events: list[EventItem]


@router.get("/projects/{project}/incidents", response=Page[IncidentItem])
def list_incidents(
    request: ApiRequest, project: str, query: Query[IncidentQuery]
) -> Listed[IncidentItem]:
    """Newest first."""
    filters = given(state=query.state, direction=query.direction)
    incidents = request.auth.project(project).incidents.with_commits().filter(**filters)
    return page(request, query, incidents, IncidentItem.of, "-id")


@router.get("/projects/{project}/incidents/{int:incident}", response=IncidentDetail)
def get_incident(request: ApiRequest, project: str, incident: int) -> IncidentDetail:
    found = get_object_or_404(request.auth.project(project).incidents, pk=incident)
    (headline,) = headlines([found])
    return IncidentDetail(
        **dict(IncidentItem.of(found)),
        shifts=[ShiftItem.of(shift) for shift in headline.shifts],
        cases=[ReachItem.of(reach) for reach in coverage(found)],
        probes=[
            JobItem.of(job) for job in found.probes.select_related("commit", "base").order_by("pk")
        ],
        events=[
            EventItem(kind=each.kind, text=each.text, actor=each.actor, created_at=each.created_at)
            for each in found.events.order_by("pk")
        ],
    )


@router.patch("/projects/{project}/incidents/{int:incident}", response=IncidentItem, auth=WRITE)
def triage_incident(
    request: ApiRequest, project: str, incident: int, changes: Triage
) -> IncidentItem:
    found = get_object_or_404(request.auth.project(project).incidents, pk=incident)
    triage(found, f"token {request.auth.token}", changes)
    return IncidentItem.of(found)


@router.get("/projects/{project}/shifts", response=Page[ShiftItem])
def list_shifts(request: ApiRequest, project: str, query: Query[ShiftQuery]) -> Listed[ShiftItem]:
    """Every move of a series, newest first, with those put down to noise or the environment."""
    shifts = Shift.objects.filter(series__case__project=request.auth.project(project))
    shifts = shifts.filter(**given(series=query.series, status=query.status))
    rows = shifts.select_related("series__case", "before", "after")
    return page(request, query, rows, ShiftItem.of, "-id")
