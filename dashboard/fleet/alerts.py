"""Raises an alert when a condition begins, and clears it when the condition ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from dashboard.fleet.demand import unserved
from dashboard.models import Alert, AlertKind, Project, Result, Worker
from dashboard.series import summaries
from dashboard.series.coverage import bad_results, newest_positions
from dashboard.series.overdue import review_overdue
from runners.home import file_lock
from runners.protocol.fields import digest

# One broken commit that is soon repaired is normal. An alert is raised once a benchmark has been
# broken for this many commits, or for this long.
_BROKEN_COMMITS = 3
_BROKEN_FOR = timedelta(hours=2)


@dataclass(frozen=True)
class Condition:
    kind: AlertKind
    project: int | None
    # Identifies the condition. It stays the same while the condition lasts, even if the text
    # changes.
    subject: object
    text: str


def review_alerts() -> None:
    with file_lock(settings.PACEWATCH_HOME / "locks" / "alerts", wait=False) as lock:
        if lock is None:
            return
        found = [*_silent_workers(), *_waiting_jobs()]
        for project in Project.objects.all():
            found += _gaps(project)
        current = {digest([each.kind, each.project, each.subject]): each for each in found}
        Alert.objects.open().exclude(key__in=current).update(cleared_at=timezone.now())
        known = set(Alert.objects.open().values_list("key", flat=True))
        Alert.objects.bulk_create(
            Alert(kind=each.kind, project_id=each.project, key=key, text=each.text)
            for key, each in current.items()
            if key not in known
        )


def _silent_workers() -> Iterator[Condition]:
    since = timezone.now() - timedelta(minutes=settings.SILENT_MINUTES)
    workers = Worker.objects.enrolled().filter(ephemeral=False)
    workers = workers.select_related("token").order_by("seen_at")
    # A worker that was given a new token has a second row.
    for worker in {worker.key: worker for worker in workers}.values():
        if worker.draining:
            continue
        if worker.seen_at < since:
            text = f"The worker {worker} has not been heard since {_when(worker.seen_at)}."
        elif worker.problem:
            text = f"The worker {worker} takes no jobs: {worker.problem}."
        else:
            continue
        yield Condition(AlertKind.SILENT_WORKER, worker.token.project_id, worker.key, text)


def _waiting_jobs() -> Iterator[Condition]:
    for each in unserved(timezone.now() - timedelta(minutes=settings.WAITING_MINUTES)):
        wanted = f"worker with {each.gpus} GPUs" if each.gpus > 1 else "worker"
        traits = ["takes forks"] * each.fork + ["has a container engine"] * each.containers
        wanted += f" that {' and '.join(traits)}" if traits else ""
        text = (
            f"Jobs for {each.hardware} have waited since {_when(each.since)}, "
            f"and no {wanted} has taken one."
        )
        pool = Worker.objects.enrolled().filter(hardware=each.hardware, ephemeral=True)
        if last := pool.order_by("seen_at").last():
            text += f" The last to come took no jobs: {last.problem}." if last.problem else ""
            text += (
                " Check what starts its workers, or run "
                f"“pacewatch fleet retire-pool {each.hardware}” if the pool is gone."
            )
        subject = [each.hardware, each.fork, each.gpus, each.containers]
        yield Condition(AlertKind.WAITING_JOBS, each.project, subject, text)


def lasting_failures(project: Project) -> dict[str, Result]:
    """The first failure of each benchmark that has been broken for too long."""
    cases = list(project.cases.order_by("pk"))
    newest = newest_positions(project, cases)
    found: dict[str, Result] = {}
    for case in (case for case in cases if case.failed_at is not None):
        since = bad_results([case.pk]).filter(commit__position__gt=newest[case.pk])
        failed = since.filter(status="failed").order_by("commit__position", "pk")
        times = dict(failed.reverse().values_list("commit", "created_at"))
        old = times and timezone.now() - min(times.values()) > _BROKEN_FOR
        if case.benchmark not in found and (old or len(times) >= _BROKEN_COMMITS):
            found[case.benchmark] = failed.select_related("commit")[0]
    return found


def _gaps(project: Project) -> Iterator[Condition]:
    summaries.refresh(project)
    overdue = review_overdue(project)
    broken = lasting_failures(project)
    for benchmark, result in broken.items():
        cause = result.details.get("message", "failed").partition("\n")[0][:200]
        text = f"{benchmark} has been broken on {project.branch} since {result.commit}: {cause}"
        yield Condition(AlertKind.BROKEN_COMMIT, project.pk, benchmark, text)
    for (benchmark, hardware), why in overdue.items():
        if benchmark not in broken:
            text = f"{benchmark}{f' on {hardware}' if hardware else ''} is stale: {why}"
            yield Condition(AlertKind.STALE_SERIES, project.pk, [benchmark, hardware], text)


def _when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"
