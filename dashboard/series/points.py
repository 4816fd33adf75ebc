"""Reads points. Each read is an index look-up, however long the history.

A point that has a ratio to a reference commit is read as its adjusted value, unless `raw` is set.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from django.db.models import (
    BooleanField,
    Case,
    CharField,
    Exists,
    Expression,
    ExpressionWrapper,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.functions import Coalesce

from dashboard.models import Point, Project, Series
from dashboard.models.series import PointQuerySet
from dashboard.repository.releases import placed_tags

LAST_POSITION = 2**31 - 1
# SQLite refuses a condition with a thousand alternatives.
_RANGES_PER_QUERY = 200


class Dot(NamedTuple):
    """The fields of a point that a chart uses."""

    # A release off the default branch is drawn between two positions.
    position: float
    value: float
    low: float
    high: float
    settings: str
    environment_id: int | None
    host: str
    # Set if the values are adjusted: the host whose speed they stand for.
    adjusted_host: str | None = None
    # A point that was stored later has a higher one.
    id: int = 0

    @property
    def is_adjusted(self) -> bool:
        return self.adjusted_host is not None


class LinePoint(NamedTuple):
    """The fields of a point that analysis uses."""

    position: int
    commit_id: int
    value: float
    settings: str
    host: str
    # The lowest and the highest sample.
    low: float = math.nan
    high: float = math.nan
    # Whether the values come from a ratio to a reference commit.
    is_adjusted: bool = False
    # A point that was stored later has a higher one.
    id: int = 0

    def scaled(self, factor: float) -> "LinePoint":
        if factor == 1:
            return self
        return self._replace(
            value=self.value * factor, low=self.low * factor, high=self.high * factor
        )


# By series, oldest first. A series without points gives an empty list.
LinePoints = defaultdict[int, list[LinePoint]]
_Row = TypeVar("_Row", Dot, LinePoint)


@dataclass(frozen=True)
class Window:
    """Positions, with both ends included."""

    start: int
    end: int

    def __len__(self) -> int:
        return self.end - self.start + 1

    def __contains__(self, position: int) -> bool:
        return self.start <= position <= self.end

    @classmethod
    def ending(cls, end: int, commits: int | None) -> "Window":
        return cls(max(0, end - commits + 1) if commits else 0, end)


def columns(kind: type[Dot | LinePoint], *, raw: bool = False) -> list[str | Expression]:
    """What to select for each of the row type's fields."""
    chosen: dict[str, Expression]
    if raw:
        chosen = {"adjusted_host": Value(None, CharField()), "is_adjusted": Value(False)}
    else:
        adjusted = {"value": "adjusted", "low": "adjusted_low", "high": "adjusted_high"}
        if kind is LinePoint:
            adjusted["host"] = "adjusted_host"
        chosen = {name: Coalesce(other, name) for name, other in adjusted.items()}
        chosen["is_adjusted"] = ExpressionWrapper(Q(adjusted__isnull=False), BooleanField())
    return [chosen.get(name, name) for name in kind._fields]


def last_points(
    series: Collection[int], count: int, until: int = LAST_POSITION, *, raw: bool = False
) -> LinePoints:
    """Up to `count` points of each series, at or before a position."""
    newest_first = _own_points().filter(position__lte=until).order_by("-position")
    starts = _nth_positions(series, newest_first, count)
    return _read(LinePoint, {Window(start or 0, until): pks for start, pks in starts.items()}, raw)


def first_points(series: Collection[int], count: int, since: int) -> LinePoints:
    """Up to `count` points of each series, at or after a position."""
    oldest_first = _own_points().filter(position__gte=since).order_by("position")
    ends = _nth_positions(series, oldest_first, count)
    ranges = {Window(since, LAST_POSITION if e is None else e): pks for e, pks in ends.items()}
    return _read(LinePoint, ranges)


def points_around(series: Collection[int], window: Window, count: int) -> LinePoints:
    """Those in the window, and up to `count` on either side of it."""
    found = last_points(series, count, until=window.start - 1)
    within = _read(LinePoint, {window: series})
    for part in (within, first_points(series, count, since=window.end + 1)):
        for pk, dots in part.items():
            found[pk] += dots
    return found


def dots_in(
    series: Collection[Series], window: Window, *, raw: bool = False
) -> Mapping[int, list[Dot]]:
    """By series, oldest first."""
    return _read(Dot, {window: [each.pk for each in series]}, raw)


def dots_outside(
    series: Collection[int], window: Window, positions: Collection[int], *, raw: bool = False
) -> Mapping[int, list[Dot]]:
    """By series, oldest first: the nearest point on each side of the window.

    It adds any at `positions` outside the window. One query.
    """
    own = _own_points().on_branch().values("pk")
    sides = [own.filter(position__lt=window.start).reverse(), own.filter(position__gt=window.end)]
    nearest = [Series.objects.filter(pk__in=series).values(at=Subquery(s[:1])) for s in sides]
    points = Point.objects.values_list("series", *columns(Dot, raw=raw))
    named = points.filter(series__in=series, position__in=[p for p in positions if p not in window])
    found = defaultdict(list)
    rows = named.union(*(points.filter(pk__in=side) for side in nearest))
    for row in sorted(rows, key=lambda row: row[1]):
        found[row[0]].append(Dot._make(row[1:]))
    return found


