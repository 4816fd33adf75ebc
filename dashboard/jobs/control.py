"""Cancels and reruns jobs, from a page, the API or a command."""

import uuid
from dataclasses import replace

from django.db import transaction

from dashboard import wakeups
from dashboard.jobs import rounds, states
from dashboard.models import Incident, Job, JobState, Priority, Purpose, Shift, Summary
from runners.errors import InputError
from runners.protocol.fields import digest


def cancel_job(job: Job, actor: str) -> None:
    """Changes nothing if the job has ended."""
    states.cancel(Job.objects.filter(pk=job.pk), f"cancelled by {actor}")
    job.refresh_from_db()


def rerun_refusal(job: Job) -> str:
    """Why a rerun of the job would be refused. Empty if it would not."""
    latest = _latest_twin(job)
    if latest.fails_gate:
        done = latest.state == JobState.DONE
        return "A gate's verdict cannot be retried into a pass. An admin can waive it." * done
    return rounds.LAST_ROUND if rounds.is_spent(latest) else ""


@transaction.atomic
def rerun_job(job: Job) -> Job:
    """Returns the job that will do the work: this one, or a new one.

    It is new if this one has results, or if the suite has changed since.
    """
    job.project.lock()
    if refusal := rerun_refusal(job):
        raise InputError(refusal)
    if mended := _by_the_suite_in_force(job):
        wakeups.wake_workers()
        return mended
    latest = _latest_twin(job)
    # A noisy comparison goes on. Starting afresh until it passes would let a loss through.
    if longer := rounds.next_round(latest):
        latest = longer
    elif latest.accepted_id:
        latest = _replacement(latest)
    _resume_incidents(job, latest)
    states.revive(latest)
    if not latest.base_id:
        states.mark_requested(latest)
    wakeups.wake_workers()
    return latest


def _by_the_suite_in_force(job: Job) -> Job | None:
    """For a history job from an earlier suite, which may have failed for a mistake in that."""
    benchmark = next((b for b in job.project.suite.benchmark if b.name == job.benchmark), None)
    if job.base_id or not benchmark:
        return None
    order = states.Order(Purpose.REQUESTED, benchmark, job.hardware, job.commit)
    if order.shape == job.shape and order.suite == job.work["suite"]:
        return None
    waiting = job.commit.jobs.history().unfinished().filter(hardware=job.hardware)
    return waiting.filter(shape=order.shape).first() or states.enqueue(
        replace(order, repeat=uuid.uuid4().hex), Priority.NEWEST
    )


def _latest_twin(job: Job) -> Job:
    """Of the jobs that do the same work, the unfinished one or else the newest."""
    twins = job.commit.jobs.filter(base=job.base_id, hardware=job.hardware, shape=job.shape)
    same = twins.filter(purpose=job.purpose) if job.base_id else twins
    return same.unfinished().first() or same.latest("pk")


def _resume_incidents(job: Job, latest: Job) -> None:
    """Whatever was left unsettled for want of this job's result waits for the new one."""
    shifts = Shift.objects.filter(rerun=job, dropped_as="")
    Summary.objects.filter(pk__in=shifts.values("series")).outdate()
    unconfirmed = shifts.filter(status=Shift.Status.UNCONFIRMED, stage=Shift.Stage.FOUND)
    unconfirmed.update(rerun=latest, stage=Shift.Stage.RETRIED)
    dismissed = shifts.filter(status=Shift.Status.DISMISSED, proof=None)
    dismissed.update(rerun=latest, status=Shift.Status.SUSPECTED)
    for incident in Incident.objects.filter(probes=job):
        incident.probes.add(latest)
        if not incident.proved:
            incident.shifts.filter(stage=Shift.Stage.NARROWED).update(stage=Shift.Stage.FOUND)
        Incident.objects.filter(pk=incident.pk).update(narrowing=True)


def _replacement(job: Job) -> Job:
    """Creates a copy of the job that takes over its key, so that a gate gives the newer verdict."""
    Job.objects.filter(pk=job.pk).update(key=digest(uuid.uuid4().hex))
    kept = ("key", "commit", "base", "benchmark", "hardware", "work", "shape", "fork")
    return job.project.jobs.create(
        **{name: getattr(job, name) for name in kept},
        purpose=job.purpose if job.base_id else Purpose.REQUESTED,
        priority=job.priority if job.base_id else Priority.NEWEST,
    )
