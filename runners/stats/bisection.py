"""Narrows a confirmed change to its commits, from comparisons with the range's first commit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

# Past this many probes that told nothing, only the two ends of a range are worked on.
_MOST_SKIPPED = 6
# A large ratio differs by about this share between comparisons that are made hours apart.
_RATIO_WOBBLE = 0.1


@dataclass(frozen=True)
class Measured:
    """A commit's change against position 0, as in a `Judgement`."""

    change: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Step:
    """One of the commits from `first` to `last`, both included, changed the metric by `size`."""

    first: int
    last: int
    size: float


@dataclass(frozen=True)
class Probe:
    """Compare the commit at this position with position 0, and ask again."""

    position: int


def narrow(
    commits: int,
    total: Measured,
    threshold: float,
    probes: Mapping[int, Measured | None],
    absolute: bool = False,
) -> Probe | list[Step]:
    """The next commit to probe, or the steps that make up the change, oldest first.

    Positions run from 0, the last commit known to be unchanged, to `commits - 1`, at which `total`
    was measured. A probe is None if its commit is broken. `absolute` is the judgements' own.
    Each call replays the search from the start, and never asks for a position twice.
    """
    ratios = not absolute and all(each.change > -1 for each in (total, *probes.values()) if each)
    levels = {position: probe and _Level.of(probe, ratios) for position, probe in probes.items()}
    tolerance = 0 if absolute else math.log1p(threshold)
    # The total is confirmed, so it counts even if it came without an interval.
    end = _Level.of(total, ratios) or _Level.exact(_distance(total.change, ratios))
    spans = [_Span(0, commits - 1, _Level.exact(0), end)] if commits > 1 else []
    steps = []
    while spans:
        span = spans.pop()
        position = span.next_position()
        if position is None:
            size = span.after.centre - span.before.centre
            steps.append(Step(span.start + 1, span.end, _change(size, ratios)))
        elif position in levels:
            spans += reversed(span.split(position, levels[position], tolerance))
        else:
            return Probe(position)
    return steps


def _distance(change: float, ratios: bool) -> float:
    if not ratios:
        return change
    return math.log1p(change) if change > -1 else -math.inf


def _change(distance: float, ratios: bool) -> float:
    return math.expm1(distance) if ratios else distance


@dataclass(frozen=True)
class _Level:
    """A `Measured` on an axis where steps add up."""

    centre: float
    low: float
    high: float

    @classmethod
    def of(cls, measured: Measured, ratios: bool) -> "_Level | None":
        if measured.low is None or measured.high is None:
            return None
        return cls(*(_distance(x, ratios) for x in (measured.change, measured.low, measured.high)))

    @classmethod
    def exact(cls, centre: float) -> "_Level":
        return cls(centre, centre, centre)

    def gap(self, other: "_Level") -> float:
        return abs(other.centre - self.centre)

    def margin_towards(self, other: "_Level") -> float:
        return self.high - self.centre if other.centre > self.centre else self.centre - self.low

    def excludes(self, other: "_Level") -> bool:
        return self.gap(other) > self.margin_towards(other)

    def differs(self, other: "_Level") -> bool:
        return self.gap(other) > math.hypot(self.margin_towards(other), other.margin_towards(self))

    def tighter(self, other: "_Level") -> "_Level":
        return min(self, other, key=lambda level: level.high - level.low)


@dataclass(frozen=True)
class _Span:
    """The metric changes after position `start`, and by position `end`."""

    start: int
    end: int
    before: _Level
    after: _Level
    skipped: tuple[int, ...] = ()

    def next_position(self) -> int | None:
        """The middle of the widest stretch that has not been probed."""
        inside = sorted(position for position in self.skipped if self.start < position < self.end)
        stretches = list(pairwise([self.start, *inside, self.end]))
        if len(inside) >= 2 * _MOST_SKIPPED:
            return None
        if len(inside) >= _MOST_SKIPPED:
            stretches = [stretches[0], stretches[-1]]
        start, end = max(stretches, key=lambda stretch: stretch[1] - stretch[0])
        return (start + end) // 2 if end - start > 1 else None

    def split(self, position: int, level: _Level | None, tolerance: float) -> list["_Span"]:
        """What is left to search, once the level at a position is known."""
        start, end, before, after = self.start, self.end, self.before, self.after
        match level and self._place(level, tolerance):
            case "before" if level:
                return [_Span(position, end, before.tighter(level), after, self.skipped)]
            case "after" if level:
                return [_Span(start, position, before, after.tighter(level), self.skipped)]
            case "apart" if level:
                return [
                    _Span(start, position, before, level, self.skipped),
                    _Span(position, end, level, after, self.skipped),
                ]
        return [_Span(start, end, before, after, (*self.skipped, position))]

    def _place(self, level: _Level, tolerance: float) -> Literal["before", "after", "apart"] | None:
        """Which end the level belongs to, or that it is a third one. None if it is too vague."""
        near, far = sorted([self.before, self.after], key=level.gap)
        if not level.excludes(far):
            return None
        if level.gap(near) >= max(tolerance, _RATIO_WOBBLE * abs(near.centre)):
            if level.differs(near):
                return "apart"
            if level.gap(near) > near.gap(far) / 3 and level.gap(far) < near.gap(far):
                # Midway: taking it for either end would blame one commit for two changes.
                return "apart" if level.excludes(near) else None
        return "before" if near is self.before else "after"
