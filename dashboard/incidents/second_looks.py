"""Looks again at the points around a shift, once its rerun has told what the shift was."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Exists, OuterRef

from dashboard.incidents.gaps import Gaps
from dashboard.incidents.membership import Span
from dashboard.incidents.shifts import known_shifts
from dashboard.models import Direction, Point, Series, Shift, Summary
from dashboard.models.incidents import REAL, STANDING
from dashboard.series.points import last_points
from dashboard.series.policy import Policy, Watch
from runners.stats.suspicion import NOISE_POINTS

Status = Shift.Status
# So many points in a row may by luck have stayed at the old level after a real change.
_LUCKY_POINTS = 3


def take(shifts: Sequence[Shift], policy: Policy) -> None:
    """For shifts whose new status has been saved."""
    _past([shift for shift in shifts if shift.status == Status.DISMISSED and not shift.gap])
    within([shift for shift in shifts if shift.status in (Status.DISMISSED, Status.ENVIRONMENT)])
    _around([shift for shift in shifts if shift.status in REAL])
    _before([shift for shift in shifts if shift.status == Status.ENVIRONMENT], policy)
    _before_recoveries([shift for shift in shifts if shift.status == Status.CONFIRMED], policy)
    _acquit_environment([s for s in shifts if s.gap and s.status == Status.CONFIRMED])


def within(shifts: Sequence[Shift]) -> None:
    """Steps within a shift's range were put down to it, which ends if it narrows or falls."""
    for span in set(map(Span.of, shifts)):
        series = [shift.series_id for shift in shifts if Span.of(shift) == span]
        inner = Point.objects.filter(
            series__in=series, position__gt=span.before, position__lt=span.after
        )
        Series.objects.filter(pk__in=inner.values("series")).mark_changed(span)


def _past(flukes: Sequence[Shift]) -> None:
    """The point after a fluke was judged against it, and is now judged against the one before."""
    for position in {shift.after.position or 0 for shift in flukes}:
        series = [shift.series_id for shift in flukes if shift.after.position == position]
        later = Point.objects.filter(series=OuterRef("pk"), position__gt=position)
        Series.objects.filter(Exists(later), pk__in=series).mark_changed([position])


def _around(real: Sequence[Shift]) -> None:
    """Judges the points near these moves again, now that the moves are known and are not noise."""
    for position in {shift.after.position or 0 for shift in real}:
        series = [shift.series_id for shift in real if shift.after.position == position]
        at = Point.objects.filter(series__in=series).values_list("position", flat=True).distinct()
        near = list(at.filter(position__gt=position).order_by("position")[:NOISE_POINTS])
        earlier = list(at.filter(position__lte=position).order_by("-position")[: NOISE_POINTS + 1])
        # The first points of a series are judged by those after them.
        near += earlier if len(earlier) <= NOISE_POINTS else earlier[:1]
        # With two points, there is no other to judge.
        if len(near) > 2 or len(earlier) > 2:
            Series.objects.filter(pk__in=series).mark_changed([each or 0 for each in near])


def _before(moved: Sequence[Shift], policy: Policy) -> None:
    """An old commit that is now at the new level may have been there all along.

    Its point was then lucky, and an earlier commit made the change. Only a rerun can tell.
    """
    if not moved:
        return
    known, gaps, groups = known_shifts({s.series_id for s in moved}), Gaps(), defaultdict(list)
    for shift in moved:
        groups[Span.of(shift).before].append(shift)
    for end, group in groups.items():
        points = last_points([shift.series_id for shift in group], _LUCKY_POINTS + 1, until=end)
        for shift in group:
            series, dots = shift.series, points[shift.series_id]
            stretch = Span(dots[0].position if dots else end, end)
            rerun = [Span.of(s) for s in known[series.pk] if s.status != Status.DISMISSED]
            watch = Watch(series, policy.threshold(series.case.benchmark, series.metric), None)
            last = [span for span in stretch.without(rerun) if span.after == end]
            gaps.suspect(watch, last, (shift.old_value, shift.new_value))
    gaps.save()


def _before_recoveries(confirmed: Sequence[Shift], policy: Policy) -> None:
    """A gain closes an earlier loss only if no second loss lies unseen between the two.

    That would take lucky points from the second loss up to the gain, so those are rerun.
    """
    if not confirmed:
        return
    series, new = {s.series_id: s.series for s in confirmed}, {s.pk for s in confirmed}
    gaps = Gaps()
    for pk, known in known_shifts(set(series)).items():
        standing = [s for s in known if s.status in STANDING and not s.recovered]
        losses = [s for s in standing if s.direction == Direction.REGRESSION]
        for gain in (s for s in standing if s.direction == Direction.IMPROVEMENT and s.paired):
            end = Span.of(gain).before
            starts = [Span.of(loss).after for loss in losses if new & {loss.pk, gain.pk}]
            if (start := min(starts, default=end)) >= end:
                continue
            dots = last_points([pk], _LUCKY_POINTS + 1, until=end)[pk]
            stretch = Span(max(start, dots[0].position if dots else end), end)
            rerun = [Span.of(s) for s in known if _would_show_a_loss(s, gain)]
            threshold = policy.threshold(series[pk].case.benchmark, series[pk].metric)
            level = gain.old_value
            gaps.suspect(Watch(series[pk], threshold, None), stretch.without(rerun), (level, level))
    gaps.save()


def _would_show_a_loss(shift: Shift, gain: Shift) -> bool:
    """Whether a loss among this shift's commits would be known.

    Not if its rerun found no change and also spanned the gain, since the two would cancel.
    """
    if shift.status == Status.DISMISSED and not shift.gap:
        return False
    no_change = shift.status in (Status.DISMISSED, Status.ENVIRONMENT)
    return not (no_change and Span.of(shift).overlaps(Span.of(gain)))


def _acquit_environment(found: Sequence[Shift]) -> None:
    """A change that `_before` has found in the code explains the move that followed it."""
    for after, direction in {(shift.after_id, shift.direction) for shift in found}:
        series = [s.series_id for s in found if (s.after_id, s.direction) == (after, direction)]
        moves = Shift.objects.filter(series__in=series, before=after, direction=direction)
        # Marked as a gap, or its later point would be taken for the fluke, which was the earlier.
        if moves.filter(status=Status.ENVIRONMENT).update(status=Status.DISMISSED, gap=True):
            Summary.objects.filter(pk__in=series).outdate()
