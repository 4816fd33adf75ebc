"""Run times of unchanged code, from a simulated host or from a recording."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Pairs = NDArray[np.float64]
"""Base's times in the first row, and head's in the second."""

_TAIL_FREEDOM = 4
_RUNS_PER_DRIFT = 80
_STALL = (1.2, 2.0)


@dataclass(frozen=True)
class Host:
    jitter: float
    """The standard deviation of one run's Student-t noise."""
    drift: float
    """The standard deviation of a random walk over 80 runs."""
    stall_rate: float
    """The share of runs that take 1.2 to 2 times as long."""

    def runs(self, rng: np.random.Generator, count: int) -> NDArray[np.float64]:
        width = self.jitter * np.sqrt(1 - 2 / _TAIL_FREEDOM)
        jitter = width * rng.standard_t(_TAIL_FREEDOM, count)
        drift = rng.normal(0, self.drift / np.sqrt(_RUNS_PER_DRIFT), count).cumsum()
        stalls = np.where(rng.random(count) < self.stall_rate, rng.uniform(*_STALL, count), 1)
        times: NDArray[np.float64] = np.exp(jitter + drift) * stalls
        return times

    def pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        return _in_random_order(self.runs(rng, 2 * count), rng)


def replay(times: Sequence[float], rng: np.random.Generator, count: int) -> Pairs:
    """Pairs from a random stretch of consecutive runs."""
    start = int(rng.integers(len(times) - 2 * count + 1))
    return _in_random_order(np.array(times[start : start + 2 * count]), rng)


def _in_random_order(runs: NDArray[np.float64], rng: np.random.Generator) -> Pairs:
    return rng.permuted(runs.reshape(-1, 2), axis=1).T
