"""The commits of GitHub's merge queue. Each is compared with the one that it is queued behind."""

from django.db import transaction

from dashboard.models import (
    Approval,
    Commit,
    MergeGroup,
    Project,
    PullStanding,
    PullState,
    Waiver,
)
from dashboard.pulls import lifecycle, reports
from dashboard.pulls.forges.access import forge_of
from dashboard.pulls.forges.base import Forge, unless_missing
from dashboard.pulls.forges.events import Group
from dashboard.repository.mirror import Mirror


def record(project: Project, kind: str, seen: Group) -> str:
    """Events may come in any order. A group that has ended never starts again."""
    known = project.merge_groups.filter(head_sha=seen.head_sha).first()
    if not known and seen.state == PullState.OPEN:
        with unless_missing():
            if (forge := forge_of(project)) and (current := forge.pull(seen.number)):
                lifecycle.record(project, kind, current)
    group = known or project.merge_groups.create(forge=kind, fork=True, **seen.model_dump())
    if group.state == PullState.OPEN != seen.state:
        _end(group, seen.state)
    where = "is in" if group.state == PullState.OPEN else "has left"
    return f"#{group.number} {where} the merge queue, as {group.head_sha[:10]}."


def catch_up(project: Project, forge: Forge) -> None:
    """Makes up for lost webhooks, which would stall the queue or leave its work running."""
    queued = forge.merge_groups()
    for seen in queued:
        record(project, forge.access.kind, seen)
    for gone in project.merge_groups.open().exclude(head_sha__in=[g.head_sha for g in queued]):
        _end(gone, PullState.CLOSED)


def admit(group: MergeGroup, head: Commit, base: Commit) -> None:
    """Only someone with write access can queue a pull request, so that counts as its approval.

    The queue's branch is in the repository, but a fork's code in it still runs as a fork's.
    """
    project, mirror = group.project, Mirror(group.project)
    own = project.pull_requests.filter(forge=group.forge, number=group.number, fork=False)
    target = mirror.resolve(f"refs/heads/{group.target_branch}")
    merged = target and not mirror.run("rev-list", "-1", base.sha, "--not", target)
    if own.exists() and (merged or project.merge_groups.filter(head=base, fork=False).exists()):
        group.row().update(fork=False)
    else:
        Approval.objects.get_or_create(commit=head, defaults={"actor": "the merge queue"})


def carry_waivers(group: MergeGroup) -> None:
    """A loss that was waived on the pull request would otherwise throw it out of the queue."""
    pull = group.project.pull_requests.filter(forge=group.forge, number=group.number).first()
    if not (pull and pull.head and group.head):
        return
    for waiver in pull.head.waivers.filter(base=pull.base):
        same = {name: getattr(waiver, name) for name in ("actor", "reason", "created_at")}
        copy, _ = group.head.waivers.get_or_create(
            base=group.base, **same, defaults={"cases": waiver.cases}
        )
        if waiver.withdrawn_at and not copy.withdrawn_at:
            Waiver.objects.filter(pk=copy.pk).update(
                withdrawn_at=waiver.withdrawn_at, withdrawn_by=waiver.withdrawn_by
            )


@transaction.atomic
def _end(group: MergeGroup, state: PullState) -> None:
    group.project.lock()
    group.state, why = state, f"#{group.number} left the merge queue"
    lifecycle.cancel_jobs(group, why)
    if group.standing == PullStanding.PENDING:
        group.standing = PullStanding.CANCELLED
        reports.report_cancelled(group, why)
    group.save(update_fields=["state", "standing"])
