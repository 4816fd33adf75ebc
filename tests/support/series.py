"""Seeded noise, and strategies for awkward series."""

import dataclasses
import math

import numpy as np
from hypothesis import strategies as st

awkward_numbers = st.one_of(
    st.floats(), st.sampled_from([0.0, 1.0, -1.0, 2.0, 5e-324, 1.7e308]), st.floats(0.9, 1.1)
)
awkward_series = st.lists(st.tuples(awkward_numbers, st.integers(1, 6)), max_size=12).map(
    lambda runs: [value for value, times in runs for _ in range(times)]
)


def noisy(levels, spread, seed=0):
    rng = np.random.default_rng(seed)
    return (np.array(levels) * np.exp(rng.normal(0, spread, len(levels)))).tolist()


def all_finite(record):
    return all(math.isfinite(x) for x in dataclasses.astuple(record) if isinstance(x, float))
