"""What an operator can do to workers, budgets and jobs, from a page, the API or a command."""

import uuid

from django.db import transaction
from pydantic import TypeAdapter, ValidationError

from dashboard import wakeups
from dashboard.jobs import states
from dashboard.jobs.ordering import OVER_BUDGET
from dashboard.models import Budget, Job, JobState, Priority, Purpose, Shift, Worker
from runners.errors import InputError
from runners.protocol.fields import HardwareName, digest

_MOST_HOURS = 1_000_000


def set_draining(worker: Worker, draining: bool) -> None:
    """A draining worker ends the job that it has, and gets no other. It lasts across restarts."""
    worker.draining = draining
    worker.save(update_fields=["draining"])
    wakeups.wake_workers()


def retire(worker: Worker) -> None:
    """For a host that is gone for good. Its results stay, and it returns if it is heard again."""
    if worker.live:
        raise InputError(f"{worker} is still running. Drain it, stop it, and then retire it.")
    worker.retired = True
    worker.save(update_fields=["retired"])


def set_budget(hardware: str, hours: float | None) -> None:
    """Host-hours a day, summed over the hardware's hosts. None takes the limit away."""
    try:
        TypeAdapter(HardwareName).validate_python(hardware)
    except ValidationError:
        raise InputError(f"{hardware!r} cannot name hardware") from None
    if hours is None:
        Budget.objects.filter(hardware=hardware).delete()
    elif 0 < hours <= _MOST_HOURS:
        Budget.objects.update_or_create(hardware=hardware, defaults={"hours": hours})
    else:
        raise InputError(
            f"a budget is a number of hours above 0, not {hours:g}. To stop all work, drain."
        )
    Job.objects.filter(state=JobState.QUEUED, hardware=hardware, message=OVER_BUDGET).update(
        message=""
    )
    wakeups.wake_workers()


def cancel_job(job: Job, actor: str) -> None:
    """Changes nothing if the job has ended."""
    states.cancel(Job.objects.filter(pk=job.pk), f"cancelled by {actor}")
    job.refresh_from_db()


@transaction.atomic
def rerun_job(job: Job) -> Job:
    """Returns the job that will do the work: the same, unless it has results already."""
    job.project.lock()
    twins = job.commit.jobs.filter(base=job.base_id, hardware=job.hardware, shape=job.shape)
    same = twins.filter(purpose=job.purpose) if job.base_id else twins
    latest = same.unfinished().first() or same.latest("pk")
    if latest.fails_gate and latest.state == JobState.DONE:
        raise InputError("A gate's verdict cannot be retried into a pass. An admin can waive it.")
    if latest.accepted_id:
        latest = _succeed(latest)
    # What was dismissed for want of this job's proof gets another hearing.
    Shift.objects.filter(rerun=job, status=Shift.Status.DISMISSED, incident=None).update(
        rerun=latest, status=Shift.Status.SUSPECTED
    )
    states.revive(latest)
    if not latest.base_id:
        states.mark_requested(latest)
    wakeups.wake_workers()
    return latest


def _succeed(job: Job) -> Job:
    """The new job takes over the key, so that a gate gives the newer verdict."""
    Job.objects.filter(pk=job.pk).update(key=digest(uuid.uuid4().hex))
    kept = ("key", "commit", "base", "benchmark", "hardware", "work", "shape", "fork")
    return job.project.jobs.create(
        **{name: getattr(job, name) for name in kept},
        purpose=job.purpose if job.base_id else Purpose.REQUESTED,
        priority=job.priority if job.base_id else Priority.NEWEST,
    )
