import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from runners.stats.detection import detect_changes
from tests.support.series import all_finite, awkward_series, noisy

pytestmark = pytest.mark.filterwarnings("error")


def indices(values, **options):
    return [change.index for change in detect_changes(values, **options)]


def test_a_step_is_reported_with_its_levels_and_place():
    (change,) = detect_changes(noisy([2] * 40 + [2.4] * 30, 0.01))
    assert (change.earliest, change.index, change.latest) == (40, 40, 40)
    assert (change.before, change.after) == pytest.approx((2, 2.4), rel=0.01)
    assert change.confidence > 0.95


def test_a_faint_step_gets_a_range_that_holds_it():
    found = [detect_changes(noisy([1] * 50 + [1.08] * 50, 0.05, seed)) for seed in range(40)]
    changes = [changes[0] for changes in found if len(changes) == 1]
    assert len(changes) >= 30
    assert np.mean([change.earliest <= 50 <= change.latest for change in changes]) >= 0.85
    assert np.mean([change.latest - change.earliest for change in changes]) > 2


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([1] * 30 + [1.3] * 3, [30]),
        ([1] * 3 + [4] * 3, [3]),
        ([1] * 30 + [1.3] * 3 + [1] * 30, [30, 33]),
        ([1] * 30 + [1.2] * 4 + [1.5] * 30, [30, 34]),
        ([1] * 30 + [1000] * 30 + [1050] * 30, [30, 60]),
        ([-5] * 20 + [-4] * 20, [20]),
        ([0] * 20 + [3] * 10, [20]),
        ([3] * 20 + [0] * 10, [20]),
        ([1] * 30 + [9], []),
        ([1] * 30 + [9, 9] + [1] * 30, []),
        ([9] + [1] * 30, []),
        ([1] * 30 + [1.005] * 30, []),
        ([1, 1.2] * 30, []),
        ([1] * 50, []),
        ([0] * 50, []),
        ([1, 4], []),
        ([], []),
    ],
)
@pytest.mark.parametrize("spread", [0, 0.003])
def test_lasting_steps_are_found_and_blips_are_not(levels, expected, spread):
    assert indices(noisy(levels, spread)) == expected


def test_a_step_taken_in_two_moves_is_one_change_whose_range_holds_both():
    (change,) = detect_changes(noisy([1] * 30 + [1.5] * 2 + [2] * 30, 0.003))
    assert change.earliest <= 30
    assert change.latest >= 32


def test_smaller_steps_can_be_asked_for():
    assert indices(noisy([1] * 30 + [1.005] * 30, 0.0005), smallest=0.003) == [30]


def test_gaps_keep_their_indices_and_widen_the_range():
    (change,) = detect_changes([math.nan, *[1] * 10, math.nan, math.inf, *[2] * 10])
    assert (change.earliest, change.index, change.latest) == (11, 13, 13)


@pytest.mark.parametrize("spread", [0.002, 0.02, 0.1, 1])
def test_noise_of_any_size_raises_few_alarms(spread):
    assert len(detect_changes(noisy([1] * 3000, spread))) <= 3


def test_noise_around_zero_raises_few_alarms():
    assert len(detect_changes(np.random.default_rng(0).normal(0, 1, 3000).tolist())) <= 3


@pytest.mark.parametrize("step", [398, 399, 400, 401, 800])
def test_a_step_where_two_windows_meet_is_found_once(step):
    assert indices(noisy([1] * step + [1.2] * (1200 - step), 0.01)) == [step]


@given(seed=st.integers(0, 999), unit=st.sampled_from([1e-9, 1e9]))
def test_the_unit_makes_no_difference(seed, unit):
    values = noisy([1] * 25 + [1.1] * 25, 0.02, seed)
    assert indices([value * unit for value in values]) == indices(values)


@settings(max_examples=300)
@given(awkward_series)
@example([5e-324] * 9 + [-1.0] * 8 + [0.0] * 3)
def test_any_series_gives_finite_ordered_changes(values):
    changes = detect_changes(values)
    assert [change.index for change in changes] == sorted({change.index for change in changes})
    for change in changes:
        assert all_finite(change)
        assert 0 < change.earliest <= change.index <= change.latest < len(values)
        assert change.before != change.after
