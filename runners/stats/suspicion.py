"""Whether one new point deserves a paired rerun."""

import math
from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise, takewhile

from runners.stats.noise import spread_between_neighbours
from runners.stats.scale import Scale, middle

_SPREADS = 3.0
FEWEST_TO_SHOW_NOISE = 5
NOISE_POINTS = 60
_LEVEL_POINTS = 8


def suspicious(
    history: Sequence[float], new_value: float, threshold: float, steps: Collection[int] = ()
) -> bool:
    """Whether the new value differs from the latest level by the threshold and by more than noise.

    History is oldest first. While it is too short to show noise, the threshold alone decides.
    `steps` are the indices of the points that a known change led to. Those jumps are not noise.
    """
    kept = [index for index, value in enumerate(history) if math.isfinite(value)][-NOISE_POINTS:]
    if not kept or not math.isfinite(new_value):
        return False
    points = [history[index] for index in kept]
    scale = Scale.around(points, [new_value])
    *positions, new = scale.positions([*points, new_value])
    calm = _without_steps(positions, kept, steps)
    usual = 0.0
    if len(calm) >= FEWEST_TO_SHOW_NOISE:
        usual = max(_SPREADS * spread_between_neighbours(calm), _recurring_spike(calm))

    # The level reaches back only to the last jump, so that a step is suspicious once, and its
    # revert is suspicious too, even on the very next point.
    recent = positions[: -_LEVEL_POINTS - 1 : -1]
    steady = list(takewhile(lambda position: abs(position - recent[0]) <= usual * 1.5, recent))
    beyond_noise = abs(new - middle(steady)) > usual * math.sqrt(1 + 1 / len(steady))
    level = middle(points[-len(steady) :])
    return beyond_noise and abs(new_value - level) >= threshold * abs(level)


def noise_between_steps(values: Sequence[float], steps: Collection[int]) -> float:
    """The relative noise of a point, without the jumps to `steps`. Zero if too few are left."""
    scale = Scale.around(values)
    calm = _without_steps(scale.positions(values), range(len(values)), steps)
    if scale.absolute or len(calm) < FEWEST_TO_SHOW_NOISE:
        return 0
    return spread_between_neighbours(calm[-NOISE_POINTS:])


def _without_steps(
    positions: Sequence[float], indices: Sequence[int], steps: Collection[int]
) -> list[float]:
    """The line rebuilt from its jumps, leaving out each jump to a point whose index is a step."""
    jumps = zip(indices[1:], pairwise(positions), strict=True)
    return [0.0, *accumulate(to - start for index, (start, to) in jumps if index not in steps)]


def _recurring_spike(positions: Sequence[float]) -> float:
    """The second largest distance of a point from the median of its neighbours.

    That is the size of a spike that has happened more than once. A step makes no such distance.
    """
    spikes = [
        abs(positions[index] - middle(positions[index - 2 : index + 3]))
        for index in range(2, len(positions) - 2)
    ]
    return sorted([0.0, *spikes])[-2]
