"""What the fleet is doing now."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from dashboard.jobs.ordering import in_order
from dashboard.jobs.usage import HOUR, Durations, used_today
from dashboard.models import Attempt, Budget, Job, JobState, Project, Worker

WorkerState = Literal["idle", "busy", "draining", "drained", "unfit", "silent"]


@dataclass(frozen=True)
class Progress:
    """A running attempt. Its `log` is a few seconds behind the worker's own."""

    attempt: Attempt
    elapsed: timedelta
    # Null until a job of its kind has been done on this hardware.
    expected: timedelta | None

    @property
    def step(self) -> str:
        return self.attempt.step or "Starting"

    @property
    def percent(self) -> int | None:
        return min(int(100 * (self.elapsed / self.expected)), 99) if self.expected else None


@dataclass(frozen=True)
class WorkerStatus:
    worker: Worker
    state: WorkerState
    # Null when it is idle, or when its job is of a project that the viewer may not see.
    progress: Progress | None
    # The same, and any others that it runs at the same time.
    running: Sequence[Progress] = ()


@dataclass(frozen=True)
class HardwareStatus:
    name: str
    workers: list[WorkerStatus]
    budget_hours: float | None
    used_hours: float  # Since midnight UTC.
    queued: int
    # The predicted time of the queued jobs. Jobs with no prediction are not counted.
    queued_hours: float
    # Whether throwaway workers serve it, even if none is there now.
    pool: bool = False


def fleet(projects: QuerySet[Project]) -> list[HardwareStatus]:
    """Each hardware with a worker, a budget or a job, as a viewer of these projects may see it."""
    serving = Q(token__project=None) | Q(token__project__in=projects)
    workers = Worker.objects.enrolled().filter(serving).select_related("environment")
    visible = set(projects.values_list("pk", flat=True))
    attempts = list(_running().order_by("started_at"))
    budgets = dict(Budget.objects.values_list("hardware", "hours"))
    waiting = Job.objects.filter(state=JobState.QUEUED, project__in=projects)
    counts = list(waiting.values_list("hardware", "shape").annotate(Count("pk")))
    workers = workers.order_by("host", "pk")
    names = {*budgets, *(each.hardware for each in workers), *(row[0] for row in counts)}
    found = []
    for name in sorted(names - {""}):
        durations = Durations(name)
        shapes: Counter[str] = Counter()
        for hardware, shape, count in counts:
            if hardware in (name, ""):  # One that was queued before any worker came is anyone's.
                shapes[shape] += count
        durations.look_up({*shapes, *(attempt.job.shape for attempt in attempts)})
        seconds = sum((durations.longest(shape) or 0) * count for shape, count in shapes.items())
        found.append(
            HardwareStatus(
                name=name,
                workers=[
                    _status(
                        worker,
                        [a for a in attempts if a.worker_id == worker.pk],
                        visible,
                        durations,
                    )
                    for worker in workers
                    if worker.hardware == name and (worker.live or not worker.ephemeral)
                ],
                budget_hours=budgets.get(name),
                used_hours=used_today(name) / HOUR,
                queued=sum(shapes.values()),
                queued_hours=seconds / HOUR,
                pool=any(each.ephemeral and each.hardware == name for each in workers),
            )
        )
    return found


def queue(projects: QuerySet[Project]) -> QuerySet[Job]:
    """The waiting jobs, the most urgent first. A job's `message` says what holds it back."""
    jobs = Job.objects.filter(state=JobState.QUEUED, project__in=projects)
    return in_order(jobs).select_related("project", "commit", "base").defer("work", "verdicts")


def progress_of(job: Job) -> Progress | None:
    attempt = _running().filter(job=job).order_by("started_at").last()
    if attempt is None or job.state != JobState.RUNNING:
        return None
    return _progress(attempt, Durations(job.hardware))


def _running() -> QuerySet[Attempt]:
    running = Attempt.objects.filter(outcome=Attempt.Outcome.RUNNING).defer("packed_log")
    return running.select_related("worker", "job__project", "job__commit", "job__base")


def _progress(attempt: Attempt, durations: Durations) -> Progress:
    seconds = durations.longest(attempt.job.shape)
    expected = timedelta(seconds=seconds) if seconds else None
    return Progress(attempt, timezone.now() - attempt.started_at, expected)


def _status(
    worker: Worker, attempts: Sequence[Attempt], visible: set[int], durations: Durations
) -> WorkerStatus:
    state: WorkerState
    if worker.draining:
        state = "draining" if attempts and worker.live else "drained"
    elif not worker.live:
        state = "silent"
    else:
        state = "busy" if attempts else "unfit" if worker.problem else "idle"
    shown = [_progress(each, durations) for each in attempts if each.job.project_id in visible]
    return WorkerStatus(worker, state, shown[0] if shown else None, shown)
