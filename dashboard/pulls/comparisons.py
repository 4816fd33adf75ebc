"""Fetches the heads of pull requests and merge groups, compares them, and follows the verdicts."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from dashboard.gates.requests import ask
from dashboard.gates.scope import Gate
from dashboard.gates.verdict import verdict_of
from dashboard.models import (
    Approval,
    Candidate,
    Commit,
    MergeGroup,
    Project,
    PullStanding,
    Waiver,
    Worker,
)
from dashboard.outbox.retrying import next_try
from dashboard.projects.revisions import default_base, find_commit
from dashboard.projects.sync import sync
from dashboard.pulls import merge_queue, reports
from dashboard.repository.mirror import Mirror
from dashboard.repository.trust import is_approved
from runners.git import GitError
from runners.protocol.fields import digest

# For this long, a head also gets what a new worker or a changed suite adds to its gate. Without a
# limit, one edit of the suite would queue, or fail, every pull request that was ever left open.
ACTIVE_FOR = timedelta(days=3)

logger = logging.getLogger(__name__)


def fetch_heads(project: Project) -> None:
    unfetched = {"head": None, "fetch_at__lte": timezone.now()}
    due: list[Candidate] = [
        *project.merge_groups.open().filter(**unfetched).order_by("pk"),
        *project.pull_requests.open().filter(**unfetched),
    ]
    try:
        if due:
            sync(project)  # The merge base depends on the target branch being current.
    except GitError as error:
        for pull in due:
            _fetch_later(pull, error)
        return
    for pull in due:
        try:
            head = _fetch(project, pull.head_sha)
            base = _base_of(pull, head)
        except GitError as error:
            _fetch_later(pull, error)
            continue
        remark = "" if pull.remark_is_fetch_error else pull.remark
        pull.row().update(head=head, base=base, remark=remark, remark_is_fetch_error=False)


def follow_verdicts(project: Project) -> None:
    if groups := project.merge_groups.open().with_commits():
        for group in groups:
            merge_queue.carry_waivers(group)
        _judge_changed(project, groups)
    _judge_changed(project, project.pull_requests.open().with_commits())


def _judge_changed(project: Project, rows: QuerySet[Any]) -> None:
    for pk, inputs in _changed(project, rows.exclude(head=None)):
        try:
            _judge(rows.get(pk=pk), inputs)
        except Exception:  # One pull request must not hold up the others.
            logger.exception("cannot judge a pull request of %s", project)


def _fetch_later(pull: Candidate, error: GitError) -> None:
    pull.remark, pull.remark_is_fetch_error = f"The head could not be fetched: {error}", True
    pull.fetch_at = next_try(pull.head_seen_at)
    pull.standing = PullStanding.PENDING if pull.fetch_at else PullStanding.INCONCLUSIVE
    pull.save(update_fields=["remark", "remark_is_fetch_error", "fetch_at", "standing"])
    reports.report_unfetched(pull)


def _fetch(project: Project, sha: str) -> Commit:
    mirror = Mirror(project)
    with mirror.lock():
        if not mirror.resolve(sha):
            mirror.fetch_commit(sha)
        if mirror.resolve(sha) != sha:
            raise GitError(f"{sha} is not a commit")
        mirror.keep(sha)
    return find_commit(project, sha)


def _base_of(pull: Candidate, head: Commit) -> Commit | None:
    if isinstance(pull, MergeGroup):
        base = _fetch(pull.project, pull.base_sha)
        merge_queue.admit(pull, head, base)
        return base
    mirror = Mirror(pull.project)
    if target := mirror.resolve(f"refs/heads/{pull.target_branch}"):
        with suppress(GitError):
            if (sha := mirror.text("merge-base", target, head.sha)) != head.sha:
                return find_commit(pull.project, sha)
    return default_base(head)


def _changed(project: Project, pulls: QuerySet[Any]) -> Iterator[tuple[int, str]]:
    """The pull requests whose verdict may have moved, in a few queries however many are open."""
    heads = pulls.values("head")
    sides = Commit.objects.filter(pk__in=pulls.values("base").union(heads))
    facts = defaultdict(list)
    for commit, *fact in [
        *project.jobs.filter(commit__in=heads).values_list("commit", "pk", "state", "message"),
        *Waiver.objects.standing().filter(head__in=heads).values_list("head", "base", "pk"),
        *Approval.objects.filter(commit__in=heads).values_list("commit", "actor"),
    ]:
        facts[commit].append(repr(fact))
    stamps = dict(sides.values_list("pk", "results_stamp"))
    hardware = Worker.objects.serving(project).available().hardware()
    shared = digest([project.suite_text, project.suite_vars, hardware])
    for pk, head, base, remark, asked_at, judged_from in pulls.values_list(
        "pk", "head", "base", "remark", "asked_at", "judged_from"
    ):
        own = digest([remark, sorted(facts[head]), stamps.get(head), stamps.get(base)])[:8]
        inputs = own + shared[:8]
        if not judged_from.startswith(inputs if _is_active(asked_at) else own):
            yield pk, inputs


def _is_active(asked_at: datetime | None) -> bool:
    return asked_at is not None and timezone.now() - asked_at < ACTIVE_FOR


def _judge(pull: Candidate, inputs: str) -> None:
    assert pull.head
    row = pull.row().filter(asked_at=pull.asked_at)
    gate = Gate(pull.project, pull.head, pull.base)
    extras = {name: replace(gate, benchmark=name) for name in pull.extra_benchmarks}
    held = pull.fork and not is_approved(pull.head)
    asked_at = pull.asked_at if held else pull.asked_at or timezone.now()
    if not held and _is_active(asked_at):
        # Nobody can ask for more pairs once a noisy verdict has thrown a group out of its queue.
        more_pairs = pull.asked_at is None or isinstance(pull, MergeGroup)
        for each in [gate, *extras.values()]:
            ask(each, revive=pull.asked_at is None, more_pairs=more_pairs)
    verdict = verdict_of(gate)
    more = {name: verdict_of(each) for name, each in extras.items()}
    waiting = held and not verdict.waived
    with transaction.atomic():
        pull.project.lock()
        standing = PullStanding.APPROVAL if waiting else PullStanding(verdict.verdict)
        # The update is conditional, so that a benchmark requested meanwhile is handled in the next
        # round.
        if row.filter(extra_benchmarks=pull.extra_benchmarks).update(
            standing=standing, waived=verdict.waived, judged_from=inputs, asked_at=asked_at
        ):
            if waiting:
                reports.report_held(pull)
            else:
                reports.report_verdict(pull, verdict, more)
