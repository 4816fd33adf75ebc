"""What can happen to a pull request: a push, its end, a request for more, an approval."""

from contextlib import suppress

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboard import wakeups
from dashboard.gates.requests import ask
from dashboard.gates.scope import Gate, deciding_job
from dashboard.jobs import control, states
from dashboard.jobs.planning import named_benchmark
from dashboard.models import (
    Approval,
    Candidate,
    Commit,
    JobState,
    Project,
    PullRequest,
    PullStanding,
    PullState,
    Purpose,
)
from dashboard.projects.revisions import default_base
from dashboard.pulls import reports
from dashboard.pulls.forges.access import FORGES
from dashboard.pulls.forges.events import Pull
from dashboard.repository.mirror import Mirror
from runners.errors import InputError
from runners.git import GitError


def record(project: Project, kind: str, seen: Pull) -> str:
    """Stores a pull request's state, and returns the outcome. Events may come in any order."""
    rows = project.pull_requests.filter(forge=kind, number=seen.number)
    known = rows.first()
    if known and _is_stale(known, seen):
        return f"Ignored: {known} has changed since."
    with transaction.atomic():
        project.lock()
        pull = rows.first() or PullRequest(project=project, forge=kind, author=seen.author)
        if pull.pk and pull.state == PullState.OPEN:
            _drop_superseded(pull, seen)
        if pull.pk and pull.head_sha != seen.head_sha:
            pull.pushed_at = timezone.now()
        if (pull.head_sha, pull.target_branch) != (seen.head_sha, seen.target_branch) or (
            pull.state != seen.state == PullState.OPEN
        ):
            _start_afresh(pull)
        for name, value in seen.model_dump(exclude={"author"}).items():
            setattr(pull, name, value)
        pull.author = pull.author or seen.author
        pull.save()
    return f"{pull} is {pull.state} at {pull.head_sha[:10]}."


@transaction.atomic
def request_run(pull: Candidate, benchmark: str | None) -> None:
    """Adds a benchmark at this head, and asks again for whatever ended without a result."""
    pull.project.lock()
    pull.refresh_from_db()
    if pull.state != PullState.OPEN:
        raise InputError(f"{pull} is {pull.state}.")
    if benchmark and not named_benchmark(pull.project, benchmark).gated:
        pull.extra_benchmarks = list(dict.fromkeys([*pull.extra_benchmarks, benchmark]))
    pull.asked_at, pull.judged_from, pull.fetch_at = None, "", timezone.now()
    pull.save()
    wakeups.wake_server(wakeups.FORGES)


def request_rerun(pull: Candidate) -> None:
    """As `request_run`, and also tries again what found the head broken."""
    request_run(pull, None)
    for order in Gate(pull.project, pull.head, pull.base).orders() if pull.head else []:
        job = deciding_job(order)
        if job and job.fails_gate and job.state == JobState.FAILED:
            control.rerun_job(job)


def approve(commit: Commit, actor: str) -> Approval:
    """Lets this one commit run, and starts its comparison. The caller checks who is asking."""
    approval, _ = Approval.objects.get_or_create(commit=commit, defaults={"actor": actor[:200]})
    # The jobs are queued at once. Until then, a gate that waits for them would read inconclusive.
    if pulls := commit.project.pull_requests.open().filter(head_sha=commit.sha):
        for pull in pulls.filter(head=commit):
            ask(Gate(commit.project, commit, pull.base))
        wakeups.wake_server(wakeups.FORGES)
    else:
        ask(Gate(commit.project, commit, default_base(commit)))
    return approval


def cancel_jobs(pull: Candidate, why: str) -> None:
    if pull.head:
        against = Q(base=pull.base) | Q(work__instead_of=pull.base_id or 0)
        states.cancel(pull.head.jobs.filter(against, purpose=Purpose.GATE), why)


def _is_stale(known: PullRequest, seen: Pull) -> bool:
    """Whether `seen` is older than what is stored.

    The forge's times are in whole seconds, so when two heads differ and the times do not settle it,
    git is asked which is current.
    """
    if PullState.MERGED in (known.state, seen.state):  # Nothing comes after a merge.
        return seen.state != PullState.MERGED
    if seen.updated_at > known.updated_at:
        return False
    late = seen.updated_at < known.updated_at
    if seen.head_sha == known.head_sha or not known.state == seen.state == PullState.OPEN:
        return late
    refs = [FORGES[known.forge].PULL_REF.format(known.number)]
    refs += [] if seen.fork else [f"refs/heads/{seen.source_branch}"]
    with suppress(GitError):
        heads = Mirror(known.project).remote_heads(refs)
        return seen.head_sha not in heads and (late or known.head_sha in heads)
    return late


def _drop_superseded(pull: PullRequest, seen: Pull) -> None:
    if seen.state != PullState.OPEN:
        why = f"{pull} was {seen.state}"
    elif seen.head_sha != pull.head_sha:
        why = f"superseded by {seen.head_sha[:10]}"
    elif seen.target_branch != pull.target_branch:
        why = f"{pull} has a new target"
    else:
        return
    twins = pull.project.pull_requests.open().filter(head_sha=pull.head_sha).exclude(pk=pull.pk)
    if not twins.filter(base=pull.base).exists():
        cancel_jobs(pull, why)
    if pull.standing in (PullStanding.PENDING, PullStanding.APPROVAL):
        pull.standing = PullStanding.CANCELLED
        if not twins.exists():
            reports.report_cancelled(pull, why)


def _start_afresh(pull: PullRequest) -> None:
    pull.head = pull.base = pull.asked_at = None
    pull.head_seen_at = pull.fetch_at = pull.trust_at = timezone.now()
    pull.extra_benchmarks = []
    pull.standing = pull.remark = pull.judged_from = ""
    pull.waived = False
    pull.remark_is_fetch_error = False
