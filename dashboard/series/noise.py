"""What history says about a series' noise."""

from collections.abc import Collection, Sequence

from dashboard.models import Commit
from dashboard.series.lines import current_line
from dashboard.series.points import LAST_POSITION, LinePoint, last_points
from runners.stats.noise import Noise, estimate_noise

_RECENT_POINTS = 50
# Among fewer points, a step between the two commits could not be told from noise.
_FEWEST_ACROSS_A_STEP = 6


def noise_of(dots: Sequence[LinePoint]) -> Noise | None:
    """Estimates the noise from the last points that may be compared with the newest."""
    return estimate_noise([dot.value for dot in current_line(dots[-_RECENT_POINTS:])])


def recent_noise(series: Collection[int], until: Commit | None = None) -> dict[int, Noise]:
    """By series, the noise of its last raw points up to a commit, for judging raw samples."""
    end = LAST_POSITION if until is None or until.position is None else until.position
    return _noise_until(series, end)


def noise_for_comparing(
    series: Collection[int], base: Commit | None, head: Commit
) -> dict[int, Noise]:
    """The noise up to base. If history starts too late for that, the noise before head."""
    known = recent_noise(series, base)
    if not (base and base.position is not None and (head.position or 0) > base.position + 1):
        return known
    later = _noise_until([pk for pk in series if pk not in known], (head.position or 0) - 1)
    return known | {pk: each for pk, each in later.items() if each.points >= _FEWEST_ACROSS_A_STEP}


def _noise_until(series: Collection[int], end: int) -> dict[int, Noise]:
    recent = last_points(series, _RECENT_POINTS, end, raw=True)
    return {pk: noise for pk, dots in recent.items() if (noise := noise_of(dots))}
