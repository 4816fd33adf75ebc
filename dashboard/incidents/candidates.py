"""Finds the places where a line seems to change."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from dashboard.incidents.gaps import remainder
from dashboard.incidents.membership import Span
from dashboard.models import Shift
from dashboard.series.points import LinePoint
from dashboard.series.policy import Watch
from runners.stats.detection import detect_changes
from runners.stats.noise import SMALLEST_STEP
from runners.stats.suspicion import (
    FEWEST_TO_SHOW_NOISE,
    NOISE_POINTS,
    noise_between_steps,
    suspicious,
)

# New points can move a detected change by this many points.
_WOBBLE = 3
# In a young line, a step of this share is rerun however widely its samples scatter.
_ALWAYS_RERUN = 0.2
# So many flukes in a row are looked past. Without a limit, a level that points show and pairs
# do not would be rerun at every new point.
_FLUKES_IN_A_ROW = 3


@dataclass(frozen=True)
class Candidate:
    line: Sequence[LinePoint]
    # Indices of the last point at the old level, and of the first that is surely at the new one.
    start: int
    end: int
    old_value: float
    new_value: float
    detected: bool

    @property
    def before(self) -> LinePoint:
        return self.line[self.start]

    @property
    def after(self) -> LinePoint:
        return self.line[self.end]

    def widened(self, points: int) -> "Candidate":
        start, end = max(0, self.start - points), min(len(self.line) - 1, self.end + points)
        return Candidate(self.line, start, end, self.old_value, self.new_value, self.detected)

    def overlaps(self, before: int, after: int) -> bool:
        """Whether it could be the same change as one after position `before` and by `after`."""
        reach = self.widened(_WOBBLE if self.detected else 0)
        return reach.before.position < after and before < reach.after.position


def detected(line: Sequence[LinePoint], threshold: float) -> Iterator[Candidate]:
    for change in detect_changes([dot.value for dot in line], min(threshold, SMALLEST_STEP)):
        if abs(change.after - change.before) >= threshold * abs(change.before):
            start = max(0, change.earliest - 1)
            yield Candidate(line, start, change.latest, change.before, change.after, True)


def suspected(
    line: Sequence[LinePoint],
    threshold: float,
    changed: range,
    flukes: Collection[int],
    shifts: Collection[tuple[int, int]] = (),
) -> Iterator[Candidate]:
    """Looks at each step that has a changed point on either side, since backfill runs backwards.

    `flukes` are commits whose point a rerun did not bear out. The return from one is no news.
    `shifts` are the positions on both sides of each known change, which must not count as noise.
    """
    steps = _steps_of(line, shifts)
    values = [dot.value for dot in line]
    # A line's first steps are judged by the points after them, so each new one is news for those.
    young = range(FEWEST_TO_SHOW_NOISE if len(line) <= NOISE_POINTS else 0)
    returns = _returns(line, flukes)
    for end in range(1, len(line)):
        news = end in young or line[end].position in changed
        back = _FLUKES_IN_A_ROW if line[end - 1].commit_id in flukes else 1
        due = news or any(dot.position in changed for dot in line[max(0, end - back) : end])
        starts = _starts(line, end, flukes) if due else []
        own = returns.get(end)
        if own is not None and own not in starts and (news or line[own].position in changed):
            starts.append(own)
        for start in starts:
            if _stands_out(line, values, start, end, threshold, steps):
                yield Candidate(line, start, end, values[start], values[end], False)


def noise_beside(line: Sequence[LinePoint], shifts: Iterable[tuple[int, int]]) -> float:
    """The line's noise outside these changes, which make up most of a young line's scatter."""
    return noise_between_steps([dot.value for dot in line], _steps_of(line, shifts))


def _steps_of(line: Sequence[LinePoint], shifts: Iterable[tuple[int, int]]) -> set[int]:
    """The indices of the points that these changes led to."""
    positions = [dot.position for dot in line]
    return {
        index
        for before, after in shifts
        for index in range(bisect_right(positions, before), bisect_left(positions, after) + 1)
    }


def past_misread_ends(
    line: Sequence[LinePoint], watch: Watch, changed: range, confirmed: Collection[Shift]
) -> Iterator[Candidate]:
    """Widens by one point, each way, a step whose size differs from what pairs have shown.

    One of its two points may be wrong, and would then hide a change on its other side. It can
    also make another host's speed wrong, so the step is widened to its own host's next point too.
    """
    positions = [dot.position for dot in line]
    noise = noise_beside(line, map(Span.of, confirmed))
    for start, end in {
        (bisect_right(positions, span.before) - 1, bisect_left(positions, span.after))
        for span in map(Span.of, confirmed)
    }:
        if start < 0 or end == len(line):
            continue
        whole = Span(positions[start], positions[end])
        steps = [(s.old_value, s.new_value) for s in confirmed if whole.holds(Span.of(s))]
        levels = line[start].value, line[end].value
        if remainder(levels, steps, watch.threshold, noise) == 1:
            continue
        earlier, later = range(start - 1, -1, -1), range(end + 1, len(line))
        for first, last in [
            *((index, end) for index in _nearest(line, earlier, line[end].host)),
            *((start, index) for index in _nearest(line, later, line[start].host)),
        ]:
            old, new = line[first], line[last]
            if old.position < changed.stop and changed.start <= new.position:
                yield Candidate(line, first, last, old.value, new.value, False)


def past_misread_handovers(
    dots: Sequence[LinePoint], lines: Iterable[Sequence[LinePoint]], flukes: Collection[int]
) -> Iterator[list[LinePoint]]:
    """For each handover with a fluke at one end, the two points beyond it, as they were measured.

    Until a host's speed is known, only its handover shows a change that would pass for that speed.
    """
    for line in lines:
        if len(line) != 2 or not any(dot.commit_id in flukes for dot in line):
            continue
        start = bisect_left(dots, line[0].position, key=attrgetter("position"))
        first = max(0, start - (line[0].commit_id in flukes))
        last = min(len(dots) - 1, start + 1 + (line[1].commit_id in flukes))
        old, new = dots[first], dots[last]
        if last - first > 1 and old.host != new.host and old.settings == new.settings:
            yield [old, new]


def _nearest(line: Sequence[LinePoint], indices: range, host: str) -> set[int]:
    """The first of these indices, and the first whose point is from this host."""
    return {*indices[:1], *islice((index for index in indices if line[index].host == host), 1)}


def _returns(line: Sequence[LinePoint], flukes: Collection[int]) -> dict[int, int]:
    """For each index at which a host comes back, the index of that host's own last sound point.

    A host's speed is an estimate, and a wrong one can hide a step at a handover. Between two
    points of one host, the speed cancels.
    """
    latest: dict[str, int] = {}
    found = {}
    for index, dot in enumerate(line):
        if dot.host in latest and dot.host != line[index - 1].host:
            found[index] = latest[dot.host]
        if dot.host not in latest or dot.commit_id not in flukes:
            latest[dot.host] = index
    return found


def _starts(line: Sequence[LinePoint], end: int, flukes: Collection[int]) -> list[int]:
    """The indices of the points that the one at `end` is set against."""
    last = end - 1
    earlier = range(last, max(-1, last - _FLUKES_IN_A_ROW - 1), -1)
    sound = next((index for index in earlier if line[index].commit_id not in flukes), last)
    if sound == last:
        return [last]
    # The last point may be right after all, in a row of flukes or if its host has just taken over.
    took_over = line[last - 1].host != line[last].host == line[end].host
    return [last, sound] if took_over or sound < last - 1 else [sound]


def _stands_out(
    line: Sequence[LinePoint],
    values: Sequence[float],
    start: int,
    end: int,
    threshold: float,
    steps: Collection[int],
) -> bool:
    """Judges a step by the points before it, or by those after it if too few come before.

    A backfill runs from the newest commit to the oldest, so each of its points is the line's first.
    """
    earlier, later = start + 1, len(line) - end
    old, new = line[start], line[end]
    # Until the line can show its noise, only the samples can.
    alike = old.low <= new.value <= old.high and new.low <= old.value <= new.high
    small = abs(new.value - old.value) < _ALWAYS_RERUN * abs(old.value)
    if alike and small and max(earlier, later) < FEWEST_TO_SHOW_NOISE:
        return False
    if earlier < FEWEST_TO_SHOW_NOISE <= later:
        backwards = {len(line) - index for index in steps}
        return suspicious(values[end:][::-1], old.value, threshold, backwards)
    return suspicious(values[:earlier], new.value, threshold, steps)
