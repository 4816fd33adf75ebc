"""Reruns a suspected shift in pairs. That tells the code from noise, and from the machine."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Q, QuerySet

from dashboard.incidents import grouping, reruns, second_looks
from dashboard.incidents.membership import Span
from dashboard.incidents.shifts import save_shifts
from dashboard.models import Direction, JobState, Project, Shift, Summary
from dashboard.models.incidents import STANDING
from dashboard.series.policy import Policy, Watch
from runners.stats.comparison import Judgement

Status, Stage = Shift.Status, Shift.Stage
_UNFINISHED = [JobState.QUEUED, JobState.RUNNING]
# A loss of this many times the threshold is seldom noise, even in an inconclusive rerun.
_CLEAR_LOSS = 2


def suspects(project: Project) -> QuerySet[Shift]:
    """The shifts whose rerun is still to be read."""
    unread = Q(status=Status.SUSPECTED) | Q(status=Status.UNCONFIRMED, stage=Stage.RETRIED)
    shifts = Shift.objects.filter(unread, series__case__project=project)
    return shifts.select_related("series__case__project", "before", "after").order_by("pk")


def review_suspects(project: Project) -> None:
    _review(project, suspects(project).exclude(rerun__state__in=_UNFINISHED))


def queue_reruns(project: Project) -> None:
    _review(project, suspects(project).filter(rerun=None))


def read_reruns(project: Project) -> None:
    _review(project, suspects(project).exclude(rerun=None).exclude(rerun__state__in=_UNFINISHED))


def _review(project: Project, due: QuerySet[Shift]) -> None:
    """Cases of one benchmark that moved together share a job, and so their server launches."""
    groups, policy = defaultdict(list), Policy(project)
    shifts = list(due.prefetch_related("incident"))
    for shift in shifts:
        groups[shift.before, shift.after].append(shift)
    for (before, after), group in groups.items():
        answers = reruns.ask(policy, [shift.series for shift in group], before, after)
        for shift in group:
            answer = answers[shift.series_id]
            shift.rerun = answer.job
            if not answer.pending:
                threshold = policy.threshold(shift.series.case.benchmark, shift.series.metric)
                _apply(shift, answer.judgement, threshold)
    _store(shifts, policy)


def _store(shifts: Sequence[Shift], policy: Policy) -> None:
    if not shifts:
        return
    left = {shift.incident_id for shift in shifts if shift.incident_id}
    for shift in shifts:
        # A pair can turn a shift round, and a gap that shows nothing was never part of anything.
        if shift.incident and (
            shift.direction != shift.incident.direction
            or (shift.gap and shift.status == Status.DISMISSED)
        ):
            shift.incident = None
    save_shifts(shifts)
    Summary.objects.filter(pk__in=[shift.series_id for shift in shifts]).outdate()
    second_looks.take(shifts, policy)
    grouping.file_all([shift for shift in shifts if shift.status in STANDING])
    grouping.refresh_all(left, {shift.series_id for shift in shifts})


def _apply(shift: Shift, judged: Judgement | None, threshold: float) -> None:
    """Only a measurement dismisses a shift. A rerun that gave none leaves it unconfirmed."""
    shift.stage = Stage.FOUND
    if judged is None:
        moved = shift.old_value != shift.new_value
        shift.status = Status.UNCONFIRMED if moved else Status.DISMISSED
    elif judged.outcome in reruns.CHANGED:
        take_levels(shift, judged)
        if Span.of(shift).commits == 1:
            shift.stage, shift.proof = Stage.NARROWED, shift.rerun
    elif judged.outcome == "inconclusive" and (
        shift.detected or _leans_towards(shift, judged, threshold)
    ):
        shift.status = Status.UNCONFIRMED
        # No points show the size of a gap, or of a break.
        if shift.gap or shift.old_value == shift.new_value:
            shift.old_value, shift.new_value = judged.base, judged.head
            watch = Watch(shift.series, threshold, None)
            shift.direction = watch.direction(judged.base, judged.head)
    elif judged.outcome == "inconclusive" and _leans_to_a_loss(shift, judged, threshold):
        shift.status, shift.direction = Status.UNCONFIRMED, Direction.REGRESSION
        shift.old_value, shift.new_value = judged.base, judged.head
    elif not shift.gap and _host_has_moved(shift, judged):
        shift.status = Status.ENVIRONMENT
    else:
        shift.status = Status.DISMISSED


def _host_has_moved(shift: Shift, judged: Judgement) -> bool:
    """Whether the old commit is now at the new level too, on the host that showed that level.

    Another host may be at that level by its own speed. A pool's workers count as one host.
    """
    if abs(judged.base - shift.new_value) >= abs(judged.base - shift.old_value):
        return False
    worker = shift.rerun and shift.rerun.accepted and shift.rerun.accepted.worker
    if not worker or worker.ephemeral:
        return True
    return not shift.series.points.filter(commit=shift.after).exclude(host=worker.host).exists()


def _leans_towards(shift: Shift, judged: Judgement, threshold: float) -> bool:
    """Whether an inconclusive rerun is nearer to the suspected change than to none."""
    if judged.absolute or abs(judged.change) < threshold:
        return False
    # A gap's size is only a guess, so any move that matters in its direction counts.
    return not shift.change or judged.change / shift.change > (0 if shift.gap else 0.5)


def _leans_to_a_loss(shift: Shift, judged: Judgement, threshold: float) -> bool:
    """Whether an inconclusive rerun looks like a clear loss, though not like the suspected change.

    A misread point gives a suspicion the wrong size or direction. Dismissing it would clear these
    commits of a loss that nothing has ruled out.
    """
    direction = Watch(shift.series, threshold, None).direction(judged.base, judged.head)
    large = abs(judged.change) >= _CLEAR_LOSS * threshold
    return large and not judged.absolute and direction == Direction.REGRESSION


def take_levels(shift: Shift, judged: Judgement) -> None:
    """Confirms a shift, with the direction and the size that its pair showed."""
    shift.status, shift.direction = Status.CONFIRMED, judged.outcome
    shift.old_value = judged.base
    shift.new_value = level_after(judged.base, judged.change, absolute=judged.absolute)


def level_after(level: float, change: float, *, absolute: bool) -> float:
    return level + change * (1 if absolute else abs(level))
