"""Cuts a series into lines along which only the commit changes.

A line has one set of settings. Hosts that take turns share a line, once each one's own speed has
been divided out. A host that merely replaces another starts a new line, since nothing tells its
speed apart from a change in the code. Throwaway workers with one environment count as one host.
So do all the points that are adjusted by a reference commit. Raw points stored after those count
as another host's.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from statistics import median

from dashboard.models import Environment
from dashboard.series.points import Dot as ChartDot
from dashboard.series.points import LinePoint

# With more hosts than this, and fewer points each than the next limit, the hosts are taken to be
# throwaway CI runners, and their names are ignored.
_NAMED_HOSTS = 3
_POINTS_PER_HOST = 4
# How often a host must have taken over from others for its speed to be known. With three
# handovers, one that coincides with a real change is outvoted.
_HANDOVERS = 3
# How many points on each side of a handover give its ratio.
_POINTS_AT_HANDOVER = 5
# How the name of a pool starts. No host name has a space.
_POOL = "pool "


def pool_names(environments: Collection[int]) -> dict[int, str]:
    """For those environments that are of throwaway workers, the host name that their points get.

    One such host measures too little for its speed to be known, so the differences between them
    count as the series' noise.
    """
    pooled = Environment.objects.of_pools().filter(pk__in=environments)
    return {pk: f"{_POOL}{digest[:8]}" for pk, digest in pooled.values_list("pk", "digest")}


def lines(dots: Sequence[LinePoint], *, rerunnable: bool) -> Iterator[list[LinePoint]]:
    """Takes points oldest first.

    What a `rerunnable` line shows is checked by a paired rerun before anyone sees it. So such a
    line spans all hosts. Until a host's speed is known, the two points at each of its handovers
    are also a line, as they were measured.
    """
    for _, group in groupby(dots, key=attrgetter("settings")):
        stretch = raw_apart(list(group))
        hosts = Counter(map(attrgetter("host"), stretch))
        throwaway = len(hosts) > _NAMED_HOSTS and len(stretch) < _POINTS_PER_HOST * len(hosts)
        # Two pools are known to have different environments, however few their points.
        throwaway = throwaway and not any(host.startswith(_POOL) for host in hosts)
        if len(hosts) == 1 or (throwaway and not rerunnable):
            yield stretch
        elif rerunnable:
            yield from _rerunnable_lines(stretch, hosts)
        else:
            yield from (_aligned(stretch, speeds) for speeds in _host_groups(stretch, hosts))


def raw_apart(dots: Sequence[LinePoint]) -> list[LinePoint]:
    """Gives a host name of their own to the points that are off the adjusted line's scale."""
    if not any(map(attrgetter("is_adjusted"), dots)):
        return list(dots)
    marked = zip(dots, _off_scale(dots), strict=True)
    return [dot._replace(host=f"{dot.host} raw") if off else dot for dot, off in marked]


def scale_changes(dots: Sequence[ChartDot]) -> dict[ChartDot, bool]:
    """The points at which a line leaves the adjusted scale (True), or returns to it."""
    steps = zip(dots[1:], pairwise(_off_scale(dots)), strict=True)
    return {dot: off for dot, (was_off, off) in steps if off != was_off}


def _off_scale(dots: Sequence[LinePoint | ChartDot]) -> list[bool]:
    """For each point, whether it is raw and was stored after an adjusted one.

    Adjusted values stand for the speed that a host had once, which may be far from today's. They
    took that level from the raw points stored before them, which a backfill leaves at the far end.
    """
    first = min((dot.id for dot in dots if dot.is_adjusted), default=math.inf)
    return [dot.id > first and not dot.is_adjusted for dot in dots]


def current_line(dots: Sequence[LinePoint]) -> list[LinePoint]:
    """The points that may be compared with the last one, itself included."""
    if not dots:
        return []
    alike = [dot for dot in dots if dot.settings == dots[-1].settings]
    found = lines(alike, rerunnable=False)
    return next(line for line in found if line[-1].commit_id == dots[-1].commit_id)


def host_replacements(dots: Sequence[ChartDot]) -> list[tuple[ChartDot, ChartDot]]:
    """The neighbouring points that are on different lines only because of their hosts."""
    hosts = [dot.adjusted_host or dot.host for dot in dots]
    if len(set(hosts)) < 2:
        return []
    numbered = [LinePoint(at, at, d.value, d.settings, hosts[at]) for at, d in enumerate(dots)]
    found = lines(numbered, rerunnable=False)
    line_of = {point.position: number for number, line in enumerate(found) for point in line}
    return [
        (old, new)
        for at, (old, new) in enumerate(pairwise(dots))
        if old.settings == new.settings and line_of[at] != line_of[at + 1]
    ]


def _host_groups(stretch: Sequence[LinePoint], hosts: Mapping[str, int]) -> list[dict[str, float]]:
    """The hosts that took turns with each other, each with its factor on the values."""
    groups: list[dict[str, float]] = []
    turns = Counter(host for host, _ in groupby(stretch, key=attrgetter("host")))
    for host in hosts:
        # Counting turns first spares a long line a scan for each host that it has ever had.
        for factors in groups if turns[host] >= _HANDOVERS else []:
            if len(ratios := _handovers(stretch, host, factors)) >= _HANDOVERS:
                factors[host] = _typical(ratios)
                break
        else:
            groups.append({host: 1.0})
    return groups


def _rerunnable_lines(
    stretch: Sequence[LinePoint], hosts: Mapping[str, int]
) -> Iterator[list[LinePoint]]:
    factors: dict[str, float] = {}
    for host, points in hosts.items():
        # A factor from a host's only point would hide whatever that point shows.
        known = factors and points > 1
        factors[host] = _typical(_handovers(stretch, host, factors)) if known else 1.0
    yield _aligned(stretch, factors)
    handovers = [[old, new] for old, new in pairwise(stretch) if old.host != new.host]
    takeovers = Counter(new.host for _, new in handovers)
    for old, new in handovers:
        if takeovers[new.host] <= _HANDOVERS and hosts[new.host] > 1:
            yield [old, new]


def _handovers(
    stretch: Sequence[LinePoint], host: str, factors: Mapping[str, float]
) -> list[float]:
    """For each time that `host` took over from those in `factors`: its values over theirs."""
    concerned = (dot for dot in stretch if dot.host == host or dot.host in factors)
    turns = [list(turn) for _, turn in groupby(concerned, key=attrgetter("host"))]
    ratios = []
    for earlier, own in pairwise(turns):
        if own[0].host == host:
            old = median(dot.value / factors[dot.host] for dot in earlier[-_POINTS_AT_HANDOVER:])
            new = median(dot.value for dot in own[:_POINTS_AT_HANDOVER])
            # Values at or below zero have no ratio, and are not what a host's speed moves.
            ratios.append(min(max(new / old, 1e-6), 1e6) if old > 0 and new > 0 else 1.0)
    return ratios


def _typical(ratios: Sequence[float]) -> float:
    """The median ratio. With too few for that, the oldest, so that a new change is not hidden."""
    return ratios[0] if len(ratios) < _HANDOVERS else median(ratios)


def _aligned(stretch: Sequence[LinePoint], factors: Mapping[str, float]) -> list[LinePoint]:
    """Scales the points as if one host had measured them all.

    That host is the first by name, so that new points seldom change the scale.
    """
    unit = factors[min(factors)]
    return [dot.scaled(unit / factors[dot.host]) for dot in stretch if dot.host in factors]
