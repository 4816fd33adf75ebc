"""Lends jobs to workers, and takes them back from those that fall silent."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Max, QuerySet
from django.utils import timezone

from dashboard.jobs import states
from dashboard.models import Attempt, Environment, Job, JobState, Token, Worker
from dashboard.models.packing import pack
from runners import __version__
from runners.errors import InputError
from runners.protocol.jobs import PROTOCOL, Claim, Introduction

Outcome = Attempt.Outcome

# How many attempts may end each way before the job is given up.
_LIMITS = {Outcome.INTERRUPTED: 10, Outcome.FAULT: 4}
_FAULT_DELAYS = [timedelta(seconds=seconds) for seconds in (5, 60, 600)]
_WAITING_DELAY = timedelta(minutes=5)
_ABANDONED_AFTER = timedelta(minutes=10)


def check_in(token: Token, hello: Introduction) -> Worker:
    if hello.protocol != PROTOCOL:
        older = "this worker" if hello.protocol < PROTOCOL else "the server"
        raise InputError(
            f"The worker (version {hello.version}) and the server (version {__version__}) "
            f"cannot work together. Upgrade {older}."
        )
    _forgive_outage()
    facts = {
        "token": token,
        "hardware": hello.hardware,
        "host": hello.host,
        "version": hello.version,
        "environment": Environment.objects.with_facts(hello.environment),
        "seen_at": timezone.now(),
    }
    return Worker.objects.update_or_create(key=hello.worker, defaults=facts)[0]


def claim(token: Token, request: Claim) -> Attempt | None:
    worker = check_in(token, request)
    if repeated := Attempt.objects.filter(pk=request.id).first():
        return repeated if repeated.token_id == token.pk and renew(repeated) else None
    # A worker asks only when it is idle, so whatever it still holds was lost in a crash.
    _expire(_running().filter(worker=worker, token=token), "the worker restarted")
    _expire(_running().filter(expires_at__lt=timezone.now()), "the worker fell silent")
    for job in _candidates(worker)[:20]:
        with transaction.atomic():
            if states.start(job, worker.hardware):
                job.attempts.filter(outcome=Outcome.WAITING).delete()
                return job.attempts.create(
                    id=request.id,
                    worker=worker,
                    token=token,
                    environment=worker.environment,
                    expires_at=_lease_end(),
                )
    return None


def renew(attempt: Attempt, log: str | None = None) -> bool:
    """Returns whether the worker should go on."""
    _forgive_outage()
    Worker.objects.filter(pk=attempt.worker_id).update(seen_at=timezone.now())
    changes = {} if log is None else {"packed_log": pack(log)}
    held = _running().filter(pk=attempt.pk, job__state=JobState.RUNNING)
    return bool(held.update(expires_at=_lease_end(), **changes))


def expire_abandoned() -> None:
    """Leases expire when a worker asks for work, which shows that the API is up.

    This is for when no worker is left to ask.
    """
    late = _running().filter(expires_at__lt=timezone.now() - _ABANDONED_AFTER)
    _expire(late, "the worker fell silent")


@transaction.atomic
def end_without_result(attempt: Attempt, outcome: Outcome, message: str) -> None:
    """Puts the job back in the queue, unless it has had its chances."""
    job = Job.objects.select_for_update().get(pk=attempt.job_id)
    now = timezone.now()
    if not _running().filter(pk=attempt.pk).update(outcome=outcome, message=message, ended_at=now):
        return
    if attempt.started_at < job.queued_at:  # The job was cancelled and queued again meanwhile.
        return
    if outcome == Outcome.WAITING:
        patience = timedelta(seconds=job.suite.install.wait_at_most)
        if now - job.queued_at > patience:
            states.give_up(job, f"gave up waiting: {message}")
        else:
            states.put_back(job, message, min(_WAITING_DELAY, patience / 10))
        return
    count = job.attempts.filter(outcome=outcome, started_at__gte=job.queued_at).count()
    if count >= _LIMITS[outcome]:
        states.give_up(job, f"gave up after {count} attempts: {message}")
    else:
        delay = _FAULT_DELAYS[count - 1] if outcome == Outcome.FAULT else timedelta()
        states.put_back(job, message, delay)


def _candidates(worker: Worker) -> QuerySet[Job]:
    jobs = Job.objects.ready().filter(hardware__in=[worker.hardware, ""])
    if worker.token.project_id:
        jobs = jobs.filter(project=worker.token.project_id)
    return jobs.order_by("priority", F("commit__position").desc(nulls_first=True), "pk")


def _running() -> QuerySet[Attempt]:
    return Attempt.objects.filter(outcome=Outcome.RUNNING)


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def _expire(attempts: QuerySet[Attempt], message: str) -> None:
    for attempt in attempts.defer("packed_log"):
        end_without_result(attempt, Outcome.INTERRUPTED, message)


def _forgive_outage() -> None:
    """If no worker at all has been heard for a while, the silence may have been ours."""
    last = Worker.objects.aggregate(last=Max("seen_at"))["last"]
    if last and timezone.now() - last > timedelta(seconds=settings.LEASE_SECONDS / 2):
        _running().update(expires_at=_lease_end())