def release_points(project: Project, series: Collection[int]) -> LinePoints:
    """The points at tags off the default branch, each placed where its branch left that one."""
    found: LinePoints = defaultdict(list)
    tags = [tag for tag in placed_tags(project) if not tag.on_branch] if series else []
    tags.sort(key=lambda tag: tag.position)
    order = {tag.commit.pk: number for number, tag in enumerate(tags)}
    rows = Point.objects.filter(series__in=series, commit__in=order)
    rows_in_order = sorted(
        rows.values_list("series", *columns(LinePoint)[1:]), key=lambda row: order[row[1]]
    )
    for pk, commit, *rest in rows_in_order:
        found[pk].append(LinePoint(tags[order[commit]].position, commit, *rest))
    return found


def recent_window(series: Collection[Series], points: int, more: Collection[int] = ()) -> Window:
    """It ends at the last measured commit, and holds so many points of the densest series.

    `more` are further positions that count as measured.
    """
    oldest = _own_points().on_branch().values("position")
    newest = oldest.reverse()
    ends = [Subquery(each) for each in (oldest[:1], newest[points - 1 : points], newest[:1])]
    rows = Series.objects.filter(pk__in=[each.pk for each in series]).values_list(*ends)
    found = [row for row in rows if row[0] is not None]
    found += [(position, None, position) for position in more]
    starts = [nth for _, nth, _ in found if nth is not None]
    start = max(starts) if starts else min((first for first, _, _ in found), default=0)
    return Window(start, max((last for _, _, last in found), default=0))


def newest_points(series: Collection[Series]) -> dict[int, Point]:
    """By series, its last point on the branch."""
    return _pick(series, _own_points().on_branch().reverse())


def opening_points(series: Collection[Series], start: int) -> dict[int, Point]:
    """By series, the point that held at a position, or else its first."""
    points = _own_points().on_branch()
    return _pick(series, points.filter(position__lte=start).reverse(), points)


def latest_points(series: Collection[Series]) -> dict[int, Point]:
    """Like `newest_points`, but a series with none on the branch gives one from off it."""
    points = _own_points()
    return _pick(series, points.on_branch().reverse(), points.order_by("-pk"))


def shared_commits(partners: Mapping[Series, Series]) -> dict[Series, int]:
    """By series, the newest commit at which its partner has a point too. One query."""
    partner = Case(*(When(pk=one.pk, then=other.pk) for one, other in partners.items()))
    theirs = Point.objects.filter(series=OuterRef(OuterRef("partner")), commit=OuterRef("commit"))
    shared = _own_points().filter(Exists(theirs))
    choices = (shared.on_branch().reverse(), shared.order_by("-pk"))
    newest = Coalesce(*(Subquery(each.values("commit")[:1]) for each in choices))
    rows = Series.objects.filter(pk__in=[each.pk for each in partners]).annotate(partner=partner)
    found = dict(rows.values_list("pk", newest)) if partners else {}
    return {each: found[each.pk] for each in partners if found[each.pk]}


def _own_points() -> PointQuerySet:
    return Point.objects.filter(series=OuterRef("pk"))


def _nth_positions(
    series: Collection[int], points: QuerySet[Point], n: int
) -> Mapping[int | None, list[int]]:
    """The series, grouped by the position of their nth point. None is for those with fewer."""
    nth = Subquery(points.values("position")[n - 1 : n])
    groups = defaultdict(list)
    for pk, position in Series.objects.filter(pk__in=series).values_list("pk", nth):
        groups[position].append(pk)
    return groups


def _read(
    kind: type[_Row], ranges: Mapping[Window, Iterable[int]], raw: bool = False
) -> defaultdict[int, list[_Row]]:
    """Each series has its own range, so that a sparse one does not widen the others'."""
    wanted = [Q(series__in=pks, position__range=(w.start, w.end)) for w, pks in ranges.items()]
    found: defaultdict[int, list[_Row]] = defaultdict(list)
    for at in range(0, len(wanted), _RANGES_PER_QUERY):
        points = Point.objects.filter(Q(*wanted[at : at + _RANGES_PER_QUERY], _connector=Q.OR))
        for row in points.values_list("series", *columns(kind, raw=raw)):
            found[row[0]].append(kind._make(row[1:]))
    for dots in found.values():
        dots.sort()
    return found


def _pick(series: Collection[Series], *choices: QuerySet[Point]) -> dict[int, Point]:
    """The first point of the first choice that has any."""
    firsts = [Subquery(choice.values("pk")[:1]) for choice in choices]
    first = Coalesce(*firsts) if len(firsts) > 1 else firsts[0]
    rows = Series.objects.filter(pk__in=[each.pk for each in series]).annotate(point=first)
    points = Point.objects.filter(pk__in=rows.values("point"))
    return {point.series_id: point for point in points}
