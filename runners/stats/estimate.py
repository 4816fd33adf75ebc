"""A mean with its uncertainty, trimmed so that a stalled run cannot move it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    centre: float
    variance: float
    """Of the centre, not of one sample."""
    freedom: float

    def margin(self, risk: float) -> float:
        """How far the truth may lie to one side of the centre, but for a chance of `risk`."""
        return _student_quantile(self.freedom, risk) * math.sqrt(self.variance)


@lru_cache(maxsize=4096)
def _student_quantile(freedom: float, risk: float) -> float:
    return -float(stdtrit(freedom, risk))


def trim_count(samples: int) -> int:
    """How many samples to drop from each end: a fifth."""
    return samples // 5


def trimmed_mean(ordered: Sequence[float], trim: int, least_variance: float = 0) -> Estimate:
    """The mean of sorted samples, less `trim` at each end, with its winsorised variance.

    This is Tukey and McLaughlin's trimmed t; with no trimming it is Student's.
    `least_variance` is a floor under the variance of one sample.
    """
    kept = ordered[trim : len(ordered) - trim]
    if kept[0] == kept[-1]:
        return Estimate(kept[0], least_variance / len(kept), len(kept) - 1)
    winsorised = [*kept, *[kept[0], kept[-1]] * trim]
    mean = sum(winsorised) / len(winsorised)
    variance = sum([(value - mean) ** 2 for value in winsorised]) / (len(kept) - 1)
    return Estimate(sum(kept) / len(kept), max(variance, least_variance) / len(kept), len(kept) - 1)
