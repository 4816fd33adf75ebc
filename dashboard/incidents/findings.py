"""Looks for changes in the points of one series around those that are new."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from dashboard.incidents import candidates
from dashboard.incidents.candidates import Candidate
from dashboard.incidents.membership import Span
from dashboard.models import Shift
from dashboard.models.incidents import REAL
from dashboard.series.lines import lines, raw_apart
from dashboard.series.points import LinePoint, Window
from dashboard.series.policy import Watch
from runners.stats.candidates import LEVEL_POINTS
from runners.stats.detection import may_hold_step

# How many points on either side of the changed ones are read. It bounds the cost of an analysis.
CONTEXT = 150


@dataclass(frozen=True)
class Findings:
    watch: Watch
    candidates: Sequence[Candidate]
    # The shifts on record among the points that were read.
    known: list[Shift]
    # The positions at which a change would have been found.
    seen: range
    # Neighbouring points with different settings, between which only a rerun can see a change.
    breaks: Sequence[tuple[LinePoint, LinePoint]] = ()
    # The known shifts whose two points are now on different lines, as after a second host has
    # reported the later one. History can then neither show them nor rule them out.
    unseen: Collection[Shift] = ()


def examine(
    watch: Watch, dots: Sequence[LinePoint], changed: Window, known: Sequence[Shift]
) -> Findings:
    """`dots` reach `CONTEXT` points beyond the changed ones, or to the ends of the series."""
    every_line = list(lines(dots, rerunnable=watch.benchmark is not None))
    # A new point counts towards the levels of a change up to LEVEL_POINTS away. If the points that
    # make up those levels are flat, the detector, which takes most of the time, is not needed.
    near = _reach(dots, changed, 2 * LEVEL_POINTS)
    moving = any(
        may_hold_step([dot.value for dot in line if dot.position in near], watch.threshold)
        for line in every_line
    )
    seen = _well_seen(dots, changed) if moving else _reach(dots, changed, LEVEL_POINTS)
    found: list[Candidate] = []
    for line in every_line if moving else []:
        found += [c for c in candidates.detected(line, watch.threshold) if c.after.position in seen]
    found = _distinct(watch, found)
    flukes = {s.after_id for s in known if s.status == Shift.Status.DISMISSED and not s.gap}
    real = [Span.of(shift) for shift in known if shift.status in REAL]
    positions = range(changed.start, changed.end + 1)
    confirmed = [shift for shift in known if shift.status == Shift.Status.CONFIRMED]
    wider = candidates.past_misread_handovers(raw_apart(dots), every_line, flukes) if flukes else []
    for line in [*every_line, *wider] if watch.benchmark else []:
        found += candidates.suspected(line, watch.threshold, positions, flukes, real)
        if confirmed:
            found += candidates.past_misread_ends(line, watch, positions, confirmed)
    read = _reach(dots, changed, CONTEXT)
    among = [
        shift
        for shift in known
        if (shift.after.position or 0) >= read.start and (shift.before.position or 0) < read.stop
    ]
    breaks = [
        (old, new)
        for old, new in pairwise(dots if watch.benchmark else [])
        if old.settings != new.settings and (old.position in changed or new.position in changed)
    ]
    return Findings(watch, found, among, seen, breaks, _across_lines(among, every_line))


def _across_lines(
    shifts: Sequence[Shift], every_line: Sequence[Sequence[LinePoint]]
) -> list[Shift]:
    if len(every_line) < 2:
        return []
    line_of = {dot.commit_id: number for number, line in enumerate(every_line) for dot in line}
    ends = (
        (shift, {line_of.get(shift.before_id), line_of.get(shift.after_id)}) for shift in shifts
    )
    return [shift for shift, lines_at in ends if len(lines_at - {None}) == 2]


def _outside(dots: Sequence[LinePoint], changed: Window) -> tuple[int, int]:
    """The index of the first point among the changed positions, and of the first after them."""
    key = attrgetter("position")
    return bisect_left(dots, changed.start, key=key), bisect_right(dots, changed.end, key=key)


def _reach(dots: Sequence[LinePoint], changed: Window, points: int) -> range:
    """The changed positions, and those up to so many points before and after them."""
    start, stop = _outside(dots, changed)
    first = dots[max(0, start - points)].position if start else changed.start
    last = dots[min(len(dots), stop + points) - 1].position if stop < len(dots) else changed.end
    return range(first, last + 1)


def _well_seen(dots: Sequence[LinePoint], changed: Window) -> range:
    """Leaves out the ends at which history was cut off, since a change there could be missed."""
    whole, inner = _reach(dots, changed, CONTEXT), _reach(dots, changed, CONTEXT // 2)
    start, stop = _outside(dots, changed)
    cut_before, cut_after = start == CONTEXT, len(dots) - stop == CONTEXT
    return range((inner if cut_before else whole).start, (inner if cut_after else whole).stop)


def _distinct(watch: Watch, found: Sequence[Candidate]) -> list[Candidate]:
    """Two hosts' lines can show one change. The narrower range stands for it."""
    kept: list[Candidate] = []
    for new in sorted(found, key=lambda each: each.after.position - each.before.position):
        direction = watch.direction(new.old_value, new.new_value)
        if not any(
            old.line is not new.line
            and old.before.position < new.after.position
            and new.before.position < old.after.position
            and watch.direction(old.old_value, old.new_value) == direction
            for old in kept
        ):
            kept.append(new)
    return sorted(kept, key=lambda each: each.after.position)
