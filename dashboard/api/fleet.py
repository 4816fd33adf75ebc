"""The fleet: workers, budgets and alerts."""

from datetime import datetime

from django.shortcuts import get_object_or_404
from ninja import Query, Router
from ninja.errors import HttpError
from pydantic import BaseModel, Field

from dashboard.api.auth import ADMIN, READ, WRITE, ApiRequest
from dashboard.api.paging import Page, Paging, page, page_of_list
from dashboard.fleet import control, overview
from dashboard.models import Alert, AlertKind, Worker

router = Router(tags=["fleet"], auth=READ)


class WorkerItem(BaseModel):
    id: int
    host: str
    state: overview.WorkerState
    problem: str
    takes_forks: bool
    version: str
    environment: dict[str, str]
    seen_at: datetime
    job: int | None

    @classmethod
    def of(cls, status: overview.WorkerStatus) -> "WorkerItem":
        more = {
            "state": status.state,
            "environment": status.worker.environment.facts,
            "job": status.progress.attempt.job_id if status.progress else None,
        }
        return cls.model_validate(vars(status.worker) | more)


class HardwareItem(BaseModel):
    name: str
    budget_hours: float | None
    used_hours: float = Field(description="Since midnight UTC.")
    queued: int
    queued_hours: float
    workers: list[WorkerItem]

    @classmethod
    def of(cls, status: overview.HardwareStatus) -> "HardwareItem":
        return cls(**vars(status) | {"workers": list(map(WorkerItem.of, status.workers))})


class WorkerChange(BaseModel):
    draining: bool


class BudgetChange(BaseModel):
    hours: float | None = Field(description="Host-hours a day. Null takes the limit away.")


class AlertQuery(Paging):
    open: bool | None = None


class AlertItem(BaseModel):
    id: int
    kind: AlertKind
    text: str
    raised_at: datetime
    cleared_at: datetime | None


@router.get("/fleet", response=Page[HardwareItem])
def list_hardware(request: ApiRequest, paging: Query[Paging]) -> object:
    """Each hardware, with its workers. It needs a token, even beside public projects."""
    if not (request.auth.token or request.auth.signed_in):
        raise HttpError(401, "The fleet is not public. Send a token.")
    return page_of_list(request, paging, overview.fleet(request.auth.projects()), HardwareItem.of)


@router.patch("/fleet/workers/{int:worker}", response={204: None}, auth=WRITE)
def drain_worker(request: ApiRequest, worker: int, change: WorkerChange) -> None:
    """A draining worker ends its job, and gets no other."""
    control.set_draining(get_object_or_404(Worker.objects.enrolled(), pk=worker), change.draining)


@router.post("/fleet/workers/{int:worker}/retire", response={204: None}, auth=WRITE)
def retire_worker(request: ApiRequest, worker: int) -> None:
    """Stops planning for a worker that is gone, and clears its alert."""
    control.retire(get_object_or_404(Worker, pk=worker))


@router.put("/fleet/budgets/{hardware}", response={204: None}, auth=ADMIN)
def set_budget(request: ApiRequest, hardware: str, change: BudgetChange) -> None:
    control.set_budget(hardware, change.hours)


@router.get("/projects/{project}/alerts", response=Page[AlertItem])
def list_alerts(request: ApiRequest, project: str, query: Query[AlertQuery]) -> object:
    """Silent workers, stale series and commits that stay broken. Newest first."""
    alerts = Alert.objects.concerning(request.auth.project(project))
    if query.open is not None:
        alerts = alerts.filter(cleared_at__isnull=query.open)
    return page(request, query, alerts, lambda row: AlertItem.model_validate(vars(row)), "-id")
